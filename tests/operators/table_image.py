"""Rows for `nd.image`. MXNet's gradients here are mostly copies, so it judges only bytes."""

import colorsys

import numpy as np
from rows import Call, Row, between, never, normal, ones, pick
from table_vision import bilinear_resize

LUMA = np.array([0.299, 0.587, 0.114])


def photo(rng, shape=(500, 640, 3)):
    return rng.integers(0, 256, shape, np.uint8)


def picture(rng):
    return normal(rng, (*between(rng, 2, 5, 2), 3))


def pictures(rng):
    return normal(rng, (*pick(rng, (), (2,)), *between(rng, 3, 6, 2), pick(rng, 1, 3)))


def row(name, definition, sample=picture, errors=(), options=None, **attributes):
    return Row(
        f"nd.image.{name}",
        lambda rng: Call(sample(rng), **attributes),
        definition and (lambda data, **_: definition(data)),
        errors,
        **{
            "draws": 3,
            "npx": f"image.{name}",
            "mxnet": never,
            "large": lambda rng: Call(photo(rng), **attributes),
        }
        | (options or {}),
    )


def factor(value):
    return {"min_factor": value, "max_factor": value}


def resized(data, height, width):
    planes = np.moveaxis(data.reshape(-1, *data.shape[-3:]), 3, 1)
    out = bilinear_resize(planes, align_corners=False, height=height, width=width)
    return np.moveaxis(out, 1, 3).reshape(*data.shape[:-3], height, width, -1)


def turned(pixel):
    hue, saturation, value = colorsys.rgb_to_hsv(*pixel)
    return colorsys.hsv_to_rgb((hue + 0.3) % 1, saturation, value)


def lit(data):
    directions = [[-0.5675, -0.5808, -0.5836], [0.7192, -0.0045, -0.6948], [0.4009, -0.814, 0.4203]]
    return data + np.dot([55.46 * 0.01, 4.794 * -0.5, 1.148 * 2], directions)


STATISTICS = {"mean": (0.5, 0.25, -1), "std": (2, 0.5, 0.75)}
ONE_PICTURE = ((Call(ones(2, 2, 2)), r"shape \(height, width, 1 or 3\)"),)

ROWS = [
    row(
        "to_tensor",
        lambda data: np.moveaxis(data, -1, -3) / np.float32(255),
        lambda rng: photo(rng, pictures(rng).shape),
        ((Call(ones(2, 2)), "or a batch of that"),),
        {"mxnet": lambda call: True, "chooses_dtype": True},
    ),
    row(
        "normalize",
        lambda x: ((x.swapaxes(-3, -1) - STATISTICS["mean"]) / STATISTICS["std"]).swapaxes(-3, -1),
        lambda rng: normal(rng, (*pick(rng, (), (2,)), 3, 4, 5)),
        (
            (Call(ones(1, 4, 2, 2)), r"shape \(1 or 3, height"),
            (Call(ones(3, 2, 2), mean=(1, 2)), "mean must have 1 or 3 values"),
        ),
        {
            "mxnet": lambda call: True,
            "large": lambda rng: Call(normal(rng, (3, 500, 640)), **STATISTICS),
        },
        **STATISTICS,
    ),
    row(
        "resize",
        lambda data: resized(data, 9, 4),
        pictures,
        (
            (Call(ones(2, 2, 3), size=-1), "size must be one or two positive integers"),
            (Call(ones(2, 2, 3), size=1, interp=9), "interp must be 0"),
        ),
        {"large": lambda rng: Call(photo(rng), size=(320, 256))},
        size=(4, 9),
    ),
    row(
        "crop",
        lambda data: data[..., :2, 1:3, :],
        pictures,
        ((Call(ones(2, 2, 3), x=1, y=0, width=2, height=1), "do not fit"),),
        {"mxnet": lambda call: True},
        **{"x": 1, "y": 0, "width": 2, "height": 2},
    ),
    row(
        "random_crop",
        lambda data: data[..., :3, -2:, :],
        pictures,
        ((Call(ones(2, 2, 3), xrange=(1, 2), width=1, height=1), "xrange must be two rising"),),
        **{"xrange": (1, 1), "yrange": (0, 0), "width": 2, "height": 3},
    ),
    row("random_resized_crop", None, pictures, width=4, height=3),
    row("flip_left_right", np.fliplr, errors=ONE_PICTURE),
    row("flip_top_bottom", np.flipud, errors=ONE_PICTURE),
    row("random_flip_left_right", None),
    row("random_flip_top_bottom", None),
    row(
        "random_brightness",
        lambda data: data * 1.5,
        errors=((Call(ones(2, 2, 3), **factor(-1)), "min_factor must be finite and at least 0"),),
        **factor(1.5),
    ),
    row("random_contrast", lambda x: x * 0.75 + (x @ LUMA).mean() / 4, **factor(0.75)),
    row("random_saturation", lambda x: x * 0.75 + (x @ LUMA)[..., None] / 4, **factor(0.75)),
    row(
        "random_hue",
        lambda data: np.apply_along_axis(turned, 2, data),
        lambda rng: np.abs(picture(rng)),
        **factor(0.3),
    ),
    row("random_color_jitter", None, brightness=0.2, contrast=0.3, saturation=0.4, hue=0.1),
    row(
        "adjust_lighting",
        lit,
        errors=((Call(ones(2, 2, 3), alpha=(1, 2)), "alpha must have 3 values"),),
        alpha=(0.01, -0.5, 2),
    ),
    row("random_lighting", None),
]
