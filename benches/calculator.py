"""Coverage against a scipy double sum, and tables against pandas."""

import json
import subprocess
import time

import numpy as np
import pandas as pd
from measure import fastest, heading, program, race, ratio, row
from scipy import special, stats

CLAIM = 5


def double_sums(background: float, tau: float) -> list[float]:
    """z_true of Z_Bi and Z_PL, over all counts within ten sigma and fifty counts of the means."""
    on, off = (
        np.arange(max(0, int(mean - 10 * mean**0.5)), int(mean + 10 * mean**0.5 + 50)).astype(float)
        for mean in (background, tau * background)
    )
    chances = np.outer(stats.poisson.pmf(on, background), stats.poisson.pmf(off, tau * background))
    on, p = on[:, None], 1 / (1 + tau)
    with np.errstate(invalid="ignore"):
        by_bi = special.betainc(on, off + 1, p) <= special.ndtr(-CLAIM)
        ln_ratio = special.xlogy(on, on / ((on + off) * p)) + special.xlogy(off, off / ((on + off) * (1 - p)))
    by_pl = (2 * ln_ratio >= CLAIM**2) & (on > off / tau)
    return [-special.ndtri(chances[reaches].sum()) for reaches in (by_bi, by_pl)]


def coverage() -> None:
    command = [program("skymap"), "coverage", "--background", "0.5:1000:50", "--tau", "0.1:20:50"]
    command += ["--recipes", "z_bi,z_pl", "--json"]
    results = json.loads(subprocess.check_output(command))["results"]
    sample = range(0, 2500, 7)
    started = time.perf_counter()
    found = [double_sums(results[case]["background"], results[case]["tau"]) for case in sample]
    theirs = (time.perf_counter() - started) * 2500 / len(sample)
    ours = np.array([[results[case + part]["z_true"] for part in (0, 2500)] for case in sample])
    # Beyond that, the peer's sum is cut off too soon.
    np.testing.assert_allclose(ours[ours < 6], np.array(found)[ours < 6], atol=1e-4)
    (seconds,) = race([command])
    row("50 x 50 coverage grid, Z_Bi and Z_PL", "scipy double sum", theirs, seconds, ratio(theirs, seconds))


def table(rows: int) -> None:
    random = np.random.default_rng(1)
    alpha = random.uniform(0.05, 0.5, rows).round(4)
    off = random.poisson(10 ** random.uniform(0, 4, rows))
    pd.DataFrame({"n_on": random.poisson(alpha * off), "n_off": off, "alpha": alpha}).to_csv(
        "in.csv", index=False
    )
    theirs = fastest(lambda: pd.read_csv("in.csv").to_csv("theirs.csv", index=False), 2)
    command = [program("skymap"), "point", "--table", "in.csv", "--recipes", "z_bi,z_pl", "-o", "out.fits"]
    (ours,) = race([command], 3)
    row(f"Table of {rows:,} rows", "pandas, reading and writing the input", theirs, ours, ratio(theirs, ours))


def run() -> None:
    heading("Whole command", "Work", "Peer", "Peer, s", "skymap, s", "lead")
    coverage()
    table(1_000_000)
    table(10_000_000)
