"""Discs and positions against astropy's and healpy's geometry."""

import healpy as hp
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.wcs import WCS
from scipy.spatial import KDTree

on_fast_backends = pytest.mark.parametrize("backend", ["gpu", "cpu"])


def header(projection, shape, step, centre=(83.6, 22.0), axes=("RA--", "DEC-"), **cards):
    result = fits.Header()
    for axis in (0, 1):
        result[f"CTYPE{axis + 1}"] = f"{axes[axis]}-{projection}"
        result[f"CRVAL{axis + 1}"] = centre[axis]
        result[f"CRPIX{axis + 1}"] = (shape[1 - axis] + 1) / 2
        if "CD1_1" not in cards:
            result[f"CDELT{axis + 1}"] = [-step, step][axis]
    result.update(cards)
    return shape, result


GALACTIC = {"centre": (0, 0), "axes": ("GLON", "GLAT")}
SKIES = {
    "TAN": header("TAN", (150, 170), 0.6),
    "TAN, CD": header("TAN", (150, 170), 0, CD1_1=-0.4, CD1_2=0.2, CD2_1=0.1, CD2_2=0.5),
    "TAN on the pole": header("TAN", (120, 120), 0.5, (10, -90)),
    "TAN, fine": header("TAN", (600, 700), 0.1),
    "SIN": header("SIN", (400, 410), 0.3, (200, -40), LONPOLE=150),
    "ARC": header("ARC", (250, 260), 1.5),
    "ZEA": header("ZEA", (300, 300), 0.8, PC1_1=0.8, PC1_2=-0.6, PC2_1=0.6, PC2_2=0.8),
    "STG": header("STG", (200, 260), 1.5, (0, 70)),
    "CAR": header("CAR", (180, 360), 1, **GALACTIC),
    "CAR with both poles and the seam twice": header("CAR", (91, 181), 2, **GALACTIC),
    "CAR of no whole turn": header("CAR", (140, 276), 1.3, **GALACTIC),
    "CAR from 0 to 360": header("CAR", (90, 180), 2, CRPIX1=0.5, **GALACTIC),
    "CAR strip": header("CAR", (12, 720), 0.5, **GALACTIC),
    "CAR, oblique": header("CAR", (180, 360), 1, (83.6, 22)),
    "CAR, oblique in the south": header("CAR", (100, 150), 1, (300, -50)),
    "CAR, LATPOLE": header("CAR", (100, 150), 1, (300, 30), LATPOLE=-90),
    "CAR, rotated": header("CAR", (200, 300), 1, CROTA2=25.0, **GALACTIC),
    "CAR, latitude first": header("CAR", (256, 128), 180 / 128, (0, 0), ("GLAT", "GLON")),
    "MER": header("MER", (300, 360), 1, **GALACTIC),
    "MER, oblique": header("MER", (100, 200), 1, (10, 40), ("ELON", "ELAT")),
    "CEA": header("CEA", (120, 360), 1, **GALACTIC),
    "SFL": header("SFL", (181, 361), 1, **GALACTIC),
    "MOL": header("MOL", (220, 430), 0.8, **GALACTIC),
    "MOL, oblique and rotated": header("MOL", (250, 430), 0.8, CROTA2=10.0),
    "AIT": header("AIT", (220, 430), 0.8, **GALACTIC),
    "AIT that ends with the image": header("AIT", (512, 1024), 4 * 2**0.5 * 180 / np.pi / 1024, **GALACTIC),
    "AIT, oblique and rotated": header("AIT", (330, 400), 0.8, CROTA2=35.0),
}


def directions(shape, cards):
    """NaN off the sky. Unlike WCSLIB, skymap lets a cylinder's longitude run past 180 degrees."""
    wcs = WCS(cards)
    if cards["CTYPE1"][-3:] in ("CAR", "MER", "CEA"):
        wcs.wcs.bounds_check(False, False)
    rows, columns = np.indices(shape).reshape(2, -1)
    world = wcs.wcs.p2s(np.column_stack([columns, rows]), 0)
    longitude, latitude = np.radians([world["phi"], world["theta"]])
    found = np.column_stack(
        [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]
    )
    found[(world["stat"] != 0) | (np.abs(world["theta"]) > 90)] = np.nan
    return found


