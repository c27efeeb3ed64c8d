"""A strict decoder of remote-write 1.0, written from its specification. Real stores accept much
that the specification forbids, so they cannot show that our requests are right."""
import math
import re
import struct

import snappy

STALE = struct.pack("<Q", 0x7ff0000000000002)
HEADERS = {"Content-Encoding": "snappy", "Content-Type": "application/x-protobuf",
           "X-Prometheus-Remote-Write-Version": "0.1.0"}
FIELD_1, FIELD_2, DOUBLE_1, VARINT_2 = 0x0a, 0x12, 0x09, 0x10


def varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7f) << shift
        shift, at = shift + 7, at + 1
    return value | data[at] << shift, at + 1


def messages(data):
    """Each (tag, content) of a message whose fields all have a length."""
    at = 0
    while at < len(data):
        tag = data[at]
        size, at = varint(data, at + 1)
        assert tag in (FIELD_1, FIELD_2) and at + size <= len(data)
        yield tag, data[at:at + size]
        at += size


def decode_label(data):
    (first, name), (second, value) = messages(data)
    name, value = name.decode(), value.decode()
    assert (first, second) == (FIELD_1, FIELD_2) and 0 < len(value.encode()) <= 2048
    assert name == "__name__" or re.fullmatch(r"(?!__)[a-zA-Z_][a-zA-Z0-9_]*", name)
    return name, value


def decode_sample(data):
    ms, end = varint(data, 10)
    assert (data[0], data[9], end) == (DOUBLE_1, VARINT_2, len(data))
    if data[1:9] == STALE:
        return ms, None
    value, = struct.unpack("<d", data[1:9])
    assert math.isfinite(value)
    return ms, value


def decode_series(data):
    fields = list(messages(data))
    labels = tuple(decode_label(content) for tag, content in fields if tag == FIELD_1)
    samples = [decode_sample(content) for tag, content in fields if tag == FIELD_2]
    names = [name for name, _ in labels]
    assert names == sorted(set(names)) and len(names) <= 30
    assert re.fullmatch(r"[a-zA-Z_:][a-zA-Z0-9_:]*", dict(labels)["__name__"])
    assert samples and all(a[0] < b[0] for a, b in zip(samples, samples[1:]))
    return labels, samples


def decode_request(headers, body):
    """A list of (labels, samples)."""
    for name, value in HEADERS.items():
        assert headers.get_all(name) == [value]
    assert re.fullmatch(r"ncclana/[0-9.]+", headers["User-Agent"])
    packed = snappy.uncompress(body)
    fields = list(messages(packed))
    assert len(packed) < 1e6 and all(tag == FIELD_1 for tag, _ in fields)
    series = [decode_series(content) for _, content in fields]
    assert len({labels for labels, _ in series}) == len(series)
    assert sum(len(samples) for _, samples in series) <= 10000
    return series
