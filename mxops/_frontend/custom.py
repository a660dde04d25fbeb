"""The `Custom` operator, which runs classes that a user has registered with `mx.operator`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from mxops._base import blocks
from mxops._base.attributes import parse_shape
from mxops._base.devices import ABSTRACT, Context, current_context
from mxops._base.dtypes import parse_dtype
from mxops._base.errors import ArgumentError, ArgumentTypeError, MXNetError, UnsupportedError
from mxops._core import tape
from mxops._core.array import Array, Spec, alias, require_together, spec_of
from mxops._core.backprop import hold
from mxops._core.primitive import abstract
from mxops._core.registry import operator
from mxops._core.storage import allocate, copy_of
from mxops._core.tape import Node, Saved
from mxops._frontend.array import FrontArray
from mxops._frontend.export import Arguments, adopt, require_array
from mxops._io.params import DTYPES

PROPS: dict[str, Callable[..., Any]] = {}  # by `op_type`
_DTYPE_NUMBERS = {dtype: number for number, dtype in enumerate(DTYPES)}


@contextlib.contextmanager
def _user_code(op_type: str) -> Iterator[None]:
    """Whatever goes wrong becomes an `MXNetError`, whose traceback leads to the user's line."""
    try:
        yield
    except (MXNetError, MemoryError):
        raise
    except Exception as error:
        failure = MXNetError(f"{op_type} raised {type(error).__name__}: {error}")
        raise failure.with_traceback(error.__traceback__) from None


def make_prop(op_type: str, attributes: Mapping[str, Any]) -> Any:
    """Make the registered `CustomOpProp`. As in MXNet, it is given each attribute as text."""
    if not isinstance(op_type, str) or op_type not in PROPS:
        raise ArgumentError(f"op_type {op_type!r} is not registered; there are {sorted(PROPS)}")
    with _user_code(op_type):
        return PROPS[op_type](**{key: str(value) for key, value in attributes.items()})


def _ordered_inputs(prop: Any, data: Sequence[Array], named: dict[str, Array]) -> dict[str, Array]:
    names = [*prop.list_arguments(), *prop.list_auxiliary_states()]
    if len(data) > len(names) or set(named) != set(names[len(data) :]):
        raise ArgumentTypeError(
            f"needs the arrays {names}, got {len(data)} by position and {list(named)} by name"
        )
    return {name: data[i] if i < len(data) else named[name] for i, name in enumerate(names)}


def _inferred(method: str, answer: Any, counts: Sequence[int]) -> list[Any]:
    """Check the lists for arguments, outputs and states, and join them with the outputs last."""
    groups = [*answer, ()] if len(answer) == 2 else list(answer)
    if list(map(len, groups)) != list(counts):
        raise ArgumentError(
            f"{method} must describe {counts[0]} arguments, {counts[1]} outputs and "
            f"{counts[2]} auxiliary states, got {answer!r}"
        )
    return [*groups[0], *groups[2], *groups[1]]


def _output_specs(prop: Any, inputs: dict[str, Array]) -> list[Spec]:
    arguments = list(inputs.values())[: len(prop.list_arguments())]
    counts = len(arguments), len(prop.list_outputs()), len(inputs) - len(arguments)
    shapes = _inferred("infer_shape", prop.infer_shape([list(x.shape) for x in arguments]), counts)
    dtypes = _inferred("infer_type", prop.infer_type([x._dtype.type for x in arguments]), counts)
    specs = [
        (parse_shape("an inferred shape", shape), parse_dtype(dtype, name="an inferred dtype"))
        for shape, dtype in zip(shapes, dtypes, strict=True)
    ]
    for (name, array), (shape, dtype) in zip(inputs.items(), specs, strict=False):
        if spec_of(array) != (shape, dtype):
            raise ArgumentError(
                f"{name} must be {dtype} of shape {shape}, "
                f"got {array._dtype} of shape {array.shape}"
            )
    return specs[len(inputs) :]


def _zeros(spec: Spec, device: Context) -> Array:
    """Allocate afresh: the user's own operators must not meet a buffer lent by `out=`."""
    zeros = Array(allocate(*spec, device), device)
    blocks.assign(zeros._data, 0)
    return zeros


def _lent(arrays: Sequence[Array | None], cls: type[Array]) -> list[Any]:
    return [None if array is None else adopt(alias(array), cls) for array in arrays]


