"""`Block`: a tree of layers, its names, its parameters and its hooks."""

from __future__ import annotations

import re
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from mxops import name as naming
from mxops._base.dtypes import DTypeLike
from mxops._base.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from mxops._frontend.files import PathLike
from mxops.gluon._common import Devices, briefly, indented, takes_device
from mxops.gluon._families import ambient, call_as, converted, holds_numpy
from mxops.gluon._parameter import Parameter
from mxops.gluon._parameter_dict import (
    ParameterDict,
    load_arrays,
    read_arrays,
    save_arrays,
    without_kinds,
)
from mxops.gluon._reports import descendants, load_model, save_model, summarized
from mxops.gluon._scopes import Hook, HookHandle, _BlockScope
from mxops.ndarray import NDArray
from mxops.numpy import ndarray

Self = TypeVar("Self", bound="Block")


def _blocks_in(container: Any) -> Iterator[Block]:
    for item in container.values() if isinstance(container, dict) else container:
        if isinstance(item, Block):
            yield item
        elif isinstance(item, (list, tuple, dict)):
            yield from _blocks_in(item)


class Block:
    """A layer or a network. Subclasses define `forward`.

    Blocks and parameters that are assigned to attributes become its children and its parameters.
    `params` is another block's collection, whose parameters this one then shares.
    """

    _unprepared = False  # whether `_prepare` must see the next call

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        self._empty_prefix = prefix == ""
        self._prefix, self._params = _BlockScope.create(prefix, params, self._alias())
        self._name = self._prefix.removesuffix("_")
        self._child_names = naming.NameManager()
        self._children: OrderedDict[str, Any] = OrderedDict()
        self._reg_params: dict[str, Parameter] = {}
        self._forward_hooks: dict[int, Hook] = OrderedDict()
        self._forward_pre_hooks: dict[int, Hook] = OrderedDict()

    def __repr__(self) -> str:
        children = {key: x for key, x in vars(self).items() if isinstance(x, Block)}
        lines = (f"  ({key}): {indented(repr(child), 2)}" for key, child in children.items())
        return "{}(\n{}\n)".format(type(self).__name__, "\n".join(lines))

    def __setattr__(self, name: str, value: Any) -> None:
        old = self.__dict__.get(name)
        if isinstance(old, (Block, Parameter)) and not isinstance(value, type(old)):
            raise ArgumentTypeError(
                f"attribute {name} of {self.name} is a {type(old).__name__}, "
                f"and cannot become a {type(value).__name__}"
            )
        if isinstance(value, (Block, Parameter)):
            if "_children" not in self.__dict__:
                raise ArgumentError(f"call super().__init__() before assigning {name}")
            if isinstance(value, Block):
                self.register_child(value, name)
            else:
                self._register_parameter(value, name)
        object.__setattr__(self, name, value)

    def _register_parameter(self, param: Parameter, name: str) -> None:
        own, old = self._params._params, self._reg_params.get(name)
        if old is not None and old is not param:
            own.pop(old._key or old.name, None)
        if param._key is None:  # 2.0 makes parameters without a collection, and with any name
            param._key, param._var = self._params.prefix + name, None
        own.setdefault(param._key, param)
        self._reg_params[name] = self._params._structural[name] = param
        self._clear_cached_op()

    def register_child(self, block: Block, name: str | None = None) -> None:
        """Make a block a child, as assigning it to an attribute does."""
        if not isinstance(block, Block):
            raise ArgumentTypeError(f"a child must be a Block, got {type(block).__name__}")
        self._children[str(len(self._children)) if name is None else name] = block

    # Names

    def _alias(self) -> str:
        return type(self).__name__.lower()

    @property
    def prefix(self) -> str:
        return self._prefix

    @property
    def name(self) -> str:
        """The prefix, less its last underscore."""
        return self._name

    def name_scope(self) -> _BlockScope:
        """Give a scope in which new blocks are named under this one's prefix."""
        return _BlockScope(self)

    # Parameters

    @property
    def params(self) -> ParameterDict:
        """Its own parameters, without its children's."""
        return self._params

    def _check_container_with_block(self) -> None:
        for key, value in vars(self).items():
            if isinstance(value, (list, tuple, dict)) and key != "_children" and key[:2] != "__":
                held = set(_blocks_in(value))
                if held and not held <= set(self._children.values()):
                    warnings.warn(
                        f'"{type(self).__name__}.{key}" is an unregistered container with Blocks. '
                        "Their parameters are not collected: call register_child() on each, "
                        "or use nn.Sequential or nn.HybridSequential.",
                        stacklevel=3,
                    )

    def collect_params(self, select: str | None = None) -> ParameterDict:
        """Collect its parameters and its descendants', or those whose names match `select`.

        Structural keys such as `features.0.weight` serve too, where no name does.
        """
        found = self._collect_by_name()
        structural = {key: block._reg_params[name] for key, (block, name) in self._places().items()}
        if select:
            matches = re.compile(select).match
            chosen = {param for key, param in found.items() if matches(key)}
            chosen = chosen or {param for key, param in structural.items() if matches(key)}
            found._params = {key: param for key, param in found.items() if param in chosen}
            structural = {key: param for key, param in structural.items() if param in chosen}
        found._structural = structural
        return found

    def _collect_by_name(self) -> ParameterDict:
        self._check_container_with_block()
        found = ParameterDict(self._params.prefix)
        found.update(self.params)
        for child in self._children.values():
            overridden = type(child).collect_params is not Block.collect_params
            found.update(child.collect_params() if overridden else child._collect_by_name())
        return found

    def _places(self) -> dict[str, tuple[Block, str]]:
        """Give each parameter's block and attribute, by the attributes that lead to it."""
        return {
            f"{path}.{name}" if path else name: (block, name)
            for path, block in descendants(self)
            for name in block._reg_params
        }

    def _collect_params_with_prefix(self, prefix: str = "") -> dict[str, Parameter]:
        """Give the parameters by their keys in files, which a layer may choose for itself."""
        prefix += "." * bool(prefix)
        found = {prefix + key: param for key, param in self._reg_params.items()}
        for key, child in self._children.items():
            found |= child._collect_params_with_prefix(prefix + key)
        return found

    @takes_device
    def initialize(
        self,
        init: Any = None,
        ctx: Devices = None,
        verbose: bool = False,
        force_reinit: bool = False,
    ) -> None:
        """Initialize every parameter. `init` serves those without their own, and is uniform."""
        self.collect_params().initialize(init, ctx, verbose, force_reinit)

    def zero_grad(self) -> None:
        self.collect_params().zero_grad()

    @takes_device
    def reset_ctx(self, ctx: Devices) -> None:
        """Move every parameter to other devices."""
        self.collect_params().reset_ctx(ctx)

    reset_device = reset_ctx

    def setattr(self, name: str, value: Any) -> None:
        """Set an attribute, such as `grad_req` or `lr_mult`, of every parameter."""
        self.collect_params().setattr(name, value)

    def cast(self, dtype: DTypeLike) -> None:
        """Convert every parameter to another dtype."""
        for child in self._children.values():
            child.cast(dtype)
        for param in self.params.values():
            param.cast(dtype)

    def share_parameters(self: Self, shared: Any) -> Self:
        """Use others' parameters, given by structural key, in place of its own."""
        if shared is None:
            return self
        if not isinstance(shared, (ParameterDict, Mapping)):
            raise ArgumentTypeError(f"shared must hold parameters by key, got {shared!r:.80}")
        given = dict(shared._structural if isinstance(shared, ParameterDict) else shared)
        places = self._places()
        if unused := [key for key in given if key not in places]:
            warnings.warn(f"{self.name} has no parameter {briefly(unused)} to share", stacklevel=2)
        for key in given.keys() & places.keys():
            block, name = places[key]
            block._register_parameter(given[key], name)
            vars(block)[name] = given[key]
        return self.apply(lambda block: block._clear_cached_op())

    # Files

    def save_parameters(self, filename: PathLike, deduplicate: bool = False) -> None:
        """Write the values by structural key. With `deduplicate`, a shared one is written once."""
        params = self._collect_params_with_prefix()
        if deduplicate:
            params = {key: param for param, key in {x: key for key, x in params.items()}.items()}
        save_arrays(filename, {key: param._reduce() for key, param in params.items()})

    @takes_device
    def load_parameters(
        self,
        filename: PathLike,
        ctx: Devices = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Read what `save_parameters`, `save_params` or `export` wrote.

        With `cast_dtype`, the dtype that `dtype_source` names, "current" or "saved", prevails.
        """
        options = allow_missing, ignore_extra, cast_dtype, dtype_source
        self._load(filename, read_arrays(filename), ctx, *options)

    @takes_device
    def load_dict(self, param_dict: Mapping[str, Any], *args: Any, **kwargs: Any) -> None:
        """Do what `load_parameters` does, with arrays by key."""
        self._load(None, param_dict, *args, **kwargs)

    def _load(
        self, source: PathLike | None, arrays: Mapping[str, Any], *args: Any, **kwargs: Any
    ) -> None:
        arrays, named = without_kinds(arrays), self.collect_params()
        relative = {key.removeprefix(self.prefix): param for key, param in named.items()}
        namings = self._collect_params_with_prefix(), named._structural, relative, named._params
        params = max(namings, key=lambda keys: len(keys.keys() & arrays.keys()))
        load_arrays(params, arrays, source, *args, **kwargs)

    def save_params(self, filename: PathLike) -> None:
        """Write the values by name, less this block's prefix. Prefer `save_parameters`."""
        warnings.warn("save_params is deprecated. Please use save_parameters.", stacklevel=2)
        self.collect_params().save(filename, strip_prefix=self.prefix)

    def load_params(self, filename: PathLike, *args: Any, **kwargs: Any) -> None:
        warnings.warn("load_params is deprecated. Please use load_parameters.", stacklevel=2)
        self.load_parameters(filename, *args, **kwargs)

    def save(self, prefix: str) -> None:
        """Write `prefix-model.params`, and in `prefix-model.json` which blocks are hybridized."""
        save_model(self, prefix)

    def load(self, prefix: str) -> None:
        """Read what `save` wrote from a block of the same structure."""
        load_model(self, prefix)

    # Running

    def summary(self, *inputs: Any) -> None:
        """Run once on `inputs`, and print each layer's output shape and number of parameters."""
        print(summarized(self, inputs))

    def apply(self: Self, fn: Callable[[Any], Any]) -> Self:
        """Call `fn` on every descendant, children first, and then on this block."""
        for child in self._children.values():
            child.apply(fn)
        fn(self)
        return self

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        """Make the hybrid blocks among its descendants run as graphs, or stop them."""
        for child in self._children.values():
            child.hybridize(active, **kwargs)

    def _clear_cached_op(self) -> None:
        """Forget any graph that was traced from this block."""

    def register_forward_pre_hook(self, hook: Hook) -> HookHandle:
        """Call `hook(block, inputs)` before each `forward`."""
        return HookHandle().attach(self._forward_pre_hooks, hook)

    def register_forward_hook(self, hook: Hook) -> HookHandle:
        """Call `hook(block, inputs, outputs)` after each `forward`."""
        return HookHandle().attach(self._forward_hooks, hook)

    def register_op_hook(self, callback: Hook, monitor_all: bool = False) -> None:
        """Show `callback(name, operator, array)` the results inside hybridized descendants."""
        for child in self._children.values():
            child.register_op_hook(callback, monitor_all)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        family = ambient.family
        if family is NDArray:
            return converted(call_as(ndarray, self._hooked, args, kwargs), NDArray)
        if family is None and args and type(args[0]) is not NDArray and holds_numpy(args):
            return call_as(ndarray, self._hooked, args, kwargs)
        if self._forward_hooks or self._forward_pre_hooks or self._unprepared:
            return self._hooked(*args, **kwargs)
        return self.forward(*args, **kwargs)

    def _prepare(self, args: tuple[Any, ...]) -> None:
        """Do what must wait for the first arrays."""

    def _hooked(self, *args: Any, **kwargs: Any) -> Any:
        if self._unprepared:
            self._prepare(args)
        for hook in list(self._forward_pre_hooks.values()):
            hook(self, args)
        outputs = self.forward(*args, **kwargs)
        for hook in list(self._forward_hooks.values()):
            hook(self, args, outputs)
        return outputs

    def forward(self, *args: Any) -> Any:
        raise UnsupportedError(f"{type(self).__name__} must define forward")
