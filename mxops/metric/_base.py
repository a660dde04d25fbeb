"""The base of all metrics, and ways of making and combining them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy

from mxops import registry
from mxops._backend.interface import Buffer
from mxops._base.errors import ArgumentError, IndexingError, UnsupportedError
from mxops._frontend.array import FrontArray

Names = Sequence[str] | None
Result = tuple[Any, Any]  # a name and a value, or a list of each


def check_label_shapes(labels: Any, preds: Any, wrap: bool = False, shape: bool = False) -> Result:
    """Require equal lengths, or with `shape` equal shapes. `wrap` puts a lone array in a list."""
    sizes = (labels.shape, preds.shape) if shape else (len(labels), len(preds))
    if sizes[0] != sizes[1]:
        raise ArgumentError(
            f"Shape of labels {sizes[0]} does not match shape of predictions {sizes[1]}"
        )
    labels, preds = ([x] if wrap and isinstance(x, FrontArray) else x for x in (labels, preds))
    return labels, preds


def on_host(arrays: Any) -> list[Buffer]:
    """Give the values of one array or of a list of them, to be read only."""
    listed = [arrays] if hasattr(arrays, "shape") else arrays
    values = [x._host_values() if isinstance(x, FrontArray) else numpy.asarray(x) for x in listed]
    return [numpy.atleast_1d(x) for x in values]


def pairs(labels: Any, preds: Any) -> Iterator[tuple[Buffer, Buffer]]:
    return zip(*check_label_shapes(on_host(labels), on_host(preds)), strict=True)


def _chosen(arrays: Mapping[str, Any], names: Names) -> list[Any]:
    if missing := [name for name in names or () if name not in arrays]:
        raise ArgumentError(f"the metric needs {missing}, but there are only {list(arrays)}")
    return list(arrays.values()) if names is None else [arrays[name] for name in names]


def _listed(result: Result) -> tuple[list[Any], list[Any]]:
    names, values = (x if isinstance(x, list) else [x] for x in result)
    return names, values


class EvalMetric:
    """A mean over batches: a subclass's `update` adds to `sum_metric` and `num_inst`.

    With `has_global_stats=True` it also adds to `global_sum_metric` and `global_num_inst`, which
    outlast `reset_local`. Other keywords are kept for `get_config`.
    """

    def __init__(
        self, name: Any, output_names: Names = None, label_names: Names = None, **kwargs: Any
    ) -> None:
        self.name: Any = str(name)
        self.output_names, self.label_names = output_names, label_names
        self._has_global_stats = kwargs.pop("has_global_stats", False)
        self._kwargs = kwargs
        self.reset()

    def __str__(self) -> str:
        return f"EvalMetric: {dict(self.get_name_value())}"

    def get_config(self) -> dict[str, Any]:
        """Give the keywords from which `create` makes this metric again."""
        names = {"output_names": self.output_names, "label_names": self.label_names}
        return {**self._kwargs, "metric": type(self).__name__, "name": self.name, **names}

    def update_dict(self, label: Mapping[str, Any], pred: Mapping[str, Any]) -> None:
        """Update from the arrays that `label_names` and `output_names` pick, or from all."""
        self.update(_chosen(label, self.label_names), _chosen(pred, self.output_names))

    def update(self, labels: Any, preds: Any) -> None:
        """Count a batch, given as two arrays or as two lists of them."""
        raise UnsupportedError(f"{type(self).__name__} must define update")

    def reset(self) -> None:
        self.num_inst: Any = 0
        self.sum_metric: Any = 0.0
        self.global_num_inst: Any = 0
        self.global_sum_metric: Any = 0.0

    def reset_local(self) -> None:
        """Restart what `get` gives, but not what `get_global` gives."""
        self.num_inst, self.sum_metric = 0, 0.0

    def _add(self, total: Any, count: Any) -> None:
        self.sum_metric += total
        self.num_inst += count
        self.global_sum_metric += total
        self.global_num_inst += count

    def _value(self, total: Any, count: Any) -> Any:
        return math.nan if count == 0 else total / count

    def get(self) -> Result:
        """Give the name and the value, which is NaN before any update."""
        return self.name, self._value(self.sum_metric, self.num_inst)

    def get_global(self) -> Result:
        if not self._has_global_stats:
            return self.get()
        return self.name, self._value(self.global_sum_metric, self.global_num_inst)

    def get_name_value(self) -> list[Result]:
        return list(zip(*_listed(self.get()), strict=False))

    def get_global_name_value(self) -> list[Result]:
        if not self._has_global_stats:
            return self.get_name_value()
        return list(zip(*_listed(self.get_global()), strict=False))


register: Callable[..., Any] = registry.get_register_func(EvalMetric, "metric")
alias: Callable[..., Any] = registry.get_alias_func(EvalMetric, "metric")
_create = registry.get_create_func(EvalMetric, "metric")


def create(metric: Any, *args: Any, **kwargs: Any) -> Any:
    """Make a metric of a name, a config, a function `(label, pred)`, or a list of these."""
    if isinstance(metric, (list, tuple)):
        return CompositeEvalMetric([create(each, *args, **kwargs) for each in metric])
    if callable(metric) and not isinstance(metric, EvalMetric):
        return CustomMetric(metric, *args, **kwargs)
    return _create(metric, *args, **kwargs)


class Builtin(EvalMetric):
    """Keeps global statistics, and its settings as attributes. `_measure` sums up one pair."""

    def __init__(self, name: str, output_names: Names, label_names: Names, **settings: Any) -> None:
        vars(self).update(settings)
        super().__init__(name, output_names, label_names, has_global_stats=True, **settings)

    def update(self, labels: Any, preds: Any) -> None:
        for label, pred in pairs(labels, preds):
            with numpy.errstate(all="ignore"):
                total, count = self._measure(label, pred)
            self._add(float(total), count)

    def _measure(self, label: Buffer, pred: Buffer) -> tuple[Any, int]:
        raise NotImplementedError


def _joined(results: Iterable[Result]) -> Result:
    names: list[Any] = []
    values: list[Any] = []
    for name, value in results:
        names += [name] if isinstance(name, str) else name
        values += [value] if isinstance(name, str) and not isinstance(value, list) else value
    return names, values


@register
@alias("composite")
class CompositeEvalMetric(EvalMetric):
    """Several metrics, updated together."""

    metrics: Any = ()

    def __init__(
        self,
        metrics: Iterable[Any] | None = None,
        name: str = "composite",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=True)
        self.metrics = [create(metric) for metric in metrics or ()]

    def add(self, metric: Any) -> None:
        self.metrics.append(create(metric))

    def get_metric(self, index: int) -> Any:
        if not -len(self.metrics) <= index < len(self.metrics):
            raise IndexingError(f"there is no metric {index} among {len(self.metrics)}")
        return self.metrics[index]

    def update_dict(self, labels: Mapping[str, Any], preds: Mapping[str, Any]) -> None:
        labels, preds = (
            {name: x for name, x in arrays.items() if names is None or name in names}
            for arrays, names in ((labels, self.label_names), (preds, self.output_names))
        )
        for metric in self.metrics:
            metric.update_dict(labels, preds)

    def update(self, labels: Any, preds: Any) -> None:
        for metric in self.metrics:
            metric.update(labels, preds)

    def reset(self) -> None:
        for metric in self.metrics:
            metric.reset()

    def reset_local(self) -> None:
        for metric in self.metrics:
            metric.reset_local()

    def get(self) -> Result:
        return _joined(metric.get() for metric in self.metrics)

    def get_global(self) -> Result:
        return _joined(metric.get_global() for metric in self.metrics)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"metrics": [each.get_config() for each in self.metrics]}


@register
class CustomMetric(EvalMetric):
    """The mean of `feval(label, pred)`, which takes NumPy arrays and may give `(sum, count)`."""

    def __init__(
        self,
        feval: Callable[[Any, Any], Any],
        name: str | None = None,
        allow_extra_outputs: bool = False,
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        if name is None:
            name = getattr(feval, "__name__", type(feval).__name__)
            name = f"custom({name})" if "<" in name else name
        super().__init__(name, output_names, label_names, has_global_stats=True)
        self._feval, self._allow_extra_outputs = feval, allow_extra_outputs

    def update(self, labels: Any, preds: Any) -> None:
        labels, preds = on_host(labels), on_host(preds)
        if not self._allow_extra_outputs:
            check_label_shapes(labels, preds)
        for label, pred in zip(labels, preds, strict=False):
            result = self._feval(label.copy(), pred.copy())
            self._add(*(result if isinstance(result, tuple) else (result, 1)))

    def get_config(self) -> dict[str, Any]:
        raise UnsupportedError("a CustomMetric holds a function, so it has no config")


def np(
    numpy_feval: Callable[[Any, Any], Any],
    name: str | None = None,
    allow_extra_outputs: bool = False,
) -> Any:
    """Make a metric of a function of two NumPy arrays, `(label, pred)`."""
    return CustomMetric(numpy_feval, name, allow_extra_outputs)
