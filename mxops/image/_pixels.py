"""Decoding, resizing, cropping and rotating. A picture is (height, width, channels), a size is
(width, height), and random choices follow Python's `random.seed`.
"""

from __future__ import annotations

import math
import numbers
import random
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from mxops import ndarray as nd
from mxops._base.attributes import parse_bool, parse_float, parse_floats, parse_int
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._core.array import Array
from mxops._frontend.files import PathLike, blaming, parse_path
from mxops._io import pictures
from mxops._io.pictures import Pixels
from mxops._ops.creation import numeric_values
from mxops.io._files import as_current_array
from mxops.numpy.multiarray import ndarray

Rectangle = tuple[int, int, int, int]  # left, top, width, height

_CROP_TRIALS = 10
_IGNORE_ORIENTATION = 128  # OpenCV's flag for the tag that a camera sets


def on_host(values: Any) -> Pixels:
    """See values as a NumPy array, which must not be written to."""
    if isinstance(values, Array) and values._device._gpu is not None:
        values = values.asnumpy()  # type: ignore[attr-defined]
    return numeric_values("the picture", values)


def _pixels_of(src: Any) -> Pixels:
    pixels = on_host(src)
    if pixels.ndim not in (2, 3) or not pixels.size:
        raise ArgumentError(f"src must have shape (height, width, channels), got {pixels.shape}")
    return pixels


def _result(pixels: Pixels, like: Any, out: Any) -> Any:
    result = as_current_array(pictures.with_channels(pixels))
    if isinstance(like, ndarray):
        result = result if isinstance(result, ndarray) else result.as_np_ndarray()
    if out is not None:
        return result.copyto(out)
    return result.as_in_context(like._device) if isinstance(like, Array) else result


def imdecode(buf: Any, flag: int = 1, to_rgb: bool = True, out: Any = None) -> Any:
    """Decode a picture to uint8: RGB, or BGR without `to_rgb`, or grey with `flag` 0."""
    if not isinstance(buf, (bytes, bytearray, memoryview, np.ndarray, Array)):
        raise ArgumentTypeError(f"buf must be bytes or an array of them, got {type(buf).__name__}")
    encoded = np.ascontiguousarray(on_host(buf)) if isinstance(buf, (Array, np.ndarray)) else buf
    pixels = pictures.decoded(encoded, parse_int("flag", flag) | _IGNORE_ORIENTATION)
    if parse_bool("to_rgb", to_rgb) and pixels.ndim == 3:
        cv2 = pictures.opencv()
        swap = cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA
        pixels = cv2.cvtColor(pixels, swap, pixels)
    return _result(pixels, None, out)


def imread(filename: PathLike, flag: int = 1, to_rgb: bool = True, out: Any = None) -> Any:
    """Do `imdecode` on the contents of a file."""
    with blaming("imread", filename):
        return imdecode(parse_path(filename).read_bytes(), flag, to_rgb, out)


def imresize(src: Any, w: int, h: int, interp: int = 1, out: Any = None) -> Any:
    """Resize. `interp` is 0 (nearest), 1 (linear), 2 (cubic), 3 (area) or 4 (Lanczos)."""
    pixels, size = _pixels_of(src), (parse_int("w", w, 1), parse_int("h", h, 1))
    method = parse_int("interp", interp, 0)
    with pictures.attempting(f"resize {pixels.dtype} to {size} with interp {interp}") as cv2:
        return _result(cv2.resize(pixels, size, interpolation=method), src, out)


def copyMakeBorder(
    src: Any,
    top: int,
    bot: int,
    left: int,
    right: int,
    type: int = 0,
    value: float = 0,
    values: Sequence[float] = (),
    out: Any = None,
) -> Any:
    """Add a border of one of OpenCV's types. Type 0 is `value`, or `values` by channel."""
    sides = {"top": top, "bot": bot, "left": left, "right": right}
    widths = [parse_int(name, width, 0) for name, width in sides.items()]
    fill = parse_floats("values", values) or (parse_float("value", value),) * 4
    with pictures.attempting(f"add a border of type {type}") as cv2:
        pixels = cv2.copyMakeBorder(_pixels_of(src), *widths, parse_int("type", type), value=fill)
    return _result(pixels, src, out)


def _get_interp_method(interp: int, sizes: Sequence[int] = ()) -> int:
    """Resolve `interp` 9 and 10. `sizes` is the old height and width, and then the new."""
    sizes = sizes or (0, 0, 1, 1)
    return pictures.interpolation(interp, sizes[:2], sizes[2:])


def resized(src: Any, width: int, height: int, interp: int) -> Any:
    return imresize(src, width, height, _get_interp_method(interp, (*src.shape[:2], height, width)))


def _size_of(src: Any) -> tuple[int, int]:
    if len(src.shape) != 3 or 0 in src.shape:
        raise ArgumentError(f"src must have shape (height, width, channels), got {src.shape}")
    return src.shape[1], src.shape[0]


def scale_down(src_size: Sequence[int], size: Sequence[int]) -> tuple[int, int]:
    """Shrink `size`, keeping its proportions, until it fits in `src_size`."""
    width, height = map(float, size)
    if height > src_size[1]:
        width, height = width * src_size[1] / height, src_size[1]
    if width > src_size[0]:
        width, height = src_size[0], height * src_size[0] / width
    return int(width), int(height)


def resize_short(src: Any, size: int, interp: int = 2) -> Any:
    """Resize so that the shorter side is `size`. `interp` may also be 9 (by size) or 10 (any)."""
    width, height = pictures.with_short_side(_size_of(src), size)
    return resized(src, width, height, interp)


