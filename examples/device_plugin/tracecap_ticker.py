"""An agent for firmware that prints one line for each inference, in ticks of a 48 MHz clock:

ticks: total=9600 conv=7200 dense=1920
"""

import re
from contextlib import closing

from tracecap.plugin import (
    Agent,
    ByteStream,
    Clock,
    EventType,
    IssueCode,
    Iterations,
    Kind,
    Line,
    LineReader,
    Port,
    Row,
    Rule,
    Session,
    Track,
    open_port,
)

CLOCK = Clock("cpu", hz=48_000_000, rate_source="the firmware's fixed core clock")
TRACK = Track("inference", Row.INFERENCE)
REPORT = re.compile(r"ticks: total=(\d{1,12})((?: \w+=\d{1,12})*)")
BAD_LINE = IssueCode(
    "ticker.bad_line", "warning", "A report was damaged, and is left out.", "Check the cable."
)


def decode(line: Line, session: Session) -> None:
    """Log what the device said, in its own ticks. tracecap converts and places it."""
    log, report = session.log, REPORT.fullmatch(line.message)
    if not report:
        if "ticks:" in line.text:
            log.issue(BAD_LINE, f"Line {line.number} is damaged.")
        return
    where = log.track(TRACK), log.clock(CLOCK)
    frame, inference_id = session.frames_done, session.next_id()
    # There are no start times, so each slice follows the one before, and is marked `placed`.
    for index, pair in enumerate(report[2].split()):
        name, ticks = pair.split("=")
        layer = log.type(EventType(Kind.LAYER, name, Rule.END_TO_END, index=index))
        log.event(layer, *where, parent=inference_id, frame=frame, length=int(ticks))
    # A parent is logged after its children.
    inference = log.type(EventType(Kind.INFERENCE, "inference", Rule.END_TO_END))
    log.event(inference, *where, id=inference_id, frame=frame, length=int(report[1]))
    session.frame_done(None)


class Ticker:
    name = "ticker"  # of the output, if the user gives none

    def __init__(self, port: ByteStream, iterations: int | None) -> None:
        self.port, self.iterations = port, iterations

    def run(self, session: Session) -> None:
        """If the device is unplugged, `read` raises, and all that was logged is kept."""
        session.log.fact("device.name", "Ticker board", shareable=True)
        wanted = session.planned(self.iterations, default=100)
        session.begin_frames(wanted)
        reader = LineReader(live=True)
        with closing(self.port):
            while not session.should_stop:
                if data := self.port.read(timeout_seconds=0.1):
                    session.log.raw("console", data)
                for line in reader.feed(data):
                    decode(line, session)
                    if session.frames_done == wanted:
                        return


def prepare(port: Port, iterations: Iterations = None) -> Ticker:
    """Listen to a Ticker board."""
    return Ticker(open_port(port, baud=115200), iterations)


AGENT = Agent(prepare, issues=(BAD_LINE,))
