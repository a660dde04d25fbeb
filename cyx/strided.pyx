# distutils: extra_compile_args = -DREAL_BYTES=4
"""Assignment between arrays of any strides, on every thread and a cache-sized tile at a time."""

cimport numpy as cnp
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport llabs
from libc.string cimport memcpy

from mxops._cyx.index cimport ceil_div, index_t
from mxops._cyx.simd cimport BFLOAT16, FLOAT16, LANES, NATIVE, load_as, store_as
from mxops._cyx.threads cimport parallel_for

import ml_dtypes
import numpy as np

cnp.import_array()

cdef int NPY_BFLOAT16 = np.dtype(ml_dtypes.bfloat16).num

cdef extern from *:
    """
    #if defined(__GNUC__) && !defined(__clang__)
    #pragma GCC optimize("tree-vectorize")
    #endif
    """

cdef enum:
    MAX_AXES = 66  # NumPy's most, and two of size 1 to make a tile of
    TILE = 8192  # elements
    SIDE = 64  # of a tile that is transposed
    SHORT = 8  # a loop of fewer steps costs more than its work
    CACHE_LINE = 64

ctypedef fused bits:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

ctypedef fused source_t:
    int8_t
    uint8_t
    int32_t
    int64_t
    float
    double

ctypedef fused target_t:
    uint8_t
    int32_t
    int64_t
    float
    double

# A size, and the steps in elements along it.
cdef struct Axis:
    index_t size
    index_t out
    index_t source

cdef struct Tile:
    char *out
    const char *source
    Axis rows
    Axis columns

cdef struct Call:
    Tile whole  # the two axes that are cut into tiles
    index_t height
    index_t width
    Axis walk[MAX_AXES]  # from tile to tile, in bytes; the last two run down and across `whole`
    int rank
    index_t tiles
    index_t tiles_per_job
    index_t itemsize
    int out_type
    int source_type
    bint converts
    bint staged


cdef void move(const Tile *tile, bits *out, const bits *source) noexcept nogil:
    cdef index_t i, count = tile.columns.size
    cdef index_t written = tile.columns.out, read = tile.columns.source
    cdef bits value
    for _ in range(tile.rows.size):
        if written != 1:
            for i in range(count):
                out[i * written] = source[i * read]
        elif read == 1:
            memcpy(out, source, count * sizeof(bits))
        elif read == 0:
            value = source[0]
            for i in range(count):
                out[i] = value
        elif read == -1:
            for i in range(count):
                out[i] = source[-i]
        else:
            for i in range(count):
                out[i] = source[i * read]
        out += tile.rows.out
        source += tile.rows.source


cdef void move_tile(const Tile *tile, index_t itemsize) noexcept nogil:
    if itemsize == 1:
        move(tile, <uint8_t *>tile.out, <const uint8_t *>tile.source)
    elif itemsize == 2:
        move(tile, <uint16_t *>tile.out, <const uint16_t *>tile.source)
    elif itemsize == 4:
        move(tile, <uint32_t *>tile.out, <const uint32_t *>tile.source)
    else:
        move(tile, <uint64_t *>tile.out, <const uint64_t *>tile.source)


cdef void convert(const Tile *tile, target_t *out, const source_t *source) noexcept nogil:
    """Convert rows that are contiguous on both sides."""
    cdef index_t i, count = tile.columns.size
    for _ in range(tile.rows.size):
        for i in range(count):
            if target_t is uint8_t:  # so that floats wrap
                out[i] = <uint8_t><int32_t>source[i]
            else:
                out[i] = <target_t>source[i]
        out += tile.rows.out
        source += tile.rows.source


cdef void convert_from(const Tile *tile, const source_t *source, int out_type) noexcept nogil:
    if out_type == cnp.NPY_FLOAT32:
        convert(tile, <float *>tile.out, source)
    elif out_type == cnp.NPY_FLOAT64:
        convert(tile, <double *>tile.out, source)
    elif out_type == cnp.NPY_INT32:
        convert(tile, <int32_t *>tile.out, source)
    elif out_type == cnp.NPY_INT64:
        convert(tile, <int64_t *>tile.out, source)
    else:
        convert(tile, <uint8_t *>tile.out, source)


cdef inline void reformat(const Tile *tile, int written, int read) noexcept nogil:
    """Convert contiguous rows between float32 and a half-precision format."""
    cdef index_t row, out, source, left
    cdef int lanes
    for row in range(tile.rows.size):
        out, source, left = row * tile.rows.out, row * tile.rows.source, tile.columns.size
        while left:
            lanes = <int>min(left, <index_t>LANES)
            store_as(written, tile.out, out, load_as(read, tile.source, source, 0, lanes), 0, lanes)
            out, source, left = out + lanes, source + lanes, left - lanes


