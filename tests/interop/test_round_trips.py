"""Files as astropy, healpy and gammapy write them go in, and the same libraries read what comes out."""

import healpy as hp
import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from gammapy.datasets import MapDatasetOnOff
from gammapy.maps import HpxGeom, Map, MapAxis, WcsGeom

ENERGY = MapAxis.from_energy_bounds("1 TeV", "10 TeV", nbin=3)
PHASE = MapAxis.from_bounds(0, 1, nbin=2, name="phase")
DISK = "DISK(110.75,-11.5,20.)"
GEOMETRIES = {
    "image": WcsGeom.create(npix=(7, 5), skydir=(83, 22), proj="TAN"),
    "all-sky cube": WcsGeom.create(binsz=20, proj="AIT", frame="galactic", axes=[ENERGY]),
    "two axes": WcsGeom.create(npix=(4, 3), axes=[ENERGY, PHASE]),
    "healpix": HpxGeom.create(nside=4, nest=False, frame="galactic"),
    "healpix cube": HpxGeom.create(nside=4, axes=[ENERGY]),
    "healpix region": HpxGeom.create(nside=16, region=DISK, axes=[ENERGY]),
    "healpix ring region": HpxGeom.create(nside=32, nest=False, region=DISK),
    "healpix two axes": HpxGeom.create(nside=2, axes=[ENERGY, PHASE]),
}


def counts(shape, mean=3):
    return np.random.default_rng(mean).poisson(mean, shape)


def same(name):
    return ["--on", name, "--off", name, "--alpha", 0.5, "--maps", "all"]


@pytest.mark.parametrize(
    ("name", "sparse"),
    [*((name, False) for name in GEOMETRIES), *((name, True) for name in GEOMETRIES if "healpix" in name)],
)
def test_gammapy_maps(skymap, name, sparse):
    geom = GEOMETRIES[name]
    written = Map.from_geom(geom, data=counts(geom.data_shape, 1).astype("f4"))
    if not geom.is_hpx:
        written.data[~np.isfinite(geom.get_coord().lon)] = np.nan
    written.write("map.fits", sparse=sparse)
    for hdu, expected in [("N_ON", written.data), ("EXCESS", written.data / 2)]:
        found = Map.read(skymap(*same("map.fits")), hdu=hdu)
        assert found.geom == geom
        np.testing.assert_array_equal(found.data, expected)

    summed = Map.read(skymap(*same("map.fits"), "--sum-planes"), hdu="N_OFF")
    np.testing.assert_array_equal(summed.data, written.data.sum(axis=tuple(range(len(geom.axes)))))


@pytest.mark.parametrize("name", ["all-sky cube", "healpix region"])
def test_gammapy_datasets(skymap, name):
    geom = GEOMETRIES[name]
    means = {"counts": 5, "counts_off": 20, "acceptance": 30, "acceptance_off": 90}
    parts = {part: counts(geom.data_shape, mean).astype(float) for part, mean in means.items()}
    parts |= {"mask_safe": counts(geom.data_shape, 2) > 0, "mask_fit": counts(geom.data_shape, 3) > 1}
    dataset = MapDatasetOnOff(**{part: Map.from_geom(geom, data=data) for part, data in parts.items()})
    dataset.acceptance = Map.from_geom(geom, data=parts["acceptance"] / 60, unit="min")
    dataset.acceptance_off = Map.from_geom(geom, data=parts["acceptance_off"], unit="s")
    dataset.write("dataset.fits.gz", checksum=True)

    found = Map.read(skymap("--dataset", "dataset.fits.gz"), hdu="Z_PL").data
    on_sky = geom.is_hpx or np.isfinite(geom.get_coord().lon)
    expected = np.where(dataset.mask.data & on_sky, dataset._counts_statistic.sqrt_ts, np.nan)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)


