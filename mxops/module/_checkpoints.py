"""Checkpoints: a `PREFIX-symbol.json`, and a `PREFIX-EPOCH.params` for each epoch."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator, Mapping
from typing import Any

from mxops import ndarray
from mxops._base import modes
from mxops._base.attributes import parse_int
from mxops._base.devices import HOST
from mxops._base.errors import FormatError
from mxops._core.array import Array
from mxops._frontend.export import require_array
from mxops._frontend.files import PathLike, blaming, parse_collection, parse_path
from mxops._io import params
from mxops._io.atomic import replacing
from mxops.symbol import load as load_symbol

Params = dict[str, Any]


def epoch_path(prefix: PathLike, epoch: int, extension: str = "params") -> str:
    return f"{prefix}-{parse_int('epoch', epoch):04d}.{extension}"


def tagged(arg_params: Mapping[str, Any], aux_params: Mapping[str, Any] | None) -> Params:
    """Give the parameters on the CPU, under the names that they have in a file."""
    groups = {"arg": arg_params, "aux": aux_params or {}}
    named = {f"{tag}:{name}": x for tag, group in groups.items() for name, x in group.items()}
    for name, array in named.items():
        require_array(name, array, Array)
    return {name: array.as_in_context(HOST) for name, array in named.items()}


def read_params(path: PathLike, strict: bool) -> tuple[Params, Params]:
    """Read arguments and states. Other tags are left out, unless `strict` makes them an error."""
    loaded = ndarray.load(path)
    if loaded and not isinstance(loaded, dict):
        raise FormatError(f"{path}: the arrays have no names")
    groups: dict[str, Params] = {"arg": {}, "aux": {}}
    for key, array in dict(loaded).items():
        tag, colon, name = key.partition(":")
        if colon and tag in groups:
            groups[tag][name] = array
        elif strict or not colon:
            raise FormatError(f"{path}: the name {key!r} starts with neither arg: nor aux:")
    return groups["arg"], groups["aux"]


@contextlib.contextmanager
def writing_checkpoint(
    prefix: PathLike, epoch: int, symbol: Any, arrays: Params, remove_amp_cast: bool
) -> Iterator[None]:
    """Write both files, which replace the old ones only if the block succeeds too."""
    path = epoch_path(prefix, epoch)
    with blaming("save_checkpoint", path), contextlib.ExitStack() as drafts:
        if symbol is not None:
            file = drafts.enter_context(replacing(parse_path(f"{prefix}-symbol.json")))
            file.write(symbol.tojson(remove_amp_cast=remove_amp_cast).encode())
            file.flush()
        file = drafts.enter_context(replacing(parse_path(path)))
        params.write(file, *parse_collection(arrays), modes.current().shape)
        file.flush()
        yield
    logging.info('Saved checkpoint to "%s"', path)


def save_checkpoint(
    prefix: PathLike,
    epoch: int,
    symbol: Any,
    arg_params: Mapping[str, Any],
    aux_params: Mapping[str, Any],
    remove_amp_cast: bool = True,
) -> None:
    """Save the parameters, and the symbol unless it is None. A failed save changes neither file."""
    with writing_checkpoint(prefix, epoch, symbol, tagged(arg_params, aux_params), remove_amp_cast):
        pass


def load_params(prefix: PathLike, epoch: int) -> tuple[Params, Params]:
    """Give the arguments and the auxiliary states of one epoch."""
    path = epoch_path(prefix, epoch)
    arg_params, aux_params = read_params(path, strict=False)
    if not arg_params and not aux_params:
        logging.warning("Params file '%s' is empty", path)
    return arg_params, aux_params


def load_checkpoint(prefix: PathLike, epoch: int) -> tuple[Any, Params, Params]:
    """Give the symbol, the arguments and the auxiliary states."""
    return load_symbol(f"{prefix}-symbol.json"), *load_params(prefix, epoch)
