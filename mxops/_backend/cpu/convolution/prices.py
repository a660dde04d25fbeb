"""What each step of the kernels costs, in cycles.

The values are a least-squares fit to timings of many designs for random layers, on a core with two
vector FMAs and two loads a cycle. benchmarks/fit_prices.py makes them. `revisited_line` and
`chunked_line` are instead the best of a few values tried on channels-last layers, and the
`narrow_` surcharges come from a grid search on thin and 1x1 layers with AVX2, on Zen 2.
"""

from __future__ import annotations

from dataclasses import dataclass

L1_BYTES = 32 << 10
L2_BYTES = 768 << 10
L3_BYTES = 16 << 20
LINE_BYTES = 64
PAGE_BYTES = 4096


@dataclass
class Prices:
    # Bookkeeping
    band: float = 380
    unit: float = 180
    listed_pixel: float = 0.23
    # Products
    fma: float = 0.49
    load: float = 0.52
    unaligned_load: float = 1.1
    step: float = 0.4
    span: float = 4.3
    flat_span: float = 0.87
    product: float = 120
    register_tile: float = 16
    tile_vector: float = 1.3
    distant_plane: float = 0.23
    strided_scalar: float = 0.22
    crowded_scalar: float = 0.84
    crowded_weight: float = 6
    sliding_fma: float = 0.55
    sliding_load: float = 0.5
    sliding_store: float = 1
    sliding_run: float = 3
    sliding_tile: float = 4.8
    sliding_row: float = 25
    sliding_edge: float = 30
    # Moves
    copied_vector: float = 4.5
    transposed_square: float = 77
    crowded_square: float = 36
    dealt_square: float = 80
    planar_row: float = 5.9
    planar_vector: float = 4.3
    planar_channel: float = 13
    run: float = 3
    distant_run: float = 3.8
    distant_line: float = 1.1
    memory_line: float = 1.5
    revisited_line: float = 3
    chunked_line: float = 8
    in_place_line: float = 1
    written_line: float = 2
    # Transforms
    measured_vector: float = 3.4
    expanded_vector: float = 2
    contracted_vector: float = 1.2
    transform: float = 11
    large_transform: float = 1
    # Weights
    packed_vector: float = 23
    transformed_weight: float = 1.8
    lane_sum: float = 84
    # Caches
    l2_byte: float = 0.024
    l3_byte: float = 0.033
    reread_byte: float = 0.028
    streamed_l3_byte: float = 0.025
    streamed_memory_byte: float = 0.14
    summed_byte: float = 0.077
    shared_byte: float = 0.15
    # The one-pass kernel
    line_item: float = 86
    line_tile: float = 24
    line_row: float = 0.32
    line_edge: float = 3.1
    line_fma: float = 0.55
    line_sum: float = 0.16
    line_moved: float = 1
    line_l2: float = 0.9
    line_set: float = 0.18
    line_l2_set: float = 0.66
    # Surcharges on vectors narrower than a cache line, whose masks and shuffles also cost more
    narrow_line_share: float = 0.6
    narrow_slide_share: float = 0.45
    narrow_slide_miss: float = 1
    narrow_plain_weight: float = 0.6
    narrow_strided_weight: float = 2
    narrow_strided_scalar: float = 0.7


PRICES = Prices()


def missed(size: float, capacity: float) -> float:
    """Give the share of a working set that does not stay in a cache."""
    return 0.0 if size < 0.75 * capacity else 1 - 0.75 * capacity / size


def line_price(array_bytes: float) -> float:
    """Price bringing one cache line of an array to the core."""
    near = missed(array_bytes, L2_BYTES) * PRICES.distant_line
    return near + missed(array_bytes, L3_BYTES / 2) * PRICES.memory_line
