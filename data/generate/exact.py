"""Write data/exact.csv: Z_PL and Z_Bi from 60-digit arithmetic, in each regime of the kernels and on
both sides of each of their thresholds. It takes some minutes."""

import csv
import math
import random
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import mpmath as mp

mp.mp.dps = 60
Case = tuple[float, float, float]
RANDOM = random.Random(2008)
CASES_PER_REGIME = 300


def z_pl(n_on: float, n_off: float, alpha: float) -> mp.mpf:
    """Li & Ma's equation 17 as printed."""
    on, off, ratio = mp.mpf(n_on), mp.mpf(n_off), mp.mpf(alpha)
    on_term = on * mp.log((1 + ratio) / ratio * on / (on + off)) if on else 0
    off_term = off * mp.log((1 + ratio) * off / (on + off)) if off else 0
    return mp.sign(on - ratio * off) * mp.sqrt(2 * abs(on_term + off_term))


def ln_lower_tail(a: mp.mpf, b: mp.mpf, odds: mp.mpf) -> mp.mpf:
    """ln I_p(a, b) for p = odds / (1 + odds) at most a / (a + b), by quadrature in logit(t)."""
    end, p = mp.log(odds), odds / (1 + odds)

    def ln_density(s: mp.mpf) -> mp.mpf:
        return a * s - (a + b) * mp.log1p(mp.exp(s))

    top = ln_density(end)
    points = [end, end - min(1, 1 / (a - (a + b) * p + mp.sqrt((a + b) * p * (1 - p))))]
    while ln_density(points[-1]) > top - 90:
        points.append(end - 2 * (end - points[-1]))
    area = mp.quad(lambda s: mp.exp(ln_density(s) - top), points[::-1], method="gauss-legendre")
    ln_tail = top + mp.log(area) + mp.loggamma(a + b) - mp.loggamma(a) - mp.loggamma(b)
    if a + b < 500:
        assert abs(ln_tail - mp.log(mp.betainc(a, b, 0, p, regularized=True))) < 1e-20
    return ln_tail


def z_bi(n_on: float, n_off: float, alpha: float) -> mp.mpf:
    if n_on == 0:
        return -mp.inf
    a, b, odds = mp.mpf(n_on), mp.mpf(n_off) + 1, mp.mpf(alpha)
    sign, ln_tail = (1, ln_lower_tail(a, b, odds)) if a >= odds * b else (-1, ln_lower_tail(b, a, 1 / odds))
    return sign * quantile(ln_tail)


def quantile(ln_tail: mp.mpf) -> mp.mpf:
    # Newton's method on the concave ln(erfc) converges from above.
    z = mp.sqrt(-2 * ln_tail)
    for _ in range(60):
        tail = mp.ncdf(-z)
        z += (mp.log(tail) - ln_tail) * tail / mp.npdf(z)
    assert abs(mp.log(mp.ncdf(-z)) - ln_tail) < 1e-25
    return z


def between(low: float, high: float, digits: int = 6) -> float:
    """Uniform in the logarithm."""
    return float(f"{math.exp(RANDOM.uniform(math.log(low), math.log(high))):.{digits}g}")


def whole(low: float, high: float) -> float:
    return float(math.floor(between(low, high, 16)))


def around_balance(n_on: float, n_off: float, spread: float) -> Case:
    """With alpha up to `spread` standard deviations from balance, or e-folds at low counts."""
    m = max(1.0, n_on * n_off / (n_on + n_off))
    shift = RANDOM.uniform(-spread, spread) / math.sqrt(m)
    return n_on, n_off, float(f"{n_on / (n_off + 1) * math.exp(shift):.10g}")


def either_way(small: float, other: float, spread: float) -> Case:
    n_on, n_off = RANDOM.sample([small, other], 2)
    return around_balance(n_on, n_off, spread)


def partner(low: float) -> float:
    return whole(low, RANDOM.choice([30, 1e4, 1e12]))


def eta(case: Case) -> float:
    n_on, n_off, _ = case
    return float(abs(z_pl(*case))) * math.sqrt(1 / n_on + 1 / n_off)


def large(far: bool) -> Case:
    while True:
        counts = whole(10, 1e3), partner(10)
        case = either_way(*counts, RANDOM.choice([2, 4, 30]))
        if (eta(case) >= 0.75) == far:
            return case


def no_off_or_on() -> Case:
    n_on, n_off = RANDOM.sample([0.0, RANDOM.choice([partner(1), between(0.01, 20)])], 2)
    return n_on, n_off, between(1e-9, 1e6)


REGIMES: dict[str, Callable[[], Case]] = {
    "a count is 0": no_off_or_on,
    "a whole count below 10": lambda: either_way(whole(1, 10), partner(1), 4),
    "a fractional count from 1 to 10": lambda: either_way(between(1, 10), between(1, 1e4), 4),
    "n_off below 1": lambda: around_balance(partner(1), between(1e-3, 1), 4),
    "n_on below 1": lambda: around_balance(between(1e-3, 1), between(1e-3, 1e5), 9),
    "series near balance": lambda: large(far=False),
    "series far from balance": lambda: large(far=True),
    "counts from 1e3 to 1e15": lambda: either_way(whole(1e3, 1e15), whole(1e6, 1e15), 6),
    "alpha from 1e-20 to 1e20": lambda: (partner(1), partner(1), between(1e-20, 1e20)),
}


