"""Rows for pooling regions of interest."""

import math

import numpy as np
from rows import Call, Row, between, chosen, never, normal, ones, pick
from table_vision import clamped, feature_maps

SCALES = {"spatial_scale": (1, 0.5)}


def regions_in(rng, data, scale=1, count=3):
    """Draw regions that may reach outside. They are eighths, which every dtype holds."""
    size = np.array(data.shape[:1:-1]) / scale
    corners = rng.uniform(-0.3, 0.9, (count, 2)) * size
    boxes = np.hstack([corners, corners + 0.25 + rng.uniform(0, 0.9, (count, 2)) * size])
    return np.column_stack([rng.integers(len(data), size=count), np.round(boxes * 8) / 8])


def with_regions(rng, data, count=3, **options):
    return Call(data, regions_in(rng, data, options["spatial_scale"], count), **options)


def large(channels, **options):
    return lambda rng: with_regions(
        rng, normal(rng, (2, channels, 38, 50)), 128, spatial_scale=1 / 16, **options
    )


def each_cell(data, rois, channels, pooled, value):
    out = np.zeros((len(rois), channels, *pooled))
    for r, i, j in np.ndindex(len(rois), *pooled):
        out[r, :, i, j] = value(r, data[int(rois[r, 0])], rois[r, 1:], np.array([i, j]))
    return out


def yx(box):
    return box[1::-1], box[3:1:-1]


def rounded(x):
    return np.sign(x) * np.floor(np.abs(x) + 0.5)


def pixels_between(planes, low, high):
    (top, left), (bottom, right) = np.maximum([np.floor(low), np.ceil(high)], 0).astype(int)
    return planes[:, top:bottom, left:right].reshape(len(planes), -1).T


def roi_pooling(data, rois, pooled_size, spatial_scale):
    def value(r, planes, box, cell):
        start, end = yx(rounded(box * spatial_scale))
        step = np.maximum(end - start + 1, 1) / pooled_size
        pixels = pixels_between(planes, start + cell * step, start + (cell + 1) * step)
        return pixels.max(0) if len(pixels) else 0

    return each_cell(data, rois, data.shape[1], pooled_size, value)


def spread_over(cell, step, ratio):
    counts = [ratio if ratio > 0 else math.ceil(length) for length in step]
    return (cell + (np.array(list(np.ndindex(*counts))) + 0.5) / counts) * step


def mean_at(planes, y, x):
    inside = (y >= -1) & (y <= planes.shape[1]) & (x >= -1) & (x <= planes.shape[2])
    return (clamped(planes, y, x) * inside).mean(1)


def sample_align(rng):
    choices = dict.fromkeys(["position_sensitive", "aligned"], (True, False))
    options = chosen(rng, choices | SCALES | {"sample_ratio": (-1, -1, 1, 2)})
    pooled = between(rng, 1, 2, 2)
    data = feature_maps(rng, pick(rng, 4, 12), high=9)
    return with_regions(rng, data, pooled_size=pooled, **options)


