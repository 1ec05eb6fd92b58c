"""Draw the pictures in docs/images again: python docs/figures.py."""

import io
from pathlib import Path

import numpy as np
import scipy.stats
from matplotlib.figure import Figure
from PIL import Image

import restrap as rs

IMAGES = Path(__file__).parent / "images"
HOURS = [3, 5, 7, 18, 43, 85, 91, 98, 100, 130, 230, 487]  # between failures (Proschan, 1963)


def save(name, *plots):
    """Lay out plots two to a row. A small palette keeps the file small."""
    rows = len(plots) // 2
    figure = Figure((11, 3.7 * rows), layout="constrained")
    figure.get_layout_engine().set(wspace=0.06, hspace=0.08)
    for ax, (result, kind) in zip(figure.subplots(rows, 2).flat, plots, strict=True):
        ax.spines[["top", "right"]].set_visible(False)
        result.plot(*kind, ax=ax)
    figure.savefig(buffer := io.BytesIO(), dpi=110)
    Image.open(buffer).convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE).save(
        IMAGES / name, optimize=True
    )


def main():
    """Analyse one real data set and some simulated ones."""
    rng = np.random.default_rng(3)
    mean = rs.bootstrap({"hours": HOURS}, rs.stats.mean("hours"), rng=1)
    dose = rng.uniform(1, 20, 45)
    doses = {"dose": dose, "effect": 3 * np.log(dose) + rng.normal(0, 1.2, 45)}
    sizes = {"Austria": 60, "Brazil": 200, "Canada": 90, "Denmark": 25, "Egypt": 45, "France": 140}
    levels = np.repeat(rng.uniform(2.7, 3.5, 6), [*sizes.values()])
    orders = {
        "country": np.repeat([*sizes], [*sizes.values()]),
        "spend": rng.lognormal(levels, 0.6),
    }
    study = rs.coverage(
        scipy.stats.expon(), "mean", n=[10, 20, 40, 80], methods=["percentile", "bca", "auto"],
        n_trials=4000, n_resamples=1999, rng=1,
    )  # fmt: skip
    IMAGES.mkdir(exist_ok=True)
    save(
        "overview.png",
        (mean, []),
        (rs.regression(doses, "effect ~ log(dose)", rng=1), []),
        (rs.bootstrap(orders, rs.stats.mean("spend"), by="country", rng=1), []),
        (study, []),
    )
    save(
        "checks.png",
        (mean, ["qq"]),
        (mean, ["jackknife"]),
        (rs.bootstrap({"hours": HOURS}, rs.stats.max("hours"), rng=1), []),
        (rs.prediction_error(doses, "effect ~ log(dose)", rng=1), []),
    )


if __name__ == "__main__":
    main()
