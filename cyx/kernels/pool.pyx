"""Pooling and its gradient. `mxops._backend.cpu.pooling` chooses a kernel and its tiles."""

include "elements.pxi"
include "boxes.pxi"
include "pool_windows.pxi"
include "pool_plan.pxi"
include "pool_fold.pxi"
include "pool_nest.pxi"
include "pool_sweep.pxi"
include "pool_lanes.pxi"
include "pool_strips.pxi"
include "pool_runs.pxi"
include "pool_scalar.pxi"

VECTOR_LANES = LANES


def pick_cycles(vectors):
    """Estimate what a strip of so many vectors spends on each tap of a row."""
    if sizeof(vec) == 64:
        return 1.2
    return vectors * (1.5 if sizeof(vec) == 32 else 8)  # SSE2 has no variable permutation


cdef class LanesPlan(Plan):
    def pool(self, x, out):
        self.run(pool_tile_by_lanes, &self.pooling.grid, FORWARD_BUFFERS, x, None, out)

    def grad(self, x, dy, out):
        self.run(pool_grad_tile, &self.pooling.image, GRADIENT_BUFFERS, x, dy, out)


cdef class StripsPlan(Plan):
    def __init__(self, *plan, strip, pixels_ahead, windows_ahead):
        Plan.__init__(self, *plan)
        self.pooling.strip = strip
        self.pooling.pixels_ahead, self.pooling.windows_ahead = pixels_ahead, windows_ahead

    def pool(self, x, out):
        self.run(pool_tile_by_strips, &self.pooling.grid, 1, x, None, out)


cdef class RunsPlan(Plan):
    def pool(self, x, out):
        self.run(pool_tile_by_runs, &self.pooling.grid, 0, x, None, out)
