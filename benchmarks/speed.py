"""Time restrap beside its peers and print the ratios as a Markdown table.

Both sides get the same data and are timed warm, one after the other, by the best of a few calls.
Our side is the whole call through the default interval, and is never extrapolated.
"""

import argparse
import math
import os
import statistics
import subprocess
import sys
import venv
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from timing import Job, Timing
from worker import SUITES, Worker

HERE = Path(__file__).resolve().parent


@dataclass
class Row:
    job: Job
    ours: Timing | None = None
    peers: dict[str, Timing] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def fastest(self):
        return min(self.peers, key=lambda name: self.peers[name].seconds, default=None)

    @property
    def ratio(self):
        if self.ours and self.peers:
            return self.peers[self.fastest].seconds / self.ours.seconds
        return None

    def show(self, timing):
        milliseconds = float(f"{1000 * timing.seconds:.3g}")
        mark = "~" if timing.count < self.job.count else ""
        return f"{mark}{milliseconds:,.10g} ms"

    def __str__(self):
        cells = [
            self.job.name,
            self.show(self.ours) if self.ours else "error",
            f"{self.fastest}, {self.show(self.peers[self.fastest])}" if self.peers else "",
            f"{self.ratio:,.2f}×" if self.ratio else "",
            f"{self.job.target:.3g}×",
            ("yes" if self.ratio >= self.job.target else "**no**") if self.ratio else "",
        ]
        return f"| {' | '.join(cells)} |"


def agree(ours, peer):
    """Say whether two answers are as near as different methods and few resamples allow."""
    if ours.answer is None:
        return True
    shared = min(len(ours.answer[0]), len(peer.answer[0]))
    a, b = (np.array(timing.answer)[:, :shared] for timing in (ours, peer))
    scale = np.ptp(b, axis=0) if len(b) == 2 else abs(b[0])
    slack = (0.2 + 2 / math.sqrt(peer.count)) * scale + 1e-9
    return np.mean(abs(a - b) <= slack) > 0.75


def run(suite, job, us, them):
    row = Row(job)
    try:
        row.ours = us.time(suite, job)
    except RuntimeError as error:
        row.notes.append(f"restrap failed: {error}")
    patience = 1 if suite == "sweep" else 3
    for name in job.peers if them else ():
        try:
            row.peers[name] = timing = them.time(suite, job, name, patience)
        except RuntimeError as error:
            row.notes.append(f"{name} was skipped: {error}")
            continue
        patience = min(patience, 1.5 * timing.seconds)
        if row.ours and not agree(row.ours, timing):
            ends = [[float(f"{end[0]:.4g}") for end in t.answer] for t in (row.ours, timing)]
            row.notes.append(f"we give {ends[0]} but {name} gives {ends[1]}")
    return row


def report(rows):
    print("| Job | restrap | Fastest peer | Ratio | Target | Met |\n|---|--:|--:|--:|--:|---|")
    print(*rows, sep="\n")
    if timed := [row for row in rows if row.ratio]:
        mean = statistics.geometric_mean(row.ratio for row in timed)
        met = sum(row.ratio >= row.job.target for row in timed)
        print(f"\nGeometric mean of {len(timed)} ratios: {mean:.1f}×.", end=" ")
        print(f"Targets met: {met} of {len(rows)}.")
        print("A time marked ~ is extrapolated from a share of the resamples or groups.")
    if notes := [f"- {row.job.name}: {' '.join(n.split())}" for row in rows for n in row.notes]:
        print("", *notes, sep="\n")


def peers_environment():
    """Return the peers' interpreter, installing peers.txt whenever that has changed."""
    home = HERE.parent / ".venv-peers"
    wanted = HERE / "peers.txt"
    python = home / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    installed = home / wanted.name
    if not installed.exists() or installed.read_text() != wanted.read_text():
        venv.create(home, with_pip=True)
        subprocess.run(
            [python, "-m", "pip", "install", "-r", wanted], stdout=sys.stderr, check=True
        )
        installed.write_text(wanted.read_text())
    return python


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--suite", choices=SUITES, action="append", help="repeatable; by default all but sweep")
    add("--only", metavar="TEXT", default="", help="run the jobs whose names contain this")
    add("--ours-only", action="store_true", help="time no peers")
    add("--peers-python", metavar="PATH", help="an interpreter that has peers.txt installed")
    options = parser.parse_args()

    suites = options.suite or [suite for suite in SUITES if suite != "sweep"]
    chosen = [(s, j) for s in suites for j in SUITES[s] if options.only.lower() in j.name.lower()]
    if not chosen:
        parser.error(f"no job in {', '.join(suites)} has {options.only!r} in its name")
    python = None if options.ours_only else options.peers_python or peers_environment()

    rows = []
    with closing(Worker(sys.executable)) as us, closing(Worker(python)) as them:
        for suite, job in chosen:
            rows.append(row := run(suite, job, us, python and them))
            timings = {"restrap": row.ours, **row.peers}
            times = "; ".join(f"{name} {row.show(t)}" for name, t in timings.items() if t)
            print(f"[{len(rows)}/{len(chosen)}] {job.name}: {times}", file=sys.stderr)
    if "sweep" in suites:
        rows.sort(key=lambda row: (row.ratio or 0) / row.job.target)
    report(rows)


if __name__ == "__main__":
    main()
