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
    index_t gradient_strip  # pixels

cdef struct Call:
    const Pooling *plan
    Array x
    Array other  # the head gradient, or the values to select from
    Array out


cdef class Plan:
    """A geometry, cut into tiles."""

    cdef Pooling pooling
    cdef readonly double work

    def __init__(self, problem, tile, buffer, work):
        cdef Pooling *plan = &self.pooling
        cdef int i
        for i in range(AXES):
            size, end, count, kernel, stride, pad, margin = problem.axes[i]
            plan.axes[i] = Axis(size, end, count, kernel, stride, pad, margin)
        plan.image, plan.grid = layout_of(problem.image), layout_of(problem.grid)
        plan.is_max, plan.is_average = problem.is_max, problem.pool_type == "avg"
        plan.power, plan.transposed = problem.power, problem.channels_first
        plan.empty = <real><double>problem.empty  # Cython would take `real` for a float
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


cdef inline real weight_of(const Pooling *plan, int axis, index_t window) noexcept nogil:
    """Give one axis's factor of the share that each pixel has in a window."""
    return <real>1 / <real>divisor_of(&plan.axes[axis], window) if plan.is_average else 1


cdef void list_weights(const Pooling *plan, int axis, Span windows, real *weights) noexcept nogil:
    cdef index_t i
    for i in range(windows.size):
        weights[i] = weight_of(plan, axis, windows.first + i)