cdef void convert_tile(const Tile *tile, int source_type, int out_type) noexcept nogil:
    if source_type == cnp.NPY_FLOAT16:
        reformat(tile, NATIVE, FLOAT16)
    elif source_type == NPY_BFLOAT16:
        reformat(tile, NATIVE, BFLOAT16)
    elif out_type == cnp.NPY_FLOAT16:
        reformat(tile, FLOAT16, NATIVE)
    elif out_type == NPY_BFLOAT16:
        reformat(tile, BFLOAT16, NATIVE)
    elif source_type == cnp.NPY_FLOAT32:
        convert_from(tile, <const float *>tile.source, out_type)
    elif source_type == cnp.NPY_FLOAT64:
        convert_from(tile, <const double *>tile.source, out_type)
    elif source_type == cnp.NPY_INT32:
        convert_from(tile, <const int32_t *>tile.source, out_type)
    elif source_type == cnp.NPY_INT64:
        convert_from(tile, <const int64_t *>tile.source, out_type)
    elif source_type == cnp.NPY_INT8:
        convert_from(tile, <const int8_t *>tile.source, out_type)
    else:
        convert_from(tile, <const uint8_t *>tile.source, out_type)


cdef bint is_common(int number) noexcept:
    return number in (
        cnp.NPY_FLOAT32, cnp.NPY_FLOAT64, cnp.NPY_INT32, cnp.NPY_INT64, cnp.NPY_INT8, cnp.NPY_UINT8
    )


cdef bint can_convert(int source_type, int out_type) noexcept:
    if source_type == cnp.NPY_FLOAT16 or source_type == NPY_BFLOAT16:
        return out_type == cnp.NPY_FLOAT32
    if out_type == cnp.NPY_FLOAT16 or out_type == NPY_BFLOAT16:
        return source_type == cnp.NPY_FLOAT32
    return is_common(out_type) and (is_common(source_type) or source_type == cnp.NPY_BOOL)


cdef void stage(Tile *tile, char *scratch, index_t itemsize) noexcept nogil:
    """Gather a tile's columns first: read in place, far-apart ones would evict each other."""
    cdef Tile gather
    gather.out, gather.source = scratch, tile.source
    gather.rows = Axis(tile.columns.size, tile.rows.size, tile.columns.source)
    gather.columns = Axis(tile.rows.size, 1, tile.rows.source)
    move_tile(&gather, itemsize)
    tile.source, tile.rows.source, tile.columns.source = scratch, 1, tile.rows.size


cdef void run_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Call *call = <const Call *>context
    cdef index_t place[MAX_AXES]
    cdef index_t first = job * call.tiles_per_job, rest = first, out = 0, source = 0
    cdef int axis, last = call.rank - 1
    cdef Tile tile
    for axis in range(last, -1, -1):
        place[axis] = rest % call.walk[axis].size
        rest //= call.walk[axis].size
        out += place[axis] * call.walk[axis].out
        source += place[axis] * call.walk[axis].source
    for _ in range(min(call.tiles_per_job, call.tiles - first)):
        tile = call.whole
        tile.out += out
        tile.source += source
        tile.rows.size = min(call.height, tile.rows.size - place[last - 1] * call.height)
        tile.columns.size = min(call.width, tile.columns.size - place[last] * call.width)
        if call.converts:
            convert_tile(&tile, call.source_type, call.out_type)
        else:
            if call.staged:
                stage(&tile, <char *>scratch, call.itemsize)
            if tile.columns.size < SHORT <= tile.rows.size:
                tile.rows, tile.columns = tile.columns, tile.rows
            move_tile(&tile, call.itemsize)
        for axis in range(last, -1, -1):
            place[axis] += 1
            out += call.walk[axis].out
            source += call.walk[axis].source
            if place[axis] < call.walk[axis].size:
                break
            out -= place[axis] * call.walk[axis].out
            source -= place[axis] * call.walk[axis].source
            place[axis] = 0


cdef bint is_plain(cnp.ndarray array) noexcept:
    """Tell that an array's elements are in native order, at multiples of their size."""
    cdef size_t offsets = <size_t>cnp.PyArray_DATA(array), itemsize = cnp.PyArray_ITEMSIZE(array)
    cdef int axis
    for axis in range(cnp.PyArray_NDIM(array)):
        offsets |= <size_t>cnp.PyArray_STRIDE(array, axis)
    return itemsize in (1, 2, 4, 8) and offsets % itemsize == 0 and cnp.PyArray_ISNOTSWAPPED(array)


cdef (char *, char *) extent(cnp.ndarray array) noexcept:
    cdef char *low = cnp.PyArray_BYTES(array)
    cdef char *high = low + cnp.PyArray_ITEMSIZE(array)
    cdef index_t reach
    cdef int axis
    for axis in range(cnp.PyArray_NDIM(array)):
        reach = (cnp.PyArray_DIM(array, axis) - 1) * cnp.PyArray_STRIDE(array, axis)
        low += min(reach, 0)
        high += max(reach, 0)
    return low, high


cdef bint may_overlap(cnp.ndarray first, cnp.ndarray second) noexcept:
    cdef (char *, char *) a = extent(first), b = extent(second)
    return a[0] < b[1] and b[0] < a[1]


