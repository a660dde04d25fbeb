"""Weighted sums of pixels that all channels share, with their adjoints.

Images are (I, C, H, W) and values (B, C, P). Each of B sets reads the image `sources[b]`. Each of
its P cells sums the pixels where its row taps and column taps cross; taps are (T, B, P).
"""

cimport numpy as cnp
from cython cimport floating
from libc.stdint cimport int64_t
from libc.string cimport memset

from mxops._cyx.index cimport ceil_div, index_t
from mxops._cyx.threads cimport parallel_for, thread_count

import numpy as np

cnp.import_array()

cdef extern from *:
    """
    /* The inline functions are specialised by their constant arguments. */
    #undef CYTHON_INLINE
    #define CYTHON_INLINE inline __attribute__((always_inline))
    """

cpdef enum Mode:
    GATHER
    SCATTER
    WEIGH

cdef enum:
    LANES = 8  # channels that share one walk through a list of terms
    MOST_CELLS = 256  # in a list
    USUAL_TERMS = 4096

cdef struct Axis:
    const int64_t *places
    const void *weights
    void *gradients
    index_t taps

# The fields of `_backend.sampling.Axis`.
cdef struct Line:
    index_t size
    double low
    double high
    bint clamps
    bint flat_on_pixels
    double shift
    double scale

# What may stand in for taps: set `b` then interpolates image `b` at each cell's point.
cdef struct Points:
    const void *coordinates  # (B, P / run, 2, run)
    const void *gains  # (B, P), or NULL
    void *gradients
    void *gain_gradients
    index_t run
    bint x_first
    Line rows
    Line columns

cdef struct Call:
    Mode mode
    bint is_double
    void *images
    void *values
    const int64_t *sources
    const int64_t *order  # the sets, sorted by source
    const int64_t *firsts  # where each image's sets start in `order`
    Axis rows
    Axis columns
    Points points
    index_t sets
    index_t cells
    index_t channels
    index_t width
    index_t pixels
    index_t cells_per_list
    index_t channels_per_job

cdef struct Term:
    index_t offset
    double weight  # or a float, in its first bytes

# The taps of a run of cells, multiplied out.
cdef struct List:
    index_t cells
    index_t ends[MOST_CELLS]
    Term terms[1]


include "points.pxi"


cdef void fill_list(const Call *call, List *run, index_t first, floating zero) noexcept nogil:
    """List the terms of the cells from `first`. Only a gradient needs those of weight 0."""
    cdef const floating *down = <const floating *>call.rows.weights + first
    cdef const floating *across = <const floating *>call.columns.weights + first
    cdef const int64_t *rows = call.rows.places + first
    cdef const int64_t *columns = call.columns.places + first
    cdef index_t step = call.sets * call.cells, count = 0, cell, i, j, start
    cdef index_t row_taps = call.rows.taps, column_taps = call.columns.taps, width = call.width
    cdef bint keeps = call.mode == WEIGH
    cdef floating height, weight
    for cell in range(run.cells):
        for i in range(row_taps):
            height = down[i * step + cell]
            if height == 0 and not keeps:
                continue
            start = rows[i * step + cell] * width
            for j in range(column_taps):
                weight = height * across[j * step + cell]
                run.terms[count].offset = start + columns[j * step + cell]
                (<floating *>&run.terms[count].weight)[0] = zero if keeps else weight
                count += keeps | (weight != 0)
        run.ends[cell] = count


cdef inline void walk(
    Mode mode, index_t lanes, const Call *call, List *run, floating *images, floating *values
) noexcept nogil:
    cdef index_t pixels = call.pixels, cells = call.cells, start = 0, cell, term, lane
    cdef floating held[LANES]
    cdef floating *pixel
    cdef floating weight
    for cell in range(run.cells):
        for lane in range(lanes):
            held[lane] = 0 if mode == GATHER else values[lane * cells + cell]
        for term in range(start, run.ends[cell]):
            pixel = images + run.terms[term].offset
            weight = (<floating *>&run.terms[term].weight)[0]
            for lane in range(lanes):
                if mode == GATHER:
                    held[lane] += weight * pixel[lane * pixels]
                elif mode == SCATTER:
                    pixel[lane * pixels] += weight * held[lane]
                else:
                    weight += held[lane] * pixel[lane * pixels]
            if mode == WEIGH:
                (<floating *>&run.terms[term].weight)[0] = weight
        start = run.ends[cell]
        if mode == GATHER:
            for lane in range(lanes):
                values[lane * cells + cell] = held[lane]


