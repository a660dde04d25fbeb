# A plan as the kernels read it. mxops/_backend/cpu/convolution/tables.py explains the fields.

cdef enum:
    AXES = 4  # batch, depth, height, width

# What the lanes of a vector hold.
cdef enum:
    FILTERS
    GROUPS
    POSITIONS

cdef struct Axis:
    index_t size, stride, scale, entries
    const index_t *indices
    const index_t *places
    const index_t *tile_places

cdef struct Side:
    Axis axes[AXES]
    bint planar
    bint in_place  # the sheet is the array itself
    index_t fold  # array pixels that share one pixel of the sheet, or zero for one on whole vectors
    index_t channel_stride
    index_t channel_step, place_step, row_step, extent, positions
    index_t stream_step, stream_length, line_count
    const index_t *lines

cdef struct Banding:
    index_t grid, bands, per_period, period, shift, tiles
    const index_t *tile_origins

cdef struct Weights:
    index_t group_stride, filter_stride, depth_stride, tap_stride
    index_t taps, pieces, piece_taps, run_step
    const index_t *tap_slots
    const index_t *piece_rows
    const index_t *point_rows

cdef struct Layout:
    Banding banding[AXES]
    Side source, target
    Weights weights
    int lanes
    int listed_axes  # the leading ones, along which a band lists its tiles; a product runs along the rest
    bint transformed, slides
    int sizes[2]
    int outputs[2]
    int taps[2]
    index_t bands, tiles, points
    index_t groups, depth, filters, depth_block, width, panel_rows, chunk
    index_t panels, depth_blocks  # in a group
    index_t phases, phase_group, sources, least_window, pace
    const index_t *phase_places
    const index_t *product_spans
    const index_t *source_places
    const index_t *source_spans
    const index_t *weight_spans
    const index_t *span_runs
    const index_t *span_windows
    index_t inner_first, inner_end  # the columns of the grid that read no padding
    index_t source_pitch, tile_pitch, source_matrix, target_matrix
    index_t units, units_per_job, bands_per_job
    const Layout *repair


