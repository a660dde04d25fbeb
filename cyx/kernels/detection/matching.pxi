# Greedy bipartite matching: the best pair of a free row and a free column, again and again.
#
# Each row bids for its best free column, and looks again only if that is gone when its turn comes.

cdef struct Matching:
    index_t rows, columns
    real sign  # -1 to prefer low scores
    real threshold  # that a score, times `sign`, must exceed
    index_t most  # matches


cdef inline size_t matching_space(index_t rows, index_t columns) noexcept nogil:
    return space(rows, sizeof(Entry) + sizeof(index_t)) + space(columns, sizeof(real))


cdef Entry best_column(
    const real *scores, const real *signs, index_t columns, real threshold
) noexcept nogil:
    """Find the first best column, or -1 if none is good enough. A taken one's sign is NaN."""
    cdef vec best = splat(threshold), score
    cdef index_t at = 0
    while at < columns:
        score = read(native(scores), at, lanes_within(columns - at)) * load(signs + at)
        best = vselect(greater(score, best), score, best)
        at += LANES
    cdef real top = threshold
    cdef int lane
    for lane in range(LANES):
        top = max(top, (<real *>&best)[lane])
    if not top > threshold:
        return Entry(top, -1)
    at = 0
    while scores[at] * signs[at] != top:
        at += 1
    return Entry(top, at)


cdef index_t match_greedily(
    Matching task, const real *scores, index_t *column_of, void *scratch
) noexcept nogil:
    """Write each row's column, or -1, and give the number of matches."""
    cdef Ranking bids = claim_ranking(&scratch, task.rows)
    cdef index_t *wanted = <index_t *>claim(&scratch, task.rows, sizeof(index_t))
    cdef real *signs = claim_reals(&scratch, task.columns)
    cdef index_t row, count = 0
    cdef Entry bid
    fill(signs, task.columns, NAN)
    fill_exactly(signs, task.columns, task.sign)
    for row in range(task.rows):
        bid = best_column(scores + row * task.columns, signs, task.columns, task.threshold)
        column_of[row], wanted[row] = -1, bid.index
        if bid.index >= 0:
            enter(&bids, bid.score, row)
    arrange(&bids)
    while bids.size and count < min(task.most, task.columns):
        row = bids.entries[0].index
        if isnan(signs[wanted[row]]):
            bid = best_column(scores + row * task.columns, signs, task.columns, task.threshold)
            if bid.index >= 0:
                wanted[row] = bid.index
                sink(&bids, 0, Entry(bid.score, row))
                continue
        else:
            column_of[row], signs[wanted[row]] = wanted[row], NAN
            count += 1
        take_best(&bids)
    return count


cdef struct Bipartite:
    const real *scores
    real *column_of
    real *row_of
    Matching task


cdef void bipartite_job(const void *context, index_t image, void *scratch) noexcept nogil:
    cdef const Bipartite *call = <const Bipartite *>context
    cdef index_t rows = call.task.rows, columns = call.task.columns, row
    cdef index_t *column_of = <index_t *>claim(&scratch, rows, sizeof(index_t))
    match_greedily(call.task, call.scores + image * rows * columns, column_of, scratch)
    fill_exactly(call.row_of + image * columns, columns, -1)
    for row in range(rows):
        call.column_of[image * rows + row] = <real>column_of[row]
        if column_of[row] >= 0:
            call.row_of[image * columns + column_of[row]] = <real>row


def bipartite(column_of, row_of, scores, index_t images, real sign, real threshold, index_t most):
    cdef index_t rows = shape_of(scores, scores.ndim - 2)
    cdef index_t columns = shape_of(scores, scores.ndim - 1)
    cdef Matching task = Matching(rows, columns, sign, sign * threshold, most)
    cdef Bipartite call = Bipartite(reals(scores), reals(column_of), reals(row_of), task)
    cdef size_t scratch = space(rows, sizeof(index_t)) + matching_space(rows, columns)
    parallel_for(bipartite_job, &call, images, scratch, 3 * <double>scores.size)
