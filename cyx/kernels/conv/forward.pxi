# Convolution and its data gradient, which differ only in their tables.

cdef struct Forward:
    const Layout *layout
    Image source, weight, target
    const real *bias
    const real *panels  # or NULL, where each job packs its own
    const Finish *finish  # or NULL

# The scratch memory of a job.
cdef struct Desk:
    Band band
    Packer packer
    real *panel
    index_t *a_rows
    index_t *out_rows
    index_t *clipped  # spans
    index_t *suspects  # tiles
    index_t suspect_count


cdef void take_desk(Arena *arena, const Layout *layout, bint packs, Desk *desk) noexcept nogil:
    cdef index_t rows = layout.tiles if layout.transformed else layout.width * layout.phase_group
    take_band(arena, layout, &desk.band)
    desk.a_rows, desk.out_rows = take_table(arena, rows), take_table(arena, rows)
    desk.suspects = take_table(arena, rows)
    desk.clipped = take_table(arena, 3 * layout.weights.pieces * layout.slides)
    if packs:
        take_packer(arena, layout, &desk.packer)
        desk.panel = take_reals(arena, panel_size(layout))


cdef inline void select_spans(const Layout *layout, index_t index, Product *product) noexcept nogil:
    """Point a product at the terms of one phase and point."""
    cdef index_t first = layout.product_spans[index]
    product.spans = layout.product_spans[index + 1] - first
    product.a_spans, product.b_spans = layout.source_spans + first, layout.weight_spans + first
    product.depth = layout.depth * layout.span_runs[first] if product.spans else 1


cdef inline void put_filters_in_lanes(Band *band, const Unit *unit, const real *panel, Product *product) noexcept nogil:
    begin_product(product, SCALARS, &band.agenda)
    product.streams = True
    product.rows, product.columns = band.listed, ceil_div(unit.target_count, LANES)
    product.a_step = band.layout.source.channel_step
    product.b, product.b_step = panel, band.layout.width


cdef inline const real *bias_in_place(const Forward *call, const Unit *unit) noexcept nogil:
    """Give the bias that the products must add, as no move will."""
    if call.bias and call.layout.target.in_place:
        return call.bias + unit.target_channel
    return NULL


cdef void multiply_pixels(
    const Forward *call, Desk *desk, const Unit *unit, const real *panel, index_t phase
) noexcept nogil:
    cdef Band *band = &desk.band
    cdef Product product
    put_filters_in_lanes(band, unit, panel, &product)
    product.a, product.a_rows = band.source.data, band.source.tiles
    product.out, product.out_rows = band.target.data + band.layout.phase_places[phase], band.target.tiles
    if band.layout.target.in_place:
        product.last_lanes = <int>(unit.target_count - (product.columns - 1) * LANES)
        product.finish, product.channel, product.distant = call.finish, unit.target_channel, True
    product.column_bias = bias_in_place(call, unit)
    select_spans(band.layout, phase, &product)
    multiply(&product)


cdef void multiply_points(Desk *desk, const Unit *unit, const real *panel, index_t phase) noexcept nogil:
    cdef Band *band = &desk.band
    cdef const Layout *layout = band.layout
    cdef Product product
    cdef index_t point
    put_filters_in_lanes(band, unit, panel, &product)
    product.a, product.a_rows, product.out_rows = band.source_points, desk.a_rows, desk.out_rows
    for point in range(layout.points):
        product.out = band.target_points + point * layout.target_matrix
        select_spans(layout, phase * layout.points + point, &product)
        multiply(&product)
    contract(
        layout.sizes, layout.outputs, band.listed, target_points(band),
        tiles_in(&band.target, layout.phase_places[phase]), product.columns * LANES,
    )


