"""A reader that knows only docs/trace-format.md, and takes its tables and names from there."""
import re
import struct
import subprocess
from collections import namedtuple

from product import ROOT

PAGE = (ROOT / "docs/trace-format.md").read_text()
SIGNATURE = bytes.fromhex(re.search(r"signature, `([0-9a-f ]+)`", PAGE)[1])
CODINGS = {int(number): name for number, name in re.findall(r"^\| (\d) \| `(\w+)` \|", PAGE, re.M)}
NAMES = {column: re.findall(r"`(\w+)`", names) for column, names in re.findall(
    r"^\| `(\w+)` \| (.*) \|$", PAGE.split("## Names")[1].split("## Facts")[0], re.M)}
FACTS = set(re.findall(r"`(\w+)`", PAGE.split("## Facts")[1]))
TABLES = {int(number): (name, re.findall(r"^\| `(\w+)` \| (\w+) \|( named)?", section, re.M))
          for section in PAGE.split("## Names")[0].split("\n### ")[1:]
          for number, name in re.findall(r"(\d+) `(\w+)`", section.splitlines()[0])}

Frame = namedtuple("Frame", "start end version table rows sequence packed size floor ceiling")


def fnv1a(data):
    value = 0x811c9dc5
    for byte in data:
        value = (value ^ byte) * 0x01000193 % 2**32
    return value


def frames(data):
    at = 0
    while at < len(data):
        signature, *fields, checksum = struct.unpack_from("<12sBBHIIIqqI", data, at)
        assert (signature, checksum) == (SIGNATURE, fnv1a(data[at:at + 44]))
        frame = Frame(at, at + 48 + fields[4], *fields)
        yield frame
        at = frame.end


def zigzag(number):
    return number >> 1 ^ -(number & 1)


class Block:
    def __init__(self, data, rows):
        self.data, self.at, self.rows = data, 0, rows

    def take(self, size):
        self.at += size
        return self.data[self.at - size:self.at]

    def varint(self):
        byte, = self.take(1)
        return byte if byte < 128 else byte - 128 | self.varint() << 7

    def planes(self, width):
        data = self.take(width * self.rows)
        return [int.from_bytes(data[row::self.rows], "little") for row in range(self.rows)]

    def texts(self):
        return [self.take(self.data.index(0, self.at) + 1 - self.at)[:-1].decode(
            errors="surrogateescape") for _ in range(self.rows)]

    def numbers(self, coding, shapes, shape_count, column_before):
        shift, width = self.take(2)
        value = zigzag(self.varint())
        bases = [zigzag(self.varint()) for _ in range(shape_count)]
        for row, (shape, rest) in enumerate(zip(shapes, self.planes(width))):
            rest <<= shift
            if coding in ("key", "plain"):
                value = bases[shape] + rest
            elif coding == "counter":
                value = bases[shape] = bases[shape] + zigzag(rest)
            else:
                value += bases[shape] + rest
                value += column_before[row - 1] if coding == "after" and row else 0
            yield (value + 2**63) % 2**64 - 2**63


def rows_of(block, table, described):
    count = block.varint()
    shapes = block.planes((count > 1) + (count > 256))
    stored, named = {}, {"table": [table] * block.rows}
    while block.at < len(block.data):
        number, coding = block.take(2)
        name, documented_coding, has_names = described[number]
        assert CODINGS[coding] == documented_coding
        stored[number] = block.texts() if documented_coding == "text" else list(
            block.numbers(documented_coding, shapes, count, stored.get(number - 1)))
        named[name] = [NAMES[name][value] if has_names else value for value in stored[number]]
    assert len(stored) == len(described)
    return [dict(zip(named, values)) for values in zip(*named.values())]


def read(path):
    """Each frame of a sound file, with its rows."""
    blocks, at = subprocess.check_output(["zstd", "-dc", path]), 0
    for frame in frames(path.read_bytes()):
        yield frame, rows_of(Block(blocks[at:at + frame.size], frame.rows), *TABLES[frame.table])
        at += frame.size
