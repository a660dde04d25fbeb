"""Choices that timings showed to matter. Planning needs no processor of the kind planned for."""

import pytest
from conv_cases import geometry, path_of

from mxops._backend.cpu.convolution import lines, planner
from mxops._backend.cpu.convolution.design import Vectors
from mxops._backend.cpu.convolution.problem import state_problem

AVX2 = Vectors(lanes=8, registers=16, itemsize=4, stored_itemsize=4)


@pytest.mark.parametrize("depth, side, kernel", [(64, 64, 4), (48, 40, 4), (24, 95, 3)])
def test_narrow_vectors_share_loads_among_the_filters_of_a_thin_deconvolution(depth, side, kernel):
    geom = geometry(16, 3, depth, (side, side), (kernel, kernel), (2, 2), (1, 1), (1, 1))
    candidates = planner.methods(state_problem(geom, True), AVX2, False, True, True)
    method = planner.choose_method(candidates, lines.LineDesign(geom, True, AVX2).cycles)
    assert method is not None
    assert path_of(method) == "POSITIONS"
