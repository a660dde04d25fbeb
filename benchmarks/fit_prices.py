"""Fit the convolution planner's prices to this machine, after a change to the kernels.

`measure` times many designs for each layer of some tables, and appends to a file of timings.
`fit` prints new values for mxops/_backend/cpu/convolution/prices.py. It needs SciPy.
"""

from __future__ import annotations

import argparse
import functools
import json
import random
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from layer_table import Layer, read_layers

from mxops._backend import cpu
from mxops._backend.cpu.convolution import costs, drivers, lines, planner, plans
from mxops._backend.cpu.convolution.bands import Cut
from mxops._backend.cpu.convolution.design import Design, Form, Lanes, Method, banding_for
from mxops._backend.cpu.convolution.prices import PRICES
from mxops._backend.cpu.convolution.problem import across_groups, state_problem
from mxops._backend.cpu.convolution.schemes import scheme_for
from mxops._base.geometry import ConvGeometry

FLOAT32 = np.dtype(np.float32)
TASKS = ("conv", "conv_data", "conv_weight")
CYCLES_PER_SECOND = 4.4e9
BEST_GUESSES, SAMPLES = 4, 14
AnyDesign = Design | lines.LineDesign


def geometry_of(layer: Layer, channels_last: bool) -> ConvGeometry:
    sides = [(layer.shape[1], layer.shape[2:]), (layer.filters, layer.output_image)]
    (channels, image), (filters, grid) = sides[::-1] if layer.op == "deconv" else sides
    window = (layer.kernel, layer.stride, layer.dilate, layer.pad)
    sizes = (layer.shape[0], channels, filters, layer.groups)
    return ConvGeometry(*sizes, image, grid, *window, channels_last)


def estimate(design: AnyDesign) -> Any:
    if isinstance(design, lines.LineDesign):
        return design.cycles / cpu.num_threads()
    return costs.total_cycles(design, costs.effort_of(design), cpu.num_threads())


def sample_designs(geom: ConvGeometry, task: str, rng: random.Random) -> list[AnyDesign]:
    """Take the planner's favourites, and a spread of the other plausible designs."""
    vectors, adjoint, gradient = plans.vectors_for(FLOAT32), task == TASKS[1], task == TASKS[2]
    designs: list[AnyDesign] = []
    for method in planner.methods(state_problem(geom, adjoint), vectors, gradient, True, True):
        for banded in planner.band_designs(method, planner.BAND_TILES):
            width = rng.choice(planner.widths(method)[:1] * 2 + planner.widths(method))
            depth_block = rng.choice(planner.depth_blocks(method))
            banded = planner.with_slabs(banded, costs.effort_of(banded)) if gradient else banded
            banded = banded._replace(width=width, depth_block=depth_block)
            effort = costs.effort_of(banded)
            designs.append(planner.shared_out(banded, effort, cpu.num_threads())[1])
    designs.sort(key=estimate)
    limit = 1.8 * estimate(designs[0])
    others = [design for design in designs[BEST_GUESSES:] if estimate(design) < limit]
    designs = designs[:BEST_GUESSES] + rng.sample(others, min(len(others), SAMPLES - BEST_GUESSES))
    if not gradient and lines.suits(geom, vectors):
        one_pass = lines.LineDesign(geom, adjoint, vectors)
        designs += [one_pass] * (estimate(one_pass) < 1.5 * limit)
    return designs


def describe(design: AnyDesign) -> Any:
    if isinstance(design, lines.LineDesign):
        return None
    method, schemes = design.method, design.method.schemes
    tilings = [(scheme.outputs, scheme.taps, scheme.spacing) for scheme in schemes]
    return [
        method.lanes.name,
        method.source.name,
        tilings,
        design.banding.cuts,
        design[2:],
        *method[-2:],
    ]


def rebuild(geom: ConvGeometry, task: str, description: Any) -> AnyDesign:
    vectors = plans.vectors_for(FLOAT32)
    if description is None:
        return lines.LineDesign(geom, task == TASKS[1], vectors)
    lanes, source, tilings, cuts, blocking, *options = description
    problem = state_problem(geom, task == TASKS[1])
    problem = across_groups(problem) if Lanes[lanes] is Lanes.GROUPS else problem
    schemes = tuple(scheme_for(axis, *t) for axis, t in zip(problem.axes, tilings, strict=True))
    method = Method(
        problem, vectors, Lanes[lanes], Form[source], schemes, task == TASKS[2], *options
    )
    return Design(method, banding_for(method, tuple(Cut(*cut) for cut in cuts)), *blocking)