@operator("Custom")
def custom(op_type: str, *data: Array, **kwargs: Any) -> Array | list[Array]:
    """Run a registered operator on its arguments and then its auxiliary states."""
    named = {key: kwargs.pop(key) for key in list(kwargs) if isinstance(kwargs[key], Array)}
    prop = make_prop(op_type, kwargs)
    with _user_code(op_type):
        inputs = _ordered_inputs(prop, data, named)
        for name, array in inputs.items():
            require_array(name, array, Array)
        specs = _output_specs(prop, inputs)
        if any(array._device is ABSTRACT for array in inputs.values()):
            results = list(map(abstract, specs))
        else:
            require_together(**inputs)
            results = _run(op_type, prop, list(inputs.values()), specs)
    return results[0] if len(results) == 1 else results


def op_type_first(args: Arguments, kwargs: dict[str, Any], out: Any) -> Arguments:
    """Adapt MXNet's call, in which `op_type` is a keyword."""
    if "op_type" not in kwargs:
        raise ArgumentTypeError("op_type is required, as a keyword")
    return kwargs.pop("op_type"), *args


def _run(op_type: str, prop: Any, inputs: list[Array], specs: list[Spec]) -> list[Array]:
    device = inputs[0]._device if inputs else current_context()
    count, cls = len(prop.list_arguments()), FrontArray._default_class()
    arguments, states = inputs[:count], inputs[count:]
    outputs = [_zeros(spec, device) for spec in specs]
    with tape.scope(recording=False, training=None), device:
        dtypes = [_DTYPE_NUMBERS.get(x._dtype, x._dtype) for x in inputs]
        op = prop.create_operator(device, [list(x.shape) for x in inputs], dtypes)
        op.forward(
            is_train=tape.state.training,
            req=["write"] * len(outputs),
            in_data=_lent(arguments, cls),
            out_data=_lent(outputs, cls),
            aux=_lent(states, cls),
        )
    if tape.state.recording and any(map(tape.live_edge, arguments)):
        node = _Call(op_type, prop, op, cls, arguments, outputs, states)
        for position, array in enumerate(outputs):
            array._edge = (node, position)
    return outputs


class _Call(Node):
    """A recorded call. It keeps only the values that the operator declares it needs."""

    __slots__ = ("_arguments", "_class", "_device", "_op", "_op_type", "_saved", "_states")

    def __init__(
        self,
        op_type: str,
        prop: Any,
        op: Any,
        cls: type[Array],
        arguments: list[Array],
        outputs: list[Array],
        states: list[Array],
    ) -> None:
        super().__init__(list(map(spec_of, outputs)), list(map(tape.live_edge, arguments)))
        self._op_type, self._op, self._class = op_type, op, cls
        self._arguments, self._device = list(map(spec_of, arguments)), arguments[0]._device
        self._states = list(map(alias, states))
        first, middle = len(outputs), len(outputs) + len(arguments)
        numbers = list(range(middle + first))  # for the gradients, the arguments and the outputs
        needed = prop.declare_backward_dependency(
            numbers[:first], numbers[first:middle], numbers[middle:]
        )
        self._saved = [
            Saved(array, None) if number in needed else None
            for number, array in enumerate(arguments + outputs, first)
        ]

    @property
    def name(self) -> str:
        return self._op_type

    def backward(
        self, gradients: Sequence[Array | None], wanted: Sequence[int]
    ) -> Sequence[Array | None]:
        device, cls, count = self._device, self._class, len(self._arguments)
        values = _lent([saved.restore() if saved else None for saved in self._saved], cls)
        heads = [  # copies, since the tape's may be on other paths too
            _zeros(spec, device) if g is None else Array(copy_of(g._data), device)
            for g, spec in zip(gradients, self.outputs, strict=True)
        ]
        results = [_zeros(spec, device) for spec in self._arguments]
        with _user_code(self.name), tape.scope(recording=False, training=None), device:
            self._op.backward(
                req=["write" if position in wanted else "null" for position in range(count)],
                out_grad=_lent(heads, cls),
                in_data=values[:count],
                out_data=values[count:],
                in_grad=_lent(results, cls),
                aux=_lent(self._states, cls),
            )
        for result in results:
            hold(result)
        if tape.state.recording:
            sources = [*self.parents, *(tape.live_edge(g) for g in gradients if g is not None)]
            node = _Undifferentiable(self._arguments, sources)
            for position, result in enumerate(results):
                result._edge = (node, position)
        return results

    def release(self) -> None:
        super().release()
        self._op, self._saved, self._states = None, [], []


class _Undifferentiable(Node):
    __slots__ = ()
    name = "Custom"

    def backward(
        self, gradients: Sequence[Array | None], wanted: Sequence[int]
    ) -> Sequence[Array | None]:
        raise UnsupportedError("a custom operator has no second derivative; use autograd.Function")
