"""Pooling and its gradient. `mxops._backend.cpu.pooling` chooses a kernel and its tiles.

The kernels differ in what the lanes of a vector hold: channels (lanes), neighbouring windows
(strips), a window's own pixels (runs), or nothing (scalar).
"""

include "elements.pxi"
include "boxes.pxi"
include "pool/windows.pxi"
include "pool/plan.pxi"
include "pool/fold.pxi"
include "pool/nest.pxi"
include "pool/sweep.pxi"
include "pool/lanes.pxi"
include "pool/lanes_grad.pxi"
include "pool/strips.pxi"
include "pool/strips_winners.pxi"
include "pool/strips_walk.pxi"
include "pool/strips_grad.pxi"
include "pool/runs.pxi"
include "pool/scalar.pxi"

VECTOR_LANES = LANES


def pick_cycles(vectors):
    """Estimate what a strip of so many vectors spends on each tap of a row."""
    if sizeof(vec) == 64:
        return 1.2
    return vectors * (1.5 if sizeof(vec) == 32 else 8)  # SSE2 has no variable permutation


cdef class LanesPlan(Plan):
    def pool(self, x, out):
        self.run(pool_tile_by_lanes, &self.pooling.grid, LANES_BUFFERS, x, None, out)

    def grad(self, x, dy, out):
        self.run(pool_grad_tile_by_lanes, &self.pooling.image, LANES_GRADIENT_BUFFERS, x, dy, out)


cdef class StripsPlan(Plan):
    def __init__(self, problem, tile, buffer, work, ahead, strip, gradient_strip=0):
        Plan.__init__(self, problem, tile, buffer, work)
        self.pooling.pixels_ahead, self.pooling.windows_ahead = ahead
        self.pooling.strip, self.pooling.gradient_strip = strip, gradient_strip

    def pool(self, x, out):
        self.run(pool_tile_by_strips, &self.pooling.grid, 1, x, None, out)

    def grad(self, x, dy, out):
        self.run(pool_grad_tile_by_strips, &self.pooling.image, 1, x, dy, out)


cdef class RunsPlan(Plan):
    def pool(self, x, out):
        self.run(pool_tile_by_runs, &self.pooling.grid, 0, x, None, out)
