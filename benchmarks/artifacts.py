"""Reading models and binaries beside other readers, and what the summary's device figures cost."""

import subprocess
import time
from unittest import mock

import tflite
from elftools.elf.elffile import ELFFile

from benchmarks.harness import Finding, best_of
from benchmarks.workloads import write_layers
from tests.artifacts.builders import tflite_model
from tracecap import open_trace
from tracecap.artifacts.elf import symbol_address
from tracecap.artifacts.tflite import read_tflite

OPERATORS = 2000
SYMBOLS = 20_000
SLICES = 200_000
PMU_VIEWS = ("tracecap_layer_pmu", "tracecap_layer_efficiency", "tracecap_efficiency")


def bench_artifacts(folder):
    yield _model_costs(folder)
    yield _symbol_search(folder)
    yield _unused_views(folder)


def _model_costs(folder):
    from helia_profiler.modelcost import model_analysis

    conv = ("CONV_2D", [(1, 8, 8, 3), (16, 3, 3, 3), (16,)], (1, 6, 6, 16), ("Conv2DOptions", {}))
    path = folder / "deep.tflite"
    path.write_bytes(tflite_model(*[conv] * OPERATORS))
    # hpx imports the same generated readers from a far larger package.
    with mock.patch.object(model_analysis, "_schema", tflite):
        assert read_tflite(path).macs == model_analysis.analyze_model(path).total_macs
        ours, peer = best_of(
            3, lambda: read_tflite(path), lambda: model_analysis.analyze_model(path)
        )
    measured = f"{peer / ours:.1f}x the speed of hpx's analysis"
    return Finding(
        f"Costs of {OPERATORS:,} TFLite operators", measured, "at least 1x", ours <= peer
    )


def _symbol_search(folder):
    source, image = folder / "many.c", folder / "many.elf"
    source.write_text("".join(f"int v{n};" for n in range(SYMBOLS)) + "char _SEGGER_RTT[168];")
    subprocess.run(["arm-none-eabi-gcc", "-nostdlib", "-Wl,-e0", source, "-o", image], check=True)

    def with_pyelftools():
        with image.open("rb") as file:
            table = ELFFile(file).get_section_by_name(".symtab")
            return table.get_symbol_by_name("_SEGGER_RTT")[0]["st_value"]

    assert symbol_address(image, "_SEGGER_RTT") == with_pyelftools()
    ours, peer = best_of(3, lambda: symbol_address(image, "_SEGGER_RTT"), with_pyelftools)
    measured = f"{peer / ours:.0f}x the speed of pyelftools' look-up"
    return Finding(f"One symbol among {SYMBOLS:,}", measured, "at least 1x", ours <= peer)


def _unused_views(folder):
    log = folder / "layers.tclog"
    write_layers(log, SLICES, cycles=True)
    spent = {}
    with open_trace(log) as trace:
        steps = {
            "layers": lambda: trace.query("SELECT * FROM tracecap_layer_stats"),
            "pmu": lambda: [trace.query(f"SELECT * FROM {view}") for view in PMU_VIEWS],
            "rest": trace.summary,
        }
        for name, step in steps.items():
            began = time.perf_counter()
            step()
            spent[name] = time.perf_counter() - began
    share = spent["pmu"] / sum(spent.values())
    work = f"PMU views on {SLICES:,} layers with no counts"
    return Finding(work, f"{share:.1%} of the summary's SQL time", "under 5%", share < 0.05)
