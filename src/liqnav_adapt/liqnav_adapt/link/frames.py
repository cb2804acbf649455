"""A frame is a message and its CRC-32, escaped as in SLIP (RFC 1055)."""

import zlib

END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE = b"\xc0", b"\xdb", b"\xdb\xdc", b"\xdb\xdd"
CRC_BYTES = 4
MAX_FRAME_BYTES = 2048


def _crc(message: bytes) -> bytes:
    return zlib.crc32(message).to_bytes(CRC_BYTES, "little")


def frame(message: bytes) -> bytes:
    """It also starts with END, which cuts off whatever noise came before it."""
    return END + (message + _crc(message)).replace(ESCAPE, ESCAPED_ESCAPE).replace(END, ESCAPED_END) + END


class FrameReader:
    def __init__(self) -> None:
        self.bytes_read = self.damaged = 0
        self._unfinished = b""

    def feed(self, data: bytes) -> list[bytes]:
        """The whole messages that these bytes complete."""
        self.bytes_read += len(data)
        *frames, unfinished = (self._unfinished + data).split(END)
        self._unfinished, messages = unfinished[-MAX_FRAME_BYTES:], []
        for escaped in filter(None, frames):
            plain = escaped.replace(ESCAPED_END, END).replace(ESCAPED_ESCAPE, ESCAPE)
            message = plain[:-CRC_BYTES]
            if message and _crc(message) == plain[-CRC_BYTES:]:
                messages.append(message)
            else:
                self.damaged += 1
        return messages
