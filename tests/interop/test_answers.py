"""Hot spots, the background check and the limits, on real maps and as other software reads them."""

import json

import numpy as np
import pytest
from astropy.coordinates import FK4, FK5, SkyCoord
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS
from gammapy.stats import WStatCountsStatistic
from regions import Regions

COLUMNS = ["ra", "dec", "glon", "glat", "radius", "n_on", "n_off", "alpha", "excess", "z_pl", "z_bi"]
RADII = [[], ["--radius", 0.1]]


def job(maps, name):
    folder, alphas = (
        maps / "hess" / name.removesuffix(" dataset"),
        {"crab_onoff_runs": 0.2549, "null_alpha0.2": 0.2},
    )
    if name.endswith("dataset"):
        return ["--dataset", folder / "dataset.fits.gz", "--off-pixels", "ring"]
    alpha = (
        ["--alpha", alphas[name]]
        if name in alphas
        else ["--alpha", folder / "alpha.fits", "--off-pixels", "ring"]
    )
    return ["--on", folder / "on.fits", "--off", folder / "off.fits", *alpha]


@pytest.mark.parametrize(
    "name", ["crab", "crab dataset", "rxj1713", "rxj1713 dataset", "crab_onoff_runs", "null_alpha0.2"]
)
def test_real_backgrounds_pass(skymap, maps, name):
    for radius in RADII:
        for exclusion in [[], ["--exclusion", maps / "hess" / name.split()[0] / "exclusion.fits"]]:
            skymap(*job(maps, name), *radius, *exclusion)
            assert skymap.alarms == []
    assert skymap.summary["hot_spot_count"] == (name != "null_alpha0.2")


@pytest.mark.parametrize("name", ["crab", "rxj1713"])
def test_real_ring_sums_are_known_as_such(skymap, maps, name):
    skymap(*job(maps, f"{name} dataset"), "--radius", 0.4)
    assert not any("--off-pixels" in alarm for alarm in skymap.alarms)
    folder = maps / "hess" / name
    result = skymap.run(
        "--on", folder / "on.fits", "--off", folder / "off.fits", "--alpha", 1e-3, "--radius", 0.1
    )
    assert (result.returncode, "needs --off-pixels" in result.stderr) == (2, True)


@pytest.mark.parametrize("radius", RADII)
@pytest.mark.parametrize(("alpha", "cause"), [(5, "swapped"), (0.25, "a wrong alpha")])
def test_a_wrong_alpha_fails(skymap, maps, radius, alpha, cause):
    result = skymap.run(*job(maps, "null_alpha0.2")[:-1], alpha, *radius)
    assert result.returncode == 0
    assert cause in result.stderr


@pytest.mark.parametrize("name", ["spots.ecsv", "spots.csv", "spots.fits"])
def test_tables(skymap, maps, name):
    skymap(*job(maps, "crab dataset"), "--radius", "0.1,0.2", "--sources", name)
    (crab,) = table = Table.read(name)
    assert table.colnames == ["x", "y", *COLUMNS, "z_rescaled", "background", "e_min", "e_max", "flags"]
    assert (crab["ra"], crab["dec"]) == pytest.approx((83.62, 22.02), abs=0.005)
    assert all(crab[key] == pytest.approx(skymap.summary["peak"][key]) for key in table.colnames[:-1])
    assert name.endswith(".csv") or [table[key].unit for key in COLUMNS[:5]] == ["deg"] * 5

    skymap(*job(maps, "null_alpha0.2"), "--radius", 0.1, "--sources", name)
    empty = Table.read(name)
    assert (len(empty), empty.colnames) == (0, [name for name in table.colnames if name[:2] != "e_"])


