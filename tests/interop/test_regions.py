"""Exclusion from regions and catalogues, against the regions package and astropy's separations."""

from pathlib import Path

import astropy.units as u
import healpy as hp
import numpy as np
import pytest
import regions
from astropy.coordinates import FK5, SkyCoord
from astropy.io import fits
from astropy.table import Table
from gammapy.maps import Map, WcsGeom
from skymap import significance

CRAB = SkyCoord(83.63, 22.01, unit="deg")
GEOM = WcsGeom.create(skydir=CRAB, npix=(150, 120), binsz=0.02, frame="galactic", proj="TAN")
PLACES = GEOM.get_coord().skycoord
# Nothing is significant, so the mask that is written is the one that was given.
RING = ["--on", "on.fits", "--acceptance-on", 1, "--ring", "1,1.3", "--exclude-above", 50]


def excluded(skymap, *options):
    Map.from_geom(GEOM, data=1.0).write("on.fits", overwrite=True)
    return fits.getdata(skymap(*RING, "--exclusion", *options), "EXCLUSION_MASK") == 0


def assert_same_pixels(found, expected):
    """The regions package draws flat shapes on the image, which moves a few pixels on the rim."""
    assert expected.sum() > 100
    assert (found != expected).sum() <= 2


def near(place, east=0.0, north=0.0):
    return place.spherical_offsets_by(east * u.deg, north * u.deg)


SHAPES = {
    "circle": lambda at: regions.CircleSkyRegion(near(at, 1.4), 25 * u.arcmin),
    "annulus": lambda at: regions.CircleAnnulusSkyRegion(at, 0.213 * u.deg, 0.407 * u.deg),
    "ellipse": lambda at: regions.EllipseSkyRegion(at, 1.03 * u.deg, 0.31 * u.deg, 25 * u.deg),
    "box": lambda at: regions.RectangleSkyRegion(at, 1.03 * u.deg, 0.31 * u.deg, 70 * u.deg),
    "polygon": lambda at: regions.PolygonSkyRegion(
        near(at, np.array([0, 0.71, 0.23, 0.57]), np.array([0, -0.13, 0.19, 0.63]))
    ),
    "pixels": lambda _: regions.EllipsePixelRegion(regions.PixCoord(30.2, 40.1), 41, 15, 25 * u.deg),
}


@pytest.mark.parametrize("frame", ["icrs", "galactic", "fk4"])
@pytest.mark.parametrize("shape", SHAPES)
def test_shapes(skymap, shape, frame):
    region = SHAPES[shape](CRAB.transform_to(frame))
    region.write("source.reg")
    in_pixels = region if shape == "pixels" else region.to_pixel(GEOM.wcs)
    expected = in_pixels.contains(regions.PixCoord(*np.indices(GEOM.data_shape)[::-1]))
    assert_same_pixels(excluded(skymap, "source.reg"), expected)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.reg", 'fk5; circle(05:34:31.2,+22:00:36,1080") # text={a;b}\r\n# text(1,1) text={x}'),
        ("a.reg", "global color=red\nJ2000\ncircle 5h34m31.2s 22d00m36s 18'\nline(1,1,2,2)"),
        ("a.reg", "icrs\ncross point(83.63,22.01) # text={include=0}"),
        ("a.ds9", f"icrs\ntext(1,1) {{a;b}}\ncircle({CRAB.ra.rad}r,{CRAB.dec.rad}r,0.3d)"),
        ("a.csv", "name,RA (J2000),Dec (J2000)\n# A note\n#1,83.63,22.01"),
        ("a.csv", "ra (deg),dec (deg)\n83:37:48,22:00:36"),
        ("a.tsv", '#RESOURCE=x\n\nRAJ2000\tDEJ2000\n"h:m:s"\t"d:m:s"\n---\t---\n05 34 31.2\t+22 00 36\n'),
        ("a.csv", "\ufeffName,RA,Dec\r\nCrab,83.63,22.01\r\n,,\r\n"),
        ("a.csv", "# My list\nname;RA (deg);Dec [deg];radius (arcmin)\nCrab;83.63;22.01;\n"),
        ("a.tsv", "RAJ2000\tDEJ2000\n05 34 31.2\t+22 00 36\n"),
        ("a.csv", f"glon   glat\n{CRAB.galactic.l.deg}   {CRAB.galactic.b.deg}\n"),
    ],
)
def test_files_as_users_type_them(skymap, name, text):
    Path(name).write_bytes(text.encode())
    assert_same_pixels(excluded(skymap, name, "--exclude-margin", 0.3), PLACES.separation(CRAB).deg < 0.3)