@cython.final
cdef class Plan:
    """Holds a Layout, and the tables to which it points."""

    cdef Layout layout
    cdef double cycles
    cdef list kept

    def __init__(self, tables, Plan repair):
        cdef Layout *layout = &self.layout
        cdef int i
        self.kept = [repair]
        self.cycles = tables.cycles
        layout.repair = NULL if repair is None else &repair.layout
        layout.bands = layout.tiles = 1
        for i in range(AXES):
            self.read_banding(&layout.banding[i], tables.banding[i])
            layout.bands *= layout.banding[i].bands
            layout.tiles *= layout.banding[i].tiles
        self.read_side(&layout.source, tables.source)
        self.read_side(&layout.target, tables.target)
        self.read_shapes(tables.problem, tables.design)
        self.read_terms(tables.terms, tables.problem.weight_strides)
        for i in range(2):
            layout.outputs[i], layout.taps[i] = tables.outputs[i], tables.taps[i]
            layout.sizes[i] = layout.outputs[i] + layout.taps[i] - 1
        layout.points = layout.sizes[0] * layout.sizes[1]
        layout.transformed, layout.lanes, layout.listed_axes = layout.points > 1, tables.lanes, tables.listed_axes
        layout.phases, layout.phase_places = len(tables.phase_places), self.keep(tables.phase_places)
        layout.sources, layout.source_places = len(tables.source_places), self.keep(tables.source_places)
        layout.phase_group, layout.least_window, layout.pace = tables.phase_group, tables.least_window, tables.pace
        layout.source_pitch, layout.tile_pitch = tables.source_pitch, tables.tile_pitch
        layout.source_matrix, layout.target_matrix = tables.source_matrix, tables.target_matrix
        layout.chunk = layout.source.place_step

    cdef const index_t *keep(self, values) except NULL:
        table = np.array(values).astype(f"i{sizeof(index_t)}")
        self.kept.append(table)
        return <const index_t *>data_of(table)

    cdef read_banding(self, Banding *banding, tables):
        banding.grid, banding.bands = tables.grid, tables.bands
        banding.per_period, banding.period, banding.shift = tables.per_period, tables.period, tables.shift
        banding.tiles, banding.tile_origins = len(tables.tile_origins), self.keep(tables.tile_origins)

    cdef read_side(self, Side *side, tables):
        cdef int i
        for i in range(AXES):
            axis = tables.axes[i]
            side.axes[i] = Axis(
                axis.size, axis.stride, axis.scale, len(axis.indices),
                self.keep(axis.indices), self.keep(axis.places), self.keep(axis.tile_places),
            )
        side.planar, side.channel_stride = tables.planar, tables.channel_stride
        side.channel_step, side.place_step = tables.channel_step, tables.place_step
        side.fold, side.in_place = tables.fold, tables.in_place
        side.row_step, side.extent, side.positions = tables.row_step, tables.extent, tables.positions
        side.stream_step, side.stream_length = tables.stream_step, tables.stream_length
        side.line_count, side.lines = len(tables.lines), self.keep(tables.lines)

    cdef read_shapes(self, problem, design):
        cdef Layout *layout = &self.layout
        layout.groups, layout.depth, layout.filters = problem.groups, problem.depth, problem.filters
        layout.depth_block, layout.width, layout.units = design.depth_block, design.width, design.units
        layout.panels, layout.depth_blocks = design.panels, ceil_div(layout.depth, layout.depth_block)
        layout.slides = design.method.slides
        layout.inner_first, layout.inner_end = problem.axes[3].inner.start, problem.axes[3].inner.stop
        layout.units_per_job, layout.bands_per_job = design.units_per_job, design.bands_per_job

    cdef read_terms(self, terms, strides):
        cdef Layout *layout = &self.layout
        layout.panel_rows = terms.panel_rows
        layout.product_spans, layout.span_runs = self.keep(terms.product_spans), self.keep(terms.span_runs)
        layout.span_windows = self.keep(terms.span_windows)
        layout.source_spans, layout.weight_spans = self.keep(terms.source_spans), self.keep(terms.weight_spans)
        layout.weights = Weights(
            strides.group, strides.filter, strides.depth, strides.tap,
            len(terms.tap_slots), len(terms.piece_rows), terms.piece_taps, terms.run_step,
            self.keep(terms.tap_slots), self.keep(terms.piece_rows), self.keep(terms.point_rows),
        )


# A block of one group's source channels against a panel of its filters.
cdef struct Unit:
    index_t source_channel, source_count, depth
    index_t target_channel, target_count
    index_t weight_offset


cdef Unit unit_at(const Layout *layout, index_t index) noexcept nogil:
    cdef index_t group = index, first_filter = 0, first_depth = 0
    if layout.panels > 1:  # small units cannot afford needless divisions
        group, first_filter = group // layout.panels, group % layout.panels * layout.width
    if layout.depth_blocks > 1:
        group, first_depth = group // layout.depth_blocks, group % layout.depth_blocks * layout.depth_block
    cdef Unit unit
    unit.depth = min(layout.depth_block, layout.depth - first_depth)
    unit.target_channel = group * layout.filters + first_filter
    unit.target_count = min(layout.width, layout.filters - first_filter)
    unit.source_channel = unit.target_channel if layout.lanes == GROUPS else group * layout.depth + first_depth
    unit.source_count = unit.target_count if layout.lanes == GROUPS else unit.depth
    unit.weight_offset = (
        group * layout.weights.group_stride
        + first_filter * layout.weights.filter_stride
        + first_depth * layout.weights.depth_stride
    )
    return unit


cdef inline index_t panel_size(const Layout *layout) noexcept nogil:
    return layout.panel_rows * layout.width


cdef inline index_t offset_of(const Side *side, const index_t *origin, index_t channel) noexcept nogil:
    """Find a channel of the band at `origin` in the array."""
    cdef index_t at = channel * side.channel_stride
    cdef int i
    for i in range(AXES):
        at += origin[i] * side.axes[i].scale * side.axes[i].stride
    return at
