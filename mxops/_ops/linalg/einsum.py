"""Einstein summation."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from mxops._base.attributes import cached_plan, parse_bool
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._core.registry import operator
from mxops._ops.copies import copy, view
from mxops._ops.linalg.contraction import Labels, Term, contract_all
from mxops._ops.linalg.stacks import widened
from mxops._ops.matrix import promoted

_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")
_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"


def _parse_term(text: str) -> tuple[Labels, bool, Labels]:
    """Give the labels before an ellipsis, whether there is one, and the labels after it."""
    match = _TERM.fullmatch(text)
    if not match:
        raise ArgumentError(f"subscripts must be letters and at most one '...', got {text!r}")
    before, dots, after = match.groups()
    return tuple(map(ord, before)), bool(dots), tuple(map(ord, after))


def _label_axes(text: str, shape: Shape) -> Labels:
    """Label an operand's axes. Those under an ellipsis count back from -1, so they broadcast."""
    before, dots, after = _parse_term(text)
    spare = len(shape) - len(before) - len(after)
    if spare < 0 or (spare and not dots):
        raise ArgumentError(f"subscripts {text!r} do not fit an operand of shape {shape}")
    return (*before, *range(-spare, 0), *after)


def _label_output(text: str | None, inputs: Sequence[Labels]) -> Labels:
    counts = Counter(label for labels in inputs for label in labels)
    dotted = tuple(sorted(label for label in counts if label < 0))
    if text is None:
        return dotted + tuple(sorted(name for name, n in counts.items() if name > 0 and n == 1))
    before, dots, after = _parse_term(text)
    if dotted and not dots:
        raise ArgumentError(f"output subscripts {text!r} need a '...', as the inputs have one")
    output = before + dotted + after
    if len(set(output)) < len(output) or not counts.keys() >= set(output):
        raise ArgumentError(f"output subscripts {text!r} must be distinct, and among the inputs'")
    return output


def _measure(inputs: Sequence[Labels], shapes: Sequence[Shape]) -> dict[int, int]:
    """Give each label's size. A size of 1 broadcasts between operands, but not within one."""
    sizes: dict[int, int] = {}
    for labels, shape in zip(inputs, shapes, strict=True):
        own: dict[int, int] = {}
        for label, size in zip(labels, shape, strict=True):
            known = sizes.get(label, 1)
            if own.setdefault(label, size) != size or len({known, size} - {1}) > 1:
                name = chr(label) if label > 0 else "..."
                listed = " and ".join(map(str, shapes))
                raise ArgumentError(f"subscript {name!r} has different sizes in shapes {listed}")
            sizes[label] = size if known == 1 else known
    return sizes


@cached_plan
def _plan(subscripts: str, shapes: tuple[Shape, ...]) -> tuple[list[tuple[Shape, Labels]], Labels]:
    """Give each operand's shape and labels, less the axes that broadcast; then the output's."""
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    texts = left.split(",")
    if len(texts) != len(shapes):
        raise ArgumentError(
            f"subscripts {subscripts!r} need {len(texts)} operands, got {len(shapes)}"
        )
    inputs = list(map(_label_axes, texts, shapes))
    sizes, operands = _measure(inputs, shapes), []
    for labels, shape in zip(inputs, shapes, strict=True):
        full = tuple(label for label, n in zip(labels, shape, strict=True) if n == sizes[label])
        operands.append((tuple(sizes[label] for label in full), full))
    return operands, _label_output(right if arrow else None, inputs)


def _spelled(sublist: Any) -> str:
    try:
        return "".join("..." if i is ... else dict(enumerate(_LETTERS))[i] for i in sublist)
    except (KeyError, TypeError):
        raise ArgumentTypeError(
            f"subscripts must be a string, or lists of integers below 52, got {sublist!r:.80}"
        ) from None


def subscripts_apart(args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> tuple[Any, ...]:
    """Read `einsum("ij,j", a, b)` and `einsum(a, [0, 1], b, [1])` as the operator's arguments."""
    if args and isinstance(args[0], str):
        kwargs["subscripts"] = args[0]
        return args[1:]
    if "subscripts" in kwargs:
        return args
    output = f"->{_spelled(args[-1])}" if len(args) % 2 else ""
    kwargs["subscripts"] = ",".join(map(_spelled, args[1::2])) + output
    return args[:-1:2]


@operator("_npi_einsum")
def einsum(
    *operands: Array, subscripts: str, optimize: bool | str = False, num_args: int | None = None
) -> Array:
    """Sum products as `subscripts` says, in Einstein's notation, such as "ij,jk->ik".

    Operands are contracted in pairs, in a greedy order, whatever `optimize` is.
    """
    if optimize not in ("greedy", "optimal"):
        parse_bool("optimize", optimize)
    forms, output = _plan(subscripts, tuple([x.shape for x in operands]))

    def compute(*arrays: Array) -> Array:
        terms = [
            Term(view(x, shape), labels).without_repeats()
            for x, (shape, labels) in zip(arrays, forms, strict=True)
        ]
        result = contract_all(terms, output)
        return copy(result) if result is arrays[0] else result

    return widened(compute, *promoted(*operands))