def crossing(n_on: float, n_off: float, low: float, high: float, gap: Callable[[Case], float]) -> list[Case]:
    """Cases just either side of the alpha at which `gap` changes sign."""
    falls = gap((n_on, n_off, low)) > 0
    assert falls != (gap((n_on, n_off, high)) > 0)
    for _ in range(22):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if (gap((n_on, n_off, middle)) > 0) == falls else (low, middle)
    return [(n_on, n_off, low * (1 - 2e-6)), (n_on, n_off, high * (1 + 2e-6))]


def thresholds() -> Iterator[Case]:
    # The series starts at counts of 10; the power series ends at an n_on of 1; noise ends at 0.001.
    for edge in [9, 9.99999, 10, 0.99999, 1, 1.00001, 0.001, 0.00101]:
        for other in [1, 10, 11, 1000, 1e9]:
            for shift in [-6, -1, -0.4, -0.1, 0, 0.1, 0.4, 1, 6]:
                yield edge, other, edge / other * math.exp(shift)
                yield other, edge, other / (edge + 1) * math.exp(shift)
    # The series' closed forms start at |eta| = 0.75.
    for n_on, n_off in [(10, 10), (10, 50), (50, 10), (10, 1e7), (1e7, 10), (300, 1500), (1e8, 1e9)]:
        for factor in [0.1, 10]:
            balance = n_on / n_off
            yield from crossing(n_on, n_off, balance, balance * factor, lambda case: eta(case) - 0.75)
    # A logarithm's reduction moves by an octave at a ratio from 4/3 to 3/2; the shortcut ends at 1.24.
    for ratio in [1.2399, 1.2401, 1.333, 1.334, 1.414, 1.415, 1.499, 1.501, 1 / 0.7599, 1 / 0.7601]:
        for n_on in [12, 16, 1024, 1536]:
            yield from [(n_on, 1e8, n_on / 1e8 * ratio), (n_on, 1e8, n_on / 1e8 / ratio)]
    # The continued fraction changes tails where the residual is (p - q) / 2.
    for n_on, n_off in [(a, b) for a in [1, 1.5, 4, 9, 9.5] for b in [0, 0.5, 3, 9, 40, 1e6]]:
        for a, b in [(n_on, n_off), (n_off + 1, n_on)]:
            yield from [(a, b, (a + 0.5) / (b + 1.5) * side) for side in [1 - 1e-5, 1 + 1e-5]]
    # The power series ends at n p = 1.5 or p = 0.5, and takes the complement above ln p_Bi = -0.4.
    for n_on in [0.0011, 0.02, 0.3, 0.9]:
        for n_off in [0, 0.4, 1.9, 2.5, 30, 1e6]:
            p = min(0.5, 1.5 / (n_on + n_off + 1))
            yield from [(n_on, n_off, p / (1 - p) * side) for side in [1 - 1e-5, 1 + 1e-5]]
    for n_on, n_off in [(0.02, 0), (0.3, 3), (0.5, 1e4)]:
        yield from crossing(n_on, n_off, 1e-12, 1, lambda case: float(mp.log(mp.ncdf(-z_bi(*case)))) + 0.4)
    # The table of small counts ends at 128 x 512 for alpha = 0.2. Whole f32 numbers end at 2^24.
    yield from [(n_on, n_off, 0.2) for n_on in [0, 1, 127, 128] for n_off in [0, 1, 511, 512]]
    yield from [(2**24 + step, 5 * 2**24 + 3, 0.2) for step in [-1, 0, 1, 4001]]
    # The limits.
    corners = [0, 0.001, 1, 10, 1e15]
    yield from [(n_on, n_off, alpha) for n_on in corners for n_off in corners for alpha in [1e-20, 1, 1e20]]


def row(named: tuple[str, Case]) -> list[str]:
    regime, case = named
    inputs = [repr(float(value)).removesuffix(".0") for value in case]
    return [regime, *inputs, *(f"{float(statistic(*case)):.13g}" for statistic in (z_pl, z_bi))]


def main() -> None:
    cases = [
        ("n_on below 1" if 0 < case[0] < 1 else "either side of a threshold", case) for case in thresholds()
    ]
    for regime, draw in REGIMES.items():
        cases += [(regime, draw()) for _ in range(CASES_PER_REGIME)]
    with (Path(__file__).parents[1] / "exact.csv").open("w") as file, ProcessPoolExecutor() as pool:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["regime", "n_on", "n_off", "alpha", "z_pl", "z_bi"])
        writer.writerows(pool.map(row, cases, chunksize=20))


if __name__ == "__main__":
    main()
