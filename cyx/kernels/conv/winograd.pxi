# Winograd's transforms for any tile and kernel, derived from their points as the code is compiled.
#
# A transform of `size` points computes `size + 1 - taps` outputs of a kernel of `taps` as
#     CONTRACT(EXPAND(inputs) * EVALUATE(kernel))
# and the kernel's gradient as CONTRACT(EXPAND(inputs) * EVALUATE(output gradients)).
# The points are zero (for even sizes), pairs of opposite numbers, and infinity, in that order.

cdef enum:
    MAX_POINTS = 10
    MAX_PAIRS = 4
    MAX_WIDTH = 4 * LANES  # channels transformed together

cdef enum Transform:
    EXPAND  # `size` values to `size` points
    EVALUATE  # `count` values to `size` points
    CONTRACT  # `size` points to `count` values


cdef inline double point(int size, int pair) noexcept nogil:
    """Give the positive point of a pair. These had the least rounding error in a search."""
    if size == 4:
        return 1
    if size == 5:
        return 0.4375 if pair == 0 else 1.25
    if size == 6:
        return 0.6875 if pair == 0 else 1.4375
    if size == 7:
        return 0.25 if pair == 0 else 0.875 if pair == 1 else 1.75
    if size == 8:
        return 0.5 if pair == 0 else 1.0 if pair == 1 else 2.0
    if size == 9:
        return 0.25 if pair == 0 else 0.6875 if pair == 1 else 1.125 if pair == 2 else 2.0
    return 0.4375 if pair == 0 else 0.8125 if pair == 1 else 1.25 if pair == 2 else 2.25


