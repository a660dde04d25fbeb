"""The maxima of rectangles, and their gradient.

Images are (N, C, H, W). Each of R regions reads the image `sources[r]`, and is cut into cells by
its spans of rows (R, rows, 2) and of columns. Values and winners are (R, C, rows, columns).
"""

cimport numpy as cnp
from cython cimport floating
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from mxops._cyx.index cimport ceil_div, index_t
from mxops._cyx.threads cimport parallel_for

cnp.import_array()

cdef enum:
    LANES = 4  # channels that share one walk through a cell

cdef struct Call:
    bint is_double
    void *images
    void *values
    int64_t *winners  # places in the flattened images, or -1 for an empty cell
    const int64_t *sources
    const int64_t *row_spans
    const int64_t *column_spans
    index_t regions
    index_t channels
    index_t rows
    index_t columns
    index_t batch
    index_t width
    index_t pixels


cdef inline void find(
    const Call *call, floating *images, index_t region, index_t channel, index_t lanes
) noexcept nogil:
    cdef index_t pixels = call.pixels, cells = call.rows * call.columns
    cdef index_t plane = (call.sources[region] * call.channels + channel) * pixels
    cdef index_t cell = (region * call.channels + channel) * cells, row, column, y, at, lane
    cdef const int64_t *down
    cdef const int64_t *across
    cdef floating best[LANES]
    cdef index_t where[LANES]
    cdef floating value
    cdef bint empty
    for row in range(region * call.rows, (region + 1) * call.rows):
        for column in range(region * call.columns, (region + 1) * call.columns):
            down, across = call.row_spans + 2 * row, call.column_spans + 2 * column
            for lane in range(lanes):
                best[lane], where[lane] = -INFINITY, plane + down[0] * call.width + across[0]
            for y in range(down[0], down[1]):
                for at in range(
                    plane + y * call.width + across[0], plane + y * call.width + across[1]
                ):
                    for lane in range(lanes):  # without branches, which would be mispredicted
                        value = images[at + lane * pixels]
                        where[lane] = max(where[lane], at & -<index_t>(value > best[lane]))
                        best[lane] = value if value > best[lane] else best[lane]
            empty = down[0] >= down[1] or across[0] >= across[1]
            for lane in range(lanes):
                at = where[lane] + lane * pixels
                call.winners[cell + lane * cells] = -1 if empty else at
                (<floating *>call.values)[cell + lane * cells] = 0 if empty else images[at]
            cell += 1


cdef void find_group(const Call *call, floating *images, index_t job) noexcept nogil:
    cdef index_t region = job % call.regions, first = job // call.regions * LANES, channel
    if first + LANES <= call.channels:
        find(call, images, region, first, LANES)
    else:
        for channel in range(first, call.channels):
            find(call, images, region, channel, 1)


cdef void find_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Call *call = <const Call *>context
    if call.is_double:
        find_group(call, <double *>call.images, job)
    else:
        find_group(call, <float *>call.images, job)


cdef void route_channel(const Call *call, floating *images, index_t channel) noexcept nogil:
    cdef index_t cells = call.rows * call.columns, image, region, start, i
    for image in range(call.batch):
        start = (image * call.channels + channel) * call.pixels
        for i in range(start, start + call.pixels):
            images[i] = 0
    for region in range(call.regions):
        start = (region * call.channels + channel) * cells
        for i in range(start, start + cells):
            if call.winners[i] >= 0:
                images[call.winners[i]] += (<floating *>call.values)[i]


cdef void route_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Call *call = <const Call *>context
    if call.is_double:
        route_channel(call, <double *>call.images, job)
    else:
        route_channel(call, <float *>call.images, job)


cdef Call describe(cnp.ndarray images, cnp.ndarray values, cnp.ndarray winners) noexcept:
    cdef Call call
    call.is_double = cnp.PyArray_TYPE(images) == cnp.NPY_FLOAT64
    call.images, call.values = cnp.PyArray_DATA(images), cnp.PyArray_DATA(values)
    call.winners = <int64_t *>cnp.PyArray_DATA(winners)
    call.sources = call.row_spans = call.column_spans = NULL
    call.regions, call.channels = values.shape[0], values.shape[1]
    call.rows, call.columns = values.shape[2], values.shape[3]
    call.batch, call.width = images.shape[0], images.shape[3]
    call.pixels = images.shape[2] * call.width
    return call


def maxima(
    cnp.ndarray images,
    cnp.ndarray sources,
    cnp.ndarray row_spans,
    cnp.ndarray column_spans,
    cnp.ndarray values,
    cnp.ndarray winners,
):
    """Find the first maximum of each cell."""
    cdef Call call = describe(images, values, winners)
    call.sources = <int64_t *>cnp.PyArray_DATA(sources)
    call.row_spans = <int64_t *>cnp.PyArray_DATA(row_spans)
    call.column_spans = <int64_t *>cnp.PyArray_DATA(column_spans)
    cdef double planes = <double>(call.regions * call.channels)
    cdef double work = planes * <double>(10 * call.rows * call.columns + call.pixels // 4)
    parallel_for(find_job, &call, call.regions * ceil_div(call.channels, LANES), 0, work)


def route(cnp.ndarray values, cnp.ndarray winners, cnp.ndarray images):
    """Fill `images` with zeros, and add each value at its winner."""
    cdef Call call = describe(images, values, winners)
    cdef index_t work = 3 * cnp.PyArray_SIZE(values) + cnp.PyArray_SIZE(images)
    parallel_for(route_job, &call, call.channels, 0, <double>work)