def fixed_crop(
    src: Any, x0: int, y0: int, w: int, h: int, size: Sequence[int] | None = None, interp: int = 2
) -> Any:
    """Cut out a rectangle, and resize it to `size` if that is given."""
    part = src[y0 : y0 + h, x0 : x0 + w]
    return part if size is None or (w, h) == tuple(size) else resized(part, *size[:2], interp)  # type: ignore[call-arg]


def _crop(
    src: Any, part: Sequence[int], size: Sequence[int], interp: int, centred: bool = False
) -> tuple[Any, Rectangle]:
    rooms = [whole - length for whole, length in zip(_size_of(src), part, strict=True)]
    left, top = (room // 2 if centred else random.randint(0, room) for room in rooms)
    rectangle = left, top, part[0], part[1]
    return fixed_crop(src, *rectangle, size, interp), rectangle


def random_crop(src: Any, size: Sequence[int], interp: int = 2) -> tuple[Any, Rectangle]:
    """Give a crop from a random place, and its rectangle. A small picture is enlarged."""
    return _crop(src, scale_down(_size_of(src), size), size, interp)


def center_crop(src: Any, size: Sequence[int], interp: int = 2) -> tuple[Any, Rectangle]:
    """Give a crop from the centre, and its rectangle. A small picture is enlarged."""
    return _crop(src, scale_down(_size_of(src), size), size, interp, centred=True)


def area_argument(area: Any, kwargs: dict[str, Any]) -> Any:
    if "min_area" in kwargs:
        warnings.warn("`min_area` is deprecated: use `area`", DeprecationWarning, stacklevel=3)
    if unknown := sorted(kwargs.keys() - {"min_area"}):
        raise ArgumentTypeError(f"unknown arguments {unknown}")
    return kwargs.get("min_area", area)


def random_size_crop(
    src: Any, size: Sequence[int], area: Any, ratio: Sequence[float], interp: int = 2, **kwargs: Any
) -> tuple[Any, Rectangle]:
    """Resize a crop of random area and aspect ratio. `area` is a range of shares, or the least."""
    (width, height), area = _size_of(src), area_argument(area, kwargs)
    low, high = (float(area), 1.0) if isinstance(area, numbers.Real) else area
    if min(ratio) <= 0 or low < 0:
        raise ArgumentError(f"area and ratio must be positive, got {area} and {ratio}")
    for _ in range(_CROP_TRIALS):
        pixels = random.uniform(low, high) * width * height
        aspect = math.exp(random.uniform(*map(math.log, ratio)))
        part = round(math.sqrt(pixels * aspect)), round(math.sqrt(pixels / aspect))
        if 0 < part[0] <= width and 0 < part[1] <= height:
            return _crop(src, part, size, interp)
    return center_crop(src, size, interp)


def constant_like(src: Any, values: Any) -> Any:
    """Give values as an array of the class, device and dtype of `src`."""
    if not isinstance(src, Array):
        return on_host(values)
    constant = nd.array(values, src._device, src._dtype)
    return constant.as_np_ndarray() if isinstance(src, ndarray) else constant


def color_normalize(src: Any, mean: Any, std: Any = None) -> Any:
    """Subtract `mean` and divide by `std`, in place. Either may be None."""
    if mean is not None:
        src -= constant_like(src, mean)
    if std is not None:
        src /= constant_like(src, std)
    return src


def imrotate(src: Any, rotation_degrees: Any, zoom_in: bool = False, zoom_out: bool = False) -> Any:
    """Rotate a float32 (channels, height, width), or a batch by one angle or an array of them.

    `zoom_in` leaves no empty corners, and `zoom_out` keeps all of the picture.
    """
    if zoom_in and zoom_out:
        raise ArgumentError("zoom_in and zoom_out exclude each other")
    if src.dtype != np.float32:
        raise ArgumentTypeError(f"src must be float32, got {np.dtype(src.dtype)}")
    if src.ndim not in (3, 4):
        raise ArgumentError(f"src must have 3 or 4 axes, got shape {src.shape}")
    is_number = isinstance(rotation_degrees, numbers.Real)
    if src.ndim == 3 and not is_number:
        raise ArgumentTypeError("rotation_degrees must be a number for a single picture")
    batch = src.as_nd_ndarray() if isinstance(src, ndarray) else src
    batch = batch.expand_dims(0) if src.ndim == 3 else batch
    count, _, height, width = batch.shape
    angles = np.radians(
        np.full(count, rotation_degrees) if is_number else on_host(rotation_degrees).ravel(),
        dtype=float,
    )
    if len(angles) != count:
        raise ArgumentError(f"{count} pictures need as many angles, got {len(angles)}")
    cos, sin = np.cos(angles), np.sin(angles)
    growth = abs(cos) + abs(sin) * max(height / width, width / height)
    zoom = growth if zoom_out else 1 / growth if zoom_in else 1
    aspect = max(height - 1, 1) / max(width - 1, 1)  # the grid spans -1 to 1 along both axes
    matrices = zoom * np.array([cos, -sin * aspect, 0 * cos, sin / aspect, cos, 0 * cos])
    grid = nd.GridGenerator(constant_like(batch, matrices.T), "affine", (height, width))
    rotated = nd.BilinearSampler(batch, grid).reshape(src.shape)
    return rotated.as_np_ndarray() if isinstance(src, ndarray) else rotated


def random_rotate(
    src: Any, angle_limits: Sequence[float], zoom_in: bool = False, zoom_out: bool = False
) -> Any:
    """Do `imrotate` with an angle for each picture, which follows `numpy.random.seed`."""
    low, high = angle_limits
    angles = np.random.uniform(low, high, None if src.ndim == 3 else src.shape[0])
    return imrotate(src, angles, zoom_in, zoom_out)
