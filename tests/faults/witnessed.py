"""Programs that note in truth.txt when each inference finished, and fail once `unplugged` exists.

witnessed.py onnx ARGUMENT...      the tracecap command, with a witness inside ONNX Runtime
witnessed.py recorder OUTPUT [--flight] [--force]
"""

import os
import sys
import time

_truth = os.open("truth.txt", os.O_WRONLY | os.O_CREAT | os.O_APPEND)


def use_device():
    if os.path.exists("unplugged"):
        raise OSError("the accelerator has fallen off the bus")


def finished():
    os.write(_truth, b"%d\n" % time.monotonic_ns())
    time.sleep(0.005)


def onnx(arguments):
    import onnxruntime

    from tracecap.cli.main import main

    class Session(onnxruntime.InferenceSession):
        profiled = 0

        def __init__(self, model, options, **more):
            super().__init__(model, options, **more)
            Session.profiled += options.enable_profiling
            self.is_recorded = options.enable_profiling and Session.profiled > 1  # not the trial

        def run_with_iobinding(self, *given):
            use_device()
            super().run_with_iobinding(*given)
            if self.is_recorded:
                finished()

    onnxruntime.InferenceSession = Session
    main(arguments)


def recorder(arguments):
    import tracecap

    flight = tracecap.Flight(window="20ms") if "--flight" in arguments else None
    try:
        with tracecap.Recorder(arguments[0], flight=flight, force="--force" in arguments) as run:
            while not os.path.exists("finish"):
                with run.inference(), run.layer("work"):
                    use_device()
                finished()
    except tracecap.TracecapError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    {"onnx": onnx, "recorder": recorder}[sys.argv[1]](sys.argv[2:])
