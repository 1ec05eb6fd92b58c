"""Messages for standard error, with the command's options in place of Python's spellings."""

import re
import sys

SPELLINGS = {
    r'Pass nan_policy="omit"': "Use --nan-policy omit",
    r"Pass a tuple such as .*": "Name the columns after the statistic.",
    r", or name the columns to use, as in .*": ".",
    r"; a function must then accept weights=": "",
    r"Pass a function \(rng, n\)": "Use the Python library with a function",
    r"(, or call result\.| Call )extended\(\.\.\.\)( for more\.)?": "",
    r"(scheme=)?rs\.Stratified\(\.\.\.\)": "--strata",
    r"(scheme=)?rs\.(Cluster|Parametric|Blocks|Sieve|Subsample)\(\.*\)": (
        lambda found: f"--{found[2].lower()}"
    ),
    r"(scheme=)?rs\.(\w+)\(\)": (
        lambda found: "--scheme " + re.sub("(?<=[a-z])(?=[A-Z])", "-", found[2]).lower()
    ),
    r"rs\.regression": "restrap regress",
    r"method='(\w+)'": r"--method \1",
    r"\bsize=(?= )": "--subsample SIZE",
    r"(?<!')\bconvergence_rate\b=?(?= |\.)": "--convergence-rate",
    r"(?<!')\bn_(resamples|trials)\b": r"--\1",
    r"(?<!')\b(by|positive|precision|truth|workers)=(?=[ .,])": r"--\1",
    r"\bpositive=": "--positive ",
    r"\brng must be .* or None": "--seed must be zero or more",
}


def translated(message: str) -> str:
    """Reword a message of the library for someone at a shell."""
    for python, command in SPELLINGS.items():
        message = re.sub(python, command, message)  # type: ignore[call-overload]
    return message


def say(message: str) -> None:
    """Write to standard error."""
    from restrap.display.tables import printable

    print(*map(printable, translated(message).split("\n")), sep="\n", file=sys.stderr)
