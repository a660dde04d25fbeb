"""Images per second from `gluon.data.DataLoader`, beside MXNet 1.9.1's."""

import argparse
import tempfile
import time

import numpy as np
from duel import duel

PHOTOS = 512


def write_photos(stem):
    """Write JPEGs of ImageNet's usual size, about as hard to decode."""
    import cv2

    import mxops as mx

    rng = np.random.default_rng(0)
    with mx.recordio.MXIndexedRecordIO(f"{stem}.idx", f"{stem}.rec", "w") as file:
        for i in range(PHOTOS):
            photo = cv2.resize(rng.integers(256, size=(75, 100, 3), dtype=np.uint8), (500, 375))
            file.write_idx(i, mx.recordio.pack_img((0, i, i, 0), photo, quality=90))


def dataset_of(mx, task, stem):
    data, T = mx.gluon.data, mx.gluon.data.vision.transforms
    finish = [T.ToTensor(), T.Normalize(0.5, 0.25)]
    if task == "digits":
        pictures = mx.nd.ones((8192, 28, 28, 1), dtype="uint8")
        return data.ArrayDataset(pictures, np.arange(8192)).transform_first(T.Compose(finish))
    if task == "tensors":
        return data.ArrayDataset(mx.nd.ones((PHOTOS, 3, 224, 224)), np.arange(PHOTOS))
    steps = {
        "validation": [T.Resize(256, keep_ratio=True), T.CenterCrop(224)],
        "training": [
            T.RandomResizedCrop(224),
            T.RandomFlipLeftRight(),
            T.RandomColorJitter(0.4, 0.4, 0.4),
            T.RandomLighting(0.1),
        ],
    }[task]
    return data.vision.ImageRecordDataset(f"{stem}.rec").transform_first(T.Compose(steps + finish))


def measure(mx, task, stem, workers):
    dataset = dataset_of(mx, task, stem)
    loader = mx.gluon.data.DataLoader(dataset, 32, shuffle=True, num_workers=workers)
    start = time.perf_counter()
    for _ in range(2):
        for pictures, _ in loader:
            pictures.wait_to_read()
    return [2 * len(dataset) / (time.perf_counter() - start)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, nargs="+", default=[0, 2])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print(f"{'task':12}{'workers':>8}{'mxops':>9}{'MXNet':>9}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as folder:
        write_photos(stem := f"{folder}/photos")
        for task in ("digits", "tensors", "validation", "training"):
            for workers in options.workers:
                (ours,), (theirs,) = duel(measure, task, stem, workers, rounds=options.rounds)
                print(
                    f"{task:12}{workers:8}{ours:9.0f}{theirs:9.0f}{ours / theirs:7.2f}", flush=True
                )


if __name__ == "__main__":
    main()
