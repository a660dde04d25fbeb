"""Time and peak memory of a Gluon training step without `hybridize`, beside MXNet 1.9.1's."""

import argparse
import resource
import statistics
import sys
import time

from duel import duel

WARM_UP = 2
MAXRSS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / MAXRSS_PER_MB


def measure(mx, model, batch, side, steps):
    net = mx.gluon.model_zoo.vision.get_model(model)
    at_rest = peak_mb()
    net.initialize(mx.init.Xavier())
    settings = {"learning_rate": 0.01, "momentum": 0.9, "wd": 1e-4}
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", settings)
    criterion = mx.gluon.loss.SoftmaxCrossEntropyLoss()
    x, y = mx.nd.random.normal(shape=(batch, 3, side, side)), mx.nd.arange(batch)
    times = []
    for _ in range(WARM_UP + steps):
        start = time.perf_counter()
        with mx.autograd.record():
            loss = criterion(net(x), y)
        loss.backward()
        trainer.step(batch)
        mx.nd.waitall()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[WARM_UP:]), peak_mb() - at_rest


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["resnet18_v1", "mobilenet1.0"])
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--side", type=int, default=224)
    parser.add_argument("--steps", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print("Memory is the peak beyond what the imports take.")
    for model in options.models:
        sizes = options.batch, options.side, options.steps
        (ms, mb), (their_ms, their_mb) = duel(measure, model, *sizes, rounds=options.rounds)
        print(
            f"{model}: {ms:.0f} ms against {their_ms:.0f} ({their_ms / ms:.2f}x as fast), "
            f"{mb:.0f} MB against {their_mb:.0f} ({mb / their_mb:.2f}x the memory)"
        )


if __name__ == "__main__":
    main()
