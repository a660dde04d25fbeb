"""Rows for resizing, warping, deformable convolution and correlation."""

import itertools

import numpy as np
from rows import Call, Row, between, chosen, never, normal, ones, pick


def feature_maps(rng, channels=None, low=1, high=6):
    channels = channels or pick(rng, 1, 2, 3, 12)
    return normal(rng, (between(rng, 1, 2), channels, *between(rng, low, high, 2)))


def large_maps(size=64, **attributes):
    return lambda rng: Call(normal(rng, (4, 32, size, size)), **attributes)


def bilinear(planes, y, x):
    """Read the last two axes at coordinates of any one shape. Outside is 0."""
    down, across = (
        np.maximum(1 - np.abs(np.asarray(at)[..., None] - np.arange(size)), 0)
        for at, size in zip((y, x), planes.shape[1:], strict=True)
    )
    return np.einsum("cij,...i,...j->c...", planes, down, across)


def clamped(planes, y, x):
    return bilinear(planes, np.clip(y, 0, planes.shape[1] - 1), np.clip(x, 0, planes.shape[2] - 1))


def sample_upsampling(rng):
    scale, channels = between(rng, 1, 4), between(rng, 1, 3)
    if rng.random() < 0.3:
        weight = normal(rng, (channels, 1, *[2 * scale - scale % 2] * 2))
        data = feature_maps(rng, channels)
        return Call(data, weight, scale=scale, sample_type="bilinear", num_filter=channels)
    inputs = [normal(rng, (2, channels, 2 * n, 3 * n)) for n in pick(rng, [1], [2, 1], [2, 2, 1])]
    mode = pick(rng, "concat", "sum")
    return Call(*inputs, scale=scale, sample_type="nearest", multi_input_mode=mode)


