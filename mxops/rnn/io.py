"""Sentences as batches of numbers."""

from __future__ import annotations

import bisect
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mxops import ndarray
from mxops._base.attributes import parse_choice, parse_int
from mxops._base.dtypes import DTypeLike, parse_dtype
from mxops.io import DataBatch, DataDesc, DataIter
from mxops.module._checks import UsageError

__all__ = ["BucketSentenceIter", "encode_sentences"]


def encode_sentences(
    sentences: Iterable[Iterable[Any]],
    vocab: dict[Any, int] | None = None,
    invalid_label: int = -1,
    invalid_key: Any = "\n",
    start_label: int = 0,
    unknown_token: Any = None,
) -> tuple[list[list[int]], dict[Any, int]]:
    """Give the sentences as lists of numbers, and the vocabulary, which is built if None.

    A word that a given vocabulary lacks counts as `unknown_token`, or else is an error.
    """
    known = {invalid_key: invalid_label} if vocab is None else vocab
    taken, free = {invalid_label, *known.values()}, start_label

    def number(word: Any) -> int:
        nonlocal free
        if word not in known and vocab is not None:
            if unknown_token is None:
                raise UsageError(f"Unknown token {word}")
            word = unknown_token
        if word not in known:
            while free in taken:
                free += 1
            known[word], free = free, free + 1
        return known[word]

    return [list(map(number, sentence)) for sentence in sentences], known


class BucketSentenceIter(DataIter):
    """Shuffled batches for a language model, whose label for each word is the next one.

    A sentence is padded to the shortest length in `buckets` that holds it. By default these are
    the lengths that fill a batch.
    """

    def __init__(
        self,
        sentences: Sequence[Sequence[int]],
        batch_size: int,
        buckets: Sequence[int] | None = None,
        invalid_label: int = -1,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: DTypeLike = "float32",
        layout: str = "NT",
    ) -> None:
        super().__init__(parse_int("batch_size", batch_size, minimum=1))
        self.data_name, self.label_name, self.invalid_label = data_name, label_name, invalid_label
        self.dtype, self.layout = dtype, parse_choice("layout", layout, ("NT", "TN"))
        self.major_axis = layout.index("N")
        common = (n for n, count in Counter(map(len, sentences)).items() if count >= batch_size)
        lengths = sorted(set(buckets or common) - {0})
        grouped: list[list[Sequence[int]]] = [[] for _ in range(len(lengths) + 1)]
        for sentence in sentences:
            grouped[bisect.bisect_left(lengths, len(sentence))].append(sentence)
        if too_long := len(grouped.pop()):
            print(f"WARNING: discarded {too_long} sentences longer than the largest bucket.")
        self.buckets = [n for n, group in zip(lengths, grouped, strict=True) if group]
        if not self.buckets:
            raise UsageError(f"no sentence fits a bucket; the buckets are {lengths}")
        self.data = list(map(self._padded, filter(None, grouped), self.buckets))
        self.default_bucket_key = self.buckets[-1]
        self.provide_data, self.provide_label = self._described(self.default_bucket_key)
        self.idx = [
            (bucket, start)
            for bucket, rows in enumerate(self.data)
            for start in range(0, len(rows) - batch_size + 1, batch_size)
        ]
        self.reset()

    def _padded(self, sentences: Sequence[Sequence[int]], length: int) -> Any:
        rows = np.full((len(sentences), length), self.invalid_label, parse_dtype(self.dtype))
        for row, sentence in zip(rows, sentences, strict=True):
            row[: len(sentence)] = sentence
        return rows

    def _described(self, length: int) -> list[list[DataDesc]]:
        shape = (length, self.batch_size) if self.major_axis else (self.batch_size, length)
        return [[DataDesc(x, shape, layout=self.layout)] for x in (self.data_name, self.label_name)]

    def reset(self) -> None:
        self.curr_idx = 0
        random.shuffle(self.idx)
        for rows in self.data:
            np.random.shuffle(rows)

    def next(self) -> DataBatch:
        if self.curr_idx == len(self.idx):
            raise StopIteration
        bucket, start = self.idx[self.curr_idx]
        self.curr_idx += 1
        words = self.data[bucket][start : start + self.batch_size]
        following = np.full_like(words, self.invalid_label)
        following[:, :-1] = words[:, 1:]
        data, label = (
            [ndarray.array(x.T if self.major_axis else x, dtype=self.dtype)]
            for x in (words, following)
        )
        length = self.buckets[bucket]
        return DataBatch(data, label, 0, None, length, *self._described(length))
