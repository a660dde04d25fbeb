"""Which records an iterator reads, in what order, and with which labels."""

from __future__ import annotations

import dataclasses
import itertools
import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from mxops._base.attributes import REQUIRED
from mxops._base.errors import FormatError
from mxops._io import records
from mxops.io._files import listed_files
from mxops.io._options import Natural, Sharding
from mxops.recordio import unpack

Place = tuple[records.RecordFile, int]

# Without an index, only this many records are shuffled at a time, so that a large file is read in
# one pass.
_SHUFFLED_TOGETHER = 2**14


@dataclasses.dataclass
class Reading(Sharding):
    path_imgrec: str = REQUIRED
    path_imgidx: str = ""
    path_imglist: str = ""
    shuffle: bool = False
    seed: int = 0
    shuffle_chunk_size: Natural = 0
    shuffle_chunk_seed: int = 0
    verbose: bool = True  # nothing is printed either way


def _listed_labels(line: str) -> tuple[int, Any]:
    key, *fields = line.split("\t" if "\t" in line else None)
    try:
        return int(key), np.array(fields, np.float32)
    except ValueError:  # the last field is the picture's path
        return int(key), np.array(fields[:-1], np.float32)


class Records:
    """One part of some RecordIO files: by count of records with an index, and else by bytes."""

    def __init__(self, options: Reading) -> None:
        self._options = options
        self._shuffler = random.Random(options.seed)
        self._chunk_shuffler = random.Random(options.shuffle_chunk_seed)
        self._files = [records.RecordFile(path) for path in listed_files(options.path_imgrec)]
        self._indexed = self._indexed_places() if options.path_imgidx else None
        self._labels = None
        if options.path_imglist:
            form = "a number, labels and a path"
            self._labels = dict(records.text_rows(options.path_imglist, _listed_labels, form))

    def _indexed_places(self) -> list[Place]:
        if len(self._files) != 1:
            raise FormatError(f"an index needs one record file, got {self._options.path_imgrec}")
        offsets = sorted(offset for _, offset in records.read_index(self._options.path_imgidx, str))
        return [(self._files[0], offsets[i]) for i in self._options.span(len(offsets))]

    def _stretches(self) -> list[tuple[records.RecordFile, int, int]]:
        sizes = [file.size + -file.size % 4 for file in self._files]
        span, base = self._options.span(sum(sizes), 4), 0
        stretches = []
        for file, size in zip(self._files, sizes, strict=True):
            start, stop = max(span.start - base, 0), min(span.stop - base, size)
            step = self._options.shuffle_chunk_size * 2**20 or size + 1
            stretches += [(file, i, min(i + step, stop)) for i in range(start, stop, step)]
            base += size
        return stretches

    def in_order(self) -> Iterator[Place]:
        return _scan(self._stretches()) if self._indexed is None else iter(self._indexed)

    def epoch(self) -> Iterator[Place]:
        places, together = self.in_order(), len(self._indexed or ()) or _SHUFFLED_TOGETHER
        if self._options.shuffle_chunk_size and self._indexed is None:
            stretches = self._stretches()
            self._chunk_shuffler.shuffle(stretches)
            places = _scan(stretches)
        if not self._options.shuffle:
            yield from places
        while window := list(itertools.islice(places, together)):
            self._shuffler.shuffle(window)
            yield from window

    def opened(self, record: bytes, width: int) -> tuple[int, Any, bytes]:
        """Give a record's id, labels and encoded picture. A positive `width` counts the labels."""
        header, encoded = unpack(record)
        if self._labels is None:
            label = header.label if header.flag else [header.label]
        elif header.id in self._labels:
            label = self._labels[header.id][: width if width > 0 else None]
        else:
            raise FormatError(f"its id {header.id} is not in {self._options.path_imglist}")
        if 0 < width != len(label):
            raise FormatError(f"it has {len(label)} labels, but label_width is {width}")
        return header.id, label, encoded


def _scan(stretches: list[tuple[records.RecordFile, int, int]]) -> Iterator[Place]:
    return ((file, at) for file, start, stop in stretches for at in file.offsets(start, stop))
