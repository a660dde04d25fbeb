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

cdef struct Call:
    const Pooling *plan
    Array x
    Array other  # the head gradient, or the values to select from
    Array out


cdef class Plan:
    """A geometry, cut into tiles."""

    cdef Pooling pooling
    cdef double work

    def __init__(self, axes, pool_type, power, double empty, transposed, tile, buffer, work):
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
        plan.power, plan.empty, plan.transposed = power, <real>empty, transposed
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
