"""Checking a large call, forward and backward, against two small ones.

A case has a long axis, along which its inputs and head gradients repeat with an odd period. Away
from the ends, so does every result that has such an axis; and one that sums over it grows by the
same amount with each period. So calls of three and of four periods, on the float64 reference back
end, predict every element of a call of any length.
"""

import contextlib
import dataclasses
import math
from collections.abc import Callable

import driver
import ml_dtypes
import numpy as np
from patterns import PERIOD, assert_sampled, nbytes, past, repeated

import mxops as mx
from mxops import _backend
from mxops._backend import reference

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
TOLERANCES = {"bfloat16": 1e-2, "float16": 2e-3, "float32": 2e-5, "float64": 1e-9}
FEW = 3  # periods: one for each end, and one between


def call(*shapes, **attributes):
    return shapes, attributes


@dataclasses.dataclass
class Case:
    function: str  # under `mx`, such as "npx.convolution"
    build: Callable  # from the length of the long axis to a `call`
    dtype: np.dtype = BFLOAT16
    period: int = PERIOD  # times the stride, if the long axis has one
    boundaries: float = 1  # that the largest array passes; 2 passes 2**32
    length: int | None = None  # of the long axis, in place of `boundaries`
    ranges: dict = dataclasses.field(default_factory=dict)  # by input; integers make indices
    constants: tuple = ()  # float inputs that get no gradient
    temporaries: float = 0  # beyond inputs, results and gradients, in units of the largest array
    default_head: bool = False
    training: bool = False
    takes_list: bool = False
    roundings: int = 1  # multiplies the tolerance


class _Seed(mx.autograd.Function):
    """Makes the head gradients only in backward, when the results' memory is free for them."""

    def __init__(self, make_heads):
        self.make_heads = make_heads

    def forward(self, *results):
        return mx.np.zeros(1)

    def backward(self, _):
        return self.make_heads()