def time_designs(geom: ConvGeometry, task: str, designs: list[AnyDesign]) -> list[float]:
    noise = np.random.default_rng(0).standard_normal(100_003, FLOAT32)
    x, w, y = (
        cpu.empty(s, FLOAT32) for s in (geom.data_shape, geom.weight_shape, geom.output_shape)
    )
    for array in (x, w, y):
        array[...] = np.resize(noise, array.shape)
    arguments = {"conv": (x, w, None, y, {}), "conv_data": (y, w, None, x, {})}.get(task, (x, y, w))
    ready = [
        (plans.BandPlan if isinstance(d, Design) else plans.LinePlan)(d, FLOAT32) for d in designs
    ]
    seconds = [np.inf] * len(ready)
    for index in [*range(len(ready))] * 2:  # two passes, since a shared machine's speed drifts
        with mock.patch.object(drivers, "plan_for", lambda *_, plan=ready[index]: plan):
            began, calls = time.perf_counter(), 0
            while calls < 3 or time.perf_counter() < began + 0.002:
                start = time.perf_counter()
                getattr(drivers, task)(geom, *arguments)
                seconds[index], calls = min(seconds[index], time.perf_counter() - start), calls + 1
    return seconds


def measure(timings: Path, tables: list[Path]) -> None:
    for layer in (layer for table in tables for layer in read_layers(table) if layer.weight_shape):
        rng = random.Random(repr(layer))
        for task in TASKS:
            geom = geometry_of(layer, channels_last=rng.random() < 0.2)
            designs = sample_designs(geom, task, rng)
            record = [geom, task, [*map(describe, designs)], time_designs(geom, task, designs)]
            with timings.open("a") as file:
                print(json.dumps(record), file=file)


def read_timings(timings: Path) -> Iterator[tuple[list[AnyDesign], np.ndarray[Any, Any]]]:
    for line in timings.read_text().splitlines():
        fields, task, descriptions, seconds = json.loads(line)
        geom = ConvGeometry(*(tuple(v) if isinstance(v, list) else v for v in fields))
        yield [rebuild(geom, task, d) for d in descriptions], np.array(seconds) * CYCLES_PER_SECOND


def fit(timings: Path) -> None:
    from scipy.optimize import least_squares

    groups, names = list(read_timings(timings)), list(asdict(PRICES))
    start = np.log(list(asdict(PRICES).values()))

    def residuals(logs: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        """Evaluate a column of log prices at a time. Differences within a layer matter most."""
        vars(PRICES).update(zip(names, np.exp(logs), strict=True))
        parts = [0.15 * (logs - start[:, None])]
        for designs, cycles in groups:
            errors = np.log([estimate(design) for design in designs]) - np.log(cycles)[:, None]
            parts.append(errors - 0.75 * errors.mean(axis=0))
        return np.concatenate(parts)

    def jacobian(logs: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        both = residuals(logs[:, None] + 0.02 * np.eye(len(logs), len(logs) + 1))
        return (both[:, :-1] - both[:, -1:]) / 0.02

    def regret() -> float:
        """Give how much slower the favourite design is than the fastest one sampled."""
        picks = (cycles[np.argmin([*map(estimate, ds)])] / cycles.min() for ds, cycles in groups)
        return float(np.exp(np.mean(np.log(list(picks)))))

    print(f"regret before: {regret():.3f}")
    # With these, the cost functions take a vector of values for each price.
    elementwise = {"max": lambda *v: functools.reduce(np.maximum, v), "float": np.asarray}
    with (
        mock.patch.multiple(costs, create=True, **elementwise),
        mock.patch.multiple(lines, create=True, **elementwise),
    ):
        best = least_squares(
            lambda logs: residuals(logs[:, None])[:, 0],
            start,
            jacobian,
            loss="soft_l1",
            f_scale=0.1,
            max_nfev=10,
        )
    vars(PRICES).update(zip(names, np.exp(best.x).tolist(), strict=True))
    print(f"regret after: {regret():.3f}")
    for name, value in asdict(PRICES).items():
        print(f"    {name}: float = {float(f'{value:.2g}'):g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=("measure", "fit"))
    parser.add_argument("timings", type=Path)
    parser.add_argument("tables", type=Path, nargs="*")
    args = parser.parse_args()
    if args.step == "measure":
        measure(args.timings, args.tables)
    else:
        fit(args.timings)


if __name__ == "__main__":
    main()