cdef void multiply_planes(
    const Forward *call, Desk *desk, const Unit *unit, const real *weights, index_t phase
) noexcept nogil:
    """Multiply with positions in the lanes. The rows are the filters of a group of phases."""
    cdef Band *band = &desk.band
    cdef const Layout *layout = band.layout
    cdef Product product
    cdef index_t index, channel, member, shift = 0, row = 0
    select_spans(layout, phase, &product)
    for member in range(layout.phase_group):
        if product.spans:
            shift = product.b_spans[member * product.spans] - product.b_spans[0]
        for channel in range(unit.target_count):
            desk.a_rows[row] = shift + channel * layout.weights.filter_stride
            desk.out_rows[row] = layout.phase_places[phase + member] + channel * layout.target.channel_step
            row += 1
    product.a_spans, product.b_spans = product.b_spans, product.a_spans
    begin_product(&product, SCALARS, &band.agenda)
    product.shifted = True
    product.rows, product.columns = row, slice_vectors(band)
    product.a, product.a_rows, product.a_step = weights, desk.a_rows, layout.weights.depth_stride
    product.b_step = layout.source.channel_step
    product.out_rows = desk.out_rows
    if layout.target.in_place:
        product.columns, product.distant = ceil_div(band.counts[3], LANES), True
        product.last_lanes = <int>(band.counts[3] - (product.columns - 1) * LANES)
    product.row_bias = bias_in_place(call, unit)
    for index in range(band.listed):
        product.b = band.source.data + band.source.tiles[index]
        product.out = band.target.data + band.target.tiles[index]
        multiply(&product)


cdef void slide_lines(const Forward *call, Desk *desk, const Unit *unit, const real *panel, index_t phase) noexcept nogil:
    cdef Band *band = &desk.band
    cdef const Layout *layout = band.layout
    cdef index_t index, first = layout.product_spans[phase]
    cdef bint lanewise = layout.lanes == GROUPS
    cdef Split tiles = split(band.counts[3 if lanewise else 2], MAX_TILE)
    cdef Slide s = Slide(
        lanewise, NULL, panel, bias_in_place(call, unit), NULL, unit.target_channel, NULL,
        unit.target_count if lanewise else band.counts[3],
        layout.source.place_step if lanewise else layout.source.row_step, layout.weights.run_step,
        layout.target.place_step if lanewise else layout.target.row_step,
        layout.depth, layout.source.channel_step, layout.weights.depth_stride,
        layout.product_spans[phase + 1] - first, layout.source_spans + first, layout.weight_spans + first,
        layout.span_runs + first, &band.agenda, layout.pace,
    )
    if layout.target.in_place:
        s.finish = call.finish
    else:
        s.width = round_up(s.width, LANES)
    for index in range(band.listed):
        s.source = band.source.data + band.source.tiles[index]
        s.out = band.target.data + band.target.tiles[index] + layout.phase_places[phase]
        if layout.source.in_place:
            slide_unpadded(band, index, &s, layout.span_windows + first * AXES, desk.clipped)
        else:
            slide(&s, tiles)


cdef void open_desk(Desk *desk) noexcept nogil:
    cdef const Layout *layout = desk.band.layout
    cdef index_t row
    open_band(&desk.band)
    if layout.transformed:
        for row in range(desk.band.listed):
            desk.a_rows[row], desk.out_rows[row] = row * layout.tile_pitch, row * layout.width


cdef void convolve_unit(const Forward *call, Desk *desk, const Unit *unit, const real *panel) noexcept nogil:
    cdef Band *band = &desk.band
    cdef const Layout *layout = band.layout
    cdef index_t tile, phase = 0
    if band.loaded != unit.source_channel:
        load_source(band, call.source, unit, True)
        desk.suspect_count = 0
        if layout.transformed and not is_calm(band.route_peaks, band.source.route.pixels):
            place_peaks(layout, &band.source.route, band.route_peaks, band.peaks)
            for tile in range(band.listed):
                desk.suspects[desk.suspect_count] = tile
                desk.suspect_count += is_suspect(layout, band.peaks, band.source.tiles[tile])
    if layout.target.in_place:
        band.target.data = <real *>call.target.data + offset_of(&layout.target, band.origin, unit.target_channel)
    while phase < layout.phases:
        if layout.slides:
            slide_lines(call, desk, unit, panel, phase)
        elif layout.lanes == POSITIONS:
            multiply_planes(call, desk, unit, panel, phase)
        elif layout.transformed:
            multiply_points(desk, unit, panel, phase)
        else:
            multiply_pixels(call, desk, unit, panel, phase)
        phase += layout.phase_group
    if layout.target.in_place:
        return
    if call.finish:
        finish_pixels(
            call.finish, <real *>call.target.data, &band.target.route, unit.target_channel, unit.target_count, band.target.data
        )
    else:
        scatter(&band.target, call.target, unit.target_channel, unit.target_count, call.bias)


