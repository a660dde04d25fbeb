"""Compare a table's dense layers with one core's peak rate of multiply-adds, and with two threads.

The probe and the layer take turns, and each keeps its best time, so that a busy machine's slow
spells count for neither. A layer that a transform spares multiplications can pass 100%.
"""

from __future__ import annotations

import argparse
import ctypes
import subprocess
import tempfile
import timeit
from math import prod
from pathlib import Path

from layer_table import LAYERS, read_layers
from runners import Options, Step, mx_step

from mxops._backend import cpu
from mxops._backend.cpu.convolution.plans import vectors_for
from mxops._base.dtypes import FLOAT32

CHAINS, STEPS, TURNS = 12, 1_000_000, 30
PROBE = """
typedef float vec __attribute__((vector_size(BYTES)));
void probe(void) {
    volatile vec unknown = {0};
    vec factor = unknown, sums[CHAINS];
    for (int i = 0; i < CHAINS; ++i) sums[i] = unknown;
    for (int step = 0; step < STEPS; ++step)
        for (int i = 0; i < CHAINS; ++i) sums[i] += sums[i] * factor;
    for (int i = 0; i < CHAINS; ++i) unknown = sums[i];
}
"""


def compiled_probe(vector_bytes: int) -> Step:
    with tempfile.TemporaryDirectory() as folder:
        library = str(Path(folder, "probe.so"))
        sizes = f"-DBYTES={vector_bytes}", f"-DCHAINS={CHAINS}", f"-DSTEPS={STEPS}"
        flags = "-O3", "-march=native", "-mtune=generic", "-ffp-contract=fast", "-shared", *sizes
        subprocess.run(["cc", *flags, "-o", library, "-xc", "-"], input=PROBE.encode(), check=True)
        return ctypes.CDLL(library).probe


def best_seconds(step: Step, threads: int) -> float:
    cpu.set_num_threads(threads)
    return min(timeit.repeat(step, number=1, repeat=5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", default=LAYERS)
    args = parser.parse_args()
    vectors = vectors_for(FLOAT32)
    probe = compiled_probe(vectors.bytes)
    print("| Layer | GFLOP/s | Share of peak | Two threads |\n|---|--:|--:|--:|")
    for layer in read_layers(args.table):
        if layer.family in ("conv3x3", "conv_gemm") and layer.weight_shape:
            step, _ = mx_step("mxops", layer, Options(False, "float32", False, False, False, False))
            entrants = (probe, 1), (step, 1), (step, 2)
            turns = [[best_seconds(*entrant) for entrant in entrants] for _ in range(TURNS)]
            probed, alone, shared = map(min, zip(*turns, strict=True))
            rate = layer.shape[0] * prod(layer.output_image) * prod(layer.weight_shape) / alone
            peak = CHAINS * STEPS * vectors.lanes / probed
            print(
                f"| {layer.name} | {2e-9 * rate:.0f} | {rate / peak:.0%} | {alone / shared:.2f} |"
            )


if __name__ == "__main__":
    main()