def sums_within(points, values, centres, degrees):
    chord = 2 * np.sin(np.radians(degrees) / 2) if degrees < 180 else 3
    return np.array([values[near].sum() for near in KDTree(points).query_ball_point(centres, chord)])


@on_fast_backends
@pytest.mark.parametrize("name", SKIES)
def test_discs_on_images(skymap, name, backend):
    shape, cards = SKIES[name]
    random = np.random.default_rng(1)
    counts = random.integers(1, 1000, shape)
    fits.writeto("on.fits", counts.astype("i2"), cards)
    step = max(abs(WCS(cards).pixel_scale_matrix[1]))
    radii = [0.3 * step, 2.6 * step, 11 * step] + [100, 200] * (counts.size < 20_000)
    output = skymap(
        *("--on", "on.fits", "--off", "on.fits", "--alpha", 1, "--maps", "n_on", "--backend", backend),
        *("--radius", ",".join(map(str, radii))),
    )

    points = directions(shape, cards)
    on_sky = np.isfinite(points[:, 0])
    points, values = points[on_sky], counts.ravel()[on_sky]
    for version, radius in enumerate(radii, 1):
        found = fits.getdata(output, "N_ON", version).ravel()
        assert np.array_equal(np.isfinite(found), on_sky)
        sample = random.choice(len(values), 3000 if radius < 100 else 100)
        least, most = (sums_within(points, values, points[sample], radius * by) for by in (0.99, 1.01))
        found = found[on_sky][sample]
        assert np.all((least <= found) & (found <= most)), radius


@on_fast_backends
@pytest.mark.parametrize("name", ["TAN, CD", "ZEA", "CAR", "CAR of no whole turn", "MOL", "AIT"])
def test_rings_on_images(skymap, name, backend):
    shape, cards = SKIES[name]
    random = np.random.default_rng(2)
    counts = random.integers(1, 1000, shape)
    fits.writeto("on.fits", counts.astype("i2"), cards)
    output = skymap(
        *("--on", "on.fits", "--ring", "4.3,9.1", "--acceptance-on", 1, "--maps", "n_off"),
        *("--backend", backend),
    )
    points = directions(shape, cards)
    on_sky = np.isfinite(points[:, 0])
    points, values = points[on_sky], counts.ravel()[on_sky]
    sample = random.choice(len(values), 3000)
    inner, outer = (
        [sums_within(points, values, points[sample], radius * by) for by in (0.99, 1.01)]
        for radius in (4.3, 9.1)
    )
    found = fits.getdata(output).ravel()[on_sky][sample]
    assert np.all((outer[0] - inner[1] <= found) & (found <= outer[1] - inner[0]))


def assert_peak_at(skymap, place):
    peak = skymap.summary["peak"]
    icrs = SkyCoord(peak["ra"], peak["dec"], unit="deg")
    galactic = SkyCoord(peak["glon"], peak["glat"], unit="deg", frame="galactic")
    assert max(icrs.separation(place).arcsec, galactic.separation(place).arcsec) < 0.1


@pytest.mark.parametrize("name", SKIES)
def test_pixel_to_sky(skymap, name):
    shape, cards = SKIES[name]
    wcs = WCS(cards)
    frame = {"RA": "icrs", "GL": "galactic", "EL": "barycentricmeanecliptic"}[cards["CTYPE1"][:2]]
    rows, columns = np.indices(shape).reshape(2, -1)
    world = wcs.wcs_pix2world(columns, rows, 0)
    for pixel in np.random.default_rng(3).choice(np.flatnonzero(np.isfinite(world[0])), 6):
        counts = np.zeros(shape, "u1")
        counts.flat[pixel] = 9
        fits.writeto("on.fits", counts, cards, overwrite=True)
        skymap("--on", "on.fits", "--off", "on.fits", "--alpha", 0.1)
        place = (world[axis][pixel] for axis in (wcs.wcs.lng, wcs.wcs.lat))
        assert_peak_at(skymap, SkyCoord(*place, unit="deg", frame=frame))


