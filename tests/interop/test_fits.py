"""PSF fits against discs, scipy's minimiser, gammapy's TS maps, and skies whose truth is known."""

import astropy.units as u
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from gammapy.datasets import MapDataset
from gammapy.estimators import TSMapEstimator
from gammapy.maps import WcsGeom
from scipy import optimize, signal, special
from skymap import significance
from test_fluxes import (
    FERMI,
    FLUXES,
    HAWC,
    SKIES,
    gaussian_psf,
    power_law,
    thrown,
    whole_and_with_holes,
    with_source,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:the background check")
BACKENDS = ["gpu", "cpu", "reference"]


def gaussian(sigma, half):
    along = np.diff(special.ndtr((np.arange(-half, half + 2) - 0.5) / sigma))
    return np.outer(along, along)


def backgrounds(random, mean):
    """The keywords of each kind of background, for a sky of this mean."""
    return {
        "model": {"model": mean},
        "ring": {"acceptance_on": 7 * mean, "ring": "7px,12px"},
        "off": {"off": random.poisson(5 * mean), "alpha": 0.2},
    }


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("kind", ["model", "ring", "off"])
@pytest.mark.parametrize("level", [0.003, 0.3, 30, 1e6])
def test_a_flat_kernel_is_a_disc(backend, kind, level):
    random, mean = np.random.default_rng(1), np.full((36, 37), float(level))
    on = random.poisson(mean).astype(float)
    on[20, 20] += 3 + np.round(30 * level**0.5)
    on[5:8, 9] = np.nan
    options = backgrounds(random, mean)[kind] | {"maps": ["z_pl", *FLUXES], "plot": False}
    kernel = np.hypot(*np.mgrid[-3:4, -3:4]) <= 3
    fit, disc = (
        significance(on, psf=kernel, backend=backend, **options),
        significance(on, radius="3px", **options),
    )
    np.testing.assert_allclose(fit.z_pl, disc.z_pl, rtol=1e-4, atol=1e-4)
    # The fit makes up for the part of the source that falls on no data.
    share = significance(1 + 0 * on, model=np.ones_like(on), radius="3px", maps="n_on").n_on / kernel.sum()
    for name in FLUXES:
        difference = getattr(fit, name) * share - getattr(disc, name)
        assert np.nanmax(np.abs(difference) / (disc.flux_err + 0.1 * np.abs(getattr(disc, name)))) < 2e-3, (
            name
        )


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("kind", ["model", "ring"])
def test_the_likelihood_as_scipy_maximises_it(backend, kind):
    random = np.random.default_rng(2)
    mean = np.array([0.5, 0.02])[:, None, None] * random.uniform(0.5, 1.5, (2, 40, 40))
    kernels = np.array([gaussian(2, 4), np.roll(gaussian(1, 4), 1, axis=1)])
    kernels /= kernels.sum(axis=(1, 2), keepdims=True)
    has_data, source = random.random(mean.shape) > 0.1, np.zeros_like(mean)
    has_data[1], source[:, 16:25, 16:25] = True, 15 * kernels
    on = random.poisson(mean + source)
    options = backgrounds(random, mean)[kind]
    found = significance(
        on, psf=kernels, psf_radius="6px", mask=has_data, maps=["z_pl", "flux"], backend=backend, **options
    )
    for y, x in [(20, 20), (22, 19), *random.integers(4, 36, (25, 2))]:
        counts, rows, columns = np.zeros_like(mean), slice(y - 4, y + 5), slice(x - 4, x + 5)
        counts[:, rows, columns] = kernels / 2
        distance = np.hypot(*(np.indices((40, 40)) - np.array([y, x])[:, None, None]))
        used = has_data & ((counts.sum(axis=0) > 0) | ((kind == "ring") & (distance >= 7) & (distance <= 12)))
        n, b, s = on[used], mean[used], counts[used]

        def fitted(amplitude, n=n, b=b, s=s):
            expected = b + amplitude * s
            return expected * (n.sum() / expected.sum() if kind == "ring" else 1)

        def cash(amplitude, n=n, fitted=fitted):
            return 2 * np.sum(fitted(amplitude) - special.xlogy(n, fitted(amplitude)))

        best = optimize.minimize_scalar(cash, bounds=(-1 / np.max(s / b), 200), options={"xatol": 1e-9})
        assert found.z_pl[y, x] == pytest.approx(np.sign(best.x) * np.sqrt(cash(0) - best.fun), abs=2e-4)
        assert found.flux[y, x] == pytest.approx(best.x * fitted(best.x)[0] / (b + best.x * s)[0], abs=2e-3)


@pytest.mark.parametrize("backend", BACKENDS)
def test_fermi_against_gammapy(maps, backend):
    whole = MapDataset.read(maps / FERMI)
    dataset = whole.cutout(whole.counts.geom.center_skydir, 2.5 * u.deg)
    dataset.mask_safe = dataset.mask_fit = None
    estimator = TSMapEstimator(
        kernel_width="1 deg", sum_over_energy_groups=False, selection_optional=[], rtol=1e-5
    )
    expected = estimator.run(dataset)
    found = significance(
        dataset, psf=estimator.estimate_kernel(dataset).data, maps=["z_pl", "flux"], backend=backend
    )
    theirs = expected["sqrt_ts"].data[0, 11:-11, 11:-11]
    ours, is_excess = found.z_pl[11:-11, 11:-11], theirs > 0.5
    assert is_excess.sum() > 300
    np.testing.assert_allclose(ours[is_excess], theirs[is_excess], atol=1e-3)
    ratio = found.flux[11:-11, 11:-11] / expected["flux"].quantity.to_value("cm-2 s-1")[0, 11:-11, 11:-11]
    np.testing.assert_allclose(ratio[theirs > 5], 1, atol=1e-3)


@pytest.mark.parametrize(
    ("names", "psf", "z", "flux"),
    [
        ([FERMI], "auto", 31.55, 1.45e-9),
        ([FERMI], "fermi_gc/fermi-3fhl-gc-psf-cube.fits.gz", 31.55, 1.45e-9),
        (HAWC, "auto", 12.34, 4.1e-12),
    ],
)
def test_the_peaks_that_gammapy_finds(skymap, maps, names, psf, z, flux):
    options = ["--psf", psf if psf == "auto" else maps / psf, "--maps", "all", "--sources", "spots.ecsv"]
    output = skymap("--dataset", *(maps / name for name in names), *options, "--plot", "map.png")
    peak = Table.read("spots.ecsv")[0]
    assert (peak["z_pl"], peak["flux"]) == (pytest.approx(z, rel=0.01), pytest.approx(flux, rel=0.03))
    assert (np.isnan(peak["z_bi"]), peak["extension"], skymap.summary["global"]) == (True, 0, None)
    for name in FLUXES:
        assert fits.getdata(output, name.upper())[peak["y"], peak["x"]] == pytest.approx(peak[name], rel=1e-4)
    assert fits.getdata(output, "TS")[peak["y"], peak["x"]] == pytest.approx(peak["z_pl"] ** 2)


def test_gammapys_psf_objects(maps):
    dataset = MapDataset.read(maps / FERMI)
    kernel = dataset.psf.get_psf_kernel(dataset.exposure.geom, max_radius="1 deg")
    assert not kernel.data[-1].any()
    for psf in [dataset.psf, kernel]:
        assert significance(dataset, psf=psf).summary["peak"]["z_pl"] == pytest.approx(31.55, rel=0.02)


@pytest.mark.parametrize(("names", "index"), [([FERMI], 2.7), (HAWC, 2.6)])
def test_a_source_of_gammapys_comes_back(maps, names, index):
    datasets = [MapDataset.read(maps / name) for name in names]
    spectrum = power_law(index, 1e-9, datasets[0].counts.geom.axes[0].edges)
    datasets = [with_source(dataset, 70, 60, spectrum) for dataset in datasets]
    found = significance(datasets, psf="auto", index=index, maps=["z_pl", "flux"])
    assert found.flux[60, 70] == pytest.approx(1e-9, rel=0.02)
    wide = significance(datasets, psf="auto", index=index, psf_radius=2)
    assert found.z_pl[60, 70] == pytest.approx(wide.z_pl[60, 70], rel=0.02)


@pytest.mark.parametrize("sky", SKIES)
@pytest.mark.parametrize("width", [0.6, 3])
def test_thrown_sources_come_back_on_every_grid(sky, width):
    for dataset, index, _ in whole_and_with_holes(sky, width):
        found = significance(dataset, psf="auto", maps=["z_pl", "flux"], plot=False)
        assert found.flux[index] == pytest.approx(1e-6, rel=0.02)
        assert found.summary["fit"]["unconverged"] == 0


@pytest.mark.parametrize("sky", ["corner", "ring"])
@pytest.mark.parametrize("form", ["auto", "sigma", "px"])
def test_the_best_extension_is_the_true_one(sky, form):
    geom, pixel = SKIES[sky]
    size, index = np.degrees(np.mean(geom.solid_angle().value) ** 0.5), pixel if geom.is_hpx else (20, 25)
    dataset = thrown(
        geom, [(geom.get_coord().skycoord[index], [2.5 * size] * 2)], gaussian_psf(np.full(2, 1.5 * size))
    )
    dataset.background.data += 1e4 * np.array([10, 1]).reshape(2, *[1] * len(geom.data_shape))
    dataset.counts.data += np.round(dataset.background.data)
    psf = {"auto": "auto", "sigma": 1.5 * size * u.deg, "px": "1.5px"}[form]
    found = significance(dataset, psf=psf, extension=np.array([0, 1.5, 2, 2.5]) * size, plot=False)
    spot = found.hot_spots[0]
    assert (spot["extension"], spot["flux"]) == (pytest.approx(2 * size), pytest.approx(1e-6, rel=0.02))


@pytest.mark.parametrize("kind", ["model", "ring", "off"])
@pytest.mark.parametrize("level", [0.02, 5])
def test_simulated_sources(kind, level):
    """1,600 sources of about 6 sigma."""
    random, counts = np.random.default_rng(3), {0.02: 25, 5: 100}[level]
    mean, source = np.full((1200, 1200), float(level)), np.tile(np.pad(gaussian(2, 7), (8, 7)), (40, 40))
    on, options = random.poisson(mean + counts * source), backgrounds(random, mean)[kind] | {"plot": False}
    fit = significance(on, psf="2px", maps=["z_pl", "flux", "flux_err", "flux_ul"], **options)
    z, flux, error, limit = (values[15::30, 15::30] for values in fit.maps.values())
    assert np.mean(flux) == pytest.approx(counts, rel=0.02)
    assert np.mean(np.abs(flux - counts) < error) == pytest.approx(0.68, abs=0.04)
    assert np.mean(limit > counts) == pytest.approx(0.977, abs=0.015)
    discs = significance(on, radius="2.5px,3px,3.5px,4px,4.5px,5px", **options).z_pl[:, 15::30, 15::30]
    assert np.mean(z) > 1.02 * discs.mean(axis=(1, 2)).max()


@pytest.mark.parametrize("kind", ["model", "ring", "off"])
@pytest.mark.parametrize("level", [0.003, 0.03, 3])
def test_empty_skies(kind, level):
    """With few off counts the root of TS overstates, as Li & Ma's does. docs/fits.md has the rates."""
    random, mean = np.random.default_rng(4), np.full((1500, 1500), float(level))
    found = significance(random.poisson(mean), psf="2px", plot=False, **backgrounds(random, mean)[kind])
    assert np.mean(found.z_pl > 3) < (2 if kind == "off" else 1.2) * special.ndtr(-3)
    check = found.summary["null"]
    assert (check["alarm"], found.summary["fit"]["unconverged"]) == (None, 0)
    assert (check["mean"], check["std"]) == pytest.approx(
        (check["expected_mean"], check["expected_std"]), abs=0.03
    )


@pytest.mark.parametrize("kind", ["model", "ring", "off"])
def test_p_post_is_calibrated(kind):
    random, mean, p_posts = np.random.default_rng(5), np.full((30, 30), 0.5), []
    for seed in range(150):
        options = backgrounds(random, mean)[kind] | {"trials": 39, "seed": seed, "plot": False}
        p_posts.append(significance(random.poisson(mean), psf="1.5px", **options).summary["peak"]["p_post"])
    assert np.mean(p_posts) == pytest.approx(0.51, abs=0.07)
    assert np.mean(np.array(p_posts) <= 0.1) == pytest.approx(0.1, abs=0.07)


@pytest.mark.parametrize(("level", "alpha"), [(0.03, 0.2), (0.003, 0.2), (0.3, 0.2), (0.3, 5)])
def test_many_sparse_planes_of_off_pixels_bias_nothing(level, alpha):
    random, mean = np.random.default_rng(6), np.full((10, 500, 500), level)
    on, off = random.poisson(mean), random.poisson(mean / alpha)
    found = significance(on, off, alpha, psf="2px", maps=["z_pl", "flux"], plot=False)
    assert abs(np.mean(found.flux)) < 0.15 * np.std(found.flux)
    assert np.mean(found.z_pl > 3) < 2 * special.ndtr(-3)


@pytest.mark.parametrize("is_in_pixels", [False, True])
@pytest.mark.parametrize("has_sums", [False, True])
def test_an_excluded_source_digs_no_moat(is_in_pixels, has_sums):
    wcs, distance = WcsGeom.create(npix=101, binsz=0.02).wcs, np.hypot(*np.mgrid[-50:51, -50:51])
    acceptance, usable = 10 + np.indices((101, 101)).sum(axis=0) / 10, distance > 10
    on = np.round(100 * acceptance + 1e6 * gaussian(2, 50))
    options = {"ring": "15px,20px", "exclusion": usable}
    if has_sums:
        ring = (distance >= 15) & (distance <= 20)
        sums = [signal.convolve2d(part * usable, ring[30:71, 30:71], "same") for part in (on, acceptance)]
        options = {"off": sums[0], "acceptance_off": sums[1], "off_pixels": "ring"}
    psf = "5px" if is_in_pixels else 0.1
    found = significance(on, acceptance_on=acceptance, psf=psf, wcs=wcs, plot=False, **options).z_pl
    assert found[50, 50] > 100
    assert found.min() > -1
