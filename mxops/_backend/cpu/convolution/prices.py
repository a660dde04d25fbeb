"""What each step of the kernels costs, in cycles.

The values are a least-squares fit to timings of many designs for random layers, on a core with two
vector FMAs and two loads a cycle. benchmarks/fit_prices.py makes them.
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
    band: float = 600
    unit: float = 150
    listed_pixel: float = 3
    # Products
    fma: float = 0.55
    load: float = 0.6
    unaligned_load: float = 1.1
    step: float = 0.3
    span: float = 6
    flat_span: float = 1
    product: float = 60
    register_tile: float = 20
    tile_vector: float = 1
    distant_plane: float = 0.5
    strided_scalar: float = 0.3
    crowded_scalar: float = 1
    sliding_fma: float = 0.55
    sliding_run: float = 3
    sliding_tile: float = 6
    sliding_row: float = 30
    # Moves
    copied_vector: float = 1.5
    transposed_square: float = 36
    crowded_square: float = 20
    dealt_square: float = 60
    planar_row: float = 4
    planar_vector: float = 2
    planar_channel: float = 15
    run: float = 5
    distant_run: float = 15
    distant_line: float = 1
    memory_line: float = 2
    in_place_line: float = 2
    # Transforms
    measured_vector: float = 1.5
    expanded_vector: float = 1.4
    contracted_vector: float = 1.4
    transform: float = 20
    large_transform: float = 0.3
    # Weights
    packed_vector: float = 4
    transformed_weight: float = 4
    lane_sum: float = 8
    # Caches
    l2_byte: float = 0.03
    l3_byte: float = 0.02
    reread_byte: float = 0.02
    streamed_l3_byte: float = 0.05
    streamed_memory_byte: float = 0.14
    summed_byte: float = 0.1
    # The one-pass kernel
    line_item: float = 60
    line_tile: float = 10
    line_row: float = 4
    line_edge: float = 1.5
    line_fma: float = 0.55
    line_sum: float = 0.5
    line_moved: float = 1
    line_l2: float = 0.2
    line_set: float = 0.2
    line_l2_set: float = 2


PRICES = Prices()


def missed(size: float, capacity: float) -> float:
    """Give the share of a working set that does not stay in a cache."""
    return 0.0 if size < 0.75 * capacity else 1 - 0.75 * capacity / size


def line_price(array_bytes: float) -> float:
    """Price bringing one cache line of an array to the core."""
    near = missed(array_bytes, L2_BYTES) * PRICES.distant_line
    return near + missed(array_bytes, L3_BYTES / 2) * PRICES.memory_line
