# Moves between a weight array and panels: rows of `width` filters, in the order the products read.

cdef struct Packer:
    const Layout *layout
    Route route
    index_t block  # source channels moved together
    real *strip  # their pieces before the transform, with zeros for the taps that a piece lacks


cdef void take_packer(Arena *arena, const Layout *layout, Packer *packer) noexcept nogil:
    cdef const Weights *weights = &layout.weights
    packer.layout = layout
    packer.block = min(layout.depth_block, 16 * max(1, 16 // weights.taps))
    take_route(arena, packer.block * weights.taps, &packer.route)
    packer.strip = take_reals(arena, strip_size(packer))


cdef inline index_t strip_size(const Packer *packer) noexcept nogil:
    cdef const Layout *layout = packer.layout
    return layout.transformed * packer.block * layout.weights.pieces * layout.weights.piece_taps * layout.width


cdef inline index_t tap_place(const Layout *layout, index_t channel, index_t slot) noexcept nogil:
    cdef const Weights *weights = &layout.weights
    if layout.transformed:
        return (channel * weights.pieces * weights.piece_taps + slot) * layout.width
    return (weights.piece_rows[slot] + channel) * layout.width


cdef void trace_weights(Packer *packer, index_t channels) noexcept nogil:
    cdef const Weights *weights = &packer.layout.weights
    cdef Route *route = &packer.route
    cdef bint taps_inner = weights.tap_stride <= weights.depth_stride
    cdef index_t outer, inner, tap, channel
    begin_route(route, 1, weights.filter_stride, False)
    for outer in range(channels if taps_inner else weights.taps):
        for inner in range(weights.taps if taps_inner else channels):
            channel, tap = (outer if taps_inner else inner), (inner if taps_inner else outer)
            if weights.tap_slots[tap] >= 0:
                add_run(route, channel * weights.depth_stride + tap * weights.tap_stride, 1)
                route.places[route.pixels] = tap_place(packer.layout, channel, weights.tap_slots[tap])
                route.pixels += 1


cdef void transform_strip(
    bint pack, const Packer *packer, index_t channels, index_t width, real *rows
) noexcept nogil:
    cdef const Layout *layout = packer.layout
    cdef const Weights *weights = &layout.weights
    cdef index_t piece, pitch = layout.width
    cdef Squares taps = Squares(NULL, layout.taps[1] * pitch, pitch, NULL, tap_place(layout, 1, 0)), points
    for piece in range(weights.pieces):
        taps.data = packer.strip + tap_place(layout, 0, piece * weights.piece_taps)
        points = points_at(layout, rows + weights.piece_rows[piece] * pitch, weights.point_rows[piece] * pitch, pitch)
        if pack:
            evaluate(layout.sizes, layout.taps, channels, taps, points, width)
        else:
            contract(layout.sizes, layout.taps, channels, points, taps, width)


cdef void measure_taps(
    const Layout *layout, const real *sheet, index_t channels, index_t width, lane_int *peaks
) noexcept nogil:
    cdef index_t tap, channel, column
    cdef const real *row
    cdef ivec peak
    for tap in range(layout.weights.taps):
        if layout.weights.tap_slots[tap] >= 0:
            peak = isplat(peaks[tap])
            for channel in range(channels):
                row = sheet + tap_place(layout, channel, layout.weights.tap_slots[tap])
                for column in range(width // LANES):
                    peak = imax(peak, magnitude(load(row + column * LANES)))
            peaks[tap] = largest_lane(peak)


cdef void move_panel(
    bint pack, Packer *packer, Image image, index_t origin, const Unit *unit, real *panel, lane_int *peaks
) noexcept nogil:
    """Pack a unit's weights, or unpack their gradient and note each tap's peak magnitude."""
    cdef const Layout *layout = packer.layout
    cdef index_t block, first, channels, traced = 0, width = round_up(unit.target_count, LANES)
    cdef real *rows
    cdef real *sheet
    if pack:
        memset(packer.strip, 0, <size_t>strip_size(packer) * sizeof(real))
    for block in range(ceil_div(unit.depth, packer.block)):
        first = block * packer.block
        channels = min(packer.block, unit.depth - first)
        if channels != traced:
            trace_weights(packer, channels)
            traced = channels
        rows = panel + first * layout.width
        sheet = packer.strip if layout.transformed else rows
        first = origin + unit.weight_offset + first * layout.weights.depth_stride
        if pack:
            gather_pixels(image, first, &packer.route, unit.target_count, sheet, NULL)
        if layout.transformed:
            transform_strip(pack, packer, channels, width, rows)
        if peaks:
            measure_taps(layout, sheet, channels, width, peaks)
        if not pack:
            scatter_pixels(image, first, &packer.route, unit.target_count, sheet, NULL)


cdef struct Packing:
    const Layout *layout
    Image weight
    real *panels


cdef void pack_unit(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Packing *call = <const Packing *>context
    cdef Arena arena = Arena(<size_t>scratch)
    cdef Unit unit = unit_at(call.layout, job)
    cdef Packer packer
    take_packer(&arena, call.layout, &packer)
    move_panel(True, &packer, call.weight, 0, &unit, call.panels + job * panel_size(call.layout), NULL)


def pack(Plan plan, cnp.ndarray weight):
    """Give every panel of `weight`."""
    cdef index_t size = plan.layout.units * panel_size(&plan.layout)
    panels = empty((size,), REAL)
    cdef Packing call = Packing(&plan.layout, image_of(weight, NULL), <real *>data_of(panels))
    cdef Arena arena = Arena(0)
    cdef Packer packer
    take_packer(&arena, call.layout, &packer)
    parallel_for(pack_unit, &call, plan.layout.units, arena.next, <double>size / 2)
    return panels