def test_an_unsupported_projection_works_in_pixels(skymap, maps):
    azp = maps / "formats/astropy/1904-66_AZP.fits"
    fits.writeto("on.fits", np.ones((40, 40), "i2"), WCS(fits.getheader(azp), fix=False).to_header())
    job = ("--on", "on.fits", "--off", "on.fits", "--alpha", 1, "--maps", "n_on", "--radius")
    refused = skymap.run(*job, "0.2deg")
    assert refused.returncode == 1
    assert "AZP" in refused.stderr
    assert fits.getdata(skymap(*job, "3px")).max() == 29


def patches(nside, nest):
    """Across longitude 0, round a pole, in mid-latitudes, and some scattered pixels."""
    places = [(0, 5, 14), (100, -88, 9), (200, 43, 11)]
    discs = [
        hp.query_disc(nside, hp.ang2vec(lon, lat, lonlat=True), np.radians(size * 64 / nside), nest=nest)
        for lon, lat, size in places
    ]
    scattered = np.random.default_rng(4).integers(0, 12 * nside**2, 300)
    return np.unique(np.concatenate([*discs, scattered]))


def write_healpix(nside, nest, pixels, planes, partial):
    columns = [fits.Column(f"CHANNEL{plane + 1}", "J", array=values) for plane, values in enumerate(planes)]
    table = fits.BinTableHDU.from_columns([fits.Column("PIX", "K", array=pixels)] * partial + columns)
    table.header.update(PIXTYPE="HEALPIX", ORDERING="NESTED" if nest else "RING", NSIDE=nside, COORDSYS="G")
    table.writeto("on.fits")


@pytest.mark.parametrize("backend", ["gpu", "cpu", "reference"])
@pytest.mark.parametrize(
    ("nside", "nest", "partial", "radii"),
    [
        (1, False, False, [10, 50, 130, 190]),
        (2, True, False, [10, 50, 130]),
        (12, False, False, [1, 7, 33, 101, 179]),
        (16, True, False, [1, 7, 33, 101]),
        (128, True, False, [0.7, 1.9]),
        (64, False, True, [0.2, 3, 25]),
        (64, True, True, [0.2, 3, 25]),
        (2**17, True, True, [0.001, 0.004]),
    ],
)
def test_healpix_discs_are_healpys(skymap, backend, nside, nest, partial, radii):
    random = np.random.default_rng(5)
    pixels = random.permutation(patches(nside, nest)) if partial else np.arange(12 * nside**2)
    planes = random.integers(1, 1000, (1 + (nside in (16, 64)), len(pixels)))
    write_healpix(nside, nest, pixels, planes, partial)
    output = skymap(
        *("--on", "on.fits", "--off", "on.fits", "--alpha", 0.2, "--maps", "n_on", "--backend", backend),
        *("--radius", ",".join(map(str, radii))),
    )
    order = np.argsort(pixels)
    for version, radius in enumerate(radii, 1):
        table = fits.getdata(output, "N_ON", version)
        assert not partial or np.array_equal(table["PIX"], pixels)
        for place in random.permutation(len(pixels))[:3100]:
            disc = hp.query_disc(nside, hp.pix2vec(nside, pixels[place], nest), np.radians(radius), nest=nest)
            rows = order[np.searchsorted(pixels, disc, sorter=order) % len(pixels)]
            expected = planes[:, rows[pixels[rows] == disc]].sum(axis=1)
            assert [table[f"CHANNEL{plane + 1}"][place] for plane in range(len(planes))] == list(expected)

    centre = hp.pix2ang(nside, skymap.summary["peak"]["pixel"], nest, lonlat=True)
    assert_peak_at(skymap, SkyCoord(*centre, unit="deg", frame="galactic"))


@on_fast_backends
@pytest.mark.parametrize(("inner", "outer"), [(3, 8), (31, 47), (100, 181)])
def test_healpix_rings(skymap, backend, inner, outer):
    nside, pixels = 16, np.arange(12 * 16**2)
    counts = np.random.default_rng(6).integers(1, 1000, len(pixels))
    write_healpix(nside, False, pixels, [counts], False)
    output = skymap(
        *("--on", "on.fits", "--ring", f"{inner},{outer}", "--acceptance-on", 1, "--maps", "n_off"),
        *("--backend", backend),
    )
    within = [
        np.array([counts[hp.query_disc(nside, hp.pix2vec(nside, p), np.radians(r))].sum() for p in pixels])
        for r in (inner, outer)
    ]
    assert np.array_equal(hp.read_map(output), within[1] - within[0])
