"""Race ImageRecordIter against MXNet 1.9.1's, in images per second, on one file of JPEGs.

    python benchmarks/race_records.py [--images 512] [--rounds 3] [--threads 2]

The two take turns, each in a process of its own, and the best epoch of each counts. MXNet is the
environment `mx1` in `$PEERS`, which `benchmarks/install_peers` makes.
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache" / "mxops-peers"))
PYTHONS = {"mxops": sys.executable, "mxnet": PEERS / "mx1" / "bin" / "python"}
NORMALIZED = {"mean_r": 123.68, "mean_g": 116.78, "mean_b": 103.94}
NORMALIZED |= {"std_r": 58.4, "std_g": 57.1, "std_b": 57.4}
TRAINING = {"shuffle": True, "rand_mirror": True}
RESIZED = {"random_resized_crop": True, "min_random_area": 0.08}
RESIZED |= {"min_aspect_ratio": 3 / 4, "max_aspect_ratio": 4 / 3}
JITTER = {"brightness": 0.4, "contrast": 0.4, "saturation": 0.4, "pca_noise": 0.1}
# The height and width of the stored pictures, and the iterator's arguments.
CASES = {
    "validation": ((375, 500), {"data_shape": (3, 224, 224), "resize": 256}),
    "random crop": ((256, 341), {"data_shape": (3, 224, 224), "rand_crop": True} | TRAINING),
    "resized crop, jitter": (
        (375, 500),
        {"data_shape": (3, 224, 224)} | TRAINING | RESIZED | JITTER,
    ),
    "CIFAR": ((32, 32), {"data_shape": (3, 32, 32), "pad": 4, "rand_crop": True} | TRAINING),
}


def write_records(path, size, count):
    """Write pictures with detail at every scale, which compress about as photographs do."""
    import cv2

    from mxops import recordio

    rng = np.random.default_rng(0)

    def picture():
        layers = [rng.normal(0, 20, (n, n, 3)) for n in (4, 16, 64, 256) if n <= size[0]]
        levels = 128 + sum(cv2.resize(layer, size[::-1]) for layer in layers)
        return recordio.pack_img((0, 0, 0, 0), levels.clip(0, 255).astype(np.uint8), 90)

    records = [picture() for _ in range(16)]
    with recordio.MXRecordIO(path, "w") as file:
        for i in range(count):
            file.write(records[i % len(records)])


def images_per_second(library, options):
    iterator = importlib.import_module(library).io.ImageRecordIter(**options)
    rates = []
    for _ in range(3):
        start, count = time.perf_counter(), 0
        iterator.reset()
        for batch in iterator:
            batch.data[0].wait_to_read()
            count += iterator.batch_size
        rates.append(count / (time.perf_counter() - start))
    return max(rates[1:])  # the first epoch was partly read ahead


def timed(library, options):
    command = [PYTHONS[library], __file__, "--time", library, json.dumps(options)]
    threads = {"OMP_NUM_THREADS": str(options["preprocess_threads"])}
    return float(subprocess.check_output(command, env=os.environ | threads))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=int, default=512)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--time", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.time:
        print(images_per_second(args.time[0], json.loads(args.time[1])))
        return
    print("| Case | mxops | MXNet | Ratio |\n|---|---:|---:|---:|")
    for name, (size, options) in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            path = f"{folder}/pictures.rec"
            write_records(path, size, args.images * (16 if size[0] < 100 else 1))
            options = options | NORMALIZED | {"path_imgrec": path, "batch_size": 64}
            options |= {"preprocess_threads": args.threads, "verbose": False}
            rates = [[timed(library, options) for library in PYTHONS] for _ in range(args.rounds)]
        ours, theirs = np.max(rates, 0)
        print(f"| {name} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    main()
