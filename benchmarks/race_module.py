"""Race `Module` against MXNet 1.9.1's on ResNet-18, in inference and in `fit`.

Each library runs in its own process, by turns, with its default settings and the same threads.
Prints a Markdown table of the best round's medians. Run `benchmarks/install_peers` first.
"""

from __future__ import annotations

import argparse
import importlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache" / "mxops-peers"))
PYTHONS = {"mxnet": PEERS / "mx1" / "bin" / "python", "mxops": sys.executable}
WARM_UP = 2


def resnet18(sym: Any) -> Any:
    def conv(x: Any, filters: int, kernel: int, stride: int) -> Any:
        window = {"kernel": (kernel,) * 2, "stride": (stride,) * 2, "pad": (kernel // 2,) * 2}
        x = sym.Convolution(x, num_filter=filters, no_bias=True, **window)
        return sym.BatchNorm(x, fix_gamma=False, eps=2e-5)

    def relu(x: Any) -> Any:
        return sym.Activation(x, act_type="relu")

    x = relu(conv(sym.var("data"), 64, 7, 2))
    x = sym.Pooling(x, kernel=(3, 3), stride=(2, 2), pad=(1, 1), pool_type="max")
    for filters in (64, 128, 256, 512):
        for stride in (1 if filters == 64 else 2, 1):
            skip = x if stride == 1 else conv(x, filters, 1, stride)
            x = relu(conv(relu(conv(x, filters, 3, stride)), filters, 3, 1) + skip)
    x = sym.Pooling(x, global_pool=True, kernel=(1, 1), pool_type="avg")
    return sym.SoftmaxOutput(sym.FullyConnected(x, num_hidden=1000), name="softmax")


def measure(library: str, options: argparse.Namespace) -> dict[str, float]:
    """Give each task's median milliseconds per batch."""
    mx, times = importlib.import_module(library), {}
    steps, random = WARM_UP + options.steps, np.random.RandomState(0)

    def stamp(task: str) -> None:
        mx.nd.waitall()
        times.setdefault(task, []).append(time.perf_counter())

    def images(count: int) -> Any:
        return random.rand(count, 3, options.size, options.size).astype("float32")

    for count in sorted({1, options.batch}):
        batch = mx.io.DataBatch([mx.nd.array(images(count))])
        module = mx.mod.Module(resnet18(mx.sym), label_names=None)
        module.bind([("data", batch.data[0].shape)], for_training=False)
        module.init_params(mx.init.Mixed([".*label", ".*"], [lambda *_: None, mx.init.Xavier()]))
        for _ in range(steps):
            module.forward(batch)
            module.get_outputs()[0].asnumpy()
            stamp(f"inference, batch {count}")
    count = steps * options.batch
    mx.mod.Module(resnet18(mx.sym)).fit(
        mx.io.NDArrayIter(images(count), random.randint(0, 1000, count), options.batch),
        batch_end_callback=lambda _: stamp(f"fit, batch {options.batch}"),
        optimizer_params={"learning_rate": 0.01, "momentum": 0.9, "wd": 1e-4},
        initializer=mx.init.Xavier(),
        num_epoch=1,
    )
    return {task: 1e3 * float(np.median(np.diff(x[WARM_UP - 1 :]))) for task, x in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--size", type=int, default=224, help="the images' height and width")
    parser.add_argument("--steps", type=int, default=6, help="timed batches in a round")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--threads", default="2")
    parser.add_argument("--only", choices=PYTHONS, help="time this library here, and print JSON")
    options = parser.parse_args()
    if options.only:
        print(json.dumps(measure(options.only, options)))
        return
    environment = os.environ | dict.fromkeys(
        ("OMP_NUM_THREADS", "MXOPS_NUM_THREADS"), options.threads
    )
    rounds: dict[str, list[dict[str, float]]] = {library: [] for library in PYTHONS}
    for _ in range(options.rounds):
        for library, python in PYTHONS.items():
            command = [python, __file__, *sys.argv[1:], "--only", library]
            rounds[library].append(json.loads(subprocess.check_output(command, env=environment)))
    print("| ResNet-18 | MXNet 1.9.1, ms | mxops, ms | Ratio |\n|---|---|---|---|")
    for task in rounds["mxops"][0]:
        theirs, ours = (min(x[task] for x in rounds[library]) for library in PYTHONS)
        print(f"| {task} | {theirs:.1f} | {ours:.1f} | {theirs / ours:.2f}x |")


if __name__ == "__main__":
    main()
