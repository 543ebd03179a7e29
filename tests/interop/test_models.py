"""Fermi and HAWC datasets against gammapy's Cash maps and scipy's Poisson tails."""

import astropy.units as u
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from gammapy.datasets import Datasets, MapDataset
from gammapy.estimators import ExcessMapEstimator
from gammapy.modeling.models import PointSpatialModel, PowerLawSpectralModel, SkyModel
from scipy import special
from skymap import significance

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
FERMI, HAWC = ["fermi_gc/fermi-3fhl-gc.fits.gz"], ["hawc/nHit-8.fits.gz", "hawc/nHit-9.fits.gz"]


def gammapy_maps(dataset, pixels, **options):
    """Its disc is flat, and has no pixel exactly on its rim at these radii."""
    radius = pixels * dataset.counts.geom.pixel_scales[0]
    return ExcessMapEstimator(radius, selection_optional=[], **options).run(dataset)


def assert_close(found, exact, tolerance):
    assert exact.size > 5000
    assert np.max(np.abs(found - exact) / np.maximum(1, np.abs(exact))) <= tolerance


@pytest.mark.parametrize("backend", ["gpu", "cpu", "reference"])
@pytest.mark.parametrize(("names", "pixels"), [(FERMI, 2.1), (HAWC[:1], 4.2), (HAWC, 4.2)])
def test_cash_maps(skymap, maps, backend, names, pixels):
    paths = [maps / name for name in names]
    options = ["--radius", f"{pixels}px", "--sum-planes", "--maps", "all", "--backend", backend]
    output = skymap("--dataset", *paths, *options)
    z_pl, z_bi, n_on, model = (fits.getdata(output, name) for name in ["Z_PL", "Z_BI", "N_ON", "BACKGROUND"])
    datasets = [MapDataset.read(path) for path in paths]
    stacked = MapDataset.create(datasets[0].counts.geom)
    for name in ["counts", "background"]:
        getattr(stacked, name).data = sum(getattr(one, name).data * one.mask_safe.data for one in datasets)
    stacked = MapDataset(counts=stacked.counts, background=stacked.background)
    expected, has_data = gammapy_maps(stacked, pixels), np.isfinite(z_pl)
    assert np.array_equal(has_data, stacked.background.data.sum(axis=0) > 1e-12)
    # gammapy's sums come from an FFT in float32, whose noise shows where there are no counts.
    counted = has_data & (n_on > 0)
    assert_close(z_pl[counted], expected["sqrt_ts"].data[0][counted], 1e-4)
    np.testing.assert_allclose(z_pl[n_on == 0], -np.sqrt(2 * model[n_on == 0]), atol=1e-5)
    n, b = n_on[counted].astype(float), model[counted].astype(float)
    p = special.gammainc(n, b)
    assert_close(
        z_bi[counted], np.where(p < 0.5, -special.ndtri(p), special.ndtri(special.gammaincc(n, b))), 1e-5
    )


def test_the_galactic_centre(skymap, maps):
    skymap("--dataset", maps / FERMI[0], "--radius", "2px", "--energy", "10GeV:", "--sources", "spots.ecsv")
    peak = Table.read("spots.ecsv")[0]
    assert (peak["x"], peak["y"], peak["z_pl"]) == (200, 99, pytest.approx(27.114, abs=1e-3))
    assert (peak["e_min"], peak["e_max"]) == pytest.approx((0.01, 0.5))
    assert np.isnan(peak["alpha"])
    assert peak["excess"] == pytest.approx(peak["n_on"] - peak["background"])


def test_datasets_in_python(skymap, maps):
    paths = [maps / name for name in HAWC]
    expected = fits.getdata(skymap("--dataset", *paths, "--radius", 0.2, "--energy", "10TeV:100TeV"), "Z_BI")
    datasets = [MapDataset.read(path) for path in paths]
    for given in [paths, datasets, Datasets(datasets), (paths[0], datasets[1])]:
        found = significance(given, radius=0.2, energy=[10, 100] * u.TeV)
        assert np.array_equal(found.z_bi, expected, equal_nan=True)
    with pytest.raises(ValueError, match="twice"):
        significance([datasets[0]] * 2)
    with pytest.raises(ValueError, match="energy= must be two energies"):
        significance(datasets, energy=(1, 10))
    assert significance(datasets, energy=[100, np.inf] * u.TeV).summary["e_min"] == pytest.approx(100)
    with pytest.raises(ValueError, match="the lower and the higher energy"):
        significance(datasets, energy=[np.inf, 10] * u.TeV)


def test_attached_models_count_as_background(maps):
    dataset = MapDataset.read(maps / FERMI[0])
    spectrum = PowerLawSpectralModel(index=2.7, amplitude="5.8e-10 cm-2 s-1 TeV-1", reference="100 GeV")
    place = PointSpatialModel(lon_0="-0.02 deg", lat_0="-0.04 deg", frame="galactic")
    dataset.models = [SkyModel(spectrum, place)]
    result = significance(dataset, radius="2.1px", energy=(None, 1 * u.TeV), maps="z_pl,n_on")
    counted = result.n_on > 0
    assert_close(result.z_pl[counted], gammapy_maps(dataset, 2.1)["sqrt_ts"].data[0][counted], 1e-4)
    assert result.z_pl[99, 200] < 10
    with pytest.raises(ValueError, match="has models"):
        significance(dataset, ring=(0.5, 0.8))
