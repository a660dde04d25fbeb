# The weight gradient. It reads the forward plan's bands and sums over them.
#
# A slab is a run of bands that the geometry alone fixes. Each slab gives one partial gradient, and
# those are added in order, so the bits do not depend on the threads.

cdef struct Gradient:
    const Layout *layout
    Image source, target, partials
    index_t first_slab, weight_size
    lane_int *peaks  # of each job's taps, or NULL

cdef struct Ledger:
    Band band
    Packer packer
    real *sums  # a panel for each unit; with positions in the lanes, a vector for each weight
    real *panel
    index_t *a_rows
    index_t *out_rows
    index_t listed_depth


cdef inline index_t sum_pitch(const Layout *layout) noexcept nogil:
    return min(layout.width, layout.filters) * LANES if layout.target.planar else layout.width


cdef size_t take_ledger(const Layout *layout, void *scratch, Ledger *ledger) noexcept nogil:
    cdef Arena arena = Arena(<size_t>scratch)
    take_band(&arena, layout, &ledger.band)
    take_packer(&arena, layout, &ledger.packer)
    ledger.sums = take_reals(&arena, layout.units_per_job * layout.panel_rows * sum_pitch(layout))
    ledger.panel = take_reals(&arena, layout.target.planar * panel_size(layout))
    ledger.a_rows, ledger.out_rows = take_table(&arena, layout.panel_rows), take_table(&arena, layout.panel_rows)
    ledger.listed_depth = 0
    return arena.next


cdef void list_rows(Ledger *ledger, index_t depth) noexcept nogil:
    """List the rows of the products: each span, for each of `depth` source channels."""
    cdef const Layout *layout = ledger.band.layout
    cdef index_t span, channel, row, pitch = sum_pitch(layout)
    ledger.listed_depth = depth
    for span in range(layout.product_spans[layout.points]):
        row = layout.weight_spans[span] // layout.width
        for channel in range(depth):
            ledger.a_rows[span * depth + channel] = layout.source_spans[span] + channel * layout.source.channel_step
            ledger.out_rows[span * depth + channel] = (row + channel) * pitch


cdef void add_band(Ledger *ledger, const Unit *unit, real *sums, bint accumulate) noexcept nogil:
    cdef Band *band = &ledger.band
    cdef const Layout *layout = band.layout
    cdef index_t point, first, zero = 0
    cdef Product product
    begin_product(&product, LANEWISE if layout.lanes == GROUPS else SCALARS, &band.agenda)
    product.columns, product.out, product.accumulate = ceil_div(unit.target_count, LANES), sums, accumulate
    product.spans, product.depth = band.listed, band.counts[3]
    product.a, product.a_spans, product.a_step = band.source.data, band.source.tiles, layout.source.place_step
    product.b, product.b_spans, product.b_step = band.target.data, band.target.tiles, layout.target.place_step
    if layout.target.planar:
        product.pairing, product.depth = VECTORS, slice_vectors(band)
        product.columns, product.b_column = unit.target_count, layout.target.channel_step
        product.a_step = product.b_step = LANES
    elif layout.transformed:
        evaluate(
            layout.sizes, layout.outputs, band.listed, tiles_in(&band.target, 0), target_points(band),
            product.columns * LANES,
        )
        product.spans, product.depth = 1, band.listed
        product.a, product.a_spans, product.a_step = band.source_points, &zero, layout.tile_pitch
        product.b, product.b_spans, product.b_step = band.target_points, &zero, layout.width
    for point in range(layout.points):
        first = layout.product_spans[point] * unit.depth
        product.rows = layout.product_spans[point + 1] * unit.depth - first
        product.a_rows, product.out_rows = ledger.a_rows + first, ledger.out_rows + first
        if product.rows:
            multiply(&product)
        product.b += layout.target_matrix


cdef void sum_across_lanes(const Layout *layout, const Unit *unit, const real *sums, real *panel) noexcept nogil:
    cdef index_t piece, channel, row, column, pitch = sum_pitch(layout)
    memset(panel, 0, <size_t>panel_size(layout) * sizeof(real))
    for piece in range(layout.weights.pieces):
        for channel in range(unit.depth):
            row = layout.weights.piece_rows[piece] + channel
            for column in range(unit.target_count):
                panel[row * layout.width + column] = sum_lanes(load(sums + row * pitch + column * LANES))


