"""The parts of MCAP that rosbag2 uses: https://mcap.dev/spec"""

from enum import IntEnum
from struct import Struct

MAGIC = b"\x89MCAP0\r\n"

RECORD_HEAD = Struct("<BQ")  # opcode, length
MESSAGE_HEAD = Struct("<HIQQ")  # channel, sequence, log time, publish time
CHUNK_HEAD = Struct("<QQQI")  # first time, last time, uncompressed size, CRC

QOS_KEY = "offered_qos_profiles"


class Op(IntEnum):
    HEADER = 0x01
    FOOTER = 0x02
    SCHEMA = 0x03
    CHANNEL = 0x04
    MESSAGE = 0x05
    CHUNK = 0x06
    MESSAGE_INDEX = 0x07
    CHUNK_INDEX = 0x08
    STATISTICS = 0x0B
    DATA_END = 0x0F
