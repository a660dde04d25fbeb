"""NumPy's format for one array. Only numbers are read, so nothing is ever unpickled."""

from __future__ import annotations

import ast
import re
from typing import IO, Any

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.dtypes import BFLOAT16, BOOL, INEXACT, INTEGERS, DType
from mxops._core.array import Array
from mxops._core.storage import copy_of
from mxops._io.streams import Reader, write_values

MAGIC = b"\x93NUMPY"
_LONGEST_HEADER = 4096
_BFLOAT16_DESCR = [("bfloat16", "<u2")]
_DTYPES: dict[str, DType] = {
    order + dtype.str[1:]: np.dtype(order + dtype.str[1:])
    for dtype in (INEXACT | INTEGERS | {BOOL}) - {BFLOAT16}
    for order in "<>|="
} | {str(_BFLOAT16_DESCR): BFLOAT16}


def write(file: IO[bytes], array: Array) -> None:
    descr = _BFLOAT16_DESCR if array._dtype == BFLOAT16 else array._dtype.str
    header = {"descr": descr, "fortran_order": False, "shape": array.shape}
    np.lib.format.write_array_header_1_0(file, header)
    write_values(file, array)


def _header(reader: Reader) -> tuple[Any, Any, Any]:
    magic, version, _ = reader.fields("6s2B", "the header")
    if magic != MAGIC or version not in (1, 2, 3):
        raise reader.fault("this is not an npy file of version 1, 2 or 3")
    (length,) = reader.fields("H" if version == 1 else "I", "the header's length")
    if length > _LONGEST_HEADER:
        raise reader.fault(f"a header of {length:,} bytes cannot describe an array of numbers")
    text = reader.take(length, "the header").decode("latin-1")
    try:
        fields = ast.literal_eval(re.sub(r"(?<=\d)L", "", text))  # Python 2 wrote 3L
        return fields["descr"], fields["fortran_order"], fields["shape"]
    except (KeyError, MemoryError, RecursionError, SyntaxError, TypeError, ValueError):
        raise reader.fault(f"the header is damaged: {text.strip()!r:.80}") from None


def read(reader: Reader) -> Buffer:
    descr, is_fortran, shape = _header(reader)
    dtype = _DTYPES.get(str(descr))
    if dtype is None:
        raise reader.fault(f"only arrays of numbers are loaded, and this one holds {descr!r:.80}")
    if not (isinstance(shape, tuple) and all(type(size) is int for size in shape)):
        raise reader.fault(f"an array cannot have shape {shape!r:.80}")
    if is_fortran:
        return copy_of(reader.values(shape[::-1], dtype).T)
    return reader.values(shape, dtype)
