"""The blackbox format's encodings. Each has a pattern that finds its end, and decodes every frame's fields at once."""

import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from liqnav_core.errors import InputError

Integers = NDArray[np.int64]
SIGNED, UNSIGNED, NEGATIVE_14_BITS, EIGHT_TAGGED, THREE_TAGGED, FOUR_TAGGED, NOTHING = 0, 1, 3, 6, 7, 8, 9
NUMBER = rb"[\x80-\xff]{0,4}[\x00-\x7f]"  # seven bits a byte, the lowest first
PADDING = 16  # bytes that decoding may look at, past a frame's end
_NIBBLES = np.array([0, 1, 2, 4])


class Cursor:
    """A place in each of many frames."""

    def __init__(self, data: NDArray[np.uint8], places: Integers) -> None:
        self._data, self.places = data, places.copy()

    def peek(self, ahead: int | Integers = 0) -> Integers:
        return self._data[self.places + ahead].astype(np.int64)

    def unsigned(self, is_there: NDArray[np.bool_] | bool = True) -> Integers:
        values, goes_on = np.zeros_like(self.places), np.full(len(self.places), is_there)
        for shift in range(0, 35, 7):
            byte = self.peek() * goes_on
            values, self.places = values | (byte & 127) << shift, self.places + goes_on
            if not (goes_on := byte > 127).any():
                break
        return values & 0xFFFFFFFF

    def signed(self, is_there: NDArray[np.bool_] | bool = True) -> Integers:
        folded = self.unsigned(is_there)
        return (folded >> 1) ^ -(folded & 1)


class Group(NamedTuple):
    """Fields that are stored together."""

    pattern: bytes
    decode: Callable[[Cursor], Sequence[Integers]]


def frame_pattern(encodings: Sequence[int]) -> bytes:
    return b"".join(group.pattern for group in _groups(encodings))


def decode_frames(data: NDArray[np.uint8], starts: Integers, encodings: Sequence[int]) -> Iterator[Integers]:
    """Each field in turn, of frames that match `frame_pattern`."""
    cursor = Cursor(data, starts)
    return itertools.chain.from_iterable(group.decode(cursor) for group in _groups(encodings))


def extended(values: Integers, bits: int | Integers) -> Integers:
    """The lowest bits, as a signed number."""
    half = (1 << bits) >> 1
    return ((values & ((1 << bits) - 1)) ^ half) - half


def _groups(encodings: Sequence[int]) -> Iterator[Group]:
    for encoding, run in itertools.groupby(encodings):
        count, size = len(list(run)), {EIGHT_TAGGED: 8, THREE_TAGGED: 3, FOUR_TAGGED: 4}.get(encoding, 1)
        if count % size and encoding != EIGHT_TAGGED:
            raise InputError(f"its header gives {count} fields an encoding that holds {size} at a time")
        yield from (_group(encoding, min(size, count - done)) for done in range(0, count, size))


@functools.cache
def _group(encoding: int, count: int) -> Group:
    if encoding == SIGNED or (encoding, count) == (EIGHT_TAGGED, 1):
        return Group(NUMBER, lambda cursor: [cursor.signed()])
    if encoding == UNSIGNED:
        return Group(NUMBER, lambda cursor: [cursor.unsigned()])
    if encoding == NEGATIVE_14_BITS:
        return Group(NUMBER, lambda cursor: [-extended(cursor.unsigned(), 14)])
    if encoding == NOTHING:
        return Group(b"", lambda cursor: [np.zeros_like(cursor.places)])
    if encoding == EIGHT_TAGGED:
        numbers = [tag.bit_count() for tag in range(1 << count)]
        return Group(_tagged(numbers, b"(?:%s)" % NUMBER), functools.partial(_eight, count))
    tags = np.arange(256)
    if encoding == THREE_TAGGED:
        return Group(_tagged(np.where(tags < 192, tags >> 6, sum(_byte_counts(tags))).tolist(), b"."), _three)
    if encoding == FOUR_TAGGED:
        return Group(_tagged(((np.sum(_nibble_counts(tags), 0) + 1) // 2).tolist(), b"."), _four)
    raise InputError(f"its fields use encoding {encoding}, which Betaflight does not write")


def _tagged(counts: Sequence[int], item: bytes) -> bytes:
    """A tag, and then as many items as `counts` gives for it."""
    tags = {count: bytes(tag for tag, own in enumerate(counts) if own == count) for count in set(counts)}
    return b"(?:%s)" % b"|".join(b"[%s]%s{%d}" % (re.escape(tags[count]), item, count) for count in sorted(tags))


def _byte_counts(tags: Integers) -> list[Integers]:
    return [1 + (tags >> shift & 3) for shift in (0, 2, 4)]


def _nibble_counts(tags: Integers) -> list[Integers]:
    return [_NIBBLES[tags >> shift & 3] for shift in (0, 2, 4, 6)]


def _eight(count: int, cursor: Cursor) -> list[Integers]:
    tags = cursor.peek()
    cursor.places += 1
    return [cursor.signed(tags >> number & 1 == 1) for number in range(count)]


def _three(cursor: Cursor) -> list[Integers]:
    """The tag's top bits choose fields of 2, 4 or 6 bits, or of whole bytes with the lowest first."""
    tags, second, third = map(cursor.peek, range(3))
    kind, ahead, fields = tags >> 6, np.ones_like(tags), []
    narrow = zip((tags >> 4, tags >> 2, tags), (tags, second >> 4, second), (tags, second, third), strict=True)
    for (two, four, six), size in zip(narrow, _byte_counts(tags), strict=True):
        word = sum((cursor.peek(ahead + number) << 8 * number for number in range(1, 4)), cursor.peek(ahead))
        fields.append(kind.choose([extended(two, 2), extended(four, 4), extended(six, 6), extended(word, 8 * size)]))
        ahead += size
    cursor.places += np.where(kind < 3, kind + 1, ahead)
    return fields


def _four(cursor: Cursor) -> list[Integers]:
    """Fields of 0, 4, 8 or 16 bits follow one another, with the highest bit first."""
    nibble, fields = np.full(len(cursor.places), 2), []
    for size in _nibble_counts(cursor.peek()):
        word = cursor.peek(nibble // 2) << 16 | cursor.peek(nibble // 2 + 1) << 8 | cursor.peek(nibble // 2 + 2)
        fields.append(extended(word >> 4 * (6 - nibble % 2 - size), 4 * size))
        nibble += size
    cursor.places += (nibble + 1) // 2
    return fields
