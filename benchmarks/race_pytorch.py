"""Time of networks that came from PyTorch, beside the same ones in eager PyTorch."""

import argparse
import statistics
import sys
import time
from pathlib import Path

TESTS = Path(__file__).parents[1] / "tests"
sys.path += [str(TESTS), str(TESTS / "convert")]

import torch_networks as networks  # noqa: E402
from torch_tools import as_array, assert_close, noise, torch  # noqa: E402

import mxops as mx  # noqa: E402

IMAGE = 3, 224, 224
NETWORKS = {
    "resnet18": (networks.resnet, IMAGE),
    "resnet50": (lambda: networks.resnet((3, 4, 6, 3), bottleneck=True), IMAGE),
    "mobilenet2": (networks.mobilenet, IMAGE),
    "unet": (networks.UNet, (3, 128, 128)),
    "resnet1d": (lambda: networks.resnet(rank=1), (3, 4096)),
    "resnet3d": (lambda: networks.resnet((1, 1, 1, 1), 32, rank=3), (3, 16, 112, 112)),
}
SETTLE_SECONDS = 0.3  # for the other library's threads to stop spinning


def raced(ours, theirs, steps, rounds):
    """Give each side's median in milliseconds, from rounds in which they take turns."""
    times = {ours: [], theirs: []}
    for step in [ours, theirs] * rounds:
        time.sleep(SETTLE_SECONDS)
        step()
        for _ in range(steps):
            start = time.perf_counter()
            step()
            times[step].append(time.perf_counter() - start)
    return [1000 * statistics.median(found) for found in times.values()]


def steps_of(module, x):
    """Yield each task's name, its step in mxops and its step in PyTorch."""
    block, array = mx.convert.from_torch(module.eval(), x, dynamic=False), as_array(x)
    assert_close(block(array), module(x))
    yield "forward", lambda: block(array).wait_to_read(), torch.inference_mode()(lambda: module(x))
    trainer = mx.gluon.Trainer(
        block.collect_params(), "sgd", {"learning_rate": 1e-3, "momentum": 0.9}
    )
    optimizer = torch.optim.SGD(module.train().parameters(), 1e-3, momentum=0.9)

    def ours():
        with mx.autograd.record():
            loss = block(array).square().mean()
        loss.backward()
        trainer.step(1)
        mx.nd.waitall()

    def theirs():
        optimizer.zero_grad()
        module(x).square().mean().backward()
        optimizer.step()

    yield "training", ours, theirs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(NETWORKS), help=", ".join(NETWORKS))
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.models) - set(NETWORKS):
        parser.error(f"there is no model {min(unknown)!r}")
    print(
        f"PyTorch {torch.__version__}, threads: {torch.get_num_threads()}, batch: {options.batch}"
    )
    for model in options.models:
        make, shape = NETWORKS[model]
        for task, *steps in steps_of(make(), noise(options.batch, *shape)):
            ms, their_ms = raced(*steps, options.steps, options.rounds)
            print(
                f"{model} {task}: {ms:.1f} ms against {their_ms:.1f} ({their_ms / ms:.2f}x as fast)"
            )


if __name__ == "__main__":
    main()
