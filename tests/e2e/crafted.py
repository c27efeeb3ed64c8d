"""Writes traces that no recorder would, from docs/trace-format.md alone."""
import struct
import subprocess

from documented_format import CODINGS, NAMES, SIGNATURE, TABLES, fnv1a

START_NS = 1_790_000_000 * 10**9
CODING = {name: number for number, name in CODINGS.items()}
TABLE = {name: number for number, (name, _) in TABLES.items()}


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def zigzag(number):
    number = (number + 2**63) % 2**64 - 2**63
    return varint((number << 1 ^ number >> 63) % 2**64)


def column(number, coding, values, before=None):
    """Every row is a shape of its own, so the bases hold it all."""
    head = bytes([number, CODING[coding]])
    if coding == "text":
        return head + b"".join((text or "").encode(errors="surrogateescape") + b"\0"
                               for text in values)
    if coding in ("delta", "after"):
        sums = [a + b for a, b in zip(values, before)] if coding == "after" else values
        values = [value - earlier for value, earlier in zip(values, [0, *sums])]
    return head + bytes(3) + b"".join(map(zigzag, values))


def block(table, rows):
    count = len(rows)
    data = varint(count) + b"".join(bytes(row >> shift & 255 for row in range(count))
                                    for shift in (0, 8)[:(count > 1) + (count > 256)])
    before = None
    for number, (name, coding, named) in enumerate(TABLES[TABLE[table]][1]):
        values = [row.get(name, 0) for row in rows]
        if named:
            values = [NAMES[name].index(one) if isinstance(one, str) else one for one in values]
        data += column(number, coding, values, before)
        before = values
    return data


def pack(data):
    return subprocess.check_output(["zstd", "-c"], input=data)


class Trace:
    def __init__(self, version=1):
        self.frames, self.version = [], version

    def frame(self, table, rows, packed, size, floor=START_NS, ceiling=START_NS + 10**9):
        header = struct.pack("<12sBBHIIIqq", SIGNATURE, self.version, table, rows,
                             len(self.frames), len(packed), size, floor, ceiling)
        self.frames.append(header + struct.pack("<I", fnv1a(header)) + packed)
        return self

    def rows(self, table, rows, **times):
        data = block(table, rows)
        return self.frame(TABLE[table], len(rows), pack(data), len(data), **times)

    def equal_rows(self, table, frames):
        """Blocks of 65,535 rows that have no column, and so are all zeros."""
        packed = pack(varint(1))
        for _ in range(frames):
            self.frame(TABLE[table], 65535, packed, 1)
        return self

    def identity(self, comms, **facts):
        facts = {"kind": "rank", "host": "node"} | facts
        self.rows("facts", [{"key": key, "value": str(value)} for key, value in facts.items()])
        return self.rows("communicators", [{"index": index, "opened_ns": START_NS} | comm
                                           for index, comm in enumerate(comms)])

    def end(self, time_ns=START_NS + 10**9, **fields):
        return self.rows("heartbeats", [{"time_ns": time_ns, "ending": "exited"} | fields],
                         ceiling=time_ns)

    def save(self, path):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(b"".join(self.frames))
        return path