cdef void gradient_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Gradient *call = <const Gradient *>context
    cdef const Layout *layout = call.layout
    cdef index_t parts = ceil_div(layout.units, layout.units_per_job), slab = job // parts
    cdef index_t first_unit = job % parts * layout.units_per_job
    cdef index_t units = min(layout.units_per_job, layout.units - first_unit)
    cdef index_t first_band = (call.first_slab + slab) * layout.bands_per_job
    cdef index_t index, band_index, size = layout.panel_rows * sum_pitch(layout)
    cdef Ledger ledger
    cdef Band *band = &ledger.band
    cdef real *sums
    cdef index_t next_origin[AXES]
    cdef const index_t *origin
    cdef Unit unit, following = unit_at(layout, first_unit)
    take_ledger(layout, scratch, &ledger)
    if layout.target.planar:  # the gaps between rows are summed too
        memset(band.source.data, 0, <size_t>layout.source.extent * sizeof(real))
        memset(band.target.data, 0, <size_t>layout.target.extent * sizeof(real))
    for band_index in range(first_band, min(first_band + layout.bands_per_job, layout.bands)):
        locate_band(layout, band_index, band.origin)
        locate_band(layout, (band_index + 1) % layout.bands, next_origin)
        open_band(band)
        for index in range(units):
            unit, following = following, unit_at(layout, first_unit + (index + 1) % units)
            origin = &next_origin[0] if index + 1 == units else &band.origin[0]
            foresee(&band.agenda, TARGET, &layout.target, call.target, origin, following.target_channel)
            if index + 1 == units or following.source_channel != unit.source_channel:
                foresee(&band.agenda, SOURCE, &layout.source, call.source, origin, following.source_channel)
            if band.loaded != unit.source_channel:
                load_source(band, call.source, &unit, False)
            if ledger.listed_depth != unit.depth:
                list_rows(&ledger, unit.depth)
            gather(&band.target, call.target, unit.target_channel, unit.target_count, NULL)
            add_band(&ledger, &unit, ledger.sums + index * size, band_index > first_band)
    for index in range(units):
        unit, sums = unit_at(layout, first_unit + index), ledger.sums + index * size
        if layout.target.planar:
            sum_across_lanes(layout, &unit, sums, ledger.panel)
            sums = ledger.panel
        move_panel(
            False, &ledger.packer, call.partials, slab * call.weight_size, &unit, sums,
            call.peaks + job * layout.weights.taps if call.peaks else NULL,
        )


def partial_gradients(
    Plan plan, cnp.ndarray source, cnp.ndarray target, index_t first_slab, index_t slabs,
    cnp.ndarray partials, bint measure,
):
    """Write the gradient of each slab in turn. If asked, give each job's peak for each tap."""
    cdef const Layout *layout = &plan.layout
    cdef real spare_vectors[2][LANES]
    cdef Ledger ledger
    cdef index_t jobs = slabs * ceil_div(layout.units, layout.units_per_job)
    peaks = np.zeros((jobs, layout.weights.taps), REAL) if measure else None
    cdef Gradient call = Gradient(
        layout, image_of(source, spare_vectors[0]), image_of(target, spare_vectors[1]),
        image_of(partials, NULL), first_slab, <index_t>(cnp.PyArray_SIZE(partials) // slabs),
        <lane_int *>data_of(peaks),
    )
    parallel_for(gradient_job, &call, jobs, take_ledger(layout, NULL, &ledger), plan.cycles)
    return peaks


cdef enum:
    SUM_BLOCK = 4096

cdef struct Partials:
    const real *data
    index_t slabs, size
    Image out


cdef void sum_block(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef Partials call = (<const Partials *>context)[0]
    cdef index_t block, at, slab, start = job * SUM_BLOCK
    cdef int count
    cdef vec total
    for block in range(ceil_div(min(<index_t>SUM_BLOCK, call.size - start), LANES)):
        at, total = start + block * LANES, splat(0)
        count = lanes_below(call.size - at)
        for slab in range(call.slabs):
            total = total + load_lanes(call.data + slab * call.size + at, 0, count)
        deposit(False, call.out, at, total, 0, count)


def sum_partials(cnp.ndarray partials, index_t slabs, cnp.ndarray out) -> None:
    cdef Partials call = Partials(
        <const real *>data_of(partials), slabs, <index_t>cnp.PyArray_SIZE(out), image_of(out, NULL)
    )
    parallel_for(sum_block, &call, ceil_div(call.size, SUM_BLOCK), 0, <double>slabs * <double>call.size / 4)
