"""z_pl and z_bi against numpy and scipy, on every kind of array."""

import threading
import time
import tracemalloc

import astropy.units as u
import numpy as np
import pytest
from astropy.nddata import CCDData
from astropy.table import MaskedColumn
from astropy.utils.masked import Masked
from scipy import special
from skymap import z_bi, z_pl

RANDOM = np.random.default_rng(1)
ON, OFF = RANDOM.poisson([[[8]], [[30]]], (2, 300, 500))


def li_ma(n_on, n_off, alpha):
    n_on, n_off, alpha = (np.asarray(values, float) for values in (n_on, n_off, alpha))
    mean_off = (n_on + n_off) / (1 + alpha)
    half_square = special.rel_entr(n_on, alpha * mean_off) + special.rel_entr(n_off, mean_off)
    return np.sign(n_on - alpha * n_off) * np.sqrt(np.maximum(2 * half_square, 0))


def binomial(n_on, n_off, alpha):
    a, b, alpha = (np.asarray(values, float) for values in (n_on, np.add(n_off, 1.0), alpha))
    p_bi = special.betainc(a, b, alpha / (1 + alpha))
    return np.where(
        p_bi < 0.5, -special.ndtri(p_bi), special.ndtri(special.betaincc(a, b, alpha / (1 + alpha)))
    )


both = pytest.mark.parametrize(("ours", "exact"), [(z_pl, li_ma), (z_bi, binomial)])


def assert_close(found, exact):
    assert (np.shape(found), found.dtype) == (np.shape(exact), np.float32)
    np.testing.assert_allclose(found, exact, rtol=5e-6, atol=5e-6)


@both
@pytest.mark.parametrize(
    "dtype", ["?", "u1", "i1", "<u2", ">i2", "i4", ">u4", "i8", "q", "u8", "f2", ">f4", "f8", "g", "O"]
)
def test_every_type(ours, exact, dtype):
    on, off = ON[:20].astype(dtype), OFF[:20].astype(dtype)
    assert_close(ours(on, off, 0.2), exact(on.astype(float), off.astype(float), 0.2))


@both
def test_strides_and_broadcasting(ours, exact):
    packed = np.zeros(500, [("flag", "u1"), ("count", "f8")])
    packed["count"] = OFF[0]
    alpha = RANDOM.uniform(0.1, 0.4, (300, 1))
    for arguments in [
        (ON, OFF, alpha),
        (ON.T, OFF.T, alpha.T),
        (ON[::-2, 1::3], OFF[:150, :167], np.float32(0.25)),
        (ON[:, :1], packed["count"], [[[0.2]], [[0.3]]]),
        (7, OFF.astype("f4"), [0.2]),
        ([[1], [2]], (3, 4, 5), 1),
        (ON[:0, ::-1], 3, 0.2),
    ]:
        assert_close(ours(*arguments), exact(*arguments))


def test_counts_that_float32_would_round():
    on, off = np.array([7, 2 * 10**11 + 12_345]), np.array([30, 10**12])
    for dtype in ["i8", "u8", "f8"]:
        assert_close(z_bi(on.astype(dtype), off.astype(dtype), 0.2), binomial(on, off, 0.2))


def test_scalars_give_a_scalar():
    for n_on in [5, 5.0, np.int16(5), np.array(5), 5 * u.ct]:
        assert type(z_pl(n_on, 0, 0.2)) is np.float32
        assert z_pl(n_on=n_on, n_off=0, alpha=0.2) == pytest.approx(4.232918)
    assert z_bi(0, 3, 0.2) == -np.inf
    assert z_bi(1e6, 0, 0.2) == pytest.approx(1893.01, abs=0.01)


def test_no_data():
    assert np.isnan(z_bi([np.nan, 1, 1, 1], [1, np.inf, 1, 1], [1, 1, 0, np.nan])).all()
    assert np.isnan([z_pl(ON, OFF, [0]), z_pl(ON, OFF, [np.nan]), z_pl(np.nan, OFF, 1)]).all()


@pytest.mark.parametrize("masked", [np.ma.MaskedArray, Masked, MaskedColumn])
def test_masks(masked):
    z = z_pl(masked([5, -99, 7], mask=[False, True, False]), np.ma.array([[1], [2]], mask=[[0], [1]]), 0.2)
    assert z.mask.tolist() == [[False, True, False], [True] * 3]
    assert np.array_equal(np.isnan(z.data), z.mask)
    assert_close(z.compressed(), li_ma([5, 7], 1, 0.2))
    assert z_pl(5, 1, np.ma.masked) is np.ma.masked


def test_units_of_alpha():
    for alpha in [20 * u.percent, 720 * u.s / u.h, [0.2] * u.one]:
        assert z_pl(5, 0, alpha) == pytest.approx(4.232918)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (([[1, 2], [-3, 4]], 1, 0.2), r"^n_on\[1, 0\]: the count -3 is negative$"),
        ((np.array([[1, 2, -3], [4, 5, 6]]).T, 1, 0.2), r"^n_on\[2, 0\]: "),
        ((1, 1e16, 0.2), "n_off: .* over the limit"),
        ((1, 1, 0), "alpha = 0"),
        ((1, 1, [-0.2]), "alpha.* negative"),
        ((1, 1, 3 * u.s), "no unit"),
        (([1, 2], [1, 2, 3], 0.2), "does not fit"),
        ((None, 1, 0.2), "real numbers"),
        (("5", 1, 0.2), "real numbers"),
        (([1j], 1, 0.2), "real numbers"),
        ((10**400, 1, 0.2), "real numbers"),
        ((np.ones((1,) * 33), 1, 0.2), "32 axes"),
    ],
)
def test_bad_input(arguments, words):
    with pytest.raises(ValueError, match=words):
        z_bi(*arguments)


def test_too_large_a_result():
    with pytest.raises(MemoryError):
        z_pl(np.broadcast_to(1, (1 << 25, 1)), np.broadcast_to(1, 1 << 25), 0.2)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "u2"])
def test_native_input_is_not_copied(dtype):
    on, off = ON.astype(dtype), OFF.astype(dtype)
    tracemalloc.start()
    z = z_bi(on, off, 0.2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert z.nbytes <= peak < z.nbytes + on.nbytes / 4


def test_other_threads_run_meanwhile():
    """With the longest interval, this thread gets a turn only when another lets go of the interpreter."""
    import sys

    counts, state = np.broadcast_to(np.float32([2.5, 3.5]), (1 << 20, 2)), []

    def work():
        state.append("started")
        z_bi(counts, counts, 0.2, threads=1)
        state.append("ended")

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        for _ in range(20):
            state.clear()
            thread = threading.Thread(target=work)
            thread.start()
            while not state:
                time.sleep(0)
            seen = list(state)
            thread.join()
            if seen == ["started"]:
                return
    finally:
        sys.setswitchinterval(interval)
    pytest.fail("the interpreter was never released")


def test_masks_and_units_within_other_things():
    hidden = np.ma.array([5, -99], mask=[False, True])
    for n_on in [CCDData(hidden.data, unit="ct", mask=hidden.mask), [hidden, hidden], [5, np.ma.masked]]:
        assert z_pl(n_on, 0, 0.2).reshape(-1, 2)[0].tolist() == [pytest.approx(4.232918), None]
    for alpha in [np.ma.array([20] * u.percent), MaskedColumn([20], unit="%"), [20 * u.percent]]:
        assert z_pl(5, 0, alpha)[0] == pytest.approx(4.232918)
    with pytest.raises(ValueError, match="at least 1"):
        z_pl(5, 0, 0.2, threads=-1)
