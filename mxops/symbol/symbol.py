"""The `Symbol` class."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from mxops._base import modes
from mxops._base.attributes import SCALAR_TYPES, parse_choice
from mxops._base.devices import Context, current_context, require_same_device
from mxops._base.dtypes import parse_dtype
from mxops._base.errors import (
    ArgumentError,
    ArgumentTypeError,
    IndexingError,
    MXNetError,
    UnsupportedError,
    blame,
)
from mxops._frontend.files import blaming, parse_path
from mxops._graph import codec
from mxops._graph.inference import ShapeInference, infer_dtypes, require_agreement
from mxops._graph.nodes import (
    BARE_METADATA,
    Entry,
    Node,
    ordered,
    rebuilt,
    variables,
    with_underscores,
)
from mxops._graph.numpy_spellings import for_mxnet, from_mxnet
from mxops._graph.schema import schema_of
from mxops._io.atomic import replacing
from mxops._ops.internal import REVERSIBLE
from mxops.base import NotImplementedForSymbol
from mxops.executor import Executor, allocated
from mxops.symbol._composition import compose, only_entry

Inferred = tuple[Any, Any, Any]  # lists for the arguments, the outputs and the auxiliary states


def apply(op: str, hint: str, /, *args: Any, **kwargs: Any) -> Symbol:
    """Make a symbol of an operator's outputs. `hint` is the stem of its automatic name."""
    try:
        return Symbol(compose(schema_of(op), hint, args, kwargs).outputs)
    except MXNetError as error:
        raise blame(op, error) from None


def combine(operation: str, left: Any, right: Any) -> Any:
    """Apply an operation such as "plus" to two symbols of one shape, or to one and a number."""
    if isinstance(left, Symbol) and isinstance(right, Symbol):
        return apply(f"_{operation}", f"_{operation}", left, right)
    if isinstance(right, Symbol):
        left, right = right, left
        operation = f"r{operation}" if operation in REVERSIBLE else operation
    if not isinstance(right, SCALAR_TYPES):
        raise ArgumentTypeError(f"a Symbol cannot be combined with a {type(right).__name__}")
    is_test = "equal" in operation or operation in ("greater", "lesser")
    hint = f"_{operation}_scalar" if is_test or operation == "rpower" else f"_{operation}scalar"
    return apply(f"_{operation}_scalar", hint, left, scalar=right)


def _binary(operation: str, reflected: bool = False) -> Callable[[Any, Any], Any]:
    return lambda x, y: combine(operation, y, x) if reflected else combine(operation, x, y)


def _reshaping(op: str) -> Callable[..., Symbol]:
    def method(self: Symbol, *args: Any, inplace: bool = False, **kwargs: Any) -> Symbol:
        """Change the shape. `inplace` serves code written for arrays too."""
        return apply(op, op.lower(), self, *args, **kwargs)

    return method


def _for_arrays(name: str) -> Callable[..., NoReturn]:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedForSymbol(refuse, None)

    refuse.__name__ = name
    return refuse


def _shown(node: Node) -> dict[str, str]:
    bare = {key: node.attrs[f"__{key}__"] for key in BARE_METADATA if f"__{key}__" in node.attrs}
    return node.attrs | bare


def _past_cast(node: Node) -> list[Entry] | None:
    return node.inputs if node.op in ("amp_cast", "amp_multicast") else None


