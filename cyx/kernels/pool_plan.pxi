# What every pooling kernel is told.

cdef struct Pooling:
    Axis axes[AXES]
    Layout image
    Layout grid
    bint is_max
    bint is_average
    index_t power  # of lp pooling; otherwise 1
    real empty  # the result of a window that holds no pixel
    bint transposed  # whether lanes run over LEAD, not TRAIL
    Extents tile  # of the result
    index_t buffer  # elements in each scratch buffer
    index_t pixels_ahead, windows_ahead  # how far on to prefetch
    index_t strip  # windows

cdef struct Call:
    const Pooling *plan
    Array x
    Array other  # the head gradient, or the values to select from
    Array out


cdef class Plan:
    """A geometry, cut into tiles."""

    cdef Pooling pooling
    cdef readonly double work

    def __init__(self, axes, pool_type, power, double empty, tile, buffer, work):
        cdef Pooling *plan = &self.pooling
        cdef Axis *axis
        cdef int i
        for i in range(AXES):
            axis = &plan.axes[i]
            (
                axis.size, axis.end, axis.count, axis.kernel, axis.stride, axis.pad, axis.margin
            ) = axes[i]
        plan.image = layout_of([fields.size for fields in axes])
        plan.grid = layout_of([fields.windows for fields in axes])
        plan.is_max, plan.is_average = pool_type == "max", pool_type == "avg"
        plan.power, plan.empty, plan.transposed = power, <real>empty, plan.axes[TRAIL].size == 1
        plan.tile, plan.buffer, self.work = extents_of(tile), buffer, work

    cdef Call call(self, x, other, out) except *:
        cdef Call call
        call.plan = &self.pooling
        call.x, call.other, call.out = array_of(x), array_of(other), array_of(out)
        return call

    cdef int run(self, Task task, const Layout *result, int buffers, x, other, out) except -1:
        """Run `task` on each tile of `result`."""
        cdef Call call = self.call(x, other, out)
        cdef index_t jobs = count_tiles(&result.whole, &self.pooling.tile)
        cdef size_t scratch = <size_t>(buffers * self.pooling.buffer) * sizeof(real)
        return parallel_for(task, &call, jobs, scratch, self.work)


cdef inline double window_divisor(const Pooling *plan, const Box *window) noexcept nogil:
    cdef double divisor = 1
    cdef int axis
    if plan.is_average:
        for axis in range(DEPTH, TRAIL):
            divisor *= <double>divisor_of(&plan.axes[axis], window.along[axis].first)
    return divisor