cdef inline double coefficient(int size, int omitted, int power) noexcept nogil:
    """Give a coefficient, in x squared, of the product of x**2 - p**2 over all pairs but one."""
    cdef double terms[MAX_PAIRS + 2]
    cdef int pair, k
    for k in range(MAX_PAIRS + 2):
        terms[k] = k == 1
    for pair in range((size - 1) // 2):
        if pair != omitted:
            for k in range(MAX_PAIRS + 1, 0, -1):
                terms[k] = terms[k - 1] - terms[k] * point(size, pair) * point(size, pair)
    return terms[power + 1]


cdef inline double lagrange_scale(int size, int pair) noexcept nogil:
    """Give the factor that makes a point's polynomial one at that point."""
    cdef double p = point(size, pair), value = 2 * p * (1 if size % 2 else p)
    cdef int other
    for other in range((size - 1) // 2):
        if other != pair:
            value *= p * p - point(size, other) * point(size, other)
    return 1 / value


cdef inline vec combine(int size, int omitted, double scale, const vec *values) noexcept nogil:
    """Sum every other value, weighted by the coefficients."""
    cdef vec total = splat(<real>(scale * coefficient(size, omitted, 0))) * values[0]
    cdef int k
    for k in range(1, (size - 1) // 2 + (omitted < 0)):
        total = total + splat(<real>(scale * coefficient(size, omitted, k))) * values[2 * k]
    return total


cdef inline void expand_line(
    int size, const real *source, index_t source_step, real *out, index_t out_step
) noexcept nogil:
    cdef vec values[MAX_POINTS]
    cdef vec even, odd
    cdef int k, pair, zero = 1 - size % 2
    for k in range(size):
        values[k] = in_register(load(source + k * source_step))
    if zero:
        store(out, combine(size, -1, 1 / coefficient(size, -1, 0), values))
    for pair in range((size - 1) // 2):
        even = combine(size, pair, lagrange_scale(size, pair), values + zero + 1)
        odd = combine(size, pair, lagrange_scale(size, pair) * point(size, pair), values + zero)
        store(out + (zero + 2 * pair) * out_step, even + odd)
        store(out + (zero + 2 * pair + 1) * out_step, even - odd if zero else odd - even)
    store(out + (size - 1) * out_step, combine(size, -1, 1, values + zero))


cdef inline real point_power(int size, int pair, int exponent) noexcept nogil:
    cdef double value = 1
    cdef int _
    for _ in range(exponent):
        value *= point(size, pair)
    return <real>value


cdef inline void evaluate_line(
    int size, int count, const real *source, index_t source_step, real *out, index_t out_step
) noexcept nogil:
    cdef vec halves[MAX_PAIRS][2]  # the even and the odd terms
    cdef vec value = load(source), first = value
    cdef int k, pair, zero = 1 - size % 2
    for pair in range((size - 1) // 2):
        halves[pair][0] = value
    for k in range(1, size - 1):
        if k < 2 or k < count:
            value = in_register(load(source + k * source_step))
            for pair in range((size - 1) // 2):
                if k == 1:
                    halves[pair][1] = splat(point_power(size, pair, 1)) * value
                else:
                    halves[pair][k % 2] = halves[pair][k % 2] + splat(point_power(size, pair, k)) * value
    if zero:
        store(out, first)
    for pair in range((size - 1) // 2):
        store(out + (zero + 2 * pair) * out_step, halves[pair][0] + halves[pair][1])
        store(out + (zero + 2 * pair + 1) * out_step, halves[pair][0] - halves[pair][1])
    store(out + (size - 1) * out_step, value)


cdef inline void contract_line(
    int size, int count, const real *source, index_t source_step, real *out, index_t out_step
) noexcept nogil:
    cdef vec halves[MAX_PAIRS][2]  # the sum and the difference of a pair
    cdef vec plus, minus, total
    cdef int k, pair, zero = 1 - size % 2
    for pair in range((size - 1) // 2):
        plus = in_register(load(source + (zero + 2 * pair) * source_step))
        minus = in_register(load(source + (zero + 2 * pair + 1) * source_step))
        halves[pair][0], halves[pair][1] = plus + minus, plus - minus
    for k in range(size - 1):
        total = splat(point_power(size, 0, k)) * halves[0][k % 2]
        for pair in range(1, (size - 1) // 2):
            total = total + splat(point_power(size, pair, k)) * halves[pair][k % 2]
        if k == 0 and zero:
            total = total + load(source)
        if k > 0 and k == count - 1:
            store(out + k * out_step, total + load(source + (size - 1) * source_step))
            return
        store(out + k * out_step, total)


# Squares of values, each value a row of channels.
cdef struct Squares:
    real *data
    index_t down, across  # within a square
    const index_t *places  # of each square, or NULL if they are `step` apart
    index_t step


cdef inline real *square_at(const Squares *squares, index_t index) noexcept nogil:
    return squares.data + (squares.places[index] if squares.places else index * squares.step)


cdef inline void sweep_sized(
    Transform kind, int size, int count, index_t lines, Squares source, Squares out, index_t width
) noexcept nogil:
    cdef const real *line_in
    cdef real *line_out
    cdef index_t line, _
    for line in range(lines):
        line_in, line_out = square_at(&source, line), square_at(&out, line)
        for _ in range(width // LANES):
            if kind == EXPAND:
                expand_line(size, line_in, source.across, line_out, out.across)
            elif kind == EVALUATE:
                evaluate_line(size, count, line_in, source.across, line_out, out.across)
            else:
                contract_line(size, count, line_in, source.across, line_out, out.across)
            line_in, line_out = line_in + LANES, line_out + LANES


cdef inline void sweep(
    Transform kind, int size, int count, index_t lines, Squares source, Squares out, index_t width
) noexcept nogil:
    """Transform the first row of each of `lines` squares."""
    if size == 4: sweep_sized(kind, 4, count, lines, source, out, width)
    elif size == 5: sweep_sized(kind, 5, count, lines, source, out, width)
    elif size == 6: sweep_sized(kind, 6, count, lines, source, out, width)
    elif size == 7: sweep_sized(kind, 7, count, lines, source, out, width)
    elif size == 8: sweep_sized(kind, 8, count, lines, source, out, width)
    elif size == 9: sweep_sized(kind, 9, count, lines, source, out, width)
    else: sweep_sized(kind, 10, count, lines, source, out, width)


cdef inline Squares rows_of(real *square, index_t down, index_t across) noexcept nogil:
    return Squares(square, 0, across, NULL, down)


cdef inline void transform_squares(
    Transform kind, const int *sizes, const int *counts, index_t squares, Squares source, Squares out, index_t width
) noexcept nogil:
    """Transform along both axes. An axis of size one is left as it is."""
    cdef real between[MAX_POINTS * MAX_POINTS * MAX_WIDTH + 16]
    cdef real *middle = <real *>align(between)
    cdef index_t index, row = sizes[1] * width
    cdef int axis = sizes[1] > 1
    if sizes[0] == 1 or sizes[1] == 1:
        if axis == 0:
            source.across, out.across = source.down, out.down
        sweep(kind, sizes[axis], counts[axis], squares, source, out, width)
        return
    for index in range(squares):
        sweep(
            kind, sizes[1], counts[1], counts[0] if kind == EVALUATE else sizes[0],
            rows_of(square_at(&source, index), source.down, source.across), rows_of(middle, row, width), width,
        )
        sweep(
            kind, sizes[0], counts[0], counts[1] if kind == CONTRACT else sizes[1],
            rows_of(middle, width, row), rows_of(square_at(&out, index), out.across, out.down), width,
        )


cdef void expand(const int *sizes, index_t squares, Squares source, Squares out, index_t width) noexcept nogil:
    transform_squares(EXPAND, sizes, sizes, squares, source, out, width)


cdef void evaluate(
    const int *sizes, const int *counts, index_t squares, Squares source, Squares out, index_t width
) noexcept nogil:
    transform_squares(EVALUATE, sizes, counts, squares, source, out, width)


cdef void contract(
    const int *sizes, const int *counts, index_t squares, Squares source, Squares out, index_t width
) noexcept nogil:
    transform_squares(CONTRACT, sizes, counts, squares, source, out, width)
