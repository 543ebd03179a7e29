"""H.E.S.S. maps against gammapy's values and scipy's."""

import re

import healpy as hp
import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from gammapy.datasets import MapDataset, MapDatasetOnOff
from gammapy.makers import RingBackgroundMaker
from gammapy.maps import Map
from scipy import ndimage, special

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


def test_one_alpha_does_not_suit_each_energy_band(skymap, maps):
    """The on and off runs have different spectra, so the bands' faults cancel in their sum."""
    folder = maps / "hess/crab_onoff_runs"
    on, off = folder / "on_cube.fits.gz", folder / "off_cube.fits.gz"
    usable = read(folder / "exclusion.fits") != 0
    factor = read(on)[0, usable].sum() / read(off)[0, usable].sum() / RUNS_ALPHA
    job = ["--on", on, "--off", off, "--alpha", RUNS_ALPHA, "--radius", 0.1]
    skymap(*job, "--sum-planes")
    assert skymap.alarms == []
    skymap(*job)
    assert skymap.summary["null"]["failed_planes"] == [1, 2, 3]
    suggested = re.match(r"3 of 3 planes fail; in plane 1, .* suggest ([\d.]+) times", skymap.alarms[0])
    assert float(suggested[1]) == pytest.approx(factor, abs=0.05)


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


def assert_discs_like_gammapy(output, expected, prefix):
    """gammapy is sound where a disc has off counts."""
    n_off = read(output, "N_OFF")
    sound = n_off > 0
    assert_close(read(output, "Z_PL")[sound], read(expected, f"{prefix}_SQRT_TS")[sound], 1e-4)
    assert np.array_equal(np.isfinite(read(output, "Z_PL")), np.isfinite(n_off))
    return np.sum(n_off == 0)


def disc_sums(values, radius):
    offsets = np.arange(-int(radius), int(radius) + 1) ** 2
    disc = (offsets[:, None] + offsets <= radius**2).astype(float)
    return ndimage.correlate(values, disc, mode="constant")


@on_every_backend
@pytest.mark.parametrize(("name", "peak"), [("crab", (125, 125, 41.6145)), ("rxj1713", (62, 72, 8.8908))])
def test_discs_on_ring_sums(skymap, maps, backend, name, peak):
    folder = maps / "hess" / name
    options = ["--radius", 0.1, "--off-pixels", "ring", "--maps", "all", "--backend", backend, "--verify"]
    output = skymap("--dataset", folder / "dataset.fits.gz", *options)
    assert_discs_like_gammapy(output, folder / "expected_gammapy.fits.gz", "CORROFF_FALSE")
    assert [skymap.summary["peak"][key] for key in ["x", "y", "z_bi"]] == pytest.approx(peak, abs=1e-4)

    on, off, alpha = (folder / f"{part}.fits" for part in ["on", "off", "alpha"])
    output = skymap("--on", on, "--off", off, "--alpha", alpha, *options)
    radius = round(0.1 / fits.getval(on, "CDELT2"), 6)
    on, off, alpha = read(on), read(off), read(alpha)
    sound = (alpha > 0) & (off > 1e-3)
    assert np.array_equal(read(output, "N_ON")[sound], disc_sums(on * (alpha > 0), radius)[sound])
    assert_close(read(output, "BACKGROUND")[sound], disc_sums(alpha * off, radius)[sound], 1e-6)


@on_every_backend
@pytest.mark.parametrize(("name", "alpha"), [("crab_onoff_runs", RUNS_ALPHA), ("null_alpha0.2", 0.2)])
def test_discs_on_independent_pixels(skymap, maps, backend, name, alpha):
    folder = maps / "hess" / name
    on, off = folder / "on.fits", folder / "off.fits"
    options = ["--radius", "0.1deg", "--maps", "all", "--backend", backend, "--verify"]
    output = skymap("--on", on, "--off", off, "--alpha", alpha, *options)
    assert_discs_like_gammapy(output, folder / "expected_gammapy.fits.gz", "CORROFF_TRUE")
    radius = round(0.1 / fits.getval(on, "CDELT2"), 6)
    assert np.array_equal(read(output, "N_ON"), disc_sums(read(on), radius))
    assert np.array_equal(read(output, "N_OFF"), disc_sums(read(off), radius))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_discs_on_healpix(skymap, maps, layout):
    on, off = (maps / f"hess/crab_onoff_runs/healpix/{part}_{layout}" for part in ["on", "off"])
    output = skymap("--on", on, "--off", off, "--alpha", RUNS_ALPHA, "--radius", 0.25, "--maps", "n_on")
    expected = fits.getdata(on.parent / "expected_gammapy.fits")["PIX_RING"]
    counts = np.maximum(hp.read_map(on.parent / "on_healpy_ring_partial.fits"), 0)
    discs = (hp.query_disc(512, hp.pix2vec(512, pixel), np.radians(0.25)) for pixel in expected)
    assert np.array_equal(hp.read_map(output)[expected], [counts[disc].sum() for disc in discs])


def test_a_ring_like_gammapys(skymap, maps):
    """The ring maker's own steps, on the stacked counts."""
    folder = maps / "hess/crab"
    dataset = MapDatasetOnOff.read(folder / "dataset.fits.gz")
    exclusion = Map.read(folder / "exclusion.fits")
    path = folder / "dataset.fits.gz"
    output = skymap(
        *("--on", f"{path}[COUNTS]", "--acceptance-on", path, "--mask", path, "--ring", "0.501,0.801"),
        *("--exclusion", folder / "exclusion.fits", "--radius", 0.1, "--maps", "all"),
    )
    safe = dataset.mask_safe.data
    model = MapDataset(counts=dataset.counts * safe, background=dataset.acceptance * safe)
    maker = RingBackgroundMaker(
        "0.501 deg", "0.3 deg", exclusion_mask=exclusion.to_cube(model.counts.geom.axes)
    )
    rings = maker.make_maps_off(model)
    alpha = disc_sums(model.background.data[0].astype(float), 5) / rings["acceptance_off"].data[0]
    assert_close(read(output, "N_OFF")[safe[0]], rings["counts_off"].data[safe], 1e-4)
    assert_close(read(output, "ALPHA")[safe[0]] / alpha[safe[0]], np.ones(safe.sum()), 1e-4)