cdef inline void walk_lanes(
    index_t lanes, const Call *call, List *run, floating *images, floating *values
) noexcept nogil:
    """Name the mode as a constant, as the caller does `lanes`, so that the loops unroll."""
    if call.mode == GATHER:
        walk(GATHER, lanes, call, run, images, values)
    elif call.mode == SCATTER:
        walk(SCATTER, lanes, call, run, images, values)
    else:
        walk(WEIGH, lanes, call, run, images, values)


cdef void write_gradients(const Call *call, List *run, index_t first, floating zero) noexcept nogil:
    cdef const floating *down = <const floating *>call.rows.weights
    cdef const floating *across = <const floating *>call.columns.weights
    cdef floating *of_rows = <floating *>call.rows.gradients
    cdef floating *of_columns = <floating *>call.columns.gradients
    cdef index_t step = call.sets * call.cells, term = 0, cell, i, j
    cdef floating product, total
    for cell in range(first, first + run.cells):
        for j in range(call.columns.taps):
            of_columns[j * step + cell] = zero
        for i in range(call.rows.taps):
            total = zero
            for j in range(call.columns.taps):
                product = (<floating *>&run.terms[term].weight)[0]
                total += product * across[j * step + cell]
                of_columns[j * step + cell] += product * down[i * step + cell]
                term += 1
            of_rows[i * step + cell] = total


cdef void run_cells(
    const Call *call, List *run, index_t b, index_t cell, index_t channel, floating zero
) noexcept nogil:
    """Do one list of cells of set `b`, for one job's channels."""
    cdef index_t stop = min(channel + call.channels_per_job, call.channels)
    cdef index_t image = call.sources[b] if call.sources else b
    cdef floating *images
    cdef floating *values
    run.cells = min(call.cells_per_list, call.cells - cell)
    if call.sources:
        fill_list(call, run, b * call.cells + cell, zero)
    elif call.mode == WEIGH:
        visit_points(LIST_PLACES, call, run, b * call.cells + cell, zero)
    else:
        visit_points(LIST_TERMS, call, run, b * call.cells + cell, zero)
    while channel < stop:
        images = <floating *>call.images + (image * call.channels + channel) * call.pixels
        values = <floating *>call.values + (b * call.channels + channel) * call.cells + cell
        if stop - channel >= LANES:
            walk_lanes(LANES, call, run, images, values)
            channel += LANES
        elif stop - channel >= 3:
            walk_lanes(3, call, run, images, values)
            channel += 3
        else:
            walk_lanes(1, call, run, images, values)
            channel += 1
    if call.mode == WEIGH and call.sources:
        write_gradients(call, run, b * call.cells + cell, zero)
    elif call.mode == WEIGH:
        visit_points(DIFFERENTIATE, call, run, b * call.cells + cell, zero)


cdef inline void dispatch(
    const Call *call, void *scratch, index_t b, index_t part, index_t channel
) noexcept nogil:
    if call.is_double:
        run_cells[double](call, <List *>scratch, b, part * call.cells_per_list, channel, 0)
    else:
        run_cells[float](call, <List *>scratch, b, part * call.cells_per_list, channel, 0)


