"""Sums of products over labelled axes, posed as matrix products."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._ops import maths
from mxops._ops.arrange import Transpose
from mxops._ops.copies import view
from mxops._ops.diagonals import diagonal
from mxops._ops.linalg.stacks import without_axes
from mxops._ops.matrix import MatMul
from mxops._ops.reduction import sum_over

Labels = tuple[int, ...]


class Term(NamedTuple):
    """An array with a label for each axis."""

    array: Array
    labels: Labels

    def sizes(self, labels: Sequence[int]) -> Shape:
        """Give the size of each label's axis, or 1 where there is none."""
        known = dict(zip(self.labels, self.array.shape, strict=True))
        return tuple([known.get(label, 1) for label in labels])

    def arranged(self, order: Labels) -> Array:
        """Put the axes in `order`, with size 1 for any other label. It copies only if it must."""
        present = tuple([label for label in order if label in self.labels])
        x = self.array
        if present != self.labels:
            x = Transpose(tuple(map(self.labels.index, present)))(x)
        return view(x, self.sizes(order))

    def without_repeats(self) -> Term:
        """Take the diagonal of any axes that have one label."""
        for label in self.labels:
            if self.labels.count(label) > 1:
                first = self.labels.index(label)
                pair = first, self.labels.index(label, first + 1)
                others = [name for axis, name in enumerate(self.labels) if axis not in pair]
                return Term(diagonal(self.array, 0, *pair), (*others, label)).without_repeats()
        return self

    def summed(self, kept: Collection[int]) -> Term:
        """Sum over the labels that are not in `kept`."""
        axes = tuple([axis for axis, label in enumerate(self.labels) if label not in kept])
        if not axes:
            return self
        labels = tuple([label for label in self.labels if label in kept])
        return Term(without_axes(sum_over(self.array, axes), axes), labels)

    def as_stack(self, stack: Labels, rows: Labels, columns: Labels) -> tuple[Array, bool]:
        """Make matrices, or their transposes if that saves a copy, and tell which."""
        flipped = self.labels == stack + columns + rows
        groups = (stack, columns, rows) if flipped else (stack, rows, columns)
        order, x = stack + groups[1] + groups[2], self.array
        shape = tuple([math.prod(self.sizes(group)) for group in groups[not stack :]])
        return view(x if order == self.labels else self.arranged(order), shape), flipped


def contract(a: Term, b: Term, kept: Collection[int]) -> Term:
    """Multiply two terms, and sum over the labels that they share and that are not in `kept`."""
    stack = tuple([label for label in a.labels if label in b.labels and label in kept])
    inner = tuple([label for label in a.labels if label in b.labels and label not in kept])
    rows = tuple([label for label in a.labels if label not in b.labels])
    columns = tuple([label for label in b.labels if label not in a.labels])
    if not inner and not (rows and columns):
        order = b.labels if columns else a.labels
        return Term(maths.multiply(a.arranged(order), b.arranged(order)), order)
    left, transpose_a = a.as_stack(stack, rows, inner)
    right, transpose_b = b.as_stack(stack, inner, columns)
    product = MatMul(transpose_a, transpose_b)(left, right)
    return Term(view(product, a.sizes(stack + rows) + b.sizes(columns)), stack + rows + columns)


def contract_all(terms: Sequence[Term], output: Labels) -> Array:
    """Multiply terms, and sum over all labels but `output`, cheapest pair first."""
    terms = list(terms)
    sizes = {
        label: size
        for array, labels in terms
        for label, size in zip(labels, array.shape, strict=True)
    }

    def needed_beyond(*positions: int) -> set[int]:
        others = (term.labels for i, term in enumerate(terms) if i not in positions)
        return set(output).union(*others)

    def cost(pair: tuple[int, int]) -> tuple[int, int]:
        """Give the growth in memory, and then the work."""
        a, b = terms[pair[0]], terms[pair[1]]
        labels = {*a.labels, *b.labels}
        result = math.prod(sizes[label] for label in labels & needed_beyond(*pair))
        return result - a.array.size - b.array.size, math.prod(map(sizes.__getitem__, labels))

    terms = [term.summed(needed_beyond(i)) for i, term in enumerate(terms)]
    while len(terms) > 1:
        pairs = itertools.combinations(range(len(terms)), 2)
        i, j = min(pairs, key=cost) if len(terms) > 2 else (0, 1)
        terms[i] = contract(terms[i], terms[j], needed_beyond(i, j))
        del terms[j]
    return terms[0].arranged(output)
