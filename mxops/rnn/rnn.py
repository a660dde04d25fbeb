"""Checkpoints with an array for each gate, which fused and separate cells can both load."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mxops import symbol as sym
from mxops._frontend.files import PathLike
from mxops.model import load_checkpoint, save_checkpoint
from mxops.module.base_module import _as_list
from mxops.rnn._base import BaseRNNCell, Step, Weights

__all__ = ["do_rnn_checkpoint", "load_rnn_checkpoint", "rnn_unroll", "save_rnn_checkpoint"]


def rnn_unroll(
    cell: BaseRNNCell,
    length: int,
    inputs: Any = None,
    begin_state: Any = None,
    input_prefix: str = "",
    layout: str = "NTC",
) -> Step:
    """Call `cell.unroll`, by default on a new variable for each step."""
    if inputs is None:
        inputs = [sym.var(f"{input_prefix}t{step}_data") for step in range(length)]
    return cell.unroll(length, inputs, begin_state, layout)


def save_rnn_checkpoint(
    cells: Any, prefix: PathLike, epoch: int, symbol: Any, arg_params: Weights, aux_params: Weights
) -> None:
    """Save a checkpoint with the weights of a cell, or of a list of cells, unpacked."""
    for cell in _as_list(cells):
        arg_params = cell.unpack_weights(arg_params)
    save_checkpoint(prefix, epoch, symbol, arg_params, aux_params)


def load_rnn_checkpoint(cells: Any, prefix: PathLike, epoch: int) -> tuple[Any, Weights, Weights]:
    """Load a checkpoint, and pack its weights for these cells."""
    symbol, arg_params, aux_params = load_checkpoint(prefix, epoch)
    for cell in _as_list(cells):
        arg_params = cell.pack_weights(arg_params)
    return symbol, arg_params, aux_params


def do_rnn_checkpoint(cells: Any, prefix: PathLike, period: int = 1) -> Callable[..., None]:
    """Give an `epoch_end_callback` that saves every `period` epochs."""

    def save(iter_no: int, sym: Any, arg: Weights, aux: Weights) -> None:
        if (iter_no + 1) % max(int(period), 1) == 0:
            save_rnn_checkpoint(cells, prefix, iter_no + 1, sym, arg, aux)

    return save
