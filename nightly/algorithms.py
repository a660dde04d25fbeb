"""Steering the planners onto one algorithm, and making sure that it is the one that ran."""

import contextlib
from math import inf
from unittest import mock

from mxops._backend import cpu
from mxops._backend.cpu import pooling
from mxops._backend.cpu.convolution import planner
from mxops._backend.cuda import convolution as gpu_convolution


def name_of(method):
    product = "winograd" if method.points > 1 else method.lanes.name
    product = "slides" if method.slides_down else product
    target = "-to_place" if method.target.name == "IN_PLACE" else ""
    return f"{product}-{method.source.name}{target}".lower()


@contextlib.contextmanager
def _planning_with(module, **replacements):
    with mock.patch.multiple(module, **replacements):
        cpu.set_transforms(True)  # which also forgets the plans
        yield


@contextlib.contextmanager
def convolving_by(algorithm):
    """Take `algorithm` in each of the three kernels for which the planner offers it."""
    choose, taken = planner.choose_method, {}

    def choose_method(candidates, one_pass_cycles=inf):
        methods = list(candidates)
        matching = [method for method in methods if name_of(method) == algorithm]
        one_pass = algorithm == "lines" and one_pass_cycles < inf
        method = None if one_pass else choose(matching or methods)
        kernel = methods[-1].problem, methods[-1].gradient
        taken.setdefault(kernel, set()).add("lines" if one_pass else name_of(method))
        return method

    with _planning_with(planner, choose_method=choose_method):
        yield
    steered = [names for names in taken.values() if algorithm in names]
    assert steered, f"{algorithm} was not offered: {list(taken.values())} ran"
    assert all(len(names) == 1 for names in steered), f"{algorithm} fell back: {steered}"


@contextlib.contextmanager
def pooling_by(algorithm):
    """Take the plan of that name, forward and backward, wherever there is one."""
    cheapest, scalar_plan, taken = pooling._cheapest, pooling.scalar.plan, []

    def is_wanted(plan):
        return type(plan).__name__.lower() == f"{algorithm}plan"

    def note(plan):
        taken.append(plan)
        return plan

    def choose(plans):
        return note(cheapest(list(filter(is_wanted, plans)) or plans))

    with (
        _planning_with(pooling, _cheapest=choose),
        _planning_with(pooling.scalar, plan=lambda *a, **k: note(scalar_plan(*a, **k))),
    ):
        yield
    assert any(map(is_wanted, taken)), f"{algorithm} was not offered: {taken} ran"


def convolving_on_gpu_by(kind):
    """Take a tile, or a slide."""
    cheapest = gpu_convolution.choose

    def choose(offers):
        return cheapest([offer for offer in offers if isinstance(offer.design[0], kind)])

    return mock.patch.object(gpu_convolution, "choose", choose)
