"""Little bags of a stream: its rows are dealt at random, spilled, and read back bag by bag."""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from restrap.arrays import Array
from restrap.data.dataset import Dataset, split
from restrap.data.members import member
from restrap.schemes.bags import Bagger, LittleBags
from restrap.schemes.base import Sampler, Scheme, Subject
from restrap.schemes.randomness import PILOT, RandomKey
from restrap.streams.partitions import Partitions


def bags_of(data: Partitions, count: int, random_key: RandomKey) -> Iterator[list[Any]]:
    """Return count bags, each a list of chunks, that between them hold every row once."""
    rng, offsets = random_key.generator(PILOT), defaultdict[int, list[int]](list)
    # The file has no name, so the system frees it however the process ends.
    with tempfile.TemporaryFile(prefix="restrap-") as file:
        for chunk in data.in_order():
            is_members = isinstance(chunk, tuple)
            for bag, rows in split(rng.integers(count, size=len(chunk[0]))).items():
                part = (
                    tuple(member(own).take(rows, {}) for own in chunk)
                    if is_members
                    else chunk.take(rows)
                )
                offsets[bag].append(file.tell())
                pickle.dump(part, file)
        for bag in sorted(offsets):
            parts = []
            for offset in offsets[bag]:
                file.seek(offset)
                parts.append(pickle.load(file))
            yield parts


@dataclass(frozen=True, repr=False)
class Spilled(Scheme):
    """LittleBags on some bags of a stream, around an estimate from all of them."""

    scheme: LittleBags
    bags: list[Dataset]
    rows: int
    estimate: Array
    estimates: Array  # of every bag

    def __repr__(self) -> str:
        return repr(self.scheme)

    def plan(self, subject: Subject, random_key: RandomKey) -> Sampler:
        subject.estimate = self.estimate
        return Bagger(self.scheme, subject, random_key, self.bags, self.rows, self.estimates)
