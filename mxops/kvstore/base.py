"""The interface of a store, for those that users register."""

from __future__ import annotations

import builtins
import functools
import operator
from typing import Any, ClassVar, NoReturn

from mxops._base.errors import ArgumentError, UnsupportedError

__all__ = ["KVStoreBase", "TestStore"]


class KVStoreBase:
    """What `gluon.Trainer` needs of a store."""

    OPTIMIZER = "optimizer"
    kv_registry: ClassVar[dict[str, builtins.type[KVStoreBase]]] = {}

    @staticmethod
    def register(klass: Any) -> Any:
        """Let `create` find a class by its name, in any case."""
        KVStoreBase.kv_registry[klass.__name__.lower()] = klass
        return klass

    def _lacks(self, name: str) -> NoReturn:
        raise UnsupportedError(f"{type(self).__name__} does not support {name}")

    def broadcast(self, key: Any, value: Any, out: Any, priority: int = 0) -> None:
        """Start a key at the value of rank 0, and copy that to `out`."""
        self._lacks("broadcast")

    def pushpull(self, key: Any, value: Any, out: Any = None, priority: int = 0) -> None:
        """Push `value`, then pull into `out`, which by default is `value`."""
        self._lacks("pushpull")

    def set_optimizer(self, optimizer: Any) -> None:
        """Treat what is pushed from now on as a gradient of what is stored."""
        self._lacks("set_optimizer")

    def is_capable(self, capability: str) -> bool:
        """Tell whether the store can run an optimizer, which is the only capability."""
        if str(capability).lower() != self.OPTIMIZER:
            raise ArgumentError(f"capability must be {self.OPTIMIZER!r}, got {capability!r}")
        return type(self).set_optimizer is not KVStoreBase.set_optimizer

    def save_optimizer_states(self, fname: Any, dump_optimizer: bool = False) -> None:
        self._lacks("save_optimizer_states")

    def load_optimizer_states(self, fname: Any) -> None:
        self._lacks("load_optimizer_states")

    @property
    def type(self) -> str:
        return self.__class__.__name__.lower()

    @property
    def rank(self) -> int:
        return 0

    @property
    def num_workers(self) -> int:
        return 1


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


@KVStoreBase.register
class TestStore(KVStoreBase):
    """The least that a store can be: it sums, and keeps nothing."""

    __test__ = False

    def broadcast(self, key: Any, value: Any, out: Any, priority: int = 0) -> None:
        for target in listed(out):
            target[...] = value

    def pushpull(self, key: Any, value: Any, out: Any = None, priority: int = 0) -> None:
        values = [x.as_in_context(listed(value)[0].context) for x in listed(value)]
        self.broadcast(key, functools.reduce(operator.add, values), value if out is None else out)
