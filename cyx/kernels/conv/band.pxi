# A band is the block of positions that one job works on, with its temporaries in scratch memory.

cdef struct Arena:
    size_t next


cdef inline void *take(Arena *arena, index_t count, size_t size) noexcept nogil:
    cdef size_t start = arena.next
    arena.next += (<size_t>count * size + 127) // 64 * 64  # the spare line lets vectors overrun
    return <void *>start


cdef inline index_t *take_table(Arena *arena, index_t count) noexcept nogil:
    return <index_t *>take(arena, count, sizeof(index_t))


cdef inline real *take_reals(Arena *arena, index_t count) noexcept nogil:
    return <real *>take(arena, count, sizeof(real))


cdef void take_route(Arena *arena, index_t pixels, Route *route) noexcept nogil:
    route.starts, route.lengths = take_table(arena, pixels), take_table(arena, pixels)
    route.places, route.blank_places = take_table(arena, pixels), take_table(arena, pixels)


# One side of a band: the copy of its part of an array.
cdef struct Sheet:
    const Side *side
    real *data
    Route route
    index_t left  # index of the band's first column in the array
    index_t *tiles  # where each tile, row or slice begins
    Bundle *bundles
    index_t bundle_count, bundled  # and the streams for each entry that they were listed for


cdef struct Band:
    const Layout *layout
    Sheet source, target
    index_t origin[AXES]
    index_t counts[AXES]  # of tiles
    index_t listed  # entries in the sheets' `tiles`
    index_t loaded  # first source channel now held
    real *source_points
    real *target_points
    lane_int *route_peaks  # of each source pixel's channels, in the order of the route
    lane_int *peaks  # the same by place, for a band that needs a closer look
    Agenda agenda


