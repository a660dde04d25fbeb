"""What every optimizer has: rates and decays for each parameter, counts, and master weights."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, TypeVar

from mxops._base.dtypes import FLOAT32, accumulator
from mxops._base.errors import ArgumentError, ArgumentTypeError, MXNetError, UnsupportedError
from mxops._base.modes import current as current_modes

Index = Any  # a parameter's number or name
Class = TypeVar("Class", bound=type)


class _ScheduledError(MXNetError, UserWarning):
    """The rate is the scheduler's to set. MXNet raises a `UserWarning` for this."""


def is_half(weight: Any) -> bool:
    return bool(accumulator(weight._dtype) != weight._dtype)


def as_lists(index: Index, *others: Any) -> tuple[Any, ...]:
    """Give the arguments of an update as lists, whether it is for one parameter or for several."""
    if not isinstance(index, (list, tuple)):
        return [index], *[[value] for value in others]
    for values in others:
        if not isinstance(values, (list, tuple)) or len(values) != len(index):
            raise ArgumentError(f"the indices {index} need a list each of as many arrays")
    return index, *others


class Optimizer:
    """Updates weights from their gradients.

    A subclass defines `create_state`, and either `update` for one parameter or, as in MXNet 2.0,
    `step` for lists of them. With `aggregate_num` above 0, `update` gets lists too.
    """

    opt_registry: ClassVar[dict[str, type[Optimizer]]] = {}
    aggregate_num = 0
    use_fused_step = False
    _DECAYED: ClassVar[tuple[str, ...]] = ("_weight", "_gamma")
    _MASTER_AT: ClassVar[int] = 0  # where a master weight is in its pair with the state

    def __init__(
        self,
        rescale_grad: float = 1.0,
        param_idx2name: Mapping[Index, str] | None = None,
        wd: float = 0.0,
        clip_gradient: float | None = None,
        learning_rate: float | None = None,
        lr_scheduler: Any = None,
        sym: Any = None,
        begin_num_update: int = 0,
        multi_precision: bool = False,
        param_dict: Mapping[Index, Any] | None = None,
        aggregate_num: int | None = None,
        use_fused_step: bool | None = None,
    ) -> None:
        if not isinstance(param_idx2name, (Mapping, type(None))):
            raise ArgumentTypeError(f"param_idx2name must be a dict, got {param_idx2name!r:.80}")
        self.rescale_grad, self.wd, self.clip_gradient = rescale_grad, wd, clip_gradient
        self.lr_scheduler = lr_scheduler
        self.lr: Any = 0.01 if learning_rate is None and lr_scheduler is None else learning_rate
        if lr_scheduler is not None and learning_rate is not None:
            lr_scheduler.base_lr = learning_rate
        self.begin_num_update = self.num_update = begin_num_update
        self._all_index_update_counts: dict[int, dict[Index, int]] = {0: {}}
        self._index_update_count = self._all_index_update_counts[0]
        self.multi_precision = multi_precision
        self.aggregate_num = type(self).aggregate_num if aggregate_num is None else aggregate_num
        self.use_fused_step = bool(use_fused_step)
        self.idx2name = dict(param_idx2name or {})
        self.sym_info = () if sym is None else (sym.attr_dict(), sym.list_arguments())
        self.param_dict = param_dict or {}
        self.allow_np_array = current_modes().array
        self.set_lr_mult({})
        self.set_wd_mult({})

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "param_dict"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"param_dict": {}} | state)

    @staticmethod
    def register(klass: Class) -> Class:
        """Let `create` find a class by its name, in any case."""
        if not isinstance(klass, type):
            raise ArgumentTypeError(f"an optimizer to register must be a class, got {klass!r}")
        known, name = Optimizer.opt_registry, klass.__name__.lower()
        if name in known:
            warnings.warn(f"{klass!r} replaces {known[name]!r} as optimizer {name!r}", stacklevel=2)
        known[name] = klass
        return klass

    @staticmethod
    def create_optimizer(name: str, **kwargs: Any) -> Optimizer:
        """Make the optimizer that is registered under `name`."""
        known = Optimizer.opt_registry
        if not isinstance(name, str) or name.lower() not in known:
            raise ArgumentError(f"Cannot find optimizer {name!r} among {sorted(known)}")
        return known[name.lower()](**kwargs)

    # States and updates

    def create_state(self, index: Index, weight: Any) -> Any:
        """Give what `update` is to keep for a weight between calls."""
        return None

    def _has_master(self, weight: Any) -> bool:
        return self.multi_precision and is_half(weight)

    def create_state_multi_precision(self, index: Index, weight: Any) -> Any:
        """Give the state, paired with a float32 copy of a 16-bit weight if `multi_precision`."""
        if self._has_master(weight):
            master = weight.detach().astype(FLOAT32)
            state = self.create_state(index, master)
            return (state, master) if self._MASTER_AT else (master, state)
        if is_half(weight):
            warnings.warn(
                "Accumulating with float16 in optimizer can lose small updates; "
                "consider multi_precision=True",
                stacklevel=2,
            )
        return self.create_state(index, weight)

    def _master_and_state(self, weight: Any, state: Any) -> tuple[Any, Any]:
        if not self._has_master(weight):
            return None, state
        return state[self._MASTER_AT], state[1 - self._MASTER_AT]

    def step(self, indices: Any, weights: Any, grads: Any, states: Any) -> None:
        """Update a list of weights in place."""
        raise UnsupportedError(f"{type(self).__name__} must define update or step")

    def fused_step(self, indices: Any, weights: Any, grads: Any, states: Any) -> None:
        """What `update` calls in place of `step` if `use_fused_step` is set."""
        self.step(indices, weights, grads, states)

    def update(self, index: Index, weight: Any, grad: Any, state: Any) -> None:
        """Update a weight in place, or a list of them."""
        step = self.fused_step if self.use_fused_step else self.step
        step(*as_lists(index, weight, grad, state))

    def update_multi_precision(self, index: Index, weight: Any, grad: Any, state: Any) -> None:
        """Update with a state from `create_state_multi_precision`."""
        _, weights, grads, states = as_lists(index, weight, grad, state)
        if not any(map(self._has_master, weights)):
            self.update(index, weight, grad, state)
            return
        rows = []
        for w, g, s in zip(weights, grads, states, strict=True):
            master, own = self._master_and_state(w, s)
            rows.append((w, g, s) if master is None else (master, g.astype(FLOAT32), own))
        several = isinstance(index, (list, tuple))
        self.update(index, *(map(list, zip(*rows, strict=True)) if several else rows[0]))
        for w, (updated, _, _) in zip(weights, rows, strict=True):
            if updated is not w:
                w[...] = updated

    # Rates, decays and counts

    @property
    def learning_rate(self) -> Any:
        return self.lr if self.lr_scheduler is None else self.lr_scheduler(self.num_update)

    def set_learning_rate(self, lr: float) -> None:
        if self.lr_scheduler is not None:
            raise _ScheduledError("cannot set the learning rate of an optimizer with lr_scheduler")
        self.lr = lr

    def set_lr_scale(self, args_lrscale: Any) -> None:
        raise UnsupportedError("set_lr_scale was withdrawn from MXNet; use set_lr_mult")

    def _from_symbol(self, key: str) -> dict[Index, float]:
        attrs, names = self.sym_info or ({}, ())
        return {name: float(attrs[name][key]) for name in names if key in attrs.get(name, ())}

    def set_lr_mult(self, args_lr_mult: Mapping[Index, float]) -> None:
        """Scale the rates of parameters, by name or index, overriding the symbol's `lr_mult`."""
        self.lr_mult = {**self._from_symbol("__lr_mult__"), **args_lr_mult}

    def set_wd_mult(self, args_wd_mult: Mapping[Index, float]) -> None:
        """Scale the decays likewise. Of named parameters only weights and gammas start at 1."""
        spared = {name: 0.0 for name in self.idx2name.values() if not name.endswith(self._DECAYED)}
        self.wd_mult = {**spared, **self._from_symbol("__wd_mult__"), **args_wd_mult}

    def _set_current_context(self, device_id: int) -> None:
        """Count from now on for one device's copy of the weights."""
        self._index_update_count = self._all_index_update_counts.setdefault(device_id, {})

    _set_current_device = _set_current_context

    def _update_count(self, index: Index) -> None:
        counts = self._index_update_count
        for each in index if isinstance(index, (list, tuple)) else (index,):
            counts[each] = count = counts.get(each, self.begin_num_update) + 1
            if count > self.num_update:
                self.num_update = count

    def _multiplied(self, base: float, kind: str, indices: Sequence[Index]) -> list[float]:
        table, parameters = getattr(self, kind), self.param_dict
        values = []
        for index in indices:
            if index in parameters:
                values.append(base * getattr(parameters[index], kind))
            else:
                key = index if index in table else self.idx2name.get(index)
                values.append(base * table.get(key, 1))
        return values

    def _get_lrs(self, indices: Sequence[Index]) -> list[float]:
        return self._multiplied(self.learning_rate, "lr_mult", indices)

    def _get_lr(self, index: Index) -> float:
        return self._get_lrs([index])[0]

    def _get_wds(self, indices: Sequence[Index]) -> list[float]:
        return self._multiplied(self.wd, "wd_mult", indices)

    def _get_wd(self, index: Index) -> float:
        return self._get_wds([index])[0]


register = Optimizer.register
create = Optimizer.create_optimizer