class Model:
    """A case at any number of periods, and what its small calls predict."""

    def __init__(self, case):
        self.case, self._rng = case, np.random.default_rng(0)
        self._remainder = (case.length or 0) % case.period
        shapes = zip(self._call(FEW)[0], self._call(FEW + 1)[0], strict=True)
        self.units = [self._unit(*pair, case.ranges.get(i)) for i, pair in enumerate(shapes)]
        self.variables = [
            position
            for position, unit in enumerate(self.units)
            if unit.dtype == case.dtype and position not in case.constants
        ]
        small = [self._on_reference(periods, backward=False) for periods in (FEW, FEW + 1)]
        self.result_count = len(small[0])
        # A weight gradient adds millions of terms, and must stay finite in float16.
        scale = 2.0**-12 if case.dtype == np.float16 else 1.0
        self._heads = [
            self._unit(a.shape, b.shape, (-scale, scale)) for a, b in zip(*small, strict=True)
        ]
        self._small = [self._on_reference(periods) for periods in (FEW, FEW + 1)]

    def _call(self, periods):
        return self.case.build(periods * self.case.period + self._remainder)

    def _unit(self, shape, longer, limits):
        period = [after - before or before for before, after in zip(shape, longer, strict=True)]
        low, high = limits or (-1.0, 1.0)
        if isinstance(low, int):
            return self._rng.integers(low, high + 1, period, np.int32)
        return np.asarray(self._rng.uniform(low, high, period)).astype(self.case.dtype)

    def _run(self, periods, convert, inspect, backward=True):
        """Show `inspect` each result and then each gradient, with its number."""
        case, (shapes, attributes) = self.case, self._call(periods)
        arrays = list(map(repeated, map(convert, self.units), shapes))
        if case.function.startswith("nd."):
            arrays = [array.as_nd_ndarray() for array in arrays]
        for position in self.variables:
            arrays[position].attach_grad()
        with mx.autograd.record(train_mode=case.training):
            results = driver.invoke(mx, case.function, arrays, attributes, case.takes_list)
            specs = [(result.shape, result.dtype) for result in results]
            seed = _Seed(lambda: list(map(self._head, range(len(specs)), specs)))
            head = results if case.default_head else seed(*results)
        for number in range(len(results)):
            inspect(number, results[number])
        del results
        if self.variables and backward:
            mx.empty_cache()
            mx.autograd.backward(head, train_mode=case.training)
            for number, position in enumerate(self.variables, len(specs)):
                inspect(number, arrays[position].grad)

    def _head(self, number, spec):
        shape, dtype = spec
        return repeated(self._heads[number].astype(dtype), shape)

    def _on_reference(self, periods, backward=True):
        def widen(unit):
            return unit.astype(np.float64) if unit.dtype == self.case.dtype else unit

        found = []
        with _backend.use(reference), mx.cpu():
            self._run(periods, widen, lambda _, array: found.append(array.asnumpy()), backward)
        return found

    def shape(self, number, periods):
        """Give the shape of a result or gradient."""
        first, second = (np.array(arrays[number].shape, int) for arrays in self._small)
        return tuple((first + (periods - FEW) * (second - first)).tolist())

    def predict(self, number, periods, *indices):
        first, second = (np.atleast_1d(arrays[number]) for arrays in self._small)
        steps = np.subtract(second.shape, first.shape)

        def read(small, missing):
            """Take the missing periods out of the middle of each long axis."""
            folded = [
                index - step * np.clip((index - (size - step) // 2) // step, 0, missing)
                if step
                else index
                for index, size, step in zip(indices, small.shape, steps, strict=True)
            ]
            return small[tuple(folded)].astype(np.float64)

        before, after = read(first, periods - FEW), read(second, periods - FEW - 1)
        return before + (periods - FEW) * np.where(after == before, 0, after - before)

    def is_predictable(self):
        """Tell whether the two small calls predict a third."""
        periods = FEW + 4
        for number, found in enumerate(self._on_reference(periods)):
            if found.shape != self.shape(number, periods):
                return False
            predicted = self.predict(number, periods, *np.indices(found.shape or (1,)))
            if not np.allclose(found, predicted, rtol=1e-9, atol=1e-9):
                return False
        return True

    def largest(self, periods):
        results = (self.shape(number, periods) for number in range(self.result_count))
        return max(map(math.prod, (*self._call(periods)[0], *results)))

    def periods_for(self, boundary):
        if self.case.length:
            return self.case.length // self.case.period
        low, high = FEW + 1, past(int(boundary * self.case.boundaries))
        target = high
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if self.largest(middle) >= target else (middle + 1, high)
        return low

    def array_bytes(self, periods):
        """Count the inputs, the gradients, and the results or else their head gradients."""
        dtype, shapes = np.dtype(self.case.dtype), self._call(periods)[0]
        total = sum(nbytes(x, unit.dtype) for x, unit in zip(shapes, self.units, strict=True))
        for number, small in enumerate(self._small[0]):
            stored = dtype if small.dtype == np.float64 else small.dtype
            total += nbytes(self.shape(number, periods), stored)
        return total + self.case.temporaries * self.largest(periods) * dtype.itemsize

    def check(self, periods, boundary):
        tolerance = TOLERANCES[np.dtype(self.case.dtype).name] * self.case.roundings

        def inspect(number, array):
            what = f"result {number}"
            if number >= self.result_count:
                what = f"the gradient of input {self.variables[number - self.result_count]}"
            assert array.shape == self.shape(number, periods), f"{what} has shape {array.shape}"
            assert_sampled(
                array, lambda *at: self.predict(number, periods, *at), boundary, tolerance, what
            )

        self._run(periods, lambda unit: unit, inspect)


def check(case, budget, boundary, steering=None):
    """Run a case past `boundary`, under a context manager that steers the planner if given."""
    model = Model(case)
    periods = model.periods_for(boundary)
    budget(model.array_bytes(periods), model.largest(periods))
    with steering or contextlib.nullcontext():
        model.check(periods, boundary)