def test_fermi_cube(skymap):
    geom = WcsGeom.create(npix=(4, 3), axes=[ENERGY])
    Map.from_geom(geom, data=counts(geom.data_shape).astype("i4")).write("map.fits", format="fgst-ccube")
    found = Map.read(skymap(*same("map.fits")), hdu="Z_PL")
    assert found.geom.axes["energy"].is_allclose(ENERGY)


@pytest.mark.parametrize("shape", [(1, 3, 4), (5, 3, 4), (1, 1, 3, 4), (2, 3, 3, 4)])
def test_gammapy_opens_a_cube_that_came_without_bands(skymap, shape):
    fits.writeto("map.fits", counts(shape), GEOMETRIES["image"].wcs.to_header())
    assert np.array_equal(Map.read(skymap(*same("map.fits")), hdu="N_ON").data, counts(shape))


@pytest.mark.parametrize("nest", [False, True])
@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_healpy_maps(skymap, nest, partial, dtype):
    sky = counts(hp.nside2npix(32)).astype(dtype)
    sky[::5] = hp.UNSEEN
    hp.write_map("map.fits", sky, nest=nest, partial=partial, dtype=dtype, coord="G")
    found = hp.read_map(skymap(*same("map.fits")), hdu="N_ON", nest=nest)
    assert np.array_equal(np.nan_to_num(found, nan=hp.UNSEEN), sky.astype("f4"))


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        *((dtype, {"compression_type": "RICE_1"}) for dtype in ["u1", "i2", "u2", "i4", "u4"]),
        *((dtype, {"compression_type": "GZIP_2"}) for dtype in ["u1", "i2", "i4", "i8", "f4", "f8"]),
        *((dtype, {"compression_type": "GZIP_1", "quantize_level": 0}) for dtype in ["f4", "f8"]),
        *(("f4", {"quantize_method": method, "dither_seed": 9999}) for method in [-1, 1, 2]),
        ("i2", {"compression_type": "PLIO_1"}),
        ("i4", {"compression_type": "HCOMPRESS_1"}),
        ("i4", {"compression_type": "NOCOMPRESS"}),
        ("i4", {"tile_shape": (2, 7, 9)}),
    ],
)
def test_astropy_tile_compression(skymap, dtype, options):
    data = counts((3, 20, 30), 100).astype(dtype)
    if dtype[0] == "f":
        # A flat tile cannot be quantised, and is stored in another column.
        data[0, 0], data[1, 2, 3], data[2, 2, 2] = 7, np.nan, 0 if options.get("quantize_method") == 2 else 9
    fits.CompImageHDU(data, **options).writeto("map.fz", checksum=True)
    np.testing.assert_array_equal(fits.getdata(skymap(*same("map.fz")), "N_ON"), fits.getdata("map.fz"))


@pytest.mark.parametrize("name", ["it's " * 40 + "&.fits", "a" * 62 + "'", "ends in &", "x" * 68])
def test_names_stay_text(skymap, name):
    fits.PrimaryHDU(counts((2, 2))).writeto(name)
    assert fits.getheader(skymap(*same(name)))["ON_MAP"] == name


@pytest.mark.parametrize("projection", ["AIT", "MOL", "SIN", "ZEA", "ARC", "CAR", "CEA", "SFL", "TAN", "STG"])
def test_pixels_off_the_sky_are_astropys(skymap, projection):
    wcs = WCS(naxis=2)
    wcs.wcs.ctype = [f"RA---{projection}", f"DEC--{projection}"]
    wcs.wcs.crval, wcs.wcs.crpix, wcs.wcs.cdelt = [40, 10], [45.2, 51.7], [-3.9, 4.1]
    fits.writeto("map.fits", np.zeros((100, 90), "i4"), wcs.to_header())
    longitude, _ = wcs.pixel_to_world_values(*np.indices((100, 90))[::-1])
    assert np.array_equal(np.isnan(fits.getdata(skymap(*same("map.fits")))), np.isnan(longitude))
