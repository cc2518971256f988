"""ONNX Runtime's profile JSON to layer events. Bytes in, events out, no I/O.

The file is an array of complete events in order of completion, in whole microseconds. Each
inference is a `model_run`, and each node a `<name>_kernel_time`. Nothing numbers the runs.
"""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from tracecap.errors import TracecapError
from tracecap.eventlog.columns import Events, Ints
from tracecap.eventlog.sink import Sink
from tracecap.eventlog.vocabulary import EventType, Kind

PROFILE_HZ = 1_000_000
_NODE_SUFFIX = "_kernel_time"
_NAME = re.compile(rb'(?<="ph" : "X","name" :)"(.*?)"(?=,"args" : \{)', re.DOTALL)


@dataclass(frozen=True)
class Node:
    name: str
    arguments: tuple[tuple[str, str], ...]


@dataclass
class Profile:
    run_starts: Ints
    run_lengths: Ints
    event_count: int
    nodes: list[Node]  # each once, in order of first start
    # One row for each execution of a node in a whole run, in order of completion.
    node: Ints
    run: Ints
    starts: Ints
    lengths: Ints
    parent: Ints  # the row of the If, Loop or Scan that it ran in, or -1


def read_profile(data: bytes) -> Profile:
    try:
        return _profile(_parse(data))
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise TracecapError(
            f"ONNX Runtime's profile cannot be read ({error}).",
            "If the disk filled while it was written, set TMPDIR to a folder with free space.",
        ) from error


def _parse(data: bytes) -> Any:
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        # Older runtimes write names with no escaping.
        return orjson.loads(_NAME.sub(lambda m: orjson.dumps(m[1].decode(errors="replace")), data))


def _profile(events: list[dict[str, Any]]) -> Profile:
    runs: list[tuple[int, int]] = []
    rows = []
    numbers: dict[tuple[str, str | None], int] = {}
    nodes: list[Node] = []
    for event in events:
        name = event["name"]
        if event["cat"] == "Node" and name.endswith(_NODE_SUFFIX):
            key = name, event["args"].get("node_index")
            if key not in numbers:
                numbers[key] = len(nodes)
                nodes.append(_node(name, event["args"]))
            # A run completes after its nodes, so theirs is the next one listed.
            rows.append((numbers[key], len(runs), event["ts"], event["dur"], event["tid"]))
        elif name == "model_run" and event["cat"] == "Session":
            runs.append((event["ts"], event["dur"]))
    table = np.array(rows, np.int64).reshape(-1, 5)
    node, run, starts, lengths, threads = table[table[:, 1] < len(runs)].T
    run_starts, run_lengths = np.array(runs, np.int64).reshape(-1, 2).T
    used, first_row = np.unique(node, return_index=True)
    in_order = used[np.lexsort((first_row, starts[first_row], run[first_row]))]
    position = np.zeros(len(nodes), np.int64)
    position[in_order] = np.arange(len(in_order))
    ordered = [nodes[number] for number in in_order.tolist()]
    parent = _parents(run, threads, starts, starts + lengths)
    columns = position[node], run, starts, lengths, parent
    return Profile(run_starts, run_lengths, len(events), ordered, *columns)


def _node(event_name: str, args: dict[str, Any]) -> Node:
    found = {
        "op": args.get("op_name"),
        "provider": args.get("provider"),
        "inputs": _shapes(args.get("input_type_shape", [])),
        "outputs": _shapes(args.get("output_type_shape", [])),
    }
    name = event_name.removesuffix(_NODE_SUFFIX) or f"{found['op']}_{args.get('node_index')}"
    return Node(name, tuple((key, str(value)) for key, value in found.items() if value))


def _shapes(tensors: list[dict[str, list[int]]]) -> str:
    return " ".join(
        f"{dtype}[{','.join(map(str, shape))}]" for one in tensors for dtype, shape in one.items()
    )


def _parents(run: Ints, threads: Ints, starts: Ints, ends: Ints) -> Ints:
    """A node that completed while another was running on the same thread ran inside it."""
    parent = np.full(len(starts), -1)
    if (starts[1:] >= ends[:-1]).all():
        return parent
    finished: dict[tuple[int, int], list[int]] = {}
    begin, end = starts.tolist(), ends.tolist()
    for row, key in enumerate(zip(run.tolist(), threads.tolist(), strict=True)):
        stack = finished.setdefault(key, [])
        while stack and begin[stack[-1]] >= begin[row] and end[stack[-1]] > begin[row]:
            parent[stack.pop()] = row
        stack.append(row)
    return parent


class LayerTable:
    """Gives a node the same index in every profile of one model."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._indexes: dict[tuple[str, int], int] = {}

    def events(self, profile: Profile, run_ids: Ints, first_id: int) -> Events:
        """The layers, as children of `run_ids`. The caller sets their track, clock and frame.

        Layers that hold others take ids from `first_id`, and use no more than there are rows.
        """
        types, seen = [], dict[str, int]()
        for node in profile.nodes:
            seen[node.name] = seen.get(node.name, 0) + 1
            index = self._indexes.setdefault((node.name, seen[node.name]), len(self._indexes))
            layer = EventType(Kind.LAYER, node.name, index=index, arguments=node.arguments)
            types.append(self._sink.type(layer))
        inner = profile.parent >= 0
        ids = np.zeros(len(inner), np.int64)
        ids[profile.parent[inner]] = first_id + profile.parent[inner]
        return Events.of(
            len(ids),
            type=np.array(types, np.int64)[profile.node],
            id=ids,
            parent=np.where(inner, ids[profile.parent], run_ids[profile.run]),
            start=profile.starts,
            length=profile.lengths,
        )
