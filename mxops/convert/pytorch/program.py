"""Tracing a module with `torch.export`, and telling which inputs a trace holds for."""

from __future__ import annotations

import contextlib
import importlib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mxops._base.dtypes import FLOATS, DType, parse_dtype
from mxops._base.errors import ArgumentError, MissingExtraError, UnsupportedError
from mxops._base.geometry import Shape

Binding = Mapping[Any, Any]  # a value for each of a trace's symbolic sizes
_LONGEST_FORMULA = 64  # in terms


def library(module: str = "torch") -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"from_torch needs the torch extra: pip install 'mxops-ndarray[torch]' ({error})"
        ) from None


def dtype_of(tensor: Any) -> DType:
    name = str(tensor.dtype).removeprefix("torch.")
    try:
        return parse_dtype(name)
    except ArgumentError:
        raise UnsupportedError(f"tensors of {tensor.dtype} cannot be imported") from None


def values_of(tensor: Any) -> Any:
    """Give a tensor as a NumPy array with at least one axis."""
    if tensor.is_meta or tensor.layout != library().strided:
        raise UnsupportedError("sparse tensors, and those without values, cannot be imported")
    dtype, tensor = dtype_of(tensor), tensor.detach()
    wide = tensor.float() if dtype.name == "bfloat16" else tensor
    return np.atleast_1d(wide.numpy(force=True)).astype(dtype, copy=False)


class Slot(NamedTuple):
    """Stands for a tensor among a call's arguments."""

    shape: Shape
    dtype: DType


class Signature(NamedTuple):
    """A call's arguments, flattened, without the tensors' values."""

    leaves: tuple[Any, ...]
    nesting: Any

    @property
    def slots(self) -> list[Slot]:
        return [leaf for leaf in self.leaves if isinstance(leaf, Slot)]

    def with_batch(self, size: int) -> Signature:
        """Give the same call with another size for each leading axis of 1."""
        leaves = (
            Slot((size, *x.shape[1:]), x.dtype)
            if isinstance(x, Slot) and x.shape[:1] == (1,)
            else x
            for x in self.leaves
        )
        return Signature(tuple(leaves), self.nesting)

    def with_floats_of(self, other: Signature) -> Signature:
        """Give the same call, with each float dtype as it is in the same place of another."""
        leaves = list(self.leaves)
        for at, (x, y) in enumerate(zip(leaves, other.leaves, strict=False)):
            if isinstance(x, Slot) and isinstance(y, Slot) and {x.dtype, y.dtype} <= FLOATS:
                leaves[at] = Slot(x.shape, y.dtype)
        return Signature(tuple(leaves), self.nesting)

    def without_sizes(self) -> Signature:
        leaves = ((len(x.shape), x.dtype) if isinstance(x, Slot) else x for x in self.leaves)
        return Signature(tuple(leaves), self.nesting)


@contextlib.contextmanager
def _in_mode(module: Any, training: bool) -> Iterator[None]:
    """Switch a module's mode for a while. One in training keeps the parts that are frozen."""
    before = {part: part.training for part in module.modules()}
    try:
        if not (training and module.training):
            module.train(training)
        yield
    finally:
        for part, flag in before.items():
            part.training = flag


class _UnwieldyError(Exception):
    """A size's formula has grown so long that tracing would take minutes, or never end."""


def _require_short_formulas(part: Any, inputs: Any, output: Any) -> None:
    for size in output.shape if isinstance(output, library().Tensor) else ():
        terms = () if isinstance(size, int) else library("sympy").preorder_traversal(size.node.expr)
        if len(list(terms)) > _LONGEST_FORMULA:
            raise _UnwieldyError


