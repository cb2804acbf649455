"""Flight logs in each autopilot's format, written a value at a time."""

import struct

import numpy as np

FRD = np.array([1, -1, -1])
AS_PX4 = [1, 2, 3, 0]  # Betaflight's motors in PX4's and ArduPilot's order


def unsigned(value):
    value &= 0xFFFFFFFF
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + unsigned(value >> 7)


def signed(value):
    return unsigned(2 * value if value >= 0 else -2 * value - 1)


def bits_for(value, choices):
    return next(bits for bits in choices if (-(1 << bits - 1) <= value < 1 << bits - 1 if bits else value == 0))


def packed(*fields):
    text = "".join(format(value % (1 << bits), f"0{bits}b") for value, bits in fields if bits)
    text += "0" * (-len(text) % 8)
    return int(text, 2).to_bytes(len(text) // 8, "big")


def three(values):
    a, b, c = values
    if (bits := max(bits_for(value, (2, 4, 6, 32)) for value in values)) < 32:
        layouts = {2: (0, 2, 2, 2), 4: (1, 6, 4, 4), 6: (2, 6, 8, 8)}
        return packed((layouts[bits][0], 2), *zip((a % (1 << bits), b, c), layouts[bits][1:], strict=True))
    sizes = [bits_for(value, (8, 16, 24, 32)) // 8 for value in values]
    tag = packed((3, 2), *((size - 1, 2) for size in sizes[::-1]))
    return tag + b"".join(
        value.to_bytes(size, "little", signed=True) for value, size in zip(values, sizes, strict=True)
    )


def four(values):
    sizes = [bits_for(value, (0, 4, 8, 16)) for value in values]
    return packed(*(((0, 4, 8, 16).index(size), 2) for size in sizes[::-1]), *zip(values, sizes, strict=True))


def eight(values):
    return bytes([sum(bool(value) << n for n, value in enumerate(values))]) + b"".join(
        map(signed, filter(None, values))
    )


# Names; then for each: signed, the I frame's predictor and encoding, and the P frame's.
FIELDS = [
    (["loopIteration"], "0 0 1 6 9"),
    (["time"], "0 0 1 2 0"),
    ([f"axisI[{n}]" for n in range(3)], "1 0 0 1 7"),
    ([f"setpoint[{n}]" for n in range(4)], "1 0 0 1 8"),
    (["vbatLatest"], "0 9 3 1 6"),
    (["amperageLatest", "BaroAlt"], "1 0 0 1 6"),
    ([f"gyroADC[{n}]" for n in range(3)], "1 0 0 3 0"),
    (["motor[0]"], "0 11 1 3 0"),
    ([f"motor[{n}]" for n in range(1, 4)], "0 5 0 3 0"),
]
NAMES = [name for names, _ in FIELDS for name in names]


def blackbox(table, header="", names=NAMES):
    """`table` has a column for each of NAMES."""
    rules = zip(*(rule.split() for group, rule in FIELDS for _ in group), strict=True)
    keys = "I name", "I signed", "I predictor", "I encoding", "P predictor", "P encoding"
    text = "H Product:Blackbox flight data recorder by Nicholas Sherlock\nH Data version:2\nH vbatref:1600\n"
    text += "".join(f"H Field {key}:{','.join(each)}\n" for key, each in zip(keys, (names, *rules), strict=True))
    parts = [f"{text}H Field S encoding:1,1,7,7,7\nH motorOutput:158,2047\n{header}".encode()]
    last = before = None
    for number, row in enumerate(np.asarray(table, np.int64).tolist()):
        if number % 32 == 0:
            parts += [
                b"I",
                unsigned(row[0]),
                unsigned(row[1]),
                *map(signed, row[2:9]),
                unsigned((1600 - row[9]) & 0x3FFF),
            ]
            parts += [*map(signed, row[10:15]), unsigned(row[15] - 158), *(signed(each - row[15]) for each in row[16:])]
            parts += [b"S\x01\x00\x05", b"E\x1e\x01\x00"] * (number % 320 == 0)
            last = before = row
            continue
        steps = [now - then for now, then in zip(row, last, strict=True)]
        parts += [b"P", signed(steps[1] - last[1] + before[1]), three(steps[2:5]), four(steps[5:9]), eight(steps[9:12])]
        parts += [signed(row[n] - int((last[n] + before[n]) / 2)) for n in range(12, 19)]
        last, before = row, last
    return b"".join(parts) + b"E\xffEnd of log\x00" + b"\xff" * 100


def table_of(setpoints, gyro, motors, fineness=1):
    ticks = np.arange(len(gyro))
    zeros = np.zeros((len(gyro), 3))
    columns = ticks, 1000 * ticks, zeros, fineness * setpoints, zeros[:, 0], zeros + 1600, fineness * gyro
    return np.column_stack([*columns, 158 + 1889 * motors]).round()


def ulog(topics):
    """Each topic is its field's name and shape, the times in µs, and the values."""

    def message(kind, body):
        return struct.pack("<HB", len(body), ord(kind)) + body

    parts = [b"ULog\x01\x125\x01" + bytes(8)]
    parts += [message("F", f"{name}:uint64_t timestamp;{fields}".encode()) for name, (fields, _, _) in topics.items()]
    for number, (name, (_, times, values)) in enumerate(topics.items()):
        parts.append(message("A", struct.pack("<BH", 0, number) + name.encode()))
        parts += [
            message("D", struct.pack(f"<HQ{len(row)}f", number, at, *row))
            for at, row in zip(times, values, strict=True)
        ]
    return b"".join(parts)


def dataflash(messages, parameters):
    """Each message is its columns, the times in µs, and the values."""

    def definition(number, name, layout, columns, size):
        return b"\xa3\x95\x80" + struct.pack("<BB4s16s64s", number, size + 3, *map(str.encode, (name, layout, columns)))

    parts = [definition(128, "FMT", "BBnNZ", "Type,Length,Name,Format,Columns", 86)]
    parts.append(definition(1, "PARM", "QNf", "TimeUS,Name,Value", 28))
    parts += [b"\xa3\x95\x01" + struct.pack("<Q16sf", 0, name.encode(), value) for name, value in parameters.items()]
    for number, (name, (columns, times, values)) in enumerate(messages.items(), 2):
        width = values.shape[1]
        parts.append(definition(number, name, "Q" + "f" * width, f"TimeUS,{columns}", 8 + 4 * width))
        parts += [
            b"\xa3\x95" + struct.pack(f"<BQ{width}f", number, at, *row) for at, row in zip(times, values, strict=True)
        ]
    return b"".join(parts)
