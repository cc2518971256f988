"""Writes one run's timeline as a Perfetto trace."""

from collections.abc import Callable
from contextlib import closing
from typing import BinaryIO

import numpy as np
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as pb

from tracecap.eventlog.vocabulary import Kind
from tracecap.timeline.layout import Drawing
from tracecap.timeline.timeline import Timeline
from tracecap.writer.compression import CompressedOutput
from tracecap.writer.interning import Strings
from tracecap.writer.packets import PacketEncoder
from tracecap.writer.records import closing_record, opening_record
from tracecap.writer.templates import Templates
from tracecap.writer.tracks import Tracks


def write_trace(
    timeline: Timeline,
    file: BinaryIO,
    run: int = 0,
    on_block: Callable[[], object] = lambda: None,
) -> None:
    """Runs with different `run` numbers can be written to one file, one after the other."""
    with closing(CompressedOutput(file)) as output:
        writer = _RunWriter(timeline, output, run)
        for drawing in timeline.drawings():
            writer.write(drawing)
            on_block()
        writer.finish()
        output.finish()


class _RunWriter:
    def __init__(self, timeline: Timeline, output: CompressedOutput, run: int) -> None:
        self._facts, self._output, self._run = timeline.facts, output, run
        self._sequence = run + 1
        self._strings = Strings()
        self._tracks = Tracks(timeline.catalog, first_uuid=1 + (run << 28))
        templates = Templates(timeline.catalog, self._strings)
        self._encoder = PacketEncoder(self._sequence, templates, self._strings)
        self._slices = self._samples = self._last_ns = 0
        self._opened = False

    def write(self, drawing: Drawing) -> None:
        events = drawing.events
        if not self._opened:
            self._open(int(events.start.min()))
        packets = self._encoder.encode(drawing, self._tracks.uuids(drawing))
        self._declare()
        self._output.write(packets)
        samples = int(np.count_nonzero(drawing.kind == Kind.COUNTER))
        self._samples += samples
        self._slices += len(events) - samples
        self._last_ns = max(self._last_ns, int((events.start + events.length).max()))

    def finish(self) -> None:
        counts = {"slices": self._slices, "samples": self._samples}
        record = closing_record(self._tracks.run_track, self._facts, **counts)
        self._output.write_messages([self._packet(timestamp=self._last_ns, track_event=record)])

    def _open(self, first_ns: int) -> None:
        self._opened = True
        title = self._facts.get("model.name") or self._facts.get("source.name") or "run"
        record = opening_record(self._tracks.run_track, self._run, self._facts)
        self._output.write_messages(
            [
                self._packet(sequence_flags=pb.TracePacket.SEQ_INCREMENTAL_STATE_CLEARED),
                self._packet(track_descriptor=self._tracks.group(str(title))),
                *(self._packet(track_descriptor=track) for track in self._tracks.take_unsent()),
                self._packet(timestamp=first_ns, track_event=record),
            ]
        )

    def _declare(self) -> None:
        flags = pb.TracePacket.SEQ_NEEDS_INCREMENTAL_STATE
        tracks = [self._packet(track_descriptor=track) for track in self._tracks.take_unsent()]
        strings = [
            self._packet(interned_data=data, sequence_flags=flags)
            for data in self._strings.take_unsent()
        ]
        self._output.write_messages(tracks + strings)

    def _packet(self, **fields: object) -> pb.TracePacket:
        return pb.TracePacket(trusted_packet_sequence_id=self._sequence, **fields)