def roi_align(data, rois, pooled_size, spatial_scale, sample_ratio, position_sensitive, aligned):
    maps = math.prod(pooled_size) if position_sensitive else 1

    def value(r, planes, box, cell):
        start, end = yx(box * spatial_scale - aligned / 2)
        step = np.maximum(end - start, 0 if aligned else 1) / pooled_size
        own = planes[(cell[0] * pooled_size[1] + cell[1]) % maps :: maps]
        return mean_at(own, *(start + spread_over(cell, step, sample_ratio)).T)

    return each_cell(data, rois, data.shape[1] // maps, pooled_size, value)


def rotated(rng, call):
    data, rois = call.inputs
    rois[:, 3:] -= rois[:, 1:3]
    return Call(data, np.column_stack([rois, rng.integers(-90, 90, len(rois))]), **call.attributes)


def sample_rotated(rng):
    options = chosen(rng, SCALES | {"sampling_ratio": (-1, 2), "pooled_size": ((1, 2), (3, 2))})
    return rotated(rng, with_regions(rng, feature_maps(rng, high=9), **options))


def rotated_align(data, rois, pooled_size, spatial_scale, sampling_ratio):
    def value(r, planes, box, cell):
        centre, size = yx(box * spatial_scale)
        size, angle = np.maximum(size, 1), np.radians(box[4])
        y, x = (spread_over(cell, size / pooled_size, sampling_ratio) - size / 2).T
        turned = (x + 1j * y) * np.exp(-1j * angle)
        return mean_at(planes, centre[0] + turned.imag, centre[1] + turned.real)

    return each_cell(data, rois, data.shape[1], pooled_size, value)


def sample_sensitive(rng, **options):
    options |= chosen(rng, SCALES | {"pooled_size": (2, 4), "group_size": (1, 2)})
    outputs = pick(rng, 2, 6)
    data = feature_maps(rng, outputs * options["group_size"] ** 2, high=8)
    return with_regions(rng, data, output_dim=outputs, **options)


def sensitive_cell(planes, box, cell, scale, pooled_size, group_size):
    """Give a cell's own maps, its region's start and its region's size."""
    (start, end), (i, j) = yx(rounded(box)), cell * group_size // pooled_size
    size = np.maximum((end + 1 - start) * scale, 0.1)
    return planes[i * group_size + j :: group_size**2], start * scale, size


def psroi_pooling(data, rois, spatial_scale, output_dim, pooled_size, group_size):
    def value(r, planes, box, cell):
        own, start, size = sensitive_cell(planes, box, cell, spatial_scale, pooled_size, group_size)
        step = size / pooled_size
        pixels = pixels_between(own, start + cell * step, start + (cell + 1) * step)
        return pixels.mean(0) if len(pixels) else 0

    return each_cell(data, rois, output_dim, (pooled_size,) * 2, value)


def shifted(rng, call, classes):
    parts = call.attributes["part_size"] or call.attributes["pooled_size"]
    trans = normal(rng, (len(call.inputs[1]), 2 * classes, parts, parts))
    return Call(*call.inputs, trans, trans_std=0.125, **call.attributes)


def sample_deformable(rng):
    call = sample_sensitive(rng, **chosen(rng, {"part_size": (0, 2), "sample_per_part": (1, 2)}))
    if rng.random() < 0.25:
        return Call(*call.inputs, no_trans=True, **call.attributes)
    return shifted(rng, call, between(rng, 1, 2))


def deformable_pooling(data, rois, trans=None, *, pooled_size, sample_per_part, **options):
    def value(r, planes, box, cell):
        scale, groups = options["spatial_scale"], options["group_size"]
        own, start, size = sensitive_cell(planes, box, cell, scale, pooled_size, groups)
        within = np.array(list(np.ndindex(sample_per_part, sample_per_part))) / sample_per_part
        points, shifts, means = start - 0.5 + (cell + within) * size / pooled_size, [0], []
        if trans is not None:
            i, j = cell * trans.shape[2] // pooled_size
            shifts = trans[r, :, i, j].reshape(-1, 2)[:, ::-1] * options["trans_std"] * size
        for maps, shift in zip(np.split(own, len(shifts)), shifts, strict=True):
            at = points + shift
            at = at[((at >= -0.5) & (at + 0.5 <= own.shape[1:])).all(1)]
            means.append(clamped(maps, *at.T).sum(1) / max(len(at), 1))
        return np.concatenate(means)

    return each_cell(data, rois, options["output_dim"], (pooled_size,) * 2, value)


MAPS, ROIS = ones(1, 4, 3, 3), ones(1, 5)
POOLED = {"pooled_size": 2, "spatial_scale": 1}
R_FCN = {"output_dim": 8, "pooled_size": 7, "group_size": 7}

ROWS = [
    Row(
        "nd.ROIPooling",
        lambda rng: with_regions(
            rng, feature_maps(rng, high=9), pooled_size=between(rng, 1, 3, 2), **chosen(rng, SCALES)
        ),
        roi_pooling,
        errors=(
            (Call(MAPS, ones(1, 4), **POOLED), r"rois must have shape \(regions, 5\)"),
            (Call(MAPS, ROIS, pooled_size=2), "spatial_scale is required"),
        ),
        npx="roi_pooling",
        constants=(1,),
        large=large(128, pooled_size=(7, 7)),
    ),
    Row(
        "nd.contrib.ROIAlign",
        sample_align,
        roi_align,
        errors=(
            (Call(MAPS, ROIS, pooled_size=3, spatial_scale=1, position_sensitive=True), "9 ch"),
        ),
        draws=8,
        constants=(1,),
        large=large(128, pooled_size=(7, 7), sample_ratio=2),
    ),
    Row(
        "nd.contrib.RROIAlign",
        sample_rotated,
        rotated_align,
        errors=((Call(MAPS, ROIS, **POOLED), r"rois must have shape \(regions, 6\)"),),
        draws=4,
        constants=(1,),
        mxnet=never,  # it has no gradient; test_vision.py compares the values
        large=lambda rng: rotated(rng, large(128, pooled_size=(7, 7), sampling_ratio=2)(rng)),
    ),
    Row(
        "nd.contrib.PSROIPooling",
        sample_sensitive,
        psroi_pooling,
        errors=((Call(MAPS, ROIS, output_dim=2, **POOLED), "data must have 8 channels"),),
        draws=4,
        constants=(1,),
        large=large(392, **R_FCN),
    ),
    Row(
        "nd.contrib.DeformablePSROIPooling",
        sample_deformable,
        deformable_pooling,
        errors=(
            (Call(MAPS, ROIS, output_dim=1, group_size=2, **POOLED), "trans is missing"),
            (Call(MAPS, ROIS, MAPS, output_dim=1, group_size=2, **POOLED), "trans must have"),
        ),
        constants=(1,),
        large=lambda rng: shifted(rng, large(392, part_size=7, sample_per_part=4, **R_FCN)(rng), 1),
    ),
]
