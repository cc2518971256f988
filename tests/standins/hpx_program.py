"""The real hpx's command line and configuration, with a stand-in for its build, flash and capture.

It writes a bundle from the configuration that hpx resolved. HPX_STANDIN names a JSON file with
`elf` (the image to leave in the work directory) and `fails`.
"""

import hashlib
import json
import os
import shutil
import sys
from pathlib import Path

from helia_profiler import profiler
from helia_profiler.cli import main
from helia_profiler.errors import BuildError
from helia_profiler.pipeline import _resolve_work_dir, serialize_config

SETTINGS = Path(os.environ["HPX_STANDIN"])


def described(path):
    data = path.read_bytes()
    return {"size_bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}


def run_profile(config, console):
    settings, snapshot = json.loads(SETTINGS.read_text()), serialize_config(config)
    SETTINGS.with_name("resolved.json").write_text(json.dumps(snapshot, default=str))
    console.stage_start("build_firmware", 1, 1)
    if settings.get("fails"):
        raise BuildError("region TCM overflowed")
    board = config.platform_registry.boards[config.target.board]
    clock = config.platform_registry.socs[board.soc].cpu_clock
    speed = next(s for s in clock.speeds if s.name == (config.target.clock.cpu or "lp"))
    images = []
    if elf := settings.get("elf"):
        build = _resolve_work_dir(config) / "dependency-workspaces/f00d/profiler_app/build"
        (build / board.name).mkdir(parents=True)
        image = Path(shutil.copy(elf, build / board.name / "hpx_profiler"))
        images = [{"role": "profile", "binary_name": image.name, **described(image)}]
    metadata = {
        "hpx_version": "0.4.1",
        "config": {key: snapshot[key] for key in ("model", "target", "power", "work_dir")},
        "platform": {"board": board.name, "soc": board.soc, "cpu_clock_mhz": speed.mhz},
        "model": {"name": config.model.path.name, **described(config.model.path)},
        "engine": {"type": config.engine.type.value, "version": "1.20.0"},
        "build_images": images,
        "dependencies": {"workspace": {"fingerprint": "f00d"}},
        "firmware": {"system_clock_hz": speed.mhz * 10**6, "clean_infer_avg_cycles": 555},
    }
    summary = {
        "schema": "hpx.run-summary",
        "schema_version": 19,
        "total_cycles": 777.0,
        "validity": "degraded",
        "issues": [{"code": "profile.clean_window_stalled", "severity": "warning", "message": "x"}],
        "binary": {"text": 1000, "data": 200, "bss": 30, "reserved": 4, "total": 1234},
        "latency": {"device_clean_infer_avg_cycles": 555},
    }
    folder = config.output.dir
    folder.mkdir(parents=True, exist_ok=True)
    files = {
        "run_metadata.json": json.dumps(metadata),
        "summary.json": json.dumps(summary),
        "profile_results.csv": "id,op,cycles\r\n0,CONV_2D,700\r\n1,RESHAPE,70\r\n2,SOFTMAX,7\r\n",
    }
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    manifest = {
        "schema": "hpx.result-manifest",
        "schema_version": 1,
        "status": "complete",
        "artifacts": [{"path": name, **described(folder / name)} for name in files],
    }
    (folder / "result_manifest.json").write_text(json.dumps(manifest))
    print("hpx's results panel")


profiler.run_profile = run_profile
sys.exit(main())
