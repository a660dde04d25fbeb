"""The store of one process."""

from __future__ import annotations

import numbers
from typing import Any

from mxops._base.devices import HOST, Context
from mxops._base.errors import ArgumentError, ArgumentTypeError, MXNetError, UnsupportedError
from mxops._core.array import Array
from mxops._core.tape import scope
from mxops._frontend.export import adopt, require_array
from mxops._frontend.files import PathLike, blaming, parse_path
from mxops._io.atomic import replacing
from mxops._ops.arithmetic import add_n
from mxops.kvstore.base import KVStoreBase, listed
from mxops.optimizer import Optimizer, Updater

__all__ = ["KVStore"]

Key = int | str


def _by_key(key: Any, value: Any, name: str) -> dict[Key, list[Any]]:
    """Sort arrays by key. Each key has one array or a list of them, and may be repeated."""
    several = isinstance(key, (list, tuple))
    if several and (not isinstance(value, (list, tuple)) or len(value) != len(key)):
        raise ArgumentError(f"{name} must be a list with an entry for each of {len(key)} keys")
    groups: dict[Key, list[Any]] = {}
    for each, arrays in zip(key, value, strict=True) if several else [(key, value)]:
        if not isinstance(each, (str, int, numbers.Integral)):
            raise ArgumentTypeError(f"a key must be an integer or a string, got {each!r:.80}")
        for array in listed(arrays) or [None]:
            require_array(name, array, Array)
            groups.setdefault(each if isinstance(each, str) else int(each), []).append(array)
    return groups


def _within_reach(array: Any, device: Context) -> Any:
    return array if array._device._gpu == device._gpu else array.copyto(device)


class KVStore(KVStoreBase):
    """Arrays by key. A push sums its arrays, on the CPU if "local" and else beside the first.

    Calls finish in the order that they are made, so `priority` has no effect.
    """

    def __init__(self, kind: str = "local") -> None:
        self._kind = kind
        self._on_device = "device" in kind or kind == "nccl"
        self._stored: dict[Key, Any] = {}
        self._updater: Updater | None = None

    @property
    def type(self) -> str:
        return self._kind

    def _share(self, value: Any) -> None:
        """Overwrite an array with that of rank 0."""

    def _sum_of_workers(self, value: Any) -> Any:
        return value

    def _barrier(self) -> None:
        """Wait for all workers."""

    def init(self, key: Any, value: Any) -> None:
        """Store a copy of a value under a new key, or of each of a list of them."""
        for each, (array, *others) in _by_key(key, value, "value").items():
            if others or each in self._stored:
                raise ArgumentError(f"key {each!r} can be initialized only once")
            if isinstance(each, str) != isinstance(next(iter(self._stored), each), str):
                raise ArgumentTypeError(f"keys must be all integers or all strings, got {each!r}")
            with scope(recording=False, training=None):
                stored = array.copyto(array.context if self._on_device else HOST)
            self._share(stored)
            self._stored[each] = stored

    def _find(self, key: Key, arrays: list[Any]) -> Any:
        if key not in self._stored:
            raise ArgumentError(f"key {key!r} has not been initialized")
        stored = self._stored[key]
        for array in arrays:
            if array.shape != stored.shape:
                raise ArgumentError(f"key {key!r} has shape {stored.shape}, got {array.shape}")
        return stored

    def push(self, key: Any, value: Any, priority: int = 0) -> None:
        """Sum a key's arrays. The sum goes to the updater, or else replaces what is stored."""
        with scope(recording=False, training=None):
            for each, arrays in _by_key(key, value, "value").items():
                stored = self._find(each, arrays)
                device = arrays[0].context if self._on_device else HOST
                terms = [_within_reach(array, device) for array in arrays]
                total = adopt(add_n(*terms), type(terms[0])) if len(terms) > 1 else terms[0]
                total = self._sum_of_workers(total)
                if self._updater is None:
                    self._stored[each] = total.copy() if total is arrays[0] else total
                else:
                    stored = self._stored[each] = _within_reach(stored, device)
                    self._updater(each, total._as_class(type(stored)), stored)

    def pull(
        self, key: Any, out: Any = None, priority: int = 0, ignore_sparse: bool = True
    ) -> None:
        """Copy what is stored under a key into each of its arrays in `out`."""
        with scope(recording=False, training=None):
            for each, targets in _by_key(key, out, "out").items():
                stored = self._find(each, targets)
                for target in targets:
                    target[...] = stored

    def pushpull(self, key: Any, value: Any, out: Any = None, priority: int = 0) -> None:
        self.push(key, value)
        self.pull(key, value if out is None else out)

    def broadcast(self, key: Any, value: Any, out: Any, priority: int = 0) -> None:
        self.init(key, value)
        self.pull(key, out)

    def row_sparse_pull(
        self, key: Any, out: Any = None, priority: int = 0, row_ids: Any = None
    ) -> None:
        raise UnsupportedError("row_sparse_pull: sparse storage is not supported; use pull")

    def set_gradient_compression(self, compression_params: dict[str, Any]) -> None:
        if compression_params.get("type") != "none":
            raise UnsupportedError(f"gradient compression is not supported: {compression_params}")

    def set_optimizer(self, optimizer: Optimizer) -> None:
        self._set_updater(Updater(optimizer))

    def _set_updater(self, updater: Any) -> None:
        """Call `updater(key, pushed, stored)` at each push, to change `stored` in place."""
        self._updater = updater

    def _keeper_of_states(self) -> Updater:
        if self._updater is None or not hasattr(self._updater, "get_states"):
            raise MXNetError("the store has no optimizer states; call set_optimizer first")
        return self._updater

    def save_optimizer_states(self, fname: PathLike, dump_optimizer: bool = False) -> None:
        """Write the states to a file; with `dump_optimizer`, the settings and counts too."""
        with blaming("save_optimizer_states", fname), replacing(parse_path(fname)) as file:
            file.write(self._keeper_of_states().get_states(dump_optimizer))

    def load_optimizer_states(self, fname: PathLike) -> None:
        with blaming("load_optimizer_states", fname):
            self._keeper_of_states().set_states(parse_path(fname).read_bytes())
