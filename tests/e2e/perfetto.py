"""A strict reader of the Perfetto traces that ncclana writes. Perfetto's own importer skips what
it cannot use, so a trace that opens there may still have lost events."""
import collections
import dataclasses
import struct

from remote_write import varint

NUMBER, DOUBLE, TEXT = "number", "double", "text"
INTERNED = {1: ("iid", NUMBER), 2: ("name", TEXT)}
ANNOTATION = {1: ("name_iid", NUMBER), 3: ("uint_value", NUMBER), 6: ("string_value", TEXT)}
EVENT = {3: ("category_iids", [NUMBER]), 4: ("debug_annotations", [ANNOTATION]),
         9: ("type", NUMBER), 10: ("name_iid", NUMBER), 11: ("track_uuid", NUMBER),
         44: ("double_counter_value", DOUBLE)}
TRACK = {1: ("uuid", NUMBER), 2: ("name", TEXT), 5: ("parent_uuid", NUMBER), 8: ("counter", {}),
         3: ("process", {1: ("pid", NUMBER), 6: ("process_name", TEXT)})}
PACKET = {8: ("timestamp", NUMBER), 10: ("trusted_packet_sequence_id", NUMBER),
          11: ("track_event", EVENT), 13: ("sequence_flags", NUMBER),
          60: ("track_descriptor", TRACK),
          12: ("interned_data", {1: ("event_categories", [INTERNED]),
                                 2: ("event_names", [INTERNED]),
                                 3: ("debug_annotation_names", [INTERNED])})}
TRACE = {1: ("packet", [PACKET])}
BEGIN, END, INSTANT, COUNTER = 1, 2, 3, 4
STATE_CLEARED, NEEDS_STATE = 1, 2


def decode(data, schema):
    message, at = {}, 0
    while at < len(data):
        tag, at = varint(data, at)
        name, kind = schema[tag >> 3]
        repeated = isinstance(kind, list)
        kind = kind[0] if repeated else kind
        assert tag & 7 == (0 if kind == NUMBER else 1 if kind == DOUBLE else 2)
        if kind == DOUBLE:
            value, at = struct.unpack_from("<d", data, at)[0], at + 8
        else:
            value, at = varint(data, at)
        if kind not in (NUMBER, DOUBLE):
            content, at = data[at:at + value], at + value
            value = content.decode() if kind == TEXT else decode(content, kind)
        if repeated:
            message.setdefault(name, []).append(value)
        else:
            assert name not in message
            message[name] = value
    assert at == len(data)
    return message


@dataclasses.dataclass
class Slice:
    process: str
    track: str
    category: str
    name: str
    arguments: dict
    start: int
    end: int = None  # None for an instant
    children: list = dataclasses.field(default_factory=list)


class Trace:
    """`slices` are the outermost ones. `counters` maps (process, track) to [(time, value)]."""

    def __init__(self, path):
        self.tracks, self.names = {}, {}
        self.slices, self.counters = [], collections.defaultdict(list)
        events = []
        for packet in decode(path.read_bytes(), TRACE)["packet"]:
            self.define(packet)
            if "track_event" in packet:
                events.append(self.resolve(packet))
        pids = [track["process"]["pid"] for track in self.tracks.values() if "process" in track]
        assert len(set(pids)) == len(pids) and all(pids)

        # Perfetto sorts by time, keeps the file's order among equals, and pairs ends by a stack.
        stacks = collections.defaultdict(list)
        for time, event, begun, where in sorted(events, key=lambda event: event[0]):
            self.place(stacks[event["track_uuid"]], time, event, begun, where)
        assert not any(stacks.values())
        self.check_pairs(events)

    def define(self, packet):
        sequence = packet["trusted_packet_sequence_id"]
        if packet.get("sequence_flags", 0) & STATE_CLEARED:
            assert sequence and sequence not in self.names
            self.names[sequence] = {}
        for kind, entries in packet.get("interned_data", {}).items():
            for entry in entries:
                assert entry["iid"] and (kind, entry["iid"]) not in self.names[sequence]
                self.names[sequence][kind, entry["iid"]] = entry["name"]
        if track := packet.get("track_descriptor"):
            assert track["uuid"] and track["uuid"] not in self.tracks
            assert "process" in track or "process" in self.tracks[track["parent_uuid"]]
            self.tracks[track["uuid"]] = track

    def where(self, event):
        track = self.tracks[event["track_uuid"]]
        assert ("counter" in track) == (event["type"] == COUNTER)
        return self.tracks[track["parent_uuid"]]["process"]["process_name"], track["name"]

    def resolve(self, packet):
        time, event = packet["timestamp"], packet["track_event"]
        names, where = self.names[packet["trusted_packet_sequence_id"]], self.where(event)
        if event["type"] in (END, COUNTER):
            return time, event, None, where
        assert event["type"] in (BEGIN, INSTANT) and packet["sequence_flags"] & NEEDS_STATE
        arguments = {names["debug_annotation_names", argument["name_iid"]]:
                     argument.get("string_value") or argument["uint_value"]
                     for argument in event.get("debug_annotations", [])}
        (category,) = event["category_iids"]
        return time, event, Slice(*where, names["event_categories", category],
                                  names["event_names", event["name_iid"]], arguments, time), where

    def place(self, stack, time, event, begun, where):
        if event["type"] == COUNTER:
            self.counters[where].append((time, event["double_counter_value"]))
        elif event["type"] == END:
            stack.pop().end = time
        elif event["type"] == INSTANT:
            self.slices.append(begun)
        else:
            (stack[-1].children if stack else self.slices).append(begun)
            stack.append(begun)

    @staticmethod
    def check_pairs(events):
        """Sorting must leave each slice with the end that was written for it."""
        stacks = collections.defaultdict(list)
        for time, event, begun, _ in events:
            if event["type"] == BEGIN:
                stacks[event["track_uuid"]].append(begun)
            elif event["type"] == END:
                assert stacks[event["track_uuid"]].pop().end == time

    def of(self, category):
        return [found for found in self.slices if found.category == category]
