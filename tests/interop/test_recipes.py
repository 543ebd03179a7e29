"""The recipes that are integrals, against mpmath and scipy."""

import json
import subprocess

import mpmath as mp
import pytest
from conftest import BINARY
from scipy import special

CASES = [
    (4, 5, 0.2),
    (1, 30, 0.5),
    (0.3, 0.5, 4),
    (50, 2, 0.1),
    (7, 100000, 1e-5),
    (3, 100000, 1e-4),
    (200, 10, 10),
    (400, 1000, 0.1),
    (1000, 1000, 1),
    (1, 1, 1e-20),
]


def point(n_on, n_off, alpha):
    arguments = ["point", "--json", "--on", str(n_on), "--off", str(n_off), "--alpha", str(alpha)]
    return json.loads(subprocess.check_output([BINARY, *arguments]))


def z_of_averaged_tail(n_on, prior, mean, width):
    """The Poisson chance of n_on or more, averaged over a prior on the mean."""
    edges = sorted({max(0, mean + step * width) for step in range(-40, 120, 2)} | {0})
    tail = mp.quad(lambda mu: prior(mu) * mp.gammainc(n_on, 0, mu, regularized=True), edges, maxdegree=4)
    return -special.ndtri_exp(float(mp.log(tail)))


@pytest.mark.parametrize(("n_on", "n_off", "alpha"), CASES)
def test_integrals(n_on, n_off, alpha):
    found = point(n_on, n_off, alpha)
    mean, width = alpha * n_off, alpha * n_off**0.5

    def gamma_posterior(mu):
        return mp.exp(n_off * mp.log(mu / alpha) - mu / alpha - mp.loggamma(n_off + 1)) / alpha

    def cut_normal(mu):
        return mp.npdf(mu, mean, width) / mp.ncdf(mean / width)

    with mp.workdps(20):
        assert found["z_bi"] == pytest.approx(
            z_of_averaged_tail(n_on, gamma_posterior, mean, width), abs=1e-6
        )
        assert found["z_n"] == pytest.approx(z_of_averaged_tail(n_on, cut_normal, mean, width), abs=1e-6)
        tail = mp.gammainc(n_on, 0, mean, regularized=True)
    assert found["z_p"] == pytest.approx(-special.ndtri_exp(float(mp.log(tail))), abs=1e-8)