@pytest.mark.parametrize("radius", [[], ["--radius", "5px"]])
def test_regions(skymap, maps, radius):
    skymap(*job(maps, "crab"), *radius, "--sources", "spots.reg")
    (crab,) = Regions.read("spots.reg")
    assert crab.center.separation(SkyCoord(83.62, 22.02, unit="deg")).deg < 0.02
    assert not radius or crab.radius.value == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("cards", "frame"),
    [
        ({"RADESYS": "FK4"}, FK4()),
        ({"RADESYS": "FK4", "EQUINOX": 1900.0}, FK4(equinox="B1900")),
        ({"RADESYS": "FK5", "EQUINOX": 2025.0}, FK5(equinox="J2025")),
        ({"CTYPE1": "SLON-TAN", "CTYPE2": "SLAT-TAN"}, "supergalactic"),
    ],
)
def test_other_frames(skymap, cards, frame):
    place = {
        "CTYPE1": "RA---TAN",
        "CTYPE2": "DEC--TAN",
        "CRVAL1": 123.0,
        "CRVAL2": -41.0,
        "CRPIX1": 1,
        "CRPIX2": 1,
    }
    fits.writeto(
        "on.fits", np.ones((1, 1), "u1"), fits.Header(place | {"CDELT1": 1.0, "CDELT2": 1.0} | cards)
    )
    skymap.run("--on", "on.fits", "--off", "on.fits", "--alpha", 1e-9, "--sources", "spots.ecsv")
    (spot,) = Table.read("spots.ecsv")
    assert (
        SkyCoord(spot["ra"], spot["dec"], unit="deg")
        .separation(SkyCoord(123, -41, unit="deg", frame=frame))
        .arcsec
        < 1
    )


@pytest.mark.parametrize(
    "cards",
    [
        {"CRVAL2": 30.0, "LATPOLE": 0.0},
        {"CRVAL2": -30.0, "LATPOLE": 0.0},
        *({"CRVAL2": 0.0, "LONPOLE": lonpole, "LATPOLE": 0.0} for lonpole in [0.0, 40.0, 140.0, 180.0]),
        *({"CRVAL2": latitude, "LATPOLE": 0.0} for latitude in [-20.0, -39.762, -60.0]),
        {"CTYPE1": "DEC--CAR", "CTYPE2": "RA---CAR", "CROTA1": 25.0, "CROTA2": 70.0},
        {"CTYPE1": "RA---GLS", "CTYPE2": "DEC--GLS", "CRVAL1": 258.388, "CRVAL2": -39.762},
        {"CTYPE1": "RA---GLS", "CTYPE2": "DEC--GLS", "CRVAL2": 0.0},
        {"CTYPE1": "RA---GLS", "CTYPE2": "DEC--GLS", "CROTA2": 20.0},
        {"CTYPE1": "DEC--GLS", "CTYPE2": "RA---GLS"},
    ],
)
def test_rare_conventions_follow_wcslib(skymap, cards):
    place = {
        "CTYPE1": "RA---CAR",
        "CTYPE2": "DEC--CAR",
        "CRVAL1": 20.0,
        "CRVAL2": 30.0,
        "CRPIX1": 7,
        "CRPIX2": -4,
    }
    header = fits.Header(place | {"CDELT1": -1.0, "CDELT2": 2.0} | cards)
    fits.writeto("on.fits", np.ones((1, 1), "u1"), header)
    peak = json.loads(skymap.run("--on", "on.fits", "--off", "on.fits", "--alpha", 0.2).stdout)["peak"]
    assert (
        SkyCoord(peak["ra"], peak["dec"], unit="deg").separation(WCS(header).pixel_to_world(0, 0)).arcsec
        < 0.01
    )


@pytest.mark.parametrize(
    "cards", [{"CTYPE1": "ELON-TAN", "CTYPE2": "ELAT-TAN", "EQUINOX": 1950.0}, {"CPDIS1": "Lookup"}]
)
def test_what_is_not_followed_gives_no_coordinates(skymap, cards):
    fits.writeto(
        "on.fits", np.ones((1, 1), "u1"), fits.Header({"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN"} | cards)
    )
    result = skymap.run("--on", "on.fits", "--off", "on.fits", "--alpha", 0.2)
    assert '"ra": null' in result.stdout


@pytest.mark.parametrize("alpha", [0.03, 0.2, 1.0, 5.0])
def test_errors_and_limits_match_gammapy(skymap, alpha):
    n_on, n_off = np.meshgrid([0, 0.3, 1, 2, 5, 40, 1000], [0, 0.3, 1, 10, 50, 3000])
    fits.writeto("on.fits", n_on)
    fits.writeto("off.fits", n_off)
    output = skymap("--on", "on.fits", "--off", "off.fits", "--alpha", alpha, "--maps", "all")
    theirs = WStatCountsStatistic(n_on, n_off, np.full_like(n_on, alpha))
    err_lo = theirs.compute_errn()
    # Its root finder fails here, and gives 0.
    err_lo[0, 0] = alpha / 2 if alpha == 5 else err_lo[0, 0]
    expected = {
        "ERR_LO": err_lo,
        "ERR_HI": theirs.compute_errp(),
        "UPPER_LIMIT": theirs.compute_upper_limit(2),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(fits.getdata(output, name), values, rtol=1e-4, atol=1e-5)
