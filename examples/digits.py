"""Train a small network on scikit-learn's handwritten digits. It takes seconds and no download.

The network enlarges each 8x8 image with a deconvolution, then convolves and pools it twice.
"""

import math
import time

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import mxops as mx
from mxops import autograd, np, npx

EPOCHS = 12
BATCH_SIZE = 32
LEARNING_RATE = 0.02
MOMENTUM = 0.9


def load_data():
    """Give training images, held-out images, and the labels of each."""
    digits = load_digits()
    images = digits.images[:, None] / 16
    parts = train_test_split(images, digits.target, random_state=0, stratify=digits.target)
    return [np.array(part, dtype="float32") for part in parts]


def make_parameters():
    def weight(*shape, fan_in):
        return np.random.normal(0, math.sqrt(2 / fan_in), shape)

    return {
        "enlarge": (weight(1, 16, 4, 4, fan_in=4), np.zeros(16)),
        "first": (weight(32, 16, 3, 3, fan_in=16 * 9), np.zeros(32)),
        "second": (weight(64, 32, 3, 3, fan_in=32 * 9), np.zeros(64)),
        "classify": (weight(10, 1024, fan_in=4096), np.zeros(10)),
    }


def network(x, parameters):
    x = npx.deconvolution(x, *parameters["enlarge"], kernel=4, stride=2, pad=1, num_filter=16)
    x = npx.relu(x)
    for name, filters in ("first", 32), ("second", 64):
        x = npx.convolution(x, *parameters[name], kernel=3, pad=1, num_filter=filters)
        x = npx.pooling(npx.relu(x), kernel=2, stride=2, pool_type="max")
    return npx.fully_connected(npx.dropout(x, p=0.25), *parameters["classify"], num_hidden=10)


def train_epoch(images, labels, parameters, velocities, learning_rate):
    """Take one step of momentum SGD per batch, and give the mean loss."""
    order = np.arange(len(images), dtype="int64")
    np.random.shuffle(order)
    losses = []
    for start in range(0, len(images), BATCH_SIZE):
        batch = order[start : start + BATCH_SIZE]
        with autograd.record():
            scores = npx.log_softmax(network(images[batch], parameters))
            loss = -npx.pick(scores, labels[batch]).mean()
        loss.backward()
        for variable, velocity in velocities:
            velocity *= MOMENTUM
            velocity -= learning_rate * variable.grad
            variable += velocity
        losses.append(loss.item())
    return sum(losses) / len(losses)


def main():
    mx.random.seed(0)
    images, test_images, labels, test_labels = load_data()
    parameters = make_parameters()
    variables = [variable for layer in parameters.values() for variable in layer]
    for variable in variables:
        variable.attach_grad()
    velocities = [(variable, np.zeros_like(variable)) for variable in variables]

    started = time.perf_counter()
    for epoch in range(EPOCHS):
        rate = LEARNING_RATE * (1 - epoch / EPOCHS)
        loss = train_epoch(images, labels, parameters, velocities, rate)
        accuracy = (network(test_images, parameters).argmax(axis=1) == test_labels).mean().item()
        print(f"epoch {epoch + 1:2}  loss {loss:.4f}  held-out accuracy {accuracy:.1%}")
    seconds = time.perf_counter() - started
    print(f"{accuracy:.1%} of {len(test_labels)} held-out digits right after {seconds:.1f} s")
    return accuracy


if __name__ == "__main__":
    main()
