"""The frame of the built-in optimizers, which each add the update of one parameter."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from mxops._base.errors import MXNetError, blame
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._frontend.export import adopt, require_array
from mxops._ops.creation import filled
from mxops._ops.optimizers.forms import Rule
from mxops._ops.optimizers.stepping import apply
from mxops.optimizer._base import Index, Optimizer, as_lists


def zeros_like(weight: Array, shape: Shape | None = None) -> Any:
    zeros = filled(weight.shape if shape is None else shape, 0, weight._dtype, weight._device)
    return adopt(zeros, type(weight))


def limit(bound: float | None) -> float:
    """Give a bound as the rules take it, to which a negative one is none."""
    return float(bound) if bound else -1.0


class Parameter(NamedTuple):
    """One parameter at its `t`-th update."""

    key: Index
    weight: Any
    grad: Any
    state: Any
    master: Any  # the weight in float32, or None
    lr: float
    wd: float
    t: int

    @property
    def full(self) -> Any:
        return self.weight if self.master is None else self.master


class Builtin(Optimizer):
    """Updates a weight, its master and its state in one pass over them."""

    _STATES: ClassVar[int] = 0

    def create_state(self, index: Index, weight: Any) -> Any:
        states = tuple(zeros_like(weight) for _ in range(self._STATES))
        return states if len(states) > 1 else states[0] if states else None

    def step(self, indices: Any, weights: Any, grads: Any, states: Any) -> None:
        self._update_impl(indices, weights, grads, states)

    def update_multi_precision(self, index: Index, weight: Any, grad: Any, state: Any) -> None:
        cls = type(self)
        if cls.update is not Optimizer.update:  # a subclass's, which takes one parameter at a time
            for one in zip(*as_lists(index, weight, grad, state), strict=True):
                super().update_multi_precision(*one)
        elif cls.step is not Builtin.step or cls.fused_step is not Optimizer.fused_step:
            super().update_multi_precision(index, weight, grad, state)
        else:
            self._update_impl(index, weight, grad, state, self.multi_precision)

    def _begin(self, indices: Sequence[Index]) -> tuple[list[float], list[float]]:
        """Count an update, and give its rates and decays by the methods that MXNet would call."""
        self._update_count(indices)
        if self.aggregate_num:
            return self._get_lrs(indices), self._get_wds(indices)
        return list(map(self._get_lr, indices)), list(map(self._get_wd, indices))

    def _update_impl(
        self, indices: Any, weights: Any, grads: Any, states: Any, multi_precision: bool = False
    ) -> None:
        indices, weights, grads, states = as_lists(indices, weights, grads, states)
        lrs, wds = self._begin(indices)
        counts = self._index_update_count
        for index, weight, grad, state, lr, wd in zip(
            indices, weights, grads, states, lrs, wds, strict=True
        ):
            master = None
            try:
                if not (isinstance(weight, Array) and isinstance(grad, Array)):
                    require_array("weight", weight, Array)
                    require_array("grad", grad, Array)
                if multi_precision:
                    master, state = self._master_and_state(weight, state)
                t = counts[index]
                self._step(Parameter(index, weight, grad, state, master, float(lr), float(wd), t))
            except (MXNetError, MemoryError) as error:
                name = self.idx2name.get(index, index)
                raise blame(f"{type(self).__name__}, updating {name!r}", error) from None

    def _step(self, p: Parameter) -> None:
        raise NotImplementedError

    def _apply(self, rule: Rule, p: Parameter, state: Any, **settings: Any) -> None:
        """Run a rule on `state`, with `settings` added to or replacing the usual ones."""
        states: Sequence[Array] = (state,) if isinstance(state, Array) else state or ()
        usual = {
            "lr": p.lr,
            "wd": p.wd,
            "rescale_grad": float(self.rescale_grad),
            "clip_gradient": limit(self.clip_gradient),
        }
        apply(rule, p.weight, p.grad, states, p.master, tuple((usual | settings).items()))
