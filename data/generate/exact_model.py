"""Write data/exact_model.csv: the Cash and the exact Poisson significance from 60-digit arithmetic."""

import csv
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import mpmath as mp
from exact import RANDOM, between, quantile, whole

# The counts and the model.
Case = tuple[float, float]
CASES_PER_REGIME = 150


def cash(n_on: float, model: float) -> mp.mpf:
    n, b = mp.mpf(n_on), mp.mpf(model)
    return mp.sign(n - b) * mp.sqrt(2 * ((n * mp.log(n / b) if n else 0) - n + b))


def poisson(n_on: float, model: float) -> mp.mpf:
    """From the tail of the gamma distribution that leads away from its peak, by quadrature in ln(t)."""
    if n_on == 0:
        return -mp.inf
    n, b = mp.mpf(n_on), mp.mpf(model)
    end, sign = mp.log(b), 1 if n >= b else -1

    def ln_density(s: mp.mpf) -> mp.mpf:
        return n * s - mp.exp(s)

    top = ln_density(end)
    points = [end, end - sign * min(1, 1 / (abs(n - b) + mp.sqrt(b)))]
    while ln_density(points[-1]) > top - 90:
        points.append(end + 2 * (points[-1] - end))
    area = mp.quad(lambda s: mp.exp(ln_density(s) - top), sorted(points), method="gauss-legendre")
    ln_tail = top + mp.log(area) - mp.loggamma(n)
    if n + b < 500:
        limits = (0, b) if sign > 0 else (b, mp.inf)
        assert abs(ln_tail - mp.log(mp.gammainc(n, *limits, regularized=True))) < 1e-20
    return sign * quantile(ln_tail)


def near(n_on: float, spread: float) -> Case:
    """With the model up to `spread` standard deviations from the counts, or e-folds at low counts."""
    shift = RANDOM.uniform(-spread, spread) / math.sqrt(max(1.0, n_on))
    return n_on, float(f"{n_on * math.exp(shift):.12g}")


REGIMES: dict[str, Callable[[], Case]] = {
    "no counts": lambda: (0, between(1e-6, 1e12)),
    "a whole count below 10": lambda: near(whole(1, 10), 4),
    "a fractional count below 10": lambda: near(between(1e-3, 10), 4),
    "counts from 10 to 1e3": lambda: near(whole(10, 1e3), RANDOM.choice([2, 8])),
    "counts from 1e3 to 1e12": lambda: near(whole(1e3, 1e12), 6),
    "any counts and model": lambda: (whole(1, 1e12), between(1e-6, 1e12)),
    "a few counts on any model": lambda: (whole(1, 12), between(1e-12, 1e3)),
}


def corners() -> Iterator[Case]:
    for n_on in [0, 0.001, 0.99999, 1, 9, 9.99999, 10, 1e12]:
        yield from [(n_on, model) for model in [1e-6, 0.5, 1, 1.5, 9.5, 10, 1e12, 1e15]]
    yield from [(1e15, 1e15), (1e15 - 1e8, 1e15), (1e15, 1)]


def row(named: tuple[str, Case]) -> list[str]:
    regime, case = named
    inputs = [repr(float(value)).removesuffix(".0") for value in case]
    return [regime, *inputs, *(f"{float(statistic(*case)):.13g}" for statistic in (cash, poisson))]


def main() -> None:
    cases = [("thresholds and limits", case) for case in corners()]
    for regime, draw in REGIMES.items():
        cases += [(regime, draw()) for _ in range(CASES_PER_REGIME)]
    with (Path(__file__).parents[1] / "exact_model.csv").open("w") as file, ProcessPoolExecutor() as pool:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["regime", "n_on", "model", "z_pl", "z_bi"])
        writer.writerows(pool.map(row, cases, chunksize=20))


if __name__ == "__main__":
    main()
