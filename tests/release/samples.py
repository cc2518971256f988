"""Makes sample_traces/. It is here because the stand-ins are; scripts/make-samples runs it."""

import contextlib
import shutil
import tempfile
from pathlib import Path

from tests.firmware import qemu
from tests.standins import ara240
from tests.standins.synaptic_shell import Board, Console
from tests.support.command import run_process
from tests.support.devices import apollo_console, ara240_environment
from tests.support.onnx_models import LIGHT
from tests.support.programs import ROOT
from tests.support.serving import serving

SAMPLES = ROOT / "sample_traces"


def run(*arguments, **options):
    done = run_process(*arguments, **options)
    assert done.status == 0, done.err


def capture(name, *arguments, **options):
    """The name's first word says where the figures come from, and so does a run fact."""
    origin = f"origin={name.partition('-')[0]}"
    run(
        "capture", *arguments, "-o", f"{name}.pftrace", "--label", origin, "--no-summary", **options
    )


def make_all():
    run("demo", "-o", "demo", "--label", "origin=real", "--no-summary")
    pair = [
        shutil.copy(f"demo/{n}.pftrace", f"real-demo-{n}.pftrace") for n in ("baseline", "variant")
    ]
    run("diff", *pair, "-o", "real-demo-diff.pftrace")
    shutil.copy(LIGHT / "light_squeezenet.onnx", "squeezenet.onnx")
    capture("real-onnx-squeezenet", "squeezenet.onnx", "--iterations", 30)

    elf = qemu.build_example(Path())
    with qemu.on_socket(elf) as port:
        capture("emulated-cortex-m55", "firmware", "--port", port, "--elf", elf)

    with serving(apollo_console(iterations=20)) as port:
        capture("simulated-apollo", "hpx", "--port", port)
    with ara240_environment(jitter_us=300) as variables:
        model = ara240.write_model("stand-in.dvm", metadata={})
        capture("simulated-ara240", model, "--iterations", 100, env=variables)
    with Console(Board()) as console:
        capture("simulated-synapticos", "synaptic", "--port", console.port, "--iterations", 50)


def main(folder=SAMPLES):
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        make_all()
        for trace in Path().glob("*.pftrace"):
            shutil.copy(trace, folder)


if __name__ == "__main__":
    main()
