"""Train a DCGAN to draw digits, and save a picture of real ones beside drawn ones.

The data are scikit-learn's handwritten digits, enlarged to 16x16, so nothing is downloaded.
"""

import argparse

from PIL import Image
from sklearn.datasets import load_digits
from tqdm import tqdm

import mxops as mx
from mxops import autograd, gluon, nd
from mxops.gluon import nn

SIDE = 16
NOISE_SIZE = 32
WIDTH = 32
BATCH_SIZE = 64
ADAM = {"learning_rate": 1e-3, "beta1": 0.5}
GRID = 8
ZOOM = 3


def load_images():
    """Give the digits as (N, 1, SIDE, SIDE), between -1 and 1."""
    images = nd.array(load_digits().images[:, None] / 8 - 1)
    return nd.contrib.BilinearResize2D(images, height=SIDE, width=SIDE)


def make_generator():
    net = nn.HybridSequential()
    for channels, stride, padding in (2 * WIDTH, 1, 0), (WIDTH, 2, 1):
        net.add(nn.Conv2DTranspose(channels, 4, stride, padding, use_bias=False))
        net.add(nn.BatchNorm(), nn.Activation("relu"))
    net.add(nn.Conv2DTranspose(1, 4, strides=2, padding=1, activation="tanh"))
    return net


def make_discriminator():
    net = nn.HybridSequential()
    net.add(nn.Conv2D(WIDTH, 4, strides=2, padding=1), nn.LeakyReLU(0.2))
    net.add(nn.Conv2D(2 * WIDTH, 4, strides=2, padding=1, use_bias=False))
    net.add(nn.BatchNorm(), nn.LeakyReLU(0.2), nn.Dense(1))
    return net


def make_trainer(net):
    net.initialize(mx.init.Normal(0.02))
    net.hybridize()
    return gluon.Trainer(net.collect_params(), "adam", dict(ADAM))


def noise(count):
    return nd.random.normal(shape=(count, NOISE_SIZE, 1, 1))


def train(generator, discriminator, images, steps):
    generator_trainer, discriminator_trainer = map(make_trainer, (generator, discriminator))
    cross_entropy = gluon.loss.SigmoidBCELoss()
    genuine, forged = nd.ones(BATCH_SIZE), nd.zeros(BATCH_SIZE)
    progress = tqdm(range(steps), unit="step")
    for _ in progress:
        real = images[nd.random.randint(0, len(images), BATCH_SIZE)]
        with autograd.record():
            drawn = generator(noise(BATCH_SIZE))
            judging = cross_entropy(discriminator(real), genuine)
            judging = judging + cross_entropy(discriminator(drawn.detach()), forged)
        judging.backward()
        discriminator_trainer.step(BATCH_SIZE)

        with autograd.record():
            drawing = cross_entropy(discriminator(drawn), genuine)
        drawing.backward()
        generator_trainer.step(BATCH_SIZE)
        losses = {"discriminator": judging.mean(), "generator": drawing.mean()}
        progress.set_postfix({key: f"{x.asscalar():.2f}" for key, x in losses.items()}, False)


def tiled(images):
    """Lay out the first GRID * GRID images as one, each with a margin."""
    tiles = images[: GRID * GRID].reshape(GRID, GRID, SIDE, SIDE)
    tiles = nd.pad(tiles, "constant", (0, 0, 0, 0, 1, 1, 1, 1), constant_value=-1)
    return tiles.swapaxes(1, 2).reshape(GRID * (SIDE + 2), -1)


def save_picture(real, drawn, path):
    gap = -nd.ones((GRID * (SIDE + 2), SIDE))
    ink = (nd.concat(tiled(real), gap, tiled(drawn), dim=1) + 1) / 2
    picture = Image.fromarray((255 * (1 - ink)).astype("uint8").asnumpy())
    picture.resize((ZOOM * picture.width, ZOOM * picture.height)).save(path)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1000, help="batches to train on (1000)")
    parser.add_argument("--output", default="dcgan.png", help="the picture (dcgan.png)")
    options = parser.parse_args(arguments)

    mx.random.seed(0)
    images, generator = load_images(), make_generator()
    train(generator, make_discriminator(), images, options.steps)
    save_picture(images, generator(noise(GRID * GRID)), options.output)
    print(f"saved {options.output}: real digits on the left, drawn ones on the right")


if __name__ == "__main__":
    main()
