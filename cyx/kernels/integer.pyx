"""Convolution and max pooling of channels-last uint8 images, with exact 32-bit sums.

A job takes a band of output pixels, and works through the filters one block at a time.
docs/quantization.md has the design.
"""

cimport cython
cimport numpy as cnp
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcpy, memset

from mxops._cyx.index cimport ceil_div, index_t, round_up
from mxops._cyx.threads cimport Task, parallel_for

cnp.import_array()

cdef extern from "integer.h" nogil:
    enum: LANES, DEPTH
    ctypedef int sample_t
    ctypedef unsigned int words
    ctypedef int shorts
    ctypedef int octets
    ctypedef float floats
    words dot(words total, words samples, words weights)
    words dot_of_sums(words total, words a, words b, words c, words d)
    words odd_words(words v)
    uint32_t sum_of_even_words(words v)
    words first_shorts(words v, index_t count)
    words every_word(uint32_t x)
    floats every_float(float x)
    words shifted_down(words v, int bits)
    floats to_floats(words v)
    void prefetch(const void *p)
    words broadcast(const sample_t *p)
    shorts load_as_shorts(const uint8_t *p)
    words load_as_words(const uint8_t *p)
    octets larger_octets(octets a, octets b)
    floats clamped(floats v, floats low, floats high)
    void store_rounded(uint8_t *p, const floats *v)

cdef enum:
    BLOCK = 4 * LANES  # filters, whose results fill one vector of bytes
    TILE_ROWS = 2 + DEPTH
    TILE_VECTORS = 2 + 2 * (LANES // 16)
    TURN = 4  # terms that one turn of a tile's loop takes

FILTERS_PER_BLOCK, FILTERS_PER_PANEL = BLOCK, TILE_VECTORS * LANES
TERMS_PER_LANE, TERMS_PER_TURN, ROWS_PER_TILE = DEPTH, TURN, TILE_ROWS

include "integer/layer.pxi"
include "integer/finish.pxi"
include "integer/product.pxi"
include "integer/winograd.pxi"
include "integer/channelwise.pxi"


cdef inline void *address(cnp.ndarray array) noexcept:
    return NULL if array is None else cnp.PyArray_DATA(array)


@cython.final
cdef class Plan:
    """One method on one geometry, with the fields of `Layout`."""

    cdef Layout layout
    cdef Task task
    cdef size_t scratch
    cdef double work

    def __init__(self, str method, dict layout, double work):
        self.layout, self.work = layout, work
        if method == "product":
            self.task, self.scratch = product_job, product_scratch(&self.layout)
        elif method == "winograd":
            self.task, self.scratch = winograd_job, winograd_scratch(&self.layout)
        else:
            self.task = depthwise_job if method == "depthwise" else maximum_job
            self.scratch = channelwise_scratch(&self.layout)

    def run(self, cnp.ndarray out, cnp.ndarray source, uint8_t zero, cnp.ndarray weights=None,
            cnp.ndarray totals=None, cnp.ndarray scales=None, cnp.ndarray bias=None,
            cnp.ndarray residual=None, tuple numbers=(0, 0, 0, 0, 0, 0)):
        cdef Layer layer
        layer.layout, layer.zero = self.layout, zero
        layer.source = <uint8_t *>address(source)
        layer.source_end = layer.source + cnp.PyArray_SIZE(source)
        layer.weights, layer.totals = <words *>address(weights), <words *>address(totals)
        layer.scales, layer.bias = <float *>address(scales), <float *>address(bias)
        layer.residual, layer.out = <uint8_t *>address(residual), <uint8_t *>address(out)
        layer.result = CODES if cnp.PyArray_ITEMSIZE(out) == 1 else REALS if cnp.PyArray_ISFLOAT(out) else SUMS
        layer.gain, layer.bias_gain, layer.residual_gain, layer.shift, layer.low, layer.high = numbers
        cdef index_t bands = ceil_div(self.layout.rows, self.layout.band)
        parallel_for(self.task, &layer, bands * self.layout.groups * self.layout.shares, self.scratch, self.work)


cdef enum:
    ENCODED_PER_JOB = 1 << 14

cdef struct Encoding:
    const float *source
    uint8_t *out
    index_t size
    float gain, zero


cdef void encode_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef Encoding e = (<const Encoding *>context)[0]
    cdef floats values[4]
    cdef uint8_t codes[BLOCK]
    cdef index_t at = job * ENCODED_PER_JOB, end = min(at + ENCODED_PER_JOB, e.size), i
    while at < end:
        copy_block(values, e.source + at, end - at, 4)
        for i in range(4):
            values[i] = clamped(values[i] * e.gain + e.zero, every_float(0), every_float(255))
        store_rounded(codes, values)
        if end - at >= BLOCK:
            memcpy(e.out + at, codes, BLOCK)
        else:
            memcpy(e.out + at, codes, end - at)
        at += BLOCK


def encode(cnp.ndarray out, cnp.ndarray source, float gain, float zero):
    """Round `source * gain + zero` from float32 to uint8."""
    cdef Encoding e = Encoding(<float *>address(source), <uint8_t *>address(out), cnp.PyArray_SIZE(out), gain, zero)
    parallel_for(encode_job, &e, ceil_div(e.size, ENCODED_PER_JOB), 0, e.size / 2.0)
