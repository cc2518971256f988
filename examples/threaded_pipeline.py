"""A camera pipeline on four threads, timed with frame handles.

    python examples/threaded_pipeline.py [TRACE]

The camera is a little faster than the model, so the queue fills and some frames are dropped.
"""

import queue
import sys
import threading
import time

import numpy as np

import tracecap

FRAMES = 300
random = np.random.default_rng(0)
IMAGE = random.integers(0, 256, (480, 640), np.uint8)
WEIGHTS = [random.normal(0, 0.05, (160, 160)).astype(np.float32) for _ in range(3)]


def preprocess(frame, image):
    with frame.stage("preprocess", width=image.shape[1]):
        return image.reshape(120, 4, 160, 4).mean(axis=(1, 3), dtype=np.float32) / 255


def infer(frame, tensor):
    with frame.stage("model"):
        for number, weights in enumerate(WEIGHTS, 1):
            with frame.layer(f"dense{number}", op="Gemm", macs=len(tensor) * weights.size):
                tensor = np.tanh(np.einsum("ij,jk->ik", tensor, weights))
        with frame.layer("accelerator", op="Wait"):
            time.sleep(0.003)  # where a real pipeline would wait for its NPU
    return tensor


def postprocess(frame, tensor):
    with frame.stage("postprocess") as stage:
        stage.annotate(best=np.argsort(tensor, axis=None)[-1])
    frame.end()


def worker(step, inbox, outbox):
    while (item := inbox.get()) is not None:
        frame, data = item
        result = step(frame, data)
        if outbox:
            outbox.put((frame, result))
    if outbox:
        outbox.put(None)


def main(path=None):
    steps = [preprocess, infer, postprocess]
    queues = [queue.Queue(maxsize=1) for _ in steps]
    with tracecap.Recorder(path, model="threaded example") as recorder:
        threads = [
            threading.Thread(target=worker, args=wiring, name=f"{wiring[0].__name__} thread")
            for wiring in zip(steps, queues, [*queues[1:], None], strict=True)
        ]
        for thread in threads:
            thread.start()
        for _ in range(FRAMES):
            frame = recorder.begin_frame()
            try:
                queues[0].put_nowait((frame, IMAGE))
            except queue.Full:
                frame.drop("queue full")
            recorder.counter("frames queued", sum(one.qsize() for one in queues))
            time.sleep(0.004)
        queues[0].put(None)
        for thread in threads:
            thread.join()
    print(f"Wrote {recorder.trace_path}. Try `tracecap summary` and `tracecap open` on it.")


if __name__ == "__main__":
    main(*sys.argv[1:2])