cdef void read_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Call *call = <const Call *>context
    cdef index_t parts = ceil_div(call.cells, call.cells_per_list), lists = parts * call.sets
    dispatch(call, scratch, job % lists // parts, job % parts, job // lists * call.channels_per_job)


cdef void scatter_job(const void *context, index_t job, void *scratch) noexcept nogil:
    """A job owns some channels of one image, so sums have one order on any number of threads."""
    cdef const Call *call = <const Call *>context
    cdef index_t groups = ceil_div(call.channels, call.channels_per_job), i, part
    cdef index_t image = job // groups, channel = job % groups * call.channels_per_job
    cdef index_t plane_bytes = call.pixels * (8 if call.is_double else 4)
    memset(
        <char *>call.images + (image * call.channels + channel) * plane_bytes,
        0,
        min(call.channels_per_job, call.channels - channel) * plane_bytes,
    )
    cdef index_t first = call.firsts[image] if call.sources else image
    for i in range(first, call.firsts[image + 1] if call.sources else image + 1):
        for part in range(ceil_div(call.cells, call.cells_per_list)):
            dispatch(call, scratch, call.order[i] if call.sources else i, part, channel)


cdef inline void *data_of(cnp.ndarray array) noexcept:
    return NULL if array is None else cnp.PyArray_DATA(array)


cdef Axis read_axis(cnp.ndarray places, cnp.ndarray weights, cnp.ndarray gradients) noexcept:
    return Axis(<int64_t *>data_of(places), data_of(weights), data_of(gradients), places.shape[0])


cdef int read_line(axis, Line *line) except -1:
    line.size, line.low, line.high, line.clamps, line.flat_on_pixels, line.shift, line.scale = axis
    return 0


cdef int launch(Call *call, Mode mode, cnp.ndarray images, cnp.ndarray values) except -1:
    call.mode, call.is_double = mode, cnp.PyArray_TYPE(images) == cnp.NPY_FLOAT64
    call.images, call.values = data_of(images), data_of(values)
    call.sets, call.channels, call.cells = values.shape[0], values.shape[1], values.shape[2]
    call.width, call.pixels = images.shape[3], images.shape[2] * images.shape[3]
    cdef index_t terms = call.rows.taps * call.columns.taps, jobs
    call.cells_per_list = min(ceil_div(USUAL_TERMS, terms), <index_t>MOST_CELLS)
    cdef size_t scratch = sizeof(List) + call.cells_per_list * terms * sizeof(Term)
    cdef double work = <double>(call.sets * call.cells * (call.channels + 8)) * <double>terms
    if mode != SCATTER:
        call.channels_per_job = call.channels if mode == WEIGH else 8 * LANES
        jobs = call.sets * ceil_div(call.cells, call.cells_per_list)
        jobs *= ceil_div(call.channels, call.channels_per_job)
        return parallel_for(read_job, call, jobs, scratch, work)
    cdef index_t groups = ceil_div(thread_count(), images.shape[0])
    call.channels_per_job = min(ceil_div(call.channels, groups), <index_t>(4 * LANES))
    jobs = images.shape[0] * ceil_div(call.channels, call.channels_per_job)
    work += <double>cnp.PyArray_SIZE(images) / 4
    return parallel_for(scatter_job, call, jobs, scratch, work)


def combine(Mode mode, images, values, taps, gradients=(None, None)):
    """Write `values` to gather, `images` to scatter, or the weights' two `gradients` to weigh."""
    cdef Call call
    sources, rows, row_weights, columns, column_weights = taps
    call.sources = <int64_t *>data_of(sources)
    call.rows = read_axis(rows, row_weights, gradients[0])
    call.columns = read_axis(columns, column_weights, gradients[1])
    if mode == SCATTER:
        order = sources.argsort(kind="stable")
        firsts = sources[order].searchsorted(np.arange(len(images) + 1))
        call.order, call.firsts = <int64_t *>data_of(order), <int64_t *>data_of(firsts)
    launch(&call, mode, images, values)


def combine_at(Mode mode, images, values, axes, x_first, points, gains, gradients=(None, None)):
    """Do `combine` at points. To weigh gives the gradients of the points and of their gains."""
    cdef Call call
    call.sources, call.rows.taps, call.columns.taps = NULL, 2, 2
    call.points.coordinates, call.points.gains = data_of(points), data_of(gains)
    call.points.gradients, call.points.gain_gradients = data_of(gradients[0]), data_of(gradients[1])
    call.points.run, call.points.x_first = points.shape[3], x_first
    read_line(axes[0], &call.points.rows)
    read_line(axes[1], &call.points.columns)
    launch(&call, mode, images, values)


def interpolate(axis, bint slopes, cnp.ndarray coordinates, places, weights):
    """Give the two pixels around each coordinate, and their weights or those weights' slopes."""
    cdef Locating call
    read_line(axis, &call.line)
    call.coordinates, call.count = data_of(coordinates), cnp.PyArray_SIZE(coordinates)
    call.places, call.weights = <int64_t *>data_of(places), data_of(weights)
    call.slopes, call.is_double = slopes, cnp.PyArray_TYPE(coordinates) == cnp.NPY_FLOAT64
    parallel_for(locate_job, &call, ceil_div(call.count, JOB_SIZE), 0, 10 * <double>call.count)
