# Sliding along a source that is read in place, and so has no padding: the taps that would read it
# are left out.


cdef void clip_spans(
    const Side *source, const Slide *whole, const index_t *windows, const index_t *position,
    index_t *room, Slide *clipped,
) noexcept nogil:
    """List, in `room`, the parts of the spans that lie in the source for the output at `position`."""
    cdef const Axis *axes = &source.axes[0]
    cdef index_t span, x, first, end, count = 0, spans = whole.spans, step = source.stream_step
    clipped.source_spans, clipped.weight_spans, clipped.runs = room, room + spans, room + 2 * spans
    for span in range(spans):
        x, first, end = position[3] * axes[3].scale + windows[3], 0, whole.runs[span]
        while first < end and x + first * step < 0:
            first += 1
        while first < end and x + (end - 1) * step >= axes[3].size:
            end -= 1
        if (
            first < end
            and 0 <= position[1] * axes[1].scale + windows[1] < axes[1].size
            and 0 <= position[2] * axes[2].scale + windows[2] < axes[2].size
        ):
            room[count] = whole.source_spans[span] + first * whole.source_pitch
            room[spans + count] = whole.weight_spans[span] + first * whole.weight_pitch
            room[2 * spans + count] = end - first
            count += 1
        windows += AXES
    clipped.spans = count


cdef void slide_unpadded(
    const Band *band, index_t row, const Slide *whole, const index_t *windows, index_t *room
) noexcept nogil:
    """Take each output beside the padding alone, and those between together."""
    cdef const Layout *layout = band.layout
    cdef index_t position[AXES]
    cdef index_t count, end = band.origin[3] + band.counts[3]
    cdef Slide part = whole[0]
    locate_tile(band, row, position)
    while position[3] < end:
        count = 1
        if layout.inner_first <= position[3] < layout.inner_end:
            count = min(end, layout.inner_end) - position[3]
        clip_spans(&layout.source, whole, windows, position, room, &part)
        slide(&part, split(count, MAX_TILE))
        position[3] += count
        part.source, part.out = part.source + count * part.source_pitch, part.out + count * part.out_pitch
