"""Launching the reductions of teams.cuh."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from mxops._backend.cuda import runtime
from mxops._backend.cuda.launch import BLOCK, WARP, Divisor, Launch, ceil_div, power_of_two_from
from mxops._backend.cuda.modules import Module

_STATE = np.dtype(np.complex128)  # as large as the largest
_TERMS_PER_MEMBER = 8
_TERMS_WORTH_A_PIECE = 32  # for each member
_BLOCKS_PER_MULTIPROCESSOR = 8


class Teams(NamedTuple):
    items: int
    length: int
    members_adjacent: bool
    piece_length: int
    pieces: Divisor
    merging: bool


def _launch(module: Module, name: str, teams: Teams, members: int, plans: Any) -> Launch:
    slots = BLOCK // members
    block = (members, slots) if teams.members_adjacent else (slots, members)
    blocks = ceil_div(teams.items, slots) * teams.pieces
    return Launch(module, name, blocks, teams, *plans, block=block)


def _members(items: int, length: int, contiguous: bool) -> int:
    if contiguous:
        least = min(power_of_two_from(length), 8)  # so that a team reads whole sectors
        return min(max(power_of_two_from(length // _TERMS_PER_MEMBER), least), BLOCK)
    threads = runtime.multiprocessors() * _BLOCKS_PER_MULTIPROCESSOR * BLOCK
    wanted = power_of_two_from(min(length // _TERMS_PER_MEMBER, threads // items))
    return min(wanted, BLOCK // min(power_of_two_from(items), WARP))


class Reduction:
    """Folds `length` terms for each of `items`. If `contiguous`, an item's terms are neighbours."""

    def __init__(
        self, module: Module, name: str, items: int, length: int, contiguous: bool, *plans: Any
    ) -> None:
        members = _members(items, length, contiguous)
        room = runtime.multiprocessors() * _BLOCKS_PER_MULTIPROCESSOR
        pieces = min(
            room // ceil_div(items, BLOCK // members), length // (members * _TERMS_WORTH_A_PIECE)
        )
        piece_length = ceil_div(length, max(pieces, 1) * members) * members
        pieces = ceil_div(length, piece_length)
        teams = Teams(items, length, contiguous, piece_length, Divisor(pieces), False)
        self._launches = [_launch(module, name, teams, members, plans)]
        self._states = items * pieces if pieces > 1 else 0
        if pieces > 1:
            merge = Teams(items, pieces, True, pieces, Divisor(1), True)
            self._launches.append(
                _launch(module, name, merge, _members(items, pieces, True), plans)
            )

    def __call__(self, *arguments: Any) -> None:
        workspace = runtime.empty((self._states,), _STATE) if self._states else None
        for launch in self._launches:
            launch(workspace, *arguments)
