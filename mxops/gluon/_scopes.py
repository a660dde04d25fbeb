"""What a block lends to `with` statements: its scope of names, and handles of its hooks."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from mxops import name as naming
from mxops.gluon._parameter_dict import ParameterDict

if TYPE_CHECKING:
    from mxops.gluon._block import Block

Hook = Callable[..., Any]


class _Scopes(threading.local):
    owner: Block | None = None


_scopes = _Scopes()


class _BlockScope:
    """While it is entered, new blocks and symbols are named under a block's prefix."""

    def __init__(self, block: Block) -> None:
        self._block = block
        self._names = None if block._empty_prefix else naming.Prefix(block.prefix)

    def __enter__(self) -> _BlockScope:
        if self._names:
            self._outer, _scopes.owner = _scopes.owner, self._block
            self._names.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._names:
            self._names.__exit__()
            _scopes.owner = self._outer

    @staticmethod
    def create(
        prefix: str | None, params: ParameterDict | None, hint: str
    ) -> tuple[str, ParameterDict]:
        """Give a new block its whole prefix and its collection of parameters."""
        owner = _scopes.owner
        if prefix is None:
            prefix = (naming.current() if owner is None else owner._child_names).get(
                None, hint
            ) + "_"
        if params is not None:
            own = ParameterDict(params.prefix, params)
        elif owner is None:
            own = ParameterDict(prefix)
        else:
            own = ParameterDict(owner.params.prefix + prefix, owner.params._shared)
        return (prefix if owner is None else owner.prefix + prefix), own


class HookHandle:
    """Removes a hook, by `detach` or at the end of a `with` block."""

    def __init__(self) -> None:
        self._hooks: dict[int, Hook] = {}
        self._id = 0

    def attach(self, hooks_dict: dict[int, Hook], hook: Hook) -> HookHandle:
        self._hooks, self._id = hooks_dict, id(hook)
        hooks_dict[self._id] = hook
        return self

    def detach(self) -> None:
        self._hooks.pop(self._id, None)

    def __enter__(self) -> HookHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.detach()
