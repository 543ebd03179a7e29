"""H.E.S.S. maps against gammapy's values and scipy's."""

import healpy as hp
import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from gammapy.maps import Map
from scipy import special

RUNS_ALPHA = 0.2549
on_every_backend = pytest.mark.parametrize("backend", ["gpu", "cpu", "reference"])


def assert_close(found, exact, tolerance=1e-5):
    assert exact.size > 500
    assert np.max(np.abs(found - exact) / np.maximum(1, np.abs(exact))) <= tolerance


def assert_like_gammapy(output, folder, n_on, n_off, alpha):
    z_pl, z_bi = (fits.getdata(output, name).squeeze() for name in ["Z_PL", "Z_BI"])
    has_data = alpha > 0
    assert np.array_equal(np.isfinite(z_pl), has_data)
    assert np.array_equal(np.isneginf(z_bi), has_data & (n_on == 0))

    # gammapy has no sound value where there are no off counts.
    expected = fits.getdata(folder / "expected_gammapy.fits.gz", "PIXEL_SQRT_TS").squeeze()
    sound = has_data & (n_off > 1e-3)
    assert_close(z_pl[sound], expected[sound])

    counted = has_data & (n_on > 0)
    a, b, p = n_on[counted], np.where(sound, n_off, 0)[counted] + 1, (alpha / (1 + alpha))[counted]
    p_bi = special.betainc(a, b, p)
    exact = np.where(p_bi < 0.5, -special.ndtri(p_bi), special.ndtri(special.betaincc(a, b, p)))
    assert_close(z_bi[counted], exact)


def read(path, hdu=0):
    return fits.getdata(path, hdu).squeeze().astype(float)


@on_every_backend
@pytest.mark.parametrize(
    ("name", "alpha"),
    [("crab_onoff_runs", RUNS_ALPHA), ("null_alpha0.2", 0.2), ("crab", None), ("rxj1713", None)],
)
def test_images(skymap, maps, backend, name, alpha):
    folder = maps / "hess" / name
    on, off = folder / "on.fits", folder / "off.fits"
    given = alpha or folder / "alpha.fits"
    output = skymap("--on", on, "--off", off, "--alpha", given, "--backend", backend, "--verify")
    alphas = np.full_like(read(on), alpha) if alpha else read(given)
    assert_like_gammapy(output, folder, read(on), read(off), alphas)

    with fits.open(output, checksum=True) as hdus:
        for hdu in hdus:
            assert (hdu.verify_checksum(), hdu.verify_datasum()) == (1, 1)
            assert WCS(hdu.header).wcs.compare(WCS(fits.getheader(on)).wcs)
    assert Map.read(output, hdu="Z_BI").geom == Map.read(on).geom


@on_every_backend
@pytest.mark.parametrize("name", ["crab", "rxj1713"])
def test_datasets(skymap, maps, backend, name):
    dataset = maps / "hess" / name / "dataset.fits.gz"
    output = skymap("--dataset", dataset, "--backend", backend, "--verify")
    names = ["COUNTS", "COUNTS_OFF", "ACCEPTANCE", "ACCEPTANCE_OFF", "MASK_SAFE"]
    n_on, n_off, acceptance_on, acceptance_off, mask = (read(dataset, hdu) for hdu in names)
    has_data = (mask != 0) & (acceptance_off > 0)
    alpha = np.divide(acceptance_on, acceptance_off, out=np.zeros_like(mask), where=has_data)
    assert_like_gammapy(output, dataset.parent, n_on, n_off, alpha)
    assert Map.read(output, hdu="Z_PL").geom == Map.read(dataset, hdu="COUNTS").geom


@on_every_backend
def test_cube_sums_to_the_image(skymap, maps, backend):
    folder = maps / "hess/crab_onoff_runs"
    on, off = folder / "on_cube.fits.gz", folder / "off_cube.fits.gz"
    job = ["--on", on, "--off", off, "--alpha", RUNS_ALPHA, "--backend", backend, "--verify"]
    assert Map.read(skymap(*job), hdu="Z_BI").geom == Map.read(on).geom

    output = skymap(*job, "--sum-planes")
    n_on, n_off = read(folder / "on.fits"), read(folder / "off.fits")
    assert_like_gammapy(output, folder, n_on, n_off, np.full_like(n_on, RUNS_ALPHA))
    assert Map.read(output, hdu="Z_BI").geom == Map.read(on).geom.to_image()


def test_twelve_encodings(skymap, maps):
    folder = maps / "hess/crab_onoff_runs"
    rest = ["--off", folder / "off.fits", "--alpha", RUNS_ALPHA, "--maps", "z_pl,n_on"]
    output = skymap("--on", folder / "on.fits", *rest)
    plain_z, plain_on = read(output, "Z_PL"), read(output, "N_ON")
    paths = sorted((folder / "encodings").iterdir())
    assert len(paths) == 12
    for path in paths:
        skymap("--on", path, *rest)
        z_pl, n_on = read(output, "Z_PL"), read(output, "N_ON")
        has_data = np.isfinite(z_pl)
        assert np.sum(~has_data) == (7780 if "blank" in path.name or "nan" in path.name else 0)
        if "quantised" in path.name:
            stored = read(path, 1)
            assert np.array_equal(n_on, np.where(stored < 0.001, 0, stored))
            assert 0 < np.max(np.abs(n_on - plain_on)) < 0.135
        else:
            assert np.array_equal(z_pl[has_data], plain_z[has_data])


LAYOUTS = [
    "gammapy_hpx.fits",
    "healpy_nested_fullsky.fits.gz",
    "healpy_nested_partial.fits",
    "healpy_ring_fullsky.fits.gz",
    "healpy_ring_partial.fits",
]


@pytest.mark.parametrize("on", LAYOUTS)
@pytest.mark.parametrize(
    ("off", "backend"),
    [*((layout, "cpu") for layout in LAYOUTS), (LAYOUTS[0], "gpu"), (LAYOUTS[3], "reference")],
)
def test_healpix(skymap, maps, on, off, backend):
    folder = maps / "hess/crab_onoff_runs/healpix"
    on, off = folder / f"on_{on}", folder / f"off_{off}"
    output = skymap("--on", on, "--off", off, "--alpha", RUNS_ALPHA, "--backend", backend)
    expected = fits.getdata(folder / "expected_gammapy.fits")
    z_pl = hp.read_map(output, hdu="Z_PL")
    assert np.sum(np.isfinite(z_pl) & (z_pl != hp.UNSEEN)) == len(expected) == skymap.summary["valid_pixels"]
    assert_close(z_pl[expected["PIX_RING"]], expected["SQRT_TS"])

    if "healpy" not in on.name or "fullsky" in on.name:
        sky = Map.read(output, hdu="Z_PL")
        position = {"lon": expected["RA"], "lat": expected["DEC"]}
        assert_close(sky.get_by_coord(position), expected["SQRT_TS"])