cdef void take_sheet(Arena *arena, const Layout *layout, const Side *side, Sheet *sheet) noexcept nogil:
    cdef index_t entries = 1, tiles = 1
    cdef int i
    for i in range(AXES):
        entries *= side.axes[i].entries if i < AXES - side.planar else 1
        tiles *= layout.banding[i].tiles if i < layout.listed_axes else 1
    sheet.side = side
    sheet.data = take_reals(arena, side.extent)
    take_route(arena, entries, &sheet.route)
    sheet.tiles = take_table(arena, tiles)
    if side.planar:
        entries = side.axes[AXES - 1].entries * ceil_div(streams_per_entry(side, side.extent // side.channel_step), LANES)
        sheet.bundles = <Bundle *>take(arena, entries, sizeof(Bundle))


cdef void take_band(Arena *arena, const Layout *layout, Band *band) noexcept nogil:
    band.layout = layout
    memset(&band.agenda, 0, sizeof(Agenda))
    band.agenda.pace = layout.pace
    take_sheet(arena, layout, &layout.source, &band.source)
    take_sheet(arena, layout, &layout.target, &band.target)
    if layout.transformed:
        band.source_points = take_reals(arena, layout.points * layout.source_matrix)
        band.target_points = take_reals(arena, layout.points * layout.target_matrix)
        band.route_peaks = <lane_int *>take(arena, layout.source.positions * max(layout.source.fold, 1), sizeof(lane_int))
        band.peaks = <lane_int *>take(arena, layout.source.positions, sizeof(lane_int))


cdef inline bint is_inside(const Axis *axis, index_t origin, index_t entry, index_t *offset) noexcept nogil:
    cdef index_t index = origin * axis.scale + axis.indices[entry]
    if not 0 <= index < axis.size:
        return False
    offset[0] += index * axis.stride
    return True


cdef inline void trace_pixels(
    Route *route, const Axis *axis, index_t first, index_t last, index_t start, index_t place
) noexcept nogil:
    """Add one row, whose entries [first, last) lie in the array."""
    cdef const index_t *indices = axis.indices
    cdef const index_t *places = axis.places
    cdef index_t *listed = route.places + route.pixels
    cdef index_t *blanks = route.blank_places + route.blanks
    cdef index_t entry
    for entry in range(first):
        blanks[entry] = place + places[entry]
    for entry in range(first, last):
        listed[entry - first] = place + places[entry]
    for entry in range(last, axis.entries):
        blanks[first + entry - last] = place + places[entry]
    route.pixels += last - first
    route.blanks += axis.entries - (last - first)
    if first < last and indices[last - 1] - indices[first] == last - 1 - first:
        add_run(route, start + indices[first] * axis.stride, last - first)
    else:
        for entry in range(first, last):
            add_run(route, start + indices[entry] * axis.stride, 1)


cdef void trace_route(Sheet *sheet, const index_t *origin) noexcept nogil:
    cdef const Axis *axes = &sheet.side.axes[0]
    cdef const Axis *across = axes + 3
    cdef Route *route = &sheet.route
    cdef index_t n, z, y, start, place, first = 0, last = across.entries
    cdef bint inside
    sheet.left, sheet.bundled = origin[3] * across.scale, 0
    begin_route(route, across.stride, sheet.side.channel_stride, sheet.side.fold > 0)
    while first < last and sheet.left + across.indices[first] < 0:
        first += 1
    while first < last and sheet.left + across.indices[last - 1] >= across.size:
        last -= 1
    for n in range(axes[0].entries):
        for z in range(axes[1].entries):
            for y in range(axes[2].entries):
                start, place = 0, axes[0].places[n] + axes[1].places[z] + axes[2].places[y]
                inside = (
                    is_inside(axes, origin[0], n, &start)
                    and is_inside(axes + 1, origin[1], z, &start)
                    and is_inside(axes + 2, origin[2], y, &start)
                )
                if not sheet.side.planar:
                    trace_pixels(route, across, first, last if inside else first, start + sheet.left * across.stride, place)
                elif inside:
                    route.starts[route.runs], route.places[route.runs] = start, place
                    route.runs += 1
                else:
                    route.blank_places[route.blanks] = place
                    route.blanks += 1


cdef index_t list_tiles(Sheet *sheet, const index_t *counts, int axes_listed) noexcept nogil:
    cdef const Axis *axes = &sheet.side.axes[0]
    cdef const index_t *across = axes[3].tile_places
    cdef index_t *listed = sheet.tiles
    cdef index_t n, z, y, x, place, columns = counts[3] if axes_listed > 3 else 1
    for n in range(counts[0]):
        for z in range(counts[1]):
            for y in range(counts[2] if axes_listed > 2 else 1):
                place = axes[0].tile_places[n] + axes[1].tile_places[z] + axes[2].tile_places[y]
                for x in range(columns):
                    listed[x] = place + across[x]
                listed += columns
    return <index_t>(listed - sheet.tiles)


cdef void locate_band(const Layout *layout, index_t index, index_t *origin) noexcept nogil:
    cdef const Banding *banding
    cdef index_t along
    cdef int i
    for i in range(AXES - 1, -1, -1):
        banding = &layout.banding[i]
        along, index = index % banding.bands, index // banding.bands
        origin[i] = along // banding.per_period * banding.period + along % banding.per_period * banding.shift


cdef void open_band(Band *band) noexcept nogil:
    """Prepare the band at `band.origin`."""
    cdef const Banding *banding
    cdef int i
    for i in range(AXES):
        banding = &band.layout.banding[i]
        band.counts[i] = banding.tiles
        while band.origin[i] + banding.tile_origins[band.counts[i] - 1] >= banding.grid:
            band.counts[i] -= 1
    if not band.layout.source.in_place:
        trace_route(&band.source, band.origin)
    if not band.layout.target.in_place:
        trace_route(&band.target, band.origin)
    list_tiles(&band.source, band.counts, band.layout.listed_axes)
    band.listed = list_tiles(&band.target, band.counts, band.layout.listed_axes)
    band.loaded = -1


cdef inline void locate_tile(const Band *band, index_t listed, index_t *position) noexcept nogil:
    """Find the start of a tile, or of a row, on the grid."""
    cdef int i
    for i in range(AXES - 1, -1, -1):
        position[i] = band.origin[i]
        if i < band.layout.listed_axes and band.counts[i] > 1:
            position[i] += band.layout.banding[i].tile_origins[listed % band.counts[i]]
            listed //= band.counts[i]


cdef inline index_t slice_vectors(const Band *band) noexcept nogil:
    """Count the vectors that cover a planar slice, gaps between its rows included."""
    return ceil_div((band.counts[2] - 1) * band.layout.target.row_step + band.counts[3], LANES)


cdef inline void move_planes(
    bint gather, Sheet *sheet, Image image, index_t origin, index_t channels, const real *bias
) noexcept nogil:
    cdef index_t index, each = streams_per_entry(sheet.side, channels)
    cdef Bundle *bundle
    cdef int stream
    if sheet.bundled != each:
        sheet.bundled, sheet.bundle_count = each, list_bundles(gather, sheet.side, sheet.left, each, sheet.bundles)
    for index in range(sheet.bundle_count):
        bundle = sheet.bundles + index
        if each == 1:
            move_bundle(gather, image, origin, &sheet.route, bundle, channels, sheet.data, sheet.side.channel_step, bias)
            continue
        for stream in range(bundle.streams if bias else 0):
            bundle.bias[stream] = bias[bundle.channels[stream]]
        move_bundle(gather, image, origin, &sheet.route, bundle, 1, sheet.data, 0, NULL)


cdef void gather(Sheet *sheet, Image image, index_t channel, index_t count, lane_int *peaks) noexcept nogil:
    cdef index_t origin = channel * sheet.side.channel_stride
    if sheet.side.planar:
        move_planes(True, sheet, image, origin, count, NULL)
    else:
        gather_pixels(image, origin, &sheet.route, count, sheet.data, peaks)


cdef void scatter(Sheet *sheet, Image image, index_t channel, index_t count, const real *bias) noexcept nogil:
    cdef index_t origin = channel * sheet.side.channel_stride
    if bias:
        bias += channel
    if sheet.side.planar:
        move_planes(False, sheet, image, origin, count, bias)
    else:
        scatter_pixels(image, origin, &sheet.route, count, sheet.data, bias)


cdef inline Squares tiles_in(const Sheet *sheet, index_t place) noexcept nogil:
    return Squares(sheet.data + place, sheet.side.row_step, sheet.side.place_step, sheet.tiles, 0)


cdef inline Squares points_at(const Layout *layout, real *first, index_t matrix, index_t step) noexcept nogil:
    return Squares(first, layout.sizes[1] * matrix, matrix, NULL, step)


cdef inline Squares target_points(const Band *band) noexcept nogil:
    return points_at(band.layout, band.target_points, band.layout.target_matrix, band.layout.width)


cdef void load_source(Band *band, Image image, const Unit *unit, bint measure) noexcept nogil:
    """Bring a unit's source channels into the band, transformed if the plan says so."""
    cdef const Layout *layout = band.layout
    cdef index_t chunk, channel, count, source
    cdef real *points
    cdef lane_int *peaks = NULL
    band.loaded = unit.source_channel
    if layout.source.in_place:
        band.source.data = <real *>image.data + offset_of(&layout.source, band.origin, unit.source_channel)
        return
    if not layout.transformed:
        gather(&band.source, image, unit.source_channel, unit.source_count, NULL)
        return
    if measure:
        peaks = band.route_peaks
        memset(peaks, 0, <size_t>band.source.route.pixels * sizeof(lane_int))
    for chunk in range(ceil_div(unit.source_count, layout.chunk)):
        channel = chunk * layout.chunk
        count = min(layout.chunk, unit.source_count - channel)
        gather(&band.source, image, unit.source_channel + channel, count, peaks)
        count = layout.chunk if layout.source.fold else round_up(count, LANES)
        for source in range(layout.sources):
            points = band.source_points + source * layout.source_pitch + channel
            expand(
                layout.sizes, band.listed, tiles_in(&band.source, layout.source_places[source]),
                points_at(layout, points, layout.source_matrix, layout.tile_pitch), count,
            )
