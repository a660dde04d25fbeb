"""Separable resampling of images by tables of taps, and the conversion of bytes to planes."""

cimport numpy as cnp
from cython cimport floating
from libc.stdint cimport int64_t, uint8_t

from mxops._cyx.index cimport ceil_div, index_t
from mxops._cyx.threads cimport parallel_for

cnp.import_array()

cdef extern from *:
    """
    #if defined(__GNUC__) && !defined(__clang__)
    #pragma GCC optimize("tree-vectorize")
    #endif
    """

ctypedef fused pixel:
    uint8_t
    float
    double

cdef enum:
    LINES = 8  # that share one walk through the columns' taps
    JOB_SIZE = 16384

cdef struct Axis:
    const int64_t *places  # (outputs, taps)
    const double *weights
    index_t inputs
    index_t outputs
    index_t taps

cdef struct Resizing:
    const void *images
    void *out
    Axis rows
    Axis columns
    index_t channels
    index_t lines  # the rows of all output images
    index_t lines_per_job
    int itemsize

cdef struct Unpacking:
    const uint8_t *images
    float *out
    index_t pixels
    index_t channels

cdef float INTENSITIES[256]
INTENSITIES[:] = [level / 255.0 for level in range(256)]


cdef inline void blend_rows(
    const Resizing *call, const pixel *images, index_t line, floating *out
) noexcept nogil:
    cdef index_t length = call.columns.inputs * call.channels, i, tap
    cdef index_t image = line // call.rows.outputs, row = line % call.rows.outputs
    cdef const pixel *source
    cdef floating weight
    cdef bint started = False
    for tap in range(row * call.rows.taps, (row + 1) * call.rows.taps):
        weight = <floating>call.rows.weights[tap]
        if weight == 0:
            continue
        source = images + (image * call.rows.inputs + call.rows.places[tap]) * length
        if started:
            for i in range(length):
                out[i] += weight * <floating>source[i]
        else:
            for i in range(length):
                out[i] = weight * <floating>source[i]
        started = True
    if not started:
        for i in range(length):
            out[i] = 0


cdef inline void blend_columns(
    const Resizing *call, const floating *lines, floating *out, index_t count, index_t channels
) noexcept nogil:
    cdef Axis axis = call.columns
    cdef index_t length = axis.inputs * channels, out_length = axis.outputs * channels
    cdef index_t column, channel, tap, line
    cdef const floating *source
    cdef floating weight
    cdef floating totals[LINES]
    for column in range(axis.outputs):
        for channel in range(channels):
            for line in range(count):
                totals[line] = 0
            for tap in range(column * axis.taps, (column + 1) * axis.taps):
                weight = <floating>axis.weights[tap]
                if weight != 0:
                    source = lines + axis.places[tap] * channels + channel
                    for line in range(count):
                        totals[line] += weight * source[line * length]
            for line in range(count):
                out[line * out_length + column * channels + channel] = totals[line]


cdef void round_to_bytes(const float *values, uint8_t *out, index_t count) noexcept nogil:
    cdef index_t i
    cdef short level
    for i in range(count):
        level = <short><int>(values[i] + <float>0.5)
        out[i] = <uint8_t>min(max(level, <short>0), <short>255)


cdef void resize_lines(
    const Resizing *call, const pixel *images, index_t job, floating *scratch
) noexcept nogil:
    cdef index_t length = call.columns.inputs * call.channels
    cdef index_t out_length = call.columns.outputs * call.channels
    cdef index_t line = job * call.lines_per_job, count, i
    cdef index_t stop = min(line + call.lines_per_job, call.lines)
    cdef floating *out = scratch + LINES * length
    while line < stop:
        count = LINES if stop - line >= LINES else 1
        for i in range(count):
            blend_rows(call, images, line + i, scratch + i * length)
        if pixel is not uint8_t:
            out = <floating *>call.out + line * out_length
        if count == 1:  # constants let the loops unroll
            blend_columns(call, scratch, out, 1, call.channels)
        elif call.channels == 1:
            blend_columns(call, scratch, out, LINES, 1)
        else:
            blend_columns(call, scratch, out, LINES, call.channels)
        if pixel is uint8_t:
            round_to_bytes(
                <float *>out, <uint8_t *>call.out + line * out_length, count * out_length
            )
        line += count


cdef void resize_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Resizing *call = <const Resizing *>context
    if call.itemsize == 1:
        resize_lines[uint8_t, float](call, <const uint8_t *>call.images, job, <float *>scratch)
    elif call.itemsize == 4:
        resize_lines[float, float](call, <const float *>call.images, job, <float *>scratch)
    else:
        resize_lines[double, double](call, <const double *>call.images, job, <double *>scratch)


cdef Axis read_axis(cnp.ndarray places, cnp.ndarray weights, index_t inputs) noexcept:
    return Axis(
        <const int64_t *>cnp.PyArray_DATA(places),
        <const double *>cnp.PyArray_DATA(weights),
        inputs,
        places.shape[0],
        places.shape[1],
    )


def resample(cnp.ndarray images, rows, columns, cnp.ndarray out):
    """Resample (N, H, W, C) images of uint8, float32 or float64. Taps of weight 0 are not read."""
    cdef Resizing call
    call.images, call.out = cnp.PyArray_DATA(images), cnp.PyArray_DATA(out)
    call.rows = read_axis(rows.places, rows.weights, images.shape[1])
    call.columns = read_axis(columns.places, columns.weights, images.shape[2])
    call.channels, call.itemsize = images.shape[3], <int>cnp.PyArray_ITEMSIZE(images)
    call.lines = out.shape[0] * out.shape[1]
    cdef index_t lengths = (call.columns.inputs + call.columns.outputs) * call.channels
    cdef index_t work = lengths * (call.rows.taps + call.columns.taps)
    call.lines_per_job = LINES * ceil_div(JOB_SIZE, work)
    parallel_for(
        resize_job,
        &call,
        ceil_div(call.lines, call.lines_per_job),
        LINES * lengths * max(call.itemsize, 4),
        0.5 * <double>work * <double>call.lines,
    )


cdef void unpack_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Unpacking *call = <const Unpacking *>context
    cdef index_t parts = ceil_div(call.pixels, JOB_SIZE), channels = call.channels, channel, i
    cdef index_t image = job // parts, start = job % parts * JOB_SIZE
    cdef index_t count = min(<index_t>JOB_SIZE, call.pixels - start)
    cdef const uint8_t *source = call.images + (image * call.pixels + start) * channels
    cdef float *out
    for channel in range(channels):
        out = call.out + (image * channels + channel) * call.pixels + start
        for i in range(count):
            out[i] = INTENSITIES[source[i * channels + channel]]


def unpack(cnp.ndarray images, cnp.ndarray out):
    """Turn (N, pixels, C) bytes into (N, C, pixels) float32 from 0 to 1."""
    cdef Unpacking call = Unpacking(
        <const uint8_t *>cnp.PyArray_DATA(images),
        <float *>cnp.PyArray_DATA(out),
        images.shape[1],
        images.shape[2],
    )
    cdef index_t jobs = images.shape[0] * ceil_div(call.pixels, JOB_SIZE)
    parallel_for(unpack_job, &call, jobs, 0, <double>cnp.PyArray_SIZE(out))
