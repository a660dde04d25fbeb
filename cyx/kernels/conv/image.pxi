# Users' arrays as the movers see them: any storage format, or one value repeated.

cdef struct Image:
    void *data
    int format
    index_t mask  # applied to offsets: zero for a broadcast scalar, whose `data` is one vector of it


cdef Image image_of(cnp.ndarray array, real *spare_vector) noexcept:
    cdef Image image = Image(data_of(array), format_of(array), -1)
    if not cnp.PyArray_IS_C_CONTIGUOUS(array):
        store(spare_vector, splat(sum_lanes(load_as(image.format, image.data, 0, 0, 1))))
        return Image(spare_vector, NATIVE, 0)
    return image


cdef inline bint is_plain(Image image) noexcept nogil:
    """Movers are compiled twice: for plain images, and for all the rest."""
    return image.format == NATIVE and image.mask != 0


cdef inline vec fetch(bint plain, Image image, index_t at, int first, int last) noexcept nogil:
    if plain:
        return load_lanes(<const real *>image.data + at, first, last)
    return load_as(image.format, image.data, at & image.mask, first, last)


cdef inline void deposit(bint plain, Image image, index_t at, vec value, int first, int last) noexcept nogil:
    store_as(<int>NATIVE if plain else image.format, image.data, at, value, first, last)


cdef inline int lanes_below(index_t count) noexcept nogil:
    return <int>max(0, min(count, <index_t>LANES))


cdef inline void *align(void *p) noexcept nogil:
    return <char *>p + (-<size_t>p) % 64
