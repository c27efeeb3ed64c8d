"""Writes simulated dumps and logs in the forms of PyTorch's Flight Recorder and NCCL Inspector."""
import json
import pickle

START_NS = 1_790_000_000 * 10**9


class Rank:
    """One process's calls. `groups` maps each of the job's group names to its ranks."""

    def __init__(self, number, groups, start_ns=START_NS):
        self.number, self.start_ns, self.entries = number, start_ns, []
        self.groups = {name: ranks for name, ranks in groups.items() if number in ranks}
        self.counts = {name: {"collective_seq_id": 0, "p2p_seq_id": 0} for name in self.groups}
        self.status = {name: [-1, -1] for name in self.groups}

    def call(self, group, name, state="completed", shape=(1024,), output=None, batched=False):
        message = name.startswith(("send", "recv", "coalesced"))
        counter = "p2p_seq_id" if message else "collective_seq_id"
        self.counts[group][counter] += not batched
        seq = self.counts[group][counter]
        self.status[group] = [seq, seq if state == "completed" else self.status[group][1]]
        self.entries.append({
            "record_id": len(self.entries), "pg_id": self.group_id(group),
            "process_group": (group, "undefined"), "profiling_name": "nccl:" + name,
            "time_created_ns": self.start_ns + len(self.entries) * 10**7 + self.number,
            "input_sizes": [list(shape)], "output_sizes": [list(output or shape)],
            "input_dtypes": ["Float"], "output_dtypes": ["Float"], "state": state,
            "time_discovered_started_ns": None, "time_discovered_completed_ns": None,
            "retired": state == "completed", "is_p2p": message, "duration_ms": 0.25,
            "frames": [{"name": "train", "filename": "train.py", "line": 70000}],
            **self.counts[group]})

    def group_id(self, name):
        return 2 * list(self.groups).index(name)

    def dump(self, only_unfinished=False):
        return {
            "version": "2.10", "nccl_version": "2.27.3",
            "pg_config": {name: {"name": name, "desc": "undefined", "ranks": str(ranks)}
                          for name, ranks in self.groups.items()},
            "pg_status": {str(self.group_id(name)): {
                "last_enqueued_collective": enqueued, "last_started_collective": -1,
                "last_completed_collective": completed}
                for name, (enqueued, completed) in self.status.items()},
            "entries": [entry for entry in self.entries
                        if not only_unfinished or entry["state"] != "completed"]}


def as_json(dump):
    dump = dump | {"pg_status": {key: {name: str(value) for name, value in status.items()}
                                 for key, status in dump["pg_status"].items()}}
    if not dump["entries"]:
        del dump["entries"]
    return json.dumps(dump).replace("null", "0").encode()


def save(folder, ranks, encode=lambda dump: pickle.dumps(dump, 2), **options):
    folder.mkdir()
    for rank in ranks:
        (folder / f"trace_{rank.number}").write_bytes(encode(rank.dump(**options)))
    return folder


def inspector_record(rank, ranks, written_us, kind="coll", func="AllReduce", comm="0xabc", pid=None,
                     **fields):
    fields = {"sn": 0, "msg_size_bytes": 1 << 20, "exec_time_us": 100,
              "timing_source": "kernel_gpu", "algobw_gbs": "nan"} | fields
    return {"header": {"id": comm, "rank": rank, "n_ranks": ranks, "nnodes": 2},
            "metadata": {"inspector_output_format_version": "v4.0", "hostname": f"gpu{rank // 2}",
                         "dump_timestamp_us": START_NS // 1000 + written_us,
                         "pid": pid or 100 + rank},
            f"{kind}_perf": {kind: func} | {f"{kind}_{key}": fields[key] for key in fields}}


def save_logs(folder, records):
    folder.mkdir(exist_ok=True)
    for record in records:
        with open(folder / "{hostname}-pid{pid}.log".format(**record["metadata"]), "a") as log:
            print(json.dumps(record), file=log)
    return folder
