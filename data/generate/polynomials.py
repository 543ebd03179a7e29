"""Print the fitted polynomials of src/backend/constants.rs, lowest power first."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

Array = NDArray[np.float64]


def nodes(low: float, high: float) -> Array:
    """Chebyshev points, which crowd the ends, where a fit strays most."""
    angles = (np.arange(2000) + 0.5) * np.pi / 2000
    return np.asarray(low + (high - low) * (1 - np.cos(angles)) / 2)


def fit(degrees: dict[str, int], factors: list[Array], x: Array, y: Array, scale: Array) -> None:
    """Fit y by a sum of named polynomials in x, each times its factor.

    Lawson's reweighted least squares minimises the largest error times `scale`.
    """
    powers = [np.vander(x, degree + 1, increasing=True).T for degree in degrees.values()]
    basis = (np.vstack([p * f for p, f in zip(powers, factors, strict=True)]) * scale).T
    weights = np.ones_like(x)
    for _ in range(200):
        root = np.sqrt(weights)
        coefficients = np.linalg.lstsq(basis * root[:, None], y * scale * root)[0]
        error = np.abs(basis @ coefficients - y * scale)
        weights = weights * error / np.mean(weights * error) + 1e-12
    print(f"// error {error.max():.0e}")
    remaining = iter(coefficients.astype(np.float32))
    for name, degree in degrees.items():
        print(f"fn {name} = [{', '.join(str(next(remaining)) for _ in range(degree + 1))}];")


def atanh_rest() -> None:
    square = nodes(0, 0.2**2)
    rest = sum((2 * square**j / (2 * j + 3) for j in range(15)), np.zeros_like(square))
    fit({"atanh_rest": 2}, [np.ones_like(square)], square, rest, np.sqrt(square))


def stirling_rest() -> None:
    inverse = nodes(1e-3, 1)
    a = 1 / inverse
    rest = special.gammaln(a) - (a - 0.5) * np.log(a) + a - np.log(2 * np.pi) / 2
    fit({"stirling_rest": 5}, [inverse], inverse, rest, np.ones_like(a))


def quantile_rest() -> None:
    largest_tail = 0.8
    t = nodes(1e-3, (-2 * np.log(largest_tail)) ** -0.25)
    r = t**-2
    z = -special.ndtri_exp(-r * r / 2)
    fit({"quantile_rest": 11}, [np.ones_like(t)], t - 0.625, z - r, 1 / np.maximum(1, np.abs(z)))


def central_quantile() -> None:
    smallest_tail = 2**-16
    w = nodes(1e-9, -np.log(4 * smallest_tail * (1 - smallest_tail)))
    x = np.sqrt(-np.expm1(-w))
    z = -special.ndtri(np.exp(-w) / (2 + 2 * x))
    fit({"central_quantile": 11}, [x], w - 4, z, 1 / np.maximum(1, z))


def near_terms() -> None:
    series_from, near_below = 10, 0.75
    counts = series_from / np.linspace(1, 0.01, 28) ** 2
    shifts = np.linspace(-1, 1, 200)
    n_on, n_off, shift = (axis.ravel() for axis in np.meshgrid(counts, counts, shifts))
    n = n_on + n_off
    m = n_on * n_off / n
    p = special.expit(np.log(n_on / n_off) + shift)
    ln_ratio = special.kl_div(n_on, n * p) + special.kl_div(n_off, n * (1 - p))
    z_pl = -np.sign(shift) * np.sqrt(2 * ln_ratio)
    z_bi = np.where(
        z_pl > 0,
        -special.ndtri(special.betainc(n_on, n_off + 1, p)),
        special.ndtri(special.betaincc(n_on, n_off + 1, p)),
    )
    eta = -z_pl / np.sqrt(m)
    keep = (np.abs(eta) < near_below * 1.02) & (np.abs(z_pl) < 30)
    skew, m, eta, z_pl, z_bi = (v[keep] for v in ((n_on - n_off) / n, m, eta, z_pl, z_bi))
    # The degree in skew of the factor of each power of eta, for each of the series' three terms.
    shape = {1: [1, 2, 3, 3, 1], 2: [3, 3, 2], 3: [2]}
    terms = [(c, power, degree) for c, row in shape.items() for power, degree in enumerate(row)]
    degrees = {f"c{c}_eta{power}": degree for c, power, degree in terms}
    factors = [eta**power / m ** (c - 0.5) for c, power, _ in terms]
    fit(degrees, factors, skew, z_pl - z_bi, 1 / np.maximum(1, np.abs(z_bi)))


if __name__ == "__main__":
    atanh_rest()
    stirling_rest()
    quantile_rest()
    central_quantile()
    near_terms()
