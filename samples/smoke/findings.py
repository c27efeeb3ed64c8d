"""What gpu-smoke concludes: from a trace's statistics, and from NCCL's raw callbacks."""
import collections
import dataclasses

COLL, P2P, KERNEL_CH, COLL_API, P2P_API = 2, 4, 64, 512, 1024
KERNEL_STOP = 22
CLOCK_SLACK_NS = 200_000


def totals(result):
    """Counts and bytes by function and by pair of ranks, from a truth or from `stats --json`."""
    sums = collections.defaultdict(lambda: (0, 0))
    rows = [(row["func"], row) for row in result["collectives"] if row["func"] != "AlltoAll"]
    rows += [(f"{row['src']} to {row['dst']}", row) for row in result["p2p"]]
    for name, row in rows:
        sums[name] = (sums[name][0] + row["count"], sums[name][1] + row["bytes"])
    return sums


def asked_for(journals):
    """The truth, from each rank's journal."""
    return {"collectives": [line | {"count": 1} for line in journals[0] if "func" in line],
            "p2p": [{"src": rank, "dst": line["to"], "count": 1, "bytes": line["bytes"]}
                    for rank, journal in enumerate(journals) for line in journal if "to" in line]}


def differences(truth, stats):
    asked, recorded = totals(truth), totals(stats)
    return [f"{name}: asked for {asked[name][0]} of {asked[name][1]} bytes in all, "
            f"recorded {recorded[name][0]} of {recorded[name][1]}"
            for name in sorted({*asked, *recorded}) if asked[name] != recorded[name]]


@dataclasses.dataclass
class Channel:
    number: int
    noticed: int
    start: int
    end: int = 0


@dataclasses.dataclass
class Task:
    called: int
    group: str
    self_channels: int  # of a send to self
    channels: list = dataclasses.field(default_factory=list)


def read_tasks(transcript):
    """One process's Coll and P2p events, with their kernel events."""
    calls, tasks, channels = {}, {}, {}
    for time, verb, *rest in (line.split(" @")[0].split() for line in transcript.splitlines()
                              if line[:1].isdigit() and " " in line):
        if verb == "state" and int(rest[1]) == KERNEL_STOP and rest[0] in channels:
            channels[rest[0]].end = int(rest[2])
        if verb != "start":
            continue
        _, handle, parent, kind, rank, *fields = rest
        if int(kind) in (COLL_API, P2P_API):
            calls[handle] = int(time)
        elif int(kind) in (COLL, P2P):
            to_self = fields[0] == "Send" and fields[3] == rank
            # A graph's later replays have no call of their own.
            tasks[handle] = Task(calls.pop(parent, int(time)), fields[-1],
                                 int(fields[4]) if to_self else 0)
        elif int(kind) == KERNEL_CH and parent in tasks:
            channels[handle] = Channel(int(fields[0]), int(time), int(fields[1]))
            tasks[parent].channels.append(channels[handle])
    return list(tasks.values())


def stale_channels(tasks):
    """The channels on which a kernel seems to start before it was called."""
    events = [(task, channel) for task in tasks for channel in task.channels]
    offset = min((channel.noticed - channel.start for _, channel in events), default=0)
    return {channel.number for task, channel in events
            if channel.start + offset < task.called - CLOCK_SLACK_NS}


def drift_beyond_rule(tasks):
    """Stale channels that the recorder would trust: those above the sends to self."""
    limit = max((task.self_channels for task in tasks), default=0)
    return {number for number in stale_channels(tasks) if number >= limit}


def lacks_kernel_events(tasks):
    return any(not task.channels and not task.self_channels for task in tasks[-1:])


def last_looks_complete(tasks):
    return any(task.channels and all(channel.end for channel in task.channels)
               for task in tasks[-1:])


def share_times(tasks):
    """Whether two operations of one group seem to run on a channel at once."""
    spans = sorted(((task.group, channel.number), channel.start, channel.end)
                   for task in tasks for channel in task.channels)
    return any(place == next_place and next_start < end
               for (place, _, end), (next_place, next_start, _) in zip(spans, spans[1:]))