cdef int read_axes(cnp.ndarray out, cnp.ndarray source, Axis *axes) noexcept:
    """List two or more axes, merging those that run on. Gives 0 unless `source` broadcasts."""
    cdef int axis, rank = 2, missing = cnp.PyArray_NDIM(out) - cnp.PyArray_NDIM(source)
    cdef Axis new
    cdef Axis *last
    if missing < 0:
        return 0
    axes[0] = axes[1] = Axis(1, 0, 0)
    for axis in range(cnp.PyArray_NDIM(out)):
        new.size, new.source = cnp.PyArray_DIM(out, axis), 0
        new.out = cnp.PyArray_STRIDE(out, axis) // cnp.PyArray_ITEMSIZE(out)
        if axis >= missing and cnp.PyArray_DIM(source, axis - missing) != 1:
            if cnp.PyArray_DIM(source, axis - missing) != new.size:
                return 0
            new.source = cnp.PyArray_STRIDE(source, axis - missing) // cnp.PyArray_ITEMSIZE(source)
        last = &axes[rank - 1]
        if new.size == 1:
            continue
        if last.size == 1 or (last.out == new.out * new.size and last.source == new.source * new.size):
            last[0] = Axis(last.size * new.size, new.out, new.source)
        else:
            axes[rank] = new
            rank += 1
    return rank


cdef int choose_rows(const Axis *axes, int last, index_t itemsize) noexcept:
    """Choose the axis that makes tiles together with the last one."""
    cdef int axis, rows = last - 1
    cdef index_t nearest = llabs(axes[last].source)
    if nearest * itemsize >= CACHE_LINE:  # a transpose: use the whole of each line that is read
        for axis in range(last):
            if 0 < llabs(axes[axis].source) < nearest:
                rows, nearest = axis, llabs(axes[axis].source)
    if axes[last].size < SHORT and axes[rows].size < SHORT:
        for axis in range(last):
            if axes[axis].size >= SHORT:
                rows = axis
    return rows


cdef void plan_tiles(Call *call, index_t source_itemsize) noexcept:
    """Turn `walk` from the axes of the elements into those of the tiles."""
    cdef int axis, last = call.rank - 1, chosen = choose_rows(call.walk, last, source_itemsize)
    cdef Axis rows = call.walk[chosen], columns = call.walk[last]
    cdef bint transposes = 0 < llabs(rows.source) < llabs(columns.source)
    call.whole.rows, call.whole.columns = rows, columns
    call.width = min(columns.size, max(<index_t>SIDE, TILE // rows.size) if transposes else TILE)
    call.height = min(rows.size, TILE // call.width)
    call.staged = (
        transposes and call.width >= SHORT and llabs(columns.source) > max(call.height, <index_t>SIDE)
    )
    for axis in range(chosen, last - 1):
        call.walk[axis] = call.walk[axis + 1]
    call.walk[last - 1] = in_steps(rows, call.height)
    call.walk[last] = in_steps(columns, call.width)
    call.tiles, call.tiles_per_job = 1, TILE // (call.height * call.width)
    for axis in range(call.rank):
        call.tiles *= call.walk[axis].size
        call.walk[axis].out *= call.itemsize
        call.walk[axis].source *= source_itemsize


cdef inline Axis in_steps(Axis axis, index_t step) noexcept:
    return Axis(ceil_div(axis.size, step), axis.out * step, axis.source * step)


def copy(target, values, bint apart):
    """Do `target[...] = values`, or give False if that is better left to NumPy.

    Arrays whose extents overlap are left to it, unless they are known to be `apart`.
    """
    if not (cnp.PyArray_CheckExact(target) and cnp.PyArray_CheckExact(values)):
        return False
    cdef cnp.ndarray out = target, source = values
    cdef index_t size = cnp.PyArray_SIZE(out)
    cdef Call call
    if not (size and cnp.PyArray_ISWRITEABLE(out) and is_plain(out) and is_plain(source)):
        return False
    call.rank = read_axes(out, source, call.walk)
    if not call.rank or (not apart and may_overlap(out, source)):
        return False
    call.out_type, call.source_type = cnp.PyArray_TYPE(out), cnp.PyArray_TYPE(source)
    call.converts = call.out_type != call.source_type
    if call.converts and not (
        can_convert(call.source_type, call.out_type)
        and call.walk[call.rank - 1].out == call.walk[call.rank - 1].source == 1
    ):
        return False
    call.whole.out, call.whole.source = cnp.PyArray_BYTES(out), cnp.PyArray_BYTES(source)
    call.itemsize = cnp.PyArray_ITEMSIZE(out)
    plan_tiles(&call, cnp.PyArray_ITEMSIZE(source))
    cdef index_t scratch = call.height * call.width * call.itemsize if call.staged else 0
    cdef double cycles = <double>size * (0.1 * <double>call.itemsize + call.staged + call.converts)
    parallel_for(run_job, &call, ceil_div(call.tiles, call.tiles_per_job), scratch, cycles)
    return True
