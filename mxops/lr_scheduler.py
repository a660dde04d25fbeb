"""Learning rates that depend on the number of updates made."""

from __future__ import annotations

import itertools
import logging
import math
from collections.abc import Sequence

from mxops._base.attributes import parse_choice, parse_int
from mxops._base.errors import ArgumentError, UnsupportedError

__all__ = [
    "CosineScheduler",
    "FactorScheduler",
    "LRScheduler",
    "MultiFactorScheduler",
    "PolyScheduler",
]

_CHANGED = "Update[%d]: Change learning rate to %0.5e"
_ARRIVED = "Update[%d]: now learning rate arrived at %0.5e, will not change in the future"


class LRScheduler:
    """Maps a count of updates to a rate. An optimizer's `learning_rate` replaces `base_lr`.

    A warm-up rises from `warmup_begin_lr` to the `base_lr` given here, or stays "constant".
    """

    def __init__(
        self,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        if warmup_begin_lr > base_lr:
            raise ArgumentError(f"warmup_begin_lr, {warmup_begin_lr}, is above base_lr, {base_lr}")
        self.base_lr = self.warmup_final_lr = base_lr
        self.warmup_steps = parse_int("warmup_steps", warmup_steps, minimum=0)
        self.warmup_begin_lr = warmup_begin_lr
        self.warmup_mode = parse_choice("warmup_mode", warmup_mode, ("linear", "constant"))

    def get_warmup_lr(self, num_update: int) -> float:
        if num_update >= self.warmup_steps:
            raise ArgumentError(f"update {num_update} is past the {self.warmup_steps} of warm-up")
        if self.warmup_mode == "constant":
            return self.warmup_begin_lr
        rise = self.warmup_final_lr - self.warmup_begin_lr
        return self.warmup_begin_lr + rise * num_update / self.warmup_steps

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        self._advance(num_update)
        return self.base_lr

    def _advance(self, num_update: int) -> None:
        """Bring `base_lr` up to date."""
        raise UnsupportedError(f"{type(self).__name__} must define __call__")


def _checked_factor(factor: float, first_step: float) -> float:
    if first_step < 1:
        raise ArgumentError(f"step must be at least 1, got {first_step}")
    if factor > 1:
        raise ArgumentError(f"factor must be at most 1, got {factor}")
    return factor


class FactorScheduler(LRScheduler):
    """Multiplies the rate by `factor` after every `step` updates, down to `stop_factor_lr`."""

    def __init__(
        self,
        step: int,
        factor: float = 1,
        stop_factor_lr: float = 1e-8,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        self.step, self.factor = step, _checked_factor(factor, step)
        self.stop_factor_lr, self.count = stop_factor_lr, 0

    def _advance(self, num_update: int) -> None:
        while self.count + self.step < num_update:
            self.count += self.step
            lowered = self.base_lr * self.factor
            self.base_lr = max(lowered, self.stop_factor_lr)
            logging.info(_ARRIVED if lowered < self.base_lr else _CHANGED, num_update, self.base_lr)


class MultiFactorScheduler(LRScheduler):
    """Multiplies the rate by `factor` after each of the counts of updates in `step`."""

    def __init__(
        self,
        step: Sequence[int],
        factor: float = 1,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        listed = isinstance(step, Sequence) and len(step) > 0
        if not listed or any(a >= b for a, b in itertools.pairwise(step)):
            raise ArgumentError(f"step must be a list of increasing counts, got {step!r}")
        self.step, self.factor = step, _checked_factor(factor, step[0])
        self.cur_step_ind = self.count = 0

    def _advance(self, num_update: int) -> None:
        for step in self.step[self.cur_step_ind :]:
            if num_update <= step:
                break
            self.count, self.cur_step_ind = step, self.cur_step_ind + 1
            self.base_lr *= self.factor
            logging.info(_CHANGED, num_update, self.base_lr)


class _Descent(LRScheduler):
    """Falls from the `base_lr` given here to `final_lr`, which it reaches at `max_update`."""

    def __init__(
        self,
        max_update: int,
        base_lr: float = 0.01,
        final_lr: float = 0,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        self.base_lr_orig, self.final_lr = base_lr, final_lr
        self.max_update = parse_int("max_update", max_update, minimum=1)
        self.max_steps = self.max_update - self.warmup_steps

    def _advance(self, num_update: int) -> None:
        done = (num_update - self.warmup_steps) / self.max_steps if self.max_steps > 0 else 1
        height = self._height(min(done, 1))
        self.base_lr = self.final_lr + (self.base_lr_orig - self.final_lr) * height

    def _height(self, done: float) -> float:
        raise NotImplementedError


class PolyScheduler(_Descent):
    """Falls to `final_lr` as the share of `max_update` that is left, to the power `pwr`."""

    def __init__(
        self,
        max_update: int,
        base_lr: float = 0.01,
        pwr: float = 2,
        final_lr: float = 0,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(max_update, base_lr, final_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        self.power = pwr

    def _height(self, done: float) -> float:
        return math.pow(1 - done, self.power)


class CosineScheduler(_Descent):
    """Falls to `final_lr` along half a cosine wave, which ends at `max_update`."""

    def _height(self, done: float) -> float:
        return (1 + math.cos(math.pi * done)) / 2
