"""Cutting regions of interest into cells, and finding where each cell reads.

Edges are found in MXNet's order, and with `single` each step is rounded to float32, since that
decides on which side of a pixel they fall. A lattice is (R, 2, 2): for rows and then columns, the
start of a region and the size of its cells. It is NaN for a region that is in no image.
"""

from libc.math cimport NAN, ceil, floor, fmax, fmin, round
from libc.stdint cimport int64_t

from mxops._cyx.index cimport index_t

import numpy as np

cpdef enum Kind:
    WHOLE  # rounded to pixels after scaling, with both corners included
    SENSITIVE  # rounded before scaling
    DEFORMABLE  # the same, with pixels' centres at halves
    EXACT  # at least a pixel long
    ALIGNED  # of any length, with pixels' centres at halves
    CENTRED  # a centre and a size; the lattice is relative to that centre


cdef inline double fit(double x, bint single) noexcept:
    return <float>x if single else x


def cut(const double[:, ::1] rois, bint single, Kind kind, index_t batch, double scale, pooled):
    """Give each region's image, and the lattice."""
    sources, lattice = np.zeros(len(rois), np.int64), np.empty((len(rois), 2, 2))
    cdef int64_t[::1] images = sources
    cdef double[:, :, ::1] out = lattice
    cdef double half = 0.5 if kind == DEFORMABLE or kind == ALIGNED else 0
    cdef double start, end, length, cells
    cdef index_t region, axis
    for axis in range(2):
        cells = pooled[axis]
        for region in range(rois.shape[0]):
            start, end = rois[region, 2 - axis], rois[region, 4 - axis]
            if kind == SENSITIVE or kind == DEFORMABLE:
                start, end = round(start), round(end) + 1
            start = fit(fit(start * scale, single) - half, single)
            end = fit(fit(end * scale, single) - half, single)
            if kind == WHOLE:
                start, end = round(start), round(end) + 1
            length = fit(end if kind == CENTRED else end - start, single)
            if kind == SENSITIVE or kind == DEFORMABLE:
                length = max(length, fit(0.1, single))
            elif kind != ALIGNED:
                length = max(length, 1.0)
            if -1 < rois[region, 0] < <double>batch:
                images[region] = <int64_t>rois[region, 0]
            else:
                start = length = NAN
            out[region, axis, 0] = -length / 2 if kind == CENTRED else start
            out[region, axis, 1] = fit(length / cells, single)
    return sources, lattice


cdef inline void span(
    const double *line, bint single, index_t cell, index_t size, bint whole, int64_t *ends
) noexcept:
    """Widen a cell to whole pixels of the image."""
    cdef double inner = 0 if whole else line[0], outer = line[0] if whole else 0
    cdef double low = fit(fit(<double>cell * line[1], single) + inner, single)
    cdef double high = fit(fit(<double>(cell + 1) * line[1], single) + inner, single)
    ends[0] = <int64_t>fmin(fmax(floor(low) + outer, 0), <double>size)
    ends[1] = <int64_t>fmin(fmax(ceil(high) + outer, 0), <double>size)


def spans(const double[:, :, ::1] lattice, bint single, index_t axis, index_t cells, index_t size):
    """Give (R, cells, 2) spans of pixels for a lattice that starts on them."""
    result = np.empty((len(lattice), cells, 2), np.int64)
    cdef int64_t[:, :, ::1] out = result
    cdef index_t region, cell
    for region in range(lattice.shape[0]):
        for cell in range(cells):
            span(&lattice[region, axis, 0], single, cell, size, True, &out[region, cell, 0])
    return result


def averages(const double[:, :, ::1] lattice, bint single, index_t axis, pooled, index_t size):
    """Give the (T, R, P) places and weights that average each cell's pixels along an axis."""
    cdef index_t columns = pooled[1], cells = pooled[0] * columns, taps = 1, region, cell, tap
    cdef int64_t ends[2]
    for region in range(lattice.shape[0]):
        for cell in range(<index_t>pooled[axis]):
            span(&lattice[region, axis, 0], single, cell, size, False, ends)
            taps = max(taps, ends[1] - ends[0])
    shape = taps, len(lattice), cells
    results = np.zeros(shape, np.int64), np.zeros(shape)
    cdef int64_t[:, :, ::1] places = results[0]
    cdef double[:, :, ::1] weights = results[1]
    for region in range(lattice.shape[0]):
        for cell in range(cells):
            tap = cell % columns if axis else cell // columns
            span(&lattice[region, axis, 0], single, tap, size, False, ends)
            for tap in range(ends[1] - ends[0]):
                places[tap, region, cell] = ends[0] + tap
                weights[tap, region, cell] = 1 / <double>(ends[1] - ends[0])
    return results


def samples(
    const double[:, :, ::1] lattice,
    index_t axis,
    pooled,
    index_t ratio,
    double phase,
    const double[::1] centres,
    double radius,
):
    """Give (S, R, P) evenly spaced coordinates along an axis, and each one's share of its cell.

    A `ratio` of 0 takes about one per pixel. It leaves out those beyond `radius` from a region's
    entry of `centres`: they would read nothing, and a wild region could have any number of them.
    """
    cdef index_t columns = pooled[1], cells = pooled[0] * columns, most = max(ratio, 1)
    cdef index_t region, cell, i
    cdef double first, step, count, skipped = 0
    for region in range(0 if ratio else lattice.shape[0]):
        most = max(most, <index_t>fmin(fmax(ceil(lattice[region, axis, 1]), 0), 4 * radius + 4))
    result = np.zeros((2, most, len(lattice), cells))
    cdef double[:, :, :, ::1] out = result
    for region in range(lattice.shape[0]):
        step = lattice[region, axis, 1]
        count = <double>ratio if ratio else ceil(step)
        for cell in range(cells):
            i = cell % columns if axis else cell // columns
            first = lattice[region, axis, 0] + <double>i * step
            if not ratio:
                skipped = (centres[region] - radius - first) * count / step
                skipped = fmax(floor(skipped) - 1, 0)
            for i in range(most):
                out[0, i, region, cell] = first + (skipped + <double>i + phase) * step / count
                if skipped + <double>i < count:
                    out[1, i, region, cell] = 1 / count
    return result
