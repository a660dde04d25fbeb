"""Race mxops against PyTorch with cuDNN on one GPU, at equal precision.

Prints a Markdown table of microseconds for each call: the GPU's time forward and backward, and
Python's time to launch the forward call. Results are compared with PyTorch's.
"""

from __future__ import annotations

import argparse
import sys
import time
from collections import defaultdict
from statistics import geometric_mean, median
from typing import Any, NamedTuple

import numpy as np
import torch
from layer_table import LAYERS, Layer, read_layers
from race import TOLERANCES
from runners import Options, Step, mx_forward, noise, operands, torch_forward

import mxops as mx

CALLS, ROUNDS = 10, 5
CYCLES_PER_SECOND = 2e9


class Contestant(NamedTuple):
    forward: Step
    backward: Step
    results: list[Any]  # channels first: the output, then each gradient


def microseconds(step: Step) -> tuple[float, float]:
    """Time calls that queue up behind a wait, so that the GPU never waits for Python."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    on_gpu, in_python = [], [1e-3]
    for _ in range(ROUNDS + 1):
        torch.cuda._sleep(int(2 * CALLS * in_python[-1] * CYCLES_PER_SECOND))
        start.record()
        began = time.perf_counter()
        for _ in range(CALLS):
            step()
        in_python.append((time.perf_counter() - began) / CALLS)
        end.record()
        end.synchronize()
        on_gpu.append(start.elapsed_time(end) * 1e3 / CALLS)
    return median(on_gpu[1:]), min(in_python) * 1e6


def enter_mxops(layer: Layer, options: Options) -> Contestant:
    def array(values: Any) -> Any:
        last = options.channels_last and values.ndim > 2
        return mx.nd.array(np.moveaxis(values, 1, -1) if last else values, dtype=options.dtype)

    def result(values: Any) -> Any:
        values = values.asnumpy().astype(np.float32)
        return np.moveaxis(values, -1, 1) if options.channels_last and values.ndim > 2 else values

    leaves = list(map(array, operands(layer, options)))
    forward = mx_forward(mx, layer, options, leaves)
    for leaf in leaves:
        leaf.attach_grad()
    with mx.autograd.record():
        y = forward()
    head = array(noise(result(y).shape, seed=1))

    def backward() -> Any:
        return mx.autograd.grad(y, leaves, head, retain_graph=True)

    return Contestant(forward, backward, list(map(result, [y, *backward()])))


def enter_torch(layer: Layer, options: Options) -> Contestant:
    def tensor(values: Any) -> Any:
        values = torch.from_numpy(values).to("cuda", getattr(torch, options.dtype))
        last = options.channels_last and values.ndim > 2
        return values.movedim(1, -1).contiguous().movedim(-1, 1) if last else values

    leaves = [tensor(values).requires_grad_() for values in operands(layer, options)]
    y = torch_forward(torch, layer, options, leaves)()
    head = tensor(noise(y.shape, seed=1))

    def backward() -> Any:
        return torch.autograd.grad(y, leaves, head, retain_graph=True)

    forward = torch_forward(torch, layer, options, [leaf.detach() for leaf in leaves])
    forward()  # cuDNN tries its algorithms in the first call
    return Contestant(
        forward, backward, [x.detach().float().cpu().numpy() for x in (y, *backward())]
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", default=LAYERS)
    parser.add_argument("--dtype", choices=TOLERANCES, default="float32")
    parser.add_argument("--channels-last", action="store_true")
    parser.add_argument("--bias", action="store_true")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    options = Options(True, args.dtype, args.channels_last, args.bias, False, False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.conv.fp32_precision = "ieee"
    tolerance = max(TOLERANCES[args.dtype], TOLERANCES["float32"])

    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, {args.dtype}\n")
    print("| Family | Layer | Forward | PyTorch | Ratio | Backward | PyTorch | Ratio ", end="")
    print(f"| Python | PyTorch | Ratio |\n|---|---|{'--:|' * 9}")
    ratios, wrong = defaultdict(list), []
    for layer in read_layers(args.table):
        with mx.gpu():
            ours, theirs = enter_mxops(layer, options), enter_torch(layer, options)
            times = []
            for contestant in ours, theirs:
                forward, in_python = microseconds(contestant.forward)
                times.append((forward, microseconds(contestant.backward)[0], in_python))
        for found, expected in zip(ours.results, theirs.results, strict=True):
            if not np.linalg.norm(found - expected) <= tolerance * np.linalg.norm(expected):
                wrong.append(layer.name)
        pairs = list(zip(*times, strict=True))
        ratios[layer.family].append([peer / own for own, peer in pairs])
        cells = " | ".join(f"{own:.1f} | {peer:.1f} | {peer / own:.2f}" for own, peer in pairs)
        print(f"| {layer.family} | {layer.name} | {cells} |", flush=True)

    print("\n| Geometric mean | Forward | Backward | Python |\n|---|--:|--:|--:|")
    ratios["all"] = [row for family in ratios.values() for row in family]
    for family, rows in ratios.items():
        means = " | ".join(f"{geometric_mean(column):.2f}" for column in zip(*rows, strict=True))
        print(f"| {family} | {means} |")
    if wrong:
        print(f"\nResults differ from PyTorch's on {', '.join(wrong)}")
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