@pytest.mark.parametrize("name", ["a.ecsv", "a.fits"])
def test_a_source_has_its_own_extent(skymap, name):
    other = near(CRAB, 0.8)
    table = Table({"ra": [CRAB.ra, other.ra], "dec": [CRAB.dec, other.dec], "Size": [6, np.nan] * u.arcmin})
    table.write(name)
    expected = (PLACES.separation(CRAB).deg < 0.41) | (PLACES.separation(other).deg < 0.21)
    assert_same_pixels(excluded(skymap, name, "--radius", 0.105), expected)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.reg", "icrs\n-circle(83,22,1)", "line 2: a negated region"),
        ("a.reg", "global include=0\nicrs\ncircle(83,22,1)", "line 3: a negated region"),
        ("a.reg", "icrs\ncircle(83,22,1) # include=False", "line 2: a negated region"),
        ("a.reg", "physical\ncircle(8,8,2)", "physical coordinates are not its pixels"),
        ("a.csv", "ra,dec\n83:37:48,22:00:36", "more than 24 hours"),
        ("a.reg", "icrs\npanda(83,22,0,360,4,1,2,1)", "'panda' with 8 values"),
        ("a.reg", "icrs\ncircle(83,92,1)", "no place on the sky"),
        ("a.csv", "ra,dec\n83,63,22,01", "line 2: it has 4 cells"),
        ("a.csv", "x,y\n1,2", "no columns named ra and dec"),
        ("a.csv", "ra (m),dec\n1,2", "no angle"),
    ],
)
def test_bad_files(skymap, name, text, words):
    Path(name).write_text(text)
    Map.from_geom(GEOM, data=1.0).write("on.fits")
    fits.setval("on.fits", "LTM1_1", value=0.25)
    result = skymap.run(*RING, "--exclusion", name)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert f"{name}: " in result.stderr
    assert words in result.stderr


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "columns", "extent"),
    [
        ("3HWC.ecsv", ["ra", "dec"], lambda table: table["search_radius"]),
        ("gll_psch_v13.fit.gz", ["RAJ2000", "DEJ2000"], lambda table: np.zeros(len(table))),
        ("hgps_catalog_v1.fits.gz", ["RAJ2000", "DEJ2000"], lambda table: 2 * table["Size"].filled(0)),
    ],
)
def test_published_catalogues_on_a_whole_sky(maps, name, columns, extent):
    path, expected = maps / "catalogs" / name, np.zeros(12 * 128**2, bool)
    table = Table.read(path)
    places = SkyCoord(*(np.asarray(table[column], float) for column in columns), unit="deg").galactic
    for place, radius in zip(places.cartesian.xyz.value.T, np.asarray(extent(table), float) + 1, strict=True):
        expected[hp.query_disc(128, place, np.radians(radius), nest=True)] = True
    options = {"healpix": "nested", "frame": "galactic", "exclude_above": 50, "exclude_margin": 1}
    for given in [path, table]:
        result = significance(
            np.ones(expected.size), ring=(2, 4), acceptance_on=1, exclusion=given, **options
        )
        assert_same_pixels(result.exclusion_mask == 0, expected)


@pytest.mark.filterwarnings("ignore::skymap.SkymapWarning")
def test_python_objects():
    def mask(exclusion):
        options = {"ring": (1, 1.3), "acceptance_on": 1, "exclude_above": 50, "exclude_margin": 0.3}
        return significance(Map.from_geom(GEOM, data=1.0), exclusion=exclusion, **options).exclusion_mask == 0

    other = near(CRAB, 0.8)
    first, second = (regions.CircleSkyRegion(place, 0.3 * u.deg) for place in [CRAB, other.galactic])
    expected = np.minimum(PLACES.separation(CRAB).deg, PLACES.separation(other).deg) < 0.3
    places = SkyCoord([CRAB, other])
    shapes = [[first, second], regions.Regions([first, second]), first | second]
    for given in [*shapes, places, [CRAB, other], Table({"place": places})]:
        assert_same_pixels(mask(given), expected)
    assert not mask([]).any()
    for given, words in [
        (first & second, "join regions only"),
        (first.copy(meta=regions.RegionMeta(include=False)), "negated"),
        (first.copy(center=CRAB.transform_to(FK5(equinox="J1975"))), "equinox"),
    ]:
        with pytest.raises(ValueError, match=words):
            mask(given)