class Symbol:
    """Some outputs of a graph of operators."""

    __slots__ = ("__weakref__", "_heads")
    __array_priority__ = 1000.0
    __hash__ = object.__hash__

    def __init__(self, heads: Sequence[Entry]) -> None:
        self._heads = list(heads)

    __add__, __radd__ = _binary("plus"), _binary("plus", True)
    __sub__, __rsub__ = _binary("minus"), _binary("minus", True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", True)
    __truediv__, __rtruediv__ = _binary("div"), _binary("div", True)
    __mod__, __rmod__ = _binary("mod"), _binary("mod", True)
    __pow__, __rpow__ = _binary("power"), _binary("power", True)
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __lt__, __le__ = _binary("lesser"), _binary("lesser_equal")
    __eq__: Any = _binary("equal")
    __ne__: Any = _binary("not_equal")

    def __neg__(self) -> Any:
        return self * -1.0

    def __abs__(self) -> Symbol:
        return apply("abs", "abs", self)

    def __bool__(self) -> bool:
        raise NotImplementedForSymbol(self.__bool__, "bool")

    if TYPE_CHECKING:  # the package adds a method for most operators

        def __getattr__(self, name: str) -> Any: ...

    def astype(self, dtype: Any, **kwargs: Any) -> Symbol:
        return apply("Cast", "cast", self, dtype=dtype, **kwargs)

    flatten, expand_dims, squeeze = map(_reshaping, ("Flatten", "expand_dims", "squeeze"))
    asnumpy, asscalar, copy = map(_for_arrays, ("asnumpy", "asscalar", "copy"))
    backward, detach = map(_for_arrays, ("backward", "detach"))
    as_in_context, wait_to_read = map(_for_arrays, ("as_in_context", "wait_to_read"))

    # Structure

    @property
    def _node(self) -> Node | None:
        nodes = {entry.node for entry in self._heads}
        return nodes.pop() if len(nodes) == 1 else None

    @property
    def name(self) -> str | None:
        """The node's name, or None for a group of several."""
        return self._node.name if self._node else None

    def __repr__(self) -> str:
        names = ", ".join(entry.node.name for entry in self._heads)
        return f"<Symbol {self.name or f'group [{names}]'}>"

    def __len__(self) -> int:
        return len(self._heads)

    def __iter__(self) -> Iterator[Symbol]:
        return (Symbol([entry]) for entry in self._heads)

    def __getitem__(self, index: int | str | slice) -> Symbol:
        """Choose outputs by position or by name."""
        if isinstance(index, slice):
            return Symbol(self._heads[index])
        if isinstance(index, str):
            found = [entry for entry in self._heads if entry.name == index]
            if len(found) != 1:
                raise ArgumentError(f"{len(found)} outputs are named {index!r}")
            return Symbol(found)
        if not isinstance(index, (int, np.integer)):
            raise ArgumentTypeError(f"an output is chosen by position or by name, got {index!r}")
        if not -len(self) <= index < len(self):
            raise IndexingError(f"there is no output {index} among {len(self)}")
        return Symbol([self._heads[index]])

    def __call__(self, *args: Symbol, name: str | None = None, **kwargs: Symbol) -> Symbol:
        """Copy the graph with other symbols in place of its arguments, by position or by name."""
        if args and kwargs:
            raise ArgumentTypeError("give inputs either by position or by name")
        names = self.list_inputs()
        given = dict(zip(names, args, strict=False)) | kwargs
        if len(args) > len(names) or given.keys() - names:
            raise ArgumentError(f"the symbol's inputs are ({', '.join(names):.400})")
        entries = {key: [only_entry(key, value)] for key, value in given.items()}
        result = Symbol(rebuilt(self._heads, lambda x: None if x.op else entries.get(x.name)))
        if name and result._node and result._node.op:
            result._node.name = name
        return result

    def __copy__(self) -> Symbol:
        return self()

    def __reduce__(self) -> tuple[Any, ...]:
        return load_json, (self.tojson(remove_amp_cast=False),)

    def __deepcopy__(self, memo: object) -> Symbol:
        return self()

    def get_internals(self) -> Symbol:
        """Group the outputs of every node."""
        return Symbol([entry for node in ordered(self._heads) for entry in node.outputs])

    def get_children(self) -> Symbol | None:
        """Group the inputs of the outputs' nodes."""
        nodes = dict.fromkeys(entry.node for entry in self._heads)
        inputs = [entry for node in nodes for entry in node.inputs]
        return Symbol(inputs) if inputs else None

    def list_outputs(self) -> list[str]:
        return [entry.name for entry in self._heads]

    def list_inputs(self) -> list[str]:
        return [node.name for node in ordered(self._heads) if node.op is None]

    def list_arguments(self) -> list[str]:
        return [node.name for node in variables(ordered(self._heads))[0]]

    def list_auxiliary_states(self) -> list[str]:
        """Name the inputs that operators update themselves, such as batch norm's averages."""
        return [node.name for node in variables(ordered(self._heads))[1]]

    # Attributes

    def attr(self, key: str) -> str | None:
        node = self._node
        return ({"name": node.name} | _shown(node)).get(key) if node else None

    def list_attr(self, recursive: bool = False) -> dict[str, str]:
        if recursive:
            raise UnsupportedError("list_attr: recursive=True is not supported; use attr_dict")
        return _shown(self._heads[0].node)

    def attr_dict(self) -> dict[str, dict[str, str]]:
        """Give the attributes of every node that has any, by its name."""
        return {node.name: _shown(node) for node in ordered(self._heads) if node.attrs}

    def _set_attr(self, **kwargs: str) -> None:
        if self._node is None or not all(isinstance(text, str) for text in kwargs.values()):
            raise ArgumentError("attributes are strings, and are set on one node")
        self._node.name = kwargs.pop("name", self._node.name)
        self._node.update(with_underscores(kwargs))

    # Inference

    def _given(self, nodes: list[Node], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if args and kwargs:
            raise ArgumentError("give arguments either by position or by name")
        names = {node.name for node in nodes if node.op is None}
        if unknown := kwargs.keys() - names:
            raise ArgumentError(f"there is no input {min(unknown)!r} among {sorted(names)!s:.400}")
        given = dict(zip(variables(nodes)[0], args, strict=False))
        given |= {node: kwargs.get(node.name) for node in nodes if node.op is None and kwargs}
        return {node: value for node, value in given.items() if value is not None}

    def _sorted_out(self, nodes: list[Node], value_of: Callable[[Entry], Any]) -> Inferred:
        arguments, states = (list(map(Entry, group)) for group in variables(nodes))
        first, second, third = (list(map(value_of, x)) for x in (arguments, self._heads, states))
        return first, second, third

    def infer_shape_partial(self, *args: Any, **kwargs: Any) -> Inferred:
        """Do what `infer_shape` does, with () for an unknown shape and 0 for an unknown size."""
        nodes = ordered(self._heads)
        shapes = ShapeInference(nodes, self._given(nodes, args, kwargs), {}).shapes
        if modes.current().shape:
            return self._sorted_out(nodes, shapes.get)
        return self._sorted_out(nodes, lambda x: tuple(max(n, 0) for n in shapes.get(x, ())))

    def infer_shape(self, *args: Any, **kwargs: Any) -> Inferred:
        """Give the shapes of the arguments, outputs and states, or three None if any is open."""
        nodes = ordered(self._heads)
        found = ShapeInference(nodes, self._given(nodes, args, kwargs), {})
        if unknown := found.unknown(self._heads):
            warnings.warn(f"infer_shape: cannot tell the shapes of {unknown}", stacklevel=2)
            return None, None, None
        return self._sorted_out(nodes, found.shapes.get)

    def infer_type_partial(self, *args: Any, **kwargs: Any) -> Inferred:
        """Do what `infer_type` does, with None for an unknown dtype."""
        nodes = ordered(self._heads)
        given = {x: parse_dtype(dtype) for x, dtype in self._given(nodes, args, kwargs).items()}
        dtypes = infer_dtypes(nodes, given)
        require_agreement(nodes, dtypes)
        return self._sorted_out(nodes, lambda x: dtypes[x].type if x in dtypes else None)

    def infer_type(self, *args: Any, **kwargs: Any) -> Inferred:
        """Give the dtypes of the arguments, outputs and states, or three None if any is open."""
        found = self.infer_type_partial(*args, **kwargs)
        return (None, None, None) if any(None in dtypes for dtypes in found) else found

    # Running

    def bind(
        self,
        ctx: Context,
        args: Any,
        args_grad: Any = None,
        grad_req: Any = "write",
        aux_states: Any = None,
        group2ctx: Mapping[str, Context] | None = None,
        shared_exec: Executor | None = None,
    ) -> Executor:
        """Make an executor on given arrays, each group a list or a dict by name.

        Executors always share one pool of memory, so `shared_exec` has nothing to add.
        """
        require_same_device({"ctx": ctx, **(group2ctx or {})})
        return Executor(self, ctx, args, args_grad, grad_req, aux_states)

    def simple_bind(
        self,
        ctx: Context,
        grad_req: Any = "write",
        type_dict: Mapping[str, Any] | None = None,
        stype_dict: Mapping[str, str] | None = None,
        group2ctx: Mapping[str, Context] | None = None,
        shared_arg_names: Sequence[str] | None = None,
        shared_exec: Executor | None = None,
        shared_buffer: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> Executor:
        """Make an executor on new arrays of zeros, from the shapes of some inputs by name.

        It shares the states of `shared_exec` and its arguments in `shared_arg_names`, and other
        arguments with `shared_buffer`, to which it adds its own.
        """
        require_same_device({"ctx": ctx, **(group2ctx or {})})
        if set((stype_dict or {}).values()) - {"default"}:
            raise UnsupportedError("simple_bind: sparse storage is not supported")
        nodes = ordered(self._heads)
        inputs = [node for node in nodes if node.op is None]
        dtypes = {x: parse_dtype(type_dict[x.name]) for x in inputs if x.name in (type_dict or ())}  # type: ignore[index]
        found = ShapeInference(
            nodes, {x: kwargs[x.name] for x in inputs if x.name in kwargs}, dtypes
        )
        if unknown := found.unknown(()):
            raise ArgumentError(f"simple_bind: cannot tell the shapes of {unknown}")
        names = set(shared_arg_names or ())
        shared = {"args": dict(shared_buffer or {}), "grads": {}, "states": {}}
        if shared_exec is not None:
            shared["args"] |= {key: x for key, x in shared_exec.arg_dict.items() if key in names}
            shared["grads"] = {key: x for key, x in shared_exec.grad_dict.items() if key in names}
            shared["states"] = shared_exec.aux_dict
        executor = allocated(self, ctx, grad_req, found, shared)
        if shared_buffer is not None:
            shared_buffer |= {key: x for key, x in executor.arg_dict.items() if key not in names}
        return executor

    _bind, _simple_bind = bind, simple_bind  # MXNet 2.0's names

    def optimize_for(self, backend: str, *args: Any, **options: Any) -> Symbol:
        """Give this symbol: a graph is optimised when it runs, as MXNet's oneDNN back end did."""
        parse_choice("backend", backend, ("MKLDNN", "ONEDNN", "default"))
        return self

    get_backend_symbol = optimize_for

    def eval(self, ctx: Context | None = None, **kwargs: Any) -> list[Any]:
        """Compute the outputs from arrays given by name."""
        return self.bind(ctx or current_context(), kwargs).forward()

    # Text

    def tojson(self, remove_amp_cast: bool = True) -> str:
        """Give the graph as JSON, by default without the casts of mixed precision."""
        heads = rebuilt(self._heads, _past_cast) if remove_amp_cast else self._heads
        return for_mxnet(codec.dumps(heads))

    def save(self, fname: str | os.PathLike[str], remove_amp_cast: bool = True) -> None:
        """Write the graph as JSON. A failed save leaves the old file whole."""
        with blaming("save", fname), replacing(parse_path(fname)) as file:
            file.write(self.tojson(remove_amp_cast).encode())

    def debug_str(self) -> str:
        """Describe the graph, a line for each node."""
        lines = [f"Symbol Outputs: {', '.join(self.list_outputs())}"]
        for node in ordered(self._heads):
            parts = [entry.name for entry in node.inputs] + [
                f"{k}={v}" for k, v in node.attrs.items()
            ]
            call = f"Op:{node.op}, Name={node.name} ({', '.join(parts)})"
            lines.append(call if node.op else f"Variable:{node.name}")
        return "\n".join(lines) + "\n"


def load_json(json_str: str) -> Symbol:
    """Read a graph from the text that `tojson` gives."""
    with blaming("load_json"):
        if not isinstance(json_str, (str, bytes)):
            raise ArgumentTypeError(f"json_str must be text, got {type(json_str).__name__}")
        return Symbol(codec.loads(from_mxnet(json_str)))


def load(fname: str | os.PathLike[str]) -> Symbol:
    """Read a graph from a `-symbol.json` file of any version of MXNet."""
    with blaming("load", fname):
        return Symbol(codec.loads(from_mxnet(parse_path(fname).read_bytes())))