def _exported(module: Any, signature: Signature, training: bool, open_axes: int | None) -> Any:
    """Trace with that many leading axes open, or with None all."""
    torch = library()
    device = next((x.device for x in (*module.parameters(), *module.buffers())), None)
    sizes, leaves = torch.export.ShapesCollection(), list(signature.leaves)
    for position, leaf in enumerate(leaves):
        if isinstance(leaf, Slot):
            tensor = torch.empty(leaf.shape, dtype=getattr(torch, leaf.dtype.name), device=device)
            sizes[tensor] = dict.fromkeys(range(tensor.ndim)[:open_axes], torch.export.Dim.AUTO)
            leaves[position] = tensor
    args = signature.nesting.unflatten(leaves)
    try:
        with _in_mode(module, training), torch.enable_grad(), contextlib.ExitStack() as stack:
            stack.enter_context(warnings.catch_warnings())
            warnings.simplefilter("ignore")  # which are about torch.export's own workings
            for part in module.modules() if open_axes is None else ():
                stack.enter_context(part.register_forward_hook(_require_short_formulas))
            return torch.export.export(module, args, dynamic_shapes=sizes, strict=False)
    except _UnwieldyError:
        raise
    except Exception as error:  # the module's own code can raise anything
        shapes = ", ".join(f"{slot.dtype}{list(slot.shape)}" for slot in signature.slots)
        raise ArgumentError(
            f"torch.export cannot trace {type(module).__name__}({shapes})"
            f"{' in training mode' * training}: {str(error).strip():.1000}"
        ) from error


class Program:
    """A module's ATen graph in one mode. It holds for the sizes that take the same branches."""

    def __init__(self, module: Any, signature: Signature, training: bool, dynamic: bool) -> None:
        self.is_open = dynamic
        try:
            self.exported = _exported(module, signature, training, None if dynamic else 0)
        except _UnwieldyError:  # such as TensorFlow's padding gives, layer after layer
            self.exported, self.is_open = _exported(module, signature, training, 1), False
        self.training, self._form = training, signature.without_sizes()
        specs = self.exported.graph_signature.input_specs
        nodes = self.exported.graph.find_nodes(op="placeholder", sort=True)
        self.sources = dict(zip(nodes, specs, strict=True))
        given = [node for node, spec in self.sources.items() if spec.kind.name == "USER_INPUT"]
        pairs = zip(given, signature.leaves, strict=True)
        self.inputs = [node for node, leaf in pairs if isinstance(leaf, Slot)]
        fakes = [node.meta["val"] for node in self.inputs]
        self._sizes = [size for fake in fakes for size in fake.shape]
        self._conditions = _conditions(fakes[0].fake_mode.shape_env)

    def binding_of(self, signature: Signature) -> Binding:
        given = (library("sympy").Integer(n) for slot in signature.slots for n in slot.shape)
        pairs = zip(self._sizes, given, strict=True)
        # `_expr` is a size's own symbol, even if tracing found that it must equal something else.
        return {size.node._expr: n for size, n in pairs if not isinstance(size, int)}

    def bind(self, signature: Signature) -> Binding | None:
        """Give the symbolic sizes their values, or None if the trace does not hold for a call."""
        if signature.without_sizes() != self._form:
            return None
        binding = self.binding_of(signature)
        sizes = [x if isinstance(x, int) else x.node.expr.xreplace(binding) for x in self._sizes]
        fits = (
            sizes == [n for slot in signature.slots for n in slot.shape]
            and all(n >= 2 for n in binding.values())  # which a trace assumes of a symbolic size
            and all(_holds(condition, binding) for condition in self._conditions)
        )
        return binding if fits else None

    def fixes_batch(self, pins: set[Any]) -> bool:
        """Tell whether a graph with these pins depends on the size of a leading axis."""
        leading = [x.meta["val"].shape[0] for x in self.inputs if x.meta["val"].ndim]
        varying = {size.node.expr for size in leading if not isinstance(size, int)}
        return not any(x.free_symbols for x in varying) or bool(varying & pins)


def _conditions(shape_env: Any) -> Sequence[Any]:
    deferred = (x for listed in shape_env.deferred_runtime_asserts.values() for x in listed)
    return [x.expr for x in (*shape_env.guards, *deferred)]


def _holds(condition: Any, binding: Binding) -> bool:
    try:
        value = condition.xreplace(binding)
    except ZeroDivisionError:
        return False
    return bool(value.free_symbols or value)  # what depends on values is refused by the walk
