"""Per-channel sums and batch norm, on arrays shaped (outer, channels, inner).

A job takes some channels. If it can hold them whole, it finishes them while they are in cache.
Otherwise each channel is cut into parts by its shape alone, whose sums are merged in order.
"""

include "elements.pxi"

from libc.math cimport isfinite, sqrt

from mxops._cyx.memory cimport Block, lease

include "batch_norm/tiles.pxi"
include "batch_norm/sums.pxi"
include "batch_norm/affine.pxi"

cdef union Scratch:
    Tally tally
    Affine affine


cdef void reduce_tile(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Call *call = <const Call *>context
    cdef const Sums *sums = (<Tally *>scratch).sums
    cdef Tile tile = tile_of(call, job)
    cdef index_t part, i
    summarise(call, &tile, <Tally *>scratch)
    if call.parts == 1:
        write_results(call, tile.channels, sums)
        if call.out.data:
            apply_tile(context, job, scratch)
        return
    part = tile.outer.first // call.outer_tile * ceil_div(call.inner, call.inner_tile)
    part += tile.inner.first // call.inner_tile
    for i in range(tile.channels.size):
        call.partial_sums[part * call.channels + tile.channels.first + i] = sums[i]


cdef inline real *reals_of(vector) noexcept:
    return <real *>data_of(<cnp.ndarray>vector)


cdef int run(
    Job job, cnp.ndarray x, dy, out, mean, scale, shift, bint batch_stats, first_result,
    second_result, bint rectifies=False, beta=None, double eps=0,
) except -1:
    cdef Call call
    cdef Block memory
    cdef Sums *totals
    cdef index_t jobs, part, channel
    cdef double work = <double>cnp.PyArray_SIZE(x) * 4.0 / LANES
    call.job, call.batch_stats = job, batch_stats
    call.rectifies, call.beta, call.eps = rectifies, reals_of(beta), eps
    call.x, call.dy, call.out = array_of(x), array_of(dy), array_of(out)
    call.outer, call.channels, call.inner = shape_of(x, 0), shape_of(x, 1), shape_of(x, 2)
    call.mean, call.scale, call.shift = reals_of(mean), reals_of(scale), reals_of(shift)
    call.first_result, call.second_result = reals_of(first_result), reals_of(second_result)
    choose_tiles(&call)
    jobs = call.parts * ceil_div(call.channels, call.channel_tile)
    if job != NORMALIZE:
        if call.parts == 1:
            return parallel_for(reduce_tile, &call, jobs, sizeof(Scratch), work)
        memory = lease(<size_t>(call.parts * call.channels) * sizeof(Sums))
        call.partial_sums = totals = <Sums *>memory.data
        parallel_for(reduce_tile, &call, jobs, sizeof(Scratch), work)
        for part in range(1, call.parts):
            for channel in range(call.channels):
                merge(totals + channel, totals + part * call.channels + channel)
        write_results(&call, Span(0, call.channels), totals)
    return 0 if out is None else parallel_for(apply_tile, &call, jobs, sizeof(Affine), work)


def channel_sum(x, out):
    run(SUM, x, None, None, None, None, None, False, out, None)


def channel_moments(x, mean, variance):
    run(MOMENTS, x, None, None, None, None, None, False, mean, variance)


def normalize(x, mean, scale, shift, out):
    run(NORMALIZE, x, None, out, mean, scale, shift, False, None, None)


def batch_norm_grad(x, dy, mean, inverse_std, gamma, batch_stats, dx, dgamma, dbeta):
    run(GRADIENT, x, dy, dx, mean, inverse_std, gamma, batch_stats, dbeta, dgamma)


def rectified_norm(x, residual, gamma, beta, eps, mean, variance, out):
    run(MOMENTS, x, residual, out, None, gamma, beta, False, mean, variance, True, None, eps)


def rectified_norm_grad(x, dy, mean, inverse_std, gamma, beta, dx, dgamma, dbeta):
    run(GRADIENT, x, dy, dx, mean, inverse_std, gamma, True, dbeta, dgamma, True, beta)
