"""Race mxops against its peers on a table of layers, side by side in one run.

The runners take turns row by row, so that drift hits all alike. Results are compared with
PyTorch's. Prints a Markdown table of milliseconds. Run `benchmarks/install_peers` first.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from layer_table import LAYERS, Layer, read_layers
from runners import Options

PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache" / "mxops-peers"))
ENVIRONMENTS = {
    "mxnet1": "mx1",
    "mxnet2": "mx2",
    "torch": "torch",
    "ort": "torch",
    "openvino": "torch",
}
INFERENCE_ONLY = ("ort", "openvino")
AVX2_ONLY = {
    "MXOPS_ISA": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
TOLERANCES = {"float64": 1e-10, "float32": 1e-4, "float16": 3e-2, "bfloat16": 1e-1}
SPIN_SECONDS = 0.06  # for a runner's threads to fall asleep before the next one starts


class Runner:
    def __init__(self, name: str, environment: dict[str, str]) -> None:
        python = (
            sys.executable if name == "mxops" else PEERS / ENVIRONMENTS[name] / "bin" / "python"
        )
        self.name, self.environment = name, environment
        self.command = [str(python), str(Path(__file__).with_name("runners.py")), name]
        self.process: subprocess.Popen[str] | None = None

    def ask(self, request: str) -> dict[str, Any]:
        if self.process is None or self.process.poll() is not None:
            pipes = {
                "stdin": subprocess.PIPE,
                "stdout": subprocess.PIPE,
                "stderr": subprocess.DEVNULL,
            }
            self.process = subprocess.Popen(self.command, text=True, env=self.environment, **pipes)
        print(request, file=self.process.stdin, flush=True)
        for line in self.process.stdout or ():
            if line.startswith("@"):
                time.sleep(SPIN_SECONDS)
                return dict(json.loads(line[1:]))
        self.process.wait()
        return {"error": "crashed"}


def race(layer: Layer, options: Options, runners: list[Runner], rounds: int) -> dict[str, float]:
    """Give the best time of each runner that can do the layer, or NaN if it does it wrong."""
    seconds: dict[str, float] = {}
    samples = {}
    for runner in runners * rounds:
        reply = runner.ask(json.dumps([layer, options]))
        if "seconds" in reply:
            seconds[runner.name] = min(reply["seconds"], seconds.get(runner.name, math.inf))
            samples[runner.name] = reply["sample"]
        elif runner.name == "mxops":
            sys.exit(f"mxops fails on {layer.name}: {reply['error']}")
    expected = samples.get("torch", samples["mxops"])
    allowed = TOLERANCES[options.dtype] * math.hypot(*expected)
    for name, sample in samples.items():
        if len(sample) != len(expected) or not math.dist(sample, expected) <= allowed:
            seconds[name] = math.nan
    return seconds


def cell(seconds: float | None) -> str:
    return "-" if seconds is None else "WRONG" if math.isnan(seconds) else f"{seconds * 1e3:.3g}"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", default=LAYERS)
    parser.add_argument("--only", default="", help="families, separated by commas")
    parser.add_argument("--peers", default=",".join(ENVIRONMENTS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--dtype", choices=TOLERANCES, default="float32")
    parser.add_argument("--train", action="store_true", help="forward and every gradient")
    parser.add_argument("--channels-last", action="store_true")
    parser.add_argument("--bias", action="store_true")
    parser.add_argument("--relu-input", action="store_true", help="half the inputs are zero")
    parser.add_argument("--npx", action="store_true", help="call mx.npx, not mx.nd")
    parser.add_argument("--avx2", action="store_true", help="hold mxops and PyTorch to AVX2")
    parser.add_argument("--need", type=float, default=0, help="fail below this geometric mean")
    parser.add_argument("--floor", type=float, default=0, help="fail if a row is below this")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    options = Options(*(getattr(args, field) for field in Options._fields))
    plain = not (args.train or args.channels_last or args.avx2 or args.dtype != "float32")
    peers = [name for name in args.peers.split(",") if plain or name not in INFERENCE_ONLY]
    environment = {
        key: value for key, value in os.environ.items() if not key.startswith("OPENBLAS_")
    }
    environment |= {"ORT_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": str(args.threads)}
    environment |= AVX2_ONLY if args.avx2 else {}
    names = ["mxops", *peers]
    runners = [Runner(name, environment) for name in names]

    print(f"| Family | Layer | {' | '.join(names)} | Ratio |\n|---|---|{'--:|' * len(names)}--:|")
    ratios = defaultdict(list)
    for layer in read_layers(args.table):
        if args.only and layer.family not in args.only.split(","):
            continue
        seconds = race(layer, options, runners, args.rounds)
        best = min((seconds[name] for name in peers if seconds.get(name, 0) > 0), default=None)
        if best is not None:
            ratios[layer.family].append(best / seconds["mxops"])
        cells = " | ".join(cell(seconds.get(name)) for name in names)
        ratio = f"{ratios[layer.family][-1]:.2f}" if best else "-"
        print(f"| {layer.family} | {layer.name} | {cells} | {ratio} |", flush=True)
    every = [ratio for family in ratios.values() for ratio in family]
    families = ", ".join(f"{name} {geometric_mean(r):.2f}" for name, r in ratios.items())
    print(f"\nGeometric mean {geometric_mean(every):.2f}, worst {min(every):.2f}: {families}")
    return int(not (geometric_mean(every) >= args.need and min(every) >= args.floor))


if __name__ == "__main__":
    sys.exit(main())
