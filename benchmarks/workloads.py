"""Seeded synthetic logs for the benchmarks. They are made up, and say so in their facts."""

import numpy as np

from tracecap.eventlog.columns import Arguments, Events
from tracecap.eventlog.vocabulary import HOST_CLOCK, EventType, Kind, Row, Track
from tracecap.eventlog.writer import LogWriter

LAYERS = 100
OPS = ("Conv", "Relu", "Add", "MaxPool")
FIRST_NS = 5 * 10**12


def layer_times(rng, frames, first_ns):
    """Starts and lengths, (frames, LAYERS): 5 to 300 us a layer, 5% jitter, gaps of 0.1 to 2 us."""
    typical = np.random.default_rng(0).uniform(5_000, 300_000, LAYERS)
    lengths = (typical * rng.lognormal(0, 0.05, (frames, LAYERS))).astype(np.int64)
    ends = first_ns + np.cumsum(lengths + rng.integers(100, 2_000, lengths.shape))
    return ends.reshape(lengths.shape) - lengths, lengths


def write_layers(path, slices, *, cycles=False):
    """Inferences of LAYERS measured layers, each with `timing`, `index` and `op`."""
    rng = np.random.default_rng(1)
    with LogWriter(path, live=False) as log:
        log.fact("source.name", "synthetic benchmark data")
        clock, track = log.clock(HOST_CLOCK), log.track(Track("inference", Row.INFERENCE))
        types = [
            log.type(EventType(Kind.LAYER, f"layer{i}", index=i, arguments=(("op", OPS[i % 4]),)))
            for i in range(LAYERS)
        ]
        types.append(log.type(EventType(Kind.INFERENCE, "inference")))
        now = FIRST_NS
        for first in range(0, slices // LAYERS, 1000):
            frames = np.arange(first, min(first + 1000, slices // LAYERS))
            starts, lengths = layer_times(rng, len(frames), now)
            begin, end = starts[:, 0] - 40, starts[:, -1] + lengths[:, -1] + 40
            is_layer = np.tile(np.arange(LAYERS + 1) < LAYERS, len(frames))
            frame = np.repeat(frames, LAYERS + 1)
            events = Events.of(
                len(frame),
                type=np.tile(types, len(frames)),
                track=track,
                clock=clock,
                id=(frame + 1) * ~is_layer,
                parent=(frame + 1) * is_layer,
                frame=frame,
                start=np.column_stack([starts, begin]).ravel(),
                length=np.column_stack([lengths, end - begin]).ravel(),
            )
            if cycles:
                counts = lengths.ravel() // 10
                events.annotate(Arguments.column(np.flatnonzero(is_layer), "cycles", counts))
            log.events(events)
            now = int(end[-1])


def write_pipeline(path, slices):
    """Overlapping frames of three stages, each stage on a track of its own."""
    rng = np.random.default_rng(2)
    frames = slices // 4
    names = ("preprocess", "npu.compute", "postprocess")
    with LogWriter(path, live=False) as log:
        log.fact("source.name", "synthetic benchmark data")
        types = [log.type(EventType(Kind.STAGE, name)) for name in names]
        types.append(log.type(EventType(Kind.INFERENCE, "inference")))
        tracks = [log.track(Track(name)) for name in (*names, "frames")]
        submit = FIRST_NS + 4_000_000 * np.arange(frames)[:, None]
        starts = submit + np.array([1, 4, 8, 0]) * 1_000_000 + rng.integers(0, 99_000, (frames, 4))
        lengths = np.array([2, 3, 1, 10]) * 1_000_000 + rng.integers(0, 500_000, (frames, 4))
        frame, is_stage = np.repeat(np.arange(frames), 4), np.tile([1, 1, 1, 0], frames)
        events = Events.of(
            4 * frames,
            type=np.tile(types, frames),
            track=np.tile(tracks, frames),
            clock=log.clock(HOST_CLOCK),
            id=(frame + 1) * (1 - is_stage),
            parent=(frame + 1) * is_stage,
            frame=frame,
            start=starts.ravel(),
            length=lengths.ravel(),
        )
        log.events(events)