def upsampling(*inputs, scale, sample_type, num_filter=0, multi_input_mode="concat"):
    height, width = (scale * n for n in inputs[0].shape[2:])
    if sample_type == "nearest":
        parts = [np.kron(x, ones(height // x.shape[2], width // x.shape[3])) for x in inputs]
        return sum(parts) if multi_input_mode == "sum" else np.concatenate(parts, 1)
    data, weight = inputs
    whole = np.zeros((*data.shape[:2], height + 2 * scale, width + 2 * scale))
    for i, j in np.ndindex(weight.shape[2:]):
        whole[..., i : i + height : scale, j : j + width : scale] += data * weight[..., i, j, None]
    return whole[..., scale // 2 :, scale // 2 :][..., :height, :width]


def sample_resize(rng):
    data, options = feature_maps(rng, low=2), chosen(rng, {"align_corners": (True, False)})
    mode = pick(rng, "size", "size", "scale", "odd_scale", "like", "parity")
    if mode == "like":
        return Call(data, feature_maps(rng), mode=mode, **options)
    if mode == "size":
        return Call(data, height=between(rng, 1, 11), width=between(rng, 1, 9), **options)
    if mode == "parity":
        mode = f"to_{pick(rng, 'even', 'odd')}_{pick(rng, 'up', 'down')}"
        return Call(data, mode=mode, **options)
    options |= chosen(rng, dict.fromkeys(["scale_height", "scale_width"], (0.5, 1.5, 2)))
    return Call(data, mode="size" if mode == "scale" else mode, **options)


def bilinear_resize(data, like=None, mode="size", align_corners=True, **sizes):
    def coordinates(axis, name):
        n, scale = data.shape[axis], sizes.get(f"scale_{name}")
        if mode.startswith("to_"):
            m = n + (n % 2 != ("odd" in mode)) * (1 if "up" in mode else -1)
        elif scale:
            m = int((n - 1) * scale) + 1 if mode == "odd_scale" and n % 2 else int(n * scale)
        else:
            m = like.shape[axis] if mode == "like" else sizes[name]
        if align_corners or m == 1:
            return np.linspace(0, n - 1, m)
        return (np.arange(m) + 0.5) * n / m - 0.5

    grid = np.meshgrid(coordinates(2, "height"), coordinates(3, "width"), indexing="ij")
    return np.stack([clamped(image, *grid) for image in data])


def sample_adaptive(rng):
    size = pick(rng, 1, 2, (3,), between(rng, 1, 8, 2), between(rng, 1, 4, 2))
    return Call(feature_maps(rng, high=9), output_size=size)


def adaptive_pooling(data, output_size):
    out = np.zeros((*data.shape[:2], *np.broadcast_to(output_size, 2)))
    for cell in np.ndindex(out.shape[2:]):
        axes = zip(cell, data.shape[2:], out.shape[2:], strict=True)
        rows, columns = (slice(i * n // m, -(-(i + 1) * n // m)) for i, n, m in axes)
        out[(..., *cell)] = data[..., rows, columns].mean((2, 3))
    return out


def sample_grid(rng):
    if rng.random() < 0.5:
        return Call(feature_maps(rng, 2, low=2), transform_type="warp")
    size = between(rng, 2, 5, 2)
    return Call(normal(rng, (2, 6)), transform_type="affine", target_shape=size)


def grid_generator(data, transform_type, target_shape=None):
    height, width = target_shape or data.shape[2:]
    x, y = np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height))
    if transform_type == "affine":
        return np.tensordot(data.reshape(-1, 2, 3), [x, y, np.ones_like(x)], 1)
    return np.stack([x + data[:, 0] * 2 / (width - 1), y + data[:, 1] * 2 / (height - 1)], 1)


def sample_sampler(rng):
    data = feature_maps(rng)
    return Call(data, rng.uniform(-1.6, 1.6, (len(data), 2, *between(rng, 1, 5, 2))))


def bilinear_sampler(data, grid):
    pixels = (grid[:, ::-1] + 1) * (np.reshape(data.shape[2:], (2, 1, 1)) - 1) / 2
    return np.stack([bilinear(image, *at) for image, at in zip(data, pixels, strict=True)])


AFFINE = {"transform_type": "affine", "sampler_type": "bilinear"}


def sample_transformer(rng, data=None, size=None):
    data = feature_maps(rng) if data is None else data
    loc = np.eye(2, 3).ravel() + normal(rng, (len(data), 6)) / 4
    return Call(data, loc, target_shape=size or between(rng, 2, 5, 2), **AFFINE)


def spatial_transformer(data, loc, target_shape, transform_type, sampler_type):
    return bilinear_sampler(data, grid_generator(loc, transform_type, target_shape))


def deformable_call(rng, data, modulated, no_bias, **options):
    kernel, filters = options["kernel"], options["num_filter"]
    axes = zip(
        data.shape[2:], *map(options.get, ("kernel", "stride", "dilate", "pad")), strict=True
    )
    grid = [(n + 2 * p - d * (k - 1) - 1) // s + 1 for n, k, s, d, p in axes]
    taps = options["num_deformable_group"] * kernel[0] * kernel[1]
    # Sixteenths stay exact in every dtype, so that none crosses a border. Odd ones avoid kinks.
    offset = (2 * rng.integers(-12, 12, (len(data), 2 * taps, *grid)) + 1) / 16
    mask = [normal(rng, (len(data), taps, *grid))] * modulated
    weight = normal(rng, (filters, data.shape[1] // options["num_group"], *kernel))
    bias = [] if no_bias else [normal(rng, (filters,))]
    return Call(data, offset, *mask, weight, *bias, no_bias=no_bias, **options)


def deformable_convolution(data, offset, mask, weight, bias=0, **options):
    (batch, channels), grid, kernel = data.shape[:2], offset.shape[2:], weight.shape[2:]
    fields, groups = options["num_deformable_group"], options["num_group"]
    offset = offset.reshape(batch, fields, *kernel, 2, *grid)
    columns = np.zeros((batch, fields, channels // fields, *kernel, *grid))
    stride, dilate, pad = (np.reshape(options[k], (2, 1, 1)) for k in ("stride", "dilate", "pad"))
    for n, field, i, j in np.ndindex(offset.shape[:4]):
        tap = np.reshape((i, j), (2, 1, 1)) * dilate - pad
        y, x = np.indices(grid) * stride + tap + offset[n, field, i, j]
        planes = np.split(data[n], fields)[field]
        if mask is None:
            inside = (y >= 0) & (x >= 0) & (y < data.shape[2]) & (x < data.shape[3])
            columns[n, field, :, i, j] = clamped(planes, y, x) * inside
        else:
            gain = mask.reshape(batch, fields, *kernel, *grid)[n, field, i, j]
            columns[n, field, :, i, j] = bilinear(planes, y, x) * gain
    filters = weight.reshape(groups, -1, weight[0].size)
    out = filters @ columns.reshape(batch, groups, weight[0].size, -1)
    return out.reshape(batch, -1, *grid) + np.reshape(bias, (-1, 1, 1))


def deformable_row(name, npx, modulated):
    def sample(rng):
        options = {key: between(rng, 1, 2, 2) for key in ("stride", "dilate")}
        options |= {"kernel": between(rng, 1, 3, 2), "pad": between(rng, 0, 1, 2)}
        options |= chosen(rng, dict.fromkeys(["num_group", "num_deformable_group"], (1, 2)))
        data = feature_maps(rng, pick(rng, 2, 12), low=5)
        return deformable_call(
            rng, data, modulated, pick(rng, True, False), num_filter=4, **options
        )

    def large(rng):
        options = dict.fromkeys(["stride", "dilate", "pad"], (1, 1)) | {"kernel": (3, 3)}
        options |= {"num_filter": 64, "num_group": 1, "num_deformable_group": 1}
        return deformable_call(rng, normal(rng, (2, 64, 32, 32)), modulated, False, **options)

    def definition(data, offset, *rest, **options):
        return deformable_convolution(data, offset, *[None] * (not modulated), *rest, **options)

    def bad(offsets=2, **options):
        inputs = ones(1, 2, 3, 3), ones(1, offsets, 3, 3), *[ones(1, 1, 3, 3)] * modulated
        return Call(*inputs, ones(4, 2, 1, 1), kernel=(1, 1), num_filter=4, **options)

    errors = (
        (bad(offsets=3), r"offset must have shape \(1, 2, 3, 3\)"),
        (bad(num_deformable_group=3), "num_deformable_group 3 must divide"),
        (bad(layout="NHWC"), "layout must be 'NCHW'"),
    )
    # On the CPU, MXNet has no gradient for the modulated one. test_vision.py compares the values.
    options = {"draws": 4, "npx": npx, "large": large, "mxnet": lambda call: not modulated}
    return Row(f"nd.contrib.{name}", sample, definition, errors, **options)


def sample_correlation(rng):
    data = feature_maps(rng, low=5, high=7)
    choices = dict.fromkeys(["max_displacement", "stride1", "stride2", "pad_size"], (1, 2))
    options = chosen(rng, choices | {"kernel_size": (1, 3), "is_multiply": (True, False)})
    return Call(data, normal(rng, data.shape), **options)


def correlation(a, b, kernel_size, max_displacement, stride1, stride2, pad_size, is_multiply):
    a, b = (np.pad(x, [(0, 0)] * 2 + [(pad_size, pad_size)] * 2) for x in (a, b))
    radius, planes = max_displacement // stride2, []
    for shift in itertools.product(np.arange(-radius, radius + 1) * -stride2, repeat=2):
        other = np.roll(b, shift, (2, 3))
        terms = (a * other if is_multiply else np.abs(a - other)).mean(1)
        patches = np.lib.stride_tricks.sliding_window_view(terms, [kernel_size] * 2, (1, 2))
        inner = slice(max_displacement, -max_displacement, stride1)
        planes.append(patches.mean((3, 4))[:, inner, inner])
    return np.stack(planes, 1)


MAPS = ones(1, 2, 4, 4)
NEAREST = {"scale": 2, "sample_type": "nearest"}

ROWS = [
    Row(
        "nd.UpSampling",
        sample_upsampling,
        upsampling,
        errors=(
            (Call(MAPS, scale=2), "sample_type must be one of"),
            (Call(ones(4, 4), **NEAREST), r"data must have shape \(batch"),
            (Call(MAPS, ones(1, 2, 3, 3), **NEAREST), r"input 1, \(3, 3\), must divide"),
            (Call(MAPS, scale=2, sample_type="bilinear"), "takes data and a weight"),
        ),
        draws=8,
        large=large_maps(48, **NEAREST),
    ),
    Row(
        "nd.contrib.BilinearResize2D",
        sample_resize,
        bilinear_resize,
        errors=(
            (Call(MAPS, height=0), "height must be at least 1"),
            (Call(MAPS, mode="like"), "there is no input `like`"),
            (Call(MAPS, mode="odd_scale"), "needs scale_height"),
            (Call(MAPS, scale_width=0.1), r"would shrink to size \(1, 0\)"),
        ),
        draws=12,
        batched=True,
        large=large_maps(48, height=96, width=96),
    ),
    Row(
        "nd.contrib.AdaptiveAvgPooling2D",
        sample_adaptive,
        adaptive_pooling,
        errors=((Call(MAPS, output_size=(1, 2, 3)), "output_size must have 2 values"),),
        draws=8,
        batched=True,
        large=large_maps(89, output_size=6),
    ),
    Row(
        "nd.GridGenerator",
        sample_grid,
        grid_generator,
        errors=(
            (Call(ones(1, 6), transform_type="affine"), "target_shape must be at least 1"),
            (Call(ones(1, 3, 2, 2), transform_type="warp"), r"must have shape \(1, 2, 2, 2\)"),
        ),
        batched=True,
        mxnet=never,  # it takes only float32, in which test_vision.py compares it
        large=lambda rng: Call(normal(rng, (8, 2, 256, 256)), transform_type="warp"),
    ),
    Row(
        "nd.BilinearSampler",
        sample_sampler,
        bilinear_sampler,
        errors=((Call(MAPS, ones(1, 3, 2, 2)), r"grid must have shape \(1, 2,"),),
        large=lambda rng: Call(normal(rng, (8, 8, 128, 128)), rng.uniform(-1, 1, (8, 2, 128, 128))),
    ),
    Row(
        "nd.SpatialTransformer",
        sample_transformer,
        spatial_transformer,
        errors=((Call(MAPS, ones(2, 6), **AFFINE), r"loc must have shape \(1, 6\)"),),
        draws=4,
        large=lambda rng: sample_transformer(rng, normal(rng, (16, 3, 128, 128)), (128, 128)),
    ),
    deformable_row("DeformableConvolution", "deformable_convolution", False),
    deformable_row("ModulatedDeformableConvolution", "modulated_deformable_convolution", True),
    Row(
        "nd.Correlation",
        sample_correlation,
        correlation,
        errors=(
            (Call(MAPS, MAPS, kernel_size=2), "kernel_size must be odd"),
            (Call(MAPS, MAPS, max_displacement=2), "do not fit"),
        ),
        draws=4,
        large=lambda rng: Call(*normal(rng, (2, 2, 64, 48, 64)), max_displacement=2, pad_size=2),
    ),
]