cdef void repair_suspects(const Forward *call, const Desk *desk, Desk *spare, const Unit *unit) noexcept nogil:
    """Compute the suspect tiles again, each as one band of a direct plan."""
    cdef const Band *band = &desk.band
    cdef index_t suspect
    move_panel(True, &spare.packer, call.weight, 0, unit, spare.panel, NULL)
    for suspect in range(desk.suspect_count):
        locate_tile(band, desk.suspects[suspect], spare.band.origin)
        open_desk(spare)
        convolve_unit(call, spare, unit, spare.panel)


cdef size_t take_desks(const Forward *call, void *scratch, Desk *desk, Desk *spare) noexcept nogil:
    cdef Arena arena = Arena(<size_t>scratch)
    take_desk(&arena, call.layout, call.panels == NULL, desk)
    if call.layout.transformed:
        take_desk(&arena, call.layout.repair, True, spare)
    return arena.next


cdef void convolve_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Forward *call = <const Forward *>context
    cdef const Layout *layout = call.layout
    cdef index_t index, first = job // layout.bands * layout.units_per_job
    cdef index_t last = min(first + layout.units_per_job, layout.units) - 1
    cdef index_t next_origin[AXES]
    cdef const index_t *origin
    cdef const real *panel
    cdef Desk desk, spare
    cdef Unit unit, following = unit_at(layout, first)
    take_desks(call, scratch, &desk, &spare)
    locate_band(layout, job % layout.bands, desk.band.origin)
    locate_band(layout, (job + 1) % layout.bands, next_origin)
    open_desk(&desk)
    for index in range(first, last + 1):
        unit, following = following, unit_at(layout, index + 1 if index < last else first)
        origin = &next_origin[0] if index == last else &desk.band.origin[0]
        if layout.target.in_place:  # then this unit's target is needed at once
            foresee(&desk.band.agenda, TARGET, &layout.target, call.target, origin, following.target_channel)
        else:
            foresee(&desk.band.agenda, TARGET, &layout.target, call.target, desk.band.origin, unit.target_channel)
        if index == last or following.source_channel != unit.source_channel:
            foresee(&desk.band.agenda, SOURCE, &layout.source, call.source, origin, following.source_channel)
        if layout.lanes == POSITIONS:
            panel = call.panels + unit.weight_offset
        elif call.panels:
            panel = call.panels + index * panel_size(layout)
        else:
            move_panel(True, &desk.packer, call.weight, 0, &unit, desk.panel, NULL)
            panel = desk.panel
        convolve_unit(call, &desk, &unit, panel)
        if desk.suspect_count:
            repair_suspects(call, &desk, &spare, &unit)


def convolve(
    Plan plan, cnp.ndarray source, cnp.ndarray weight, cnp.ndarray panels, cnp.ndarray bias,
    cnp.ndarray target, Epilogue epilogue=None, cnp.ndarray residual=None,
) -> None:
    """Fill `target`. `bias` is None or of dtype REAL.

    `panels` is None or comes from `pack`; but with positions in the lanes, it is the weight in REAL.
    An `epilogue` takes the place of `bias`. It needs a channels-last target in REAL, channels in the
    lanes, and a `residual`, if any, that is laid out like the target and apart from it.
    """
    cdef real spare_vector[LANES]
    cdef Desk desk, spare
    cdef Finish finish
    cdef Forward call = Forward(
        &plan.layout, image_of(source, spare_vector), image_of(weight, NULL), Image(data_of(target), format_of(target), -1),
        <const real *>data_of(bias), <const real *>data_of(panels), NULL,
    )
    if epilogue is not None:
        finish = finish_for(epilogue, residual, target)
        call.finish = &finish
    cdef index_t jobs = plan.layout.bands * ceil_div(plan.layout.units, plan.layout.units_per_job)
    parallel_for(convolve_job, &call, jobs, take_desks(&call, NULL, &desk, &spare), plan.cycles)
