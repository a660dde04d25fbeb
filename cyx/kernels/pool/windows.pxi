# Which pixels the windows of a pooling hold, axis by axis.

cdef struct Axis:
    index_t size  # pixels
    index_t end  # no window reads from here on
    index_t count  # windows
    index_t kernel
    index_t stride
    index_t pad
    index_t margin  # how much padding counts towards an average

# Consecutive windows that hold equally many pixels.
cdef struct Stretch:
    index_t windows
    index_t first_pixel
    index_t taps


cdef inline index_t start_of(const Axis *axis, index_t window) noexcept nogil:
    return window * axis.stride - axis.pad


cdef inline Span pixels_read(const Axis *axis, Span windows) noexcept nogil:
    """Here and below, even an empty span starts at a valid index."""
    cdef index_t first = min(max(start_of(axis, windows.first), 0), axis.size - 1)
    cdef index_t last = min(start_of(axis, end_of(windows) - 1) + axis.kernel, axis.end)
    return between(first, last if start_of(axis, windows.first) < axis.end else 0)


cdef inline Span windows_reading(const Axis *axis, Span pixels) noexcept nogil:
    cdef index_t first = ceil_div(max(pixels.first + axis.pad - axis.kernel + 1, 0), axis.stride)
    cdef index_t last = ceil_div(max(end_of(pixels) + axis.pad, 0), axis.stride)
    return between(min(first, axis.count - 1), min(last, axis.count) if first < axis.count else 0)


cdef inline index_t divisor_of(const Axis *axis, index_t window) noexcept nogil:
    cdef index_t start = start_of(axis, window)
    return max(min(start + axis.kernel, axis.size + axis.margin) - max(start, -axis.margin), 1)


cdef inline Box box_read(const Axis *axes, const Box *windows) noexcept nogil:
    cdef Box pixels
    cdef int axis
    for axis in range(AXES):
        pixels.along[axis] = pixels_read(&axes[axis], windows.along[axis])
    return pixels


cdef Box box_reading(const Axis *axes, const Box *pixels) noexcept nogil:
    cdef Box windows
    cdef int axis
    for axis in range(AXES):
        windows.along[axis] = windows_reading(&axes[axis], pixels.along[axis])
    return windows


cdef inline bint is_pooled(const Axis *axis) noexcept nogil:
    return axis.kernel != 1 or axis.stride != 1 or axis.pad != 0 or axis.count != axis.size


cdef inline Stretch stretch_at(
    const Axis *axis, index_t window, index_t last_window, Span pixels
) noexcept nogil:
    """Find the stretch that starts at `window`, when windows are clipped to `pixels`."""
    cdef Span visible = overlap(pixels, Span(0, axis.end))
    cdef Span held = overlap(Span(start_of(axis, window), axis.kernel), visible)
    cdef index_t windows = 1
    if held.size == axis.kernel:
        windows += (end_of(visible) - end_of(held)) // axis.stride
    return Stretch(
        min(windows, last_window - window), held.first if held.size else pixels.first, held.size
    )


cdef inline index_t tap_of(const Axis *axis, index_t window, index_t pixel) noexcept nogil:
    """Count the pixels of a window that come before this one."""
    return pixel - max(start_of(axis, window), 0)


cdef void list_readers(const Axis *axis, Span pixels, index_t origin, Span *readers) noexcept nogil:
    """List the windows that hold each pixel, counted from the window `origin`."""
    cdef Axis along = axis[0]
    cdef index_t first = origin, last = origin, pixel, count
    for pixel in range(pixels.first, end_of(pixels)):
        while last < along.count and start_of(&along, last) <= pixel:
            last += 1
        while first < last and start_of(&along, first) + along.kernel <= pixel:
            first += 1
        count = last - first if pixel < along.end else 0
        readers[pixel - pixels.first] = Span(first - origin, count)
