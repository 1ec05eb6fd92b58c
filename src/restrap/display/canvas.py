"""What all the pictures share: axes, colours, and labels that stay text."""

import textwrap
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from restrap.display.tables import Record, printable, rounded

if TYPE_CHECKING:
    import matplotlib.axes

Axes: TypeAlias = "matplotlib.axes.Axes"

# The main colours are the first of the user's own cycle.
MAIN = "C0"
ACCENT = "C1"
REFUSED = "C3"
INK = "0.15"
FAINT = "0.5"
LITERAL: Mapping[str, Any] = {"parse_math": False, "usetex": False}


def axes(ax: "Axes | None", width: float = 7, height: float = 4.2) -> Axes:
    """Return the user's axes, or those of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    elif not hasattr(ax, "fill_between"):
        raise TypeError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}.")
    return ax


def short(label: str, most: int = 40) -> str:
    """Cut the middle out of a long label: labels tend to differ at their ends."""
    label = printable(label)
    return label if len(label) <= most else f"{label[: most // 2]}…{label[1 - most // 2 :]}"


def titles(ax: Axes, title: str, x: str = "", y: str = "") -> None:
    """Name a picture and its axes."""
    ax.set_title(title, loc="left", fontsize="medium", fontweight="bold", **LITERAL)
    ax.set_xlabel(short(x, 60), **LITERAL)
    ax.set_ylabel(short(y), **LITERAL)


def legend(ax: Axes, entries: Mapping[str, Any], **options: Any) -> None:
    """Add a legend. Its texts are set afterwards, since Matplotlib drops a label such as _x."""
    options = {"fontsize": "small", "edgecolor": "none", "framealpha": 0.85, **options}
    box = ax.legend(list(entries.values()), ["-"] * len(entries), **options)
    for text, label in zip(box.get_texts(), entries, strict=True):
        text.update({"text": label, **LITERAL})


def footnote(ax: Axes, notes: Iterable[str]) -> None:
    """Write notes under a picture, in lines that fit its width."""
    # The layout is not settled yet, and long labels may take all that a wide figure adds.
    width = max(30, int(13 * min(ax.bbox.width / ax.figure.dpi, 5.5)))
    lines = [line for note in notes for line in textwrap.wrap(printable(note), width)]
    if lines:
        ax.annotate(
            "\n".join(lines), (0, 0), (0, -6), ("axes fraction", ax.xaxis.label), "offset points",
            va="top", fontsize="small", color="0.3", annotation_clip=False, **LITERAL,
        )  # fmt: skip


def percent(level: float) -> str:
    """Write a confidence level."""
    return f"{100 * level:g}%"


def number(record: Record, key: str) -> str:
    """Write one of a record's numbers, to the digits that its uncertainty warrants."""
    error = min(record["standard_error"], record["high"] - record["low"])  # tails can inflate it
    return rounded(record[key], 10 * error).replace("inf", "∞")


def reasons(records: Iterable[Record], most: int = 2) -> list[str]:
    """Return the first few distinct reasons for refusals."""
    found = list(dict.fromkeys(record["reason"] for record in records if record["reason"]))
    if len(found) > most:
        return [*found[:most], "to_frame() gives the other reasons."]
    return found
