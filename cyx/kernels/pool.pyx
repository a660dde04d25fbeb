"""Pooling and its gradient. `mxops._backend.cpu.pooling` chooses a kernel and its tiles."""

include "elements.pxi"
include "boxes.pxi"
include "pool_windows.pxi"
include "pool_plan.pxi"
include "pool_fold.pxi"
include "pool_sweep.pxi"
include "pool_lanes.pxi"
include "pool_scalar.pxi"

VECTOR_LANES = LANES


cdef class LanesPlan(Plan):
    def pool(self, x, out):
        self.run(pool_tile_by_lanes, &self.pooling.grid, FORWARD_BUFFERS, x, None, out)

    def grad(self, x, dy, out):
        self.run(pool_grad_tile, &self.pooling.image, GRADIENT_BUFFERS, x, dy, out)
