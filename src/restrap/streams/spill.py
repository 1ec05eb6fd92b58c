"""Little bags of a stream: its rows are dealt at random into files, and read back bag by bag."""

import pickle
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from restrap.arrays import Array
from restrap.data.members import member
from restrap.data.table import Table, split
from restrap.schemes.bags import Bagger, LittleBags
from restrap.schemes.base import Sampler, Scheme, Subject
from restrap.schemes.stream import PILOT, Stream
from restrap.streams.partitions import Partitions


def bags_of(data: Partitions, count: int, stream: Stream) -> Iterator[list[Any]]:
    """Give count bags, each a list of chunks, that between them hold every row once."""
    rng, pieces = stream.generator(PILOT), Counter[int]()
    with tempfile.TemporaryDirectory(prefix="restrap-") as folder:
        for chunk in data.in_order():
            is_members = isinstance(chunk, tuple)
            for bag, rows in split(rng.integers(count, size=len(chunk[0]))).items():
                part = (
                    tuple(member(own).take(rows, {}) for own in chunk)
                    if is_members
                    else chunk.take(rows)
                )
                with Path(folder, str(bag)).open("ab") as file:
                    pickle.dump(part, file)
                pieces[bag] += 1
        for bag in sorted(pieces):
            with Path(folder, str(bag)).open("rb") as file:
                yield [pickle.load(file) for _ in range(pieces[bag])]


@dataclass(frozen=True, repr=False)
class Spilled(Scheme):
    """LittleBags on some bags of a stream, around an estimate from all of them."""

    scheme: LittleBags
    bags: list[Table]
    rows: int
    estimate: Array
    estimates: Array  # of every bag

    def __repr__(self) -> str:
        return repr(self.scheme)

    def plan(self, subject: Subject, stream: Stream) -> Sampler:
        subject.estimate = self.estimate
        return Bagger(self.scheme, subject, stream, self.bags, self.rows, self.estimates)
