"""significance() gives what the command gives, from every kind of input."""

import pickle
import signal
import subprocess
import sys
from pathlib import Path

import astropy.units as u
import dask.array as da
import healpy as hp
import numpy as np
import pytest
from astropy.io import fits
from astropy.nddata import CCDData
from astropy.table import Column, Table
from astropy.wcs import WCS
from gammapy.datasets import Datasets, MapDataset, MapDatasetOnOff
from gammapy.maps import Map, MapAxis, WcsGeom
from regions import CircleSkyRegion
from skymap import SkymapWarning, coverage, point, power, significance

pytestmark = pytest.mark.filterwarnings("error::skymap.SkymapWarning")
DATA = Path(__file__).parents[2] / "data"
ON, OFF = DATA / "on.fits", DATA / "off.fits"
PAIR = ("--on", ON, "--off", OFF, "--alpha", 0.2)
WIDE = {"NAXIS": 2, "NAXIS1": 9, "NAXIS2": 5, "CRPIX1": 5, "CRPIX2": 3}


def same(found, expected):
    return np.array_equal(found, expected, equal_nan=True)


def hdu(path):
    return fits.open(path)[0]


FORMS = {
    "path": lambda path: path,
    "text": lambda path: f"{path}[0]",
    "array": fits.getdata,
    "list": lambda path: fits.getdata(path).tolist(),
    "fortran": lambda path: np.asfortranarray(fits.getdata(path), "u4"),
    "primary": hdu,
    "hdu": lambda path: fits.ImageHDU(hdu(path).data, hdu(path).header, name="BACKGROUND"),
    "compressed": lambda path: fits.CompImageHDU(hdu(path).data.astype("i4"), hdu(path).header),
    "hdulist": fits.open,
    "gammapy": Map.read,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_commands_result(skymap, form):
    output = skymap(*PAIR, "--radius", 0.1, "--sources", "spots.ecsv")
    before = sorted(skymap.folder.iterdir())
    extra = {"wcs": WCS(fits.getheader(ON))} if form in ["array", "list", "fortran"] else {}
    result = significance(FORMS[form](ON), FORMS[form](OFF), 0.2, radius=0.1, **extra)
    assert sorted(skymap.folder.iterdir()) == before
    assert same(result.z_pl, fits.getdata(output, "Z_PL"))
    assert same(result.z_bi, fits.getdata(output, "Z_BI"))
    assert result.z_bi.dtype == np.float32
    expected = Table.read("spots.ecsv")
    assert len(expected) == 3
    assert list(result.hot_spots["flags"]) == [""] * 3
    for name in expected.colnames[:-1]:
        assert result.hot_spots[name].unit == expected[name].unit
        np.testing.assert_allclose(result.hot_spots[name], expected[name], rtol=1e-12)


def test_radii():
    expected = significance(ON, OFF, 0.2, radius="0.1deg,0.2deg")
    assert expected.z_bi.shape == (2, 160, 160)
    for radius in [
        [0.1, 0.2],
        [6, 12] * u.arcmin,
        (4 * u.pix, "8px"),
        np.array([0.1, 0.2]),
        Column([6, 12], unit="arcmin"),
    ]:
        assert same(significance(ON, OFF, 0.2, radius=radius, plot=False).z_bi, expected.z_bi)
    assert same(expected.to_gammapy(1)["z_bi"].data, expected.z_bi[1])
    assert same(significance(ON, OFF, tau=5, radius=0.2 * u.deg).z_bi, expected.z_bi[1])


def test_masks_alphas_and_units():
    on, off = fits.getdata(ON), fits.getdata(OFF)
    hidden = np.indices(on.shape)[0] < 30
    geom = Map.read(ON).geom
    expected = np.where(hidden, np.nan, significance(on, off, 0.2).z_pl)
    for result in [
        significance(np.ma.array(on, mask=hidden), off, 0.2),
        significance(on, off, 20 * u.percent, mask=~hidden),
        significance(da.from_array(np.ma.array(on, mask=hidden), 50), off, 0.2),
        significance(CCDData(on, unit="ct", mask=hidden), off, 0.2),
        significance(Map.from_geom(geom, data=np.ma.array(on, mask=hidden)), off, 0.2),
        significance(on, off, Map.from_geom(geom, data=~hidden * 20.0, unit="%")),
        significance(
            on,
            off,
            acceptance_on=0.2 * u.h,
            acceptance_off=Map.from_geom(geom, data=~hidden * 3600.0, unit="s"),
        ),
        significance(
            on,
            off,
            acceptance_on=Map.from_geom(geom, data=~hidden * 12.0, unit="min"),
            acceptance_off=np.ones(160) * u.h,
        ),
        significance(on, off, acceptance_on=20 * u.percent, acceptance_off=1, mask=~hidden),
        significance(Map.read(ON), OFF, np.where(hidden[:, :1], 0, 0.2)),
        significance(on, off, np.where(hidden[:, :1], 0, 0.2)),
        significance(on, off, acceptance_on=~hidden * 720 * u.s, acceptance_off=1 * u.h),
    ]:
        np.testing.assert_allclose(result.z_pl, expected, atol=1e-6)


def test_stored_forms_leave_no_trace(maps, recwarn):
    """An HDU has its file's values, whether astropy has read or scaled them or not, and is left as it was."""
    for path in sorted((maps / "hess/crab_onoff_runs/encodings").iterdir()):

        def counts(on, **options):
            return significance(on, np.ones((125, 125)), 1, maps="n_on", plot=False, **options).n_on

        expected = counts(path)
        for unscaled in [False, True]:
            hdus = fits.open(path, do_not_scale_image_data=unscaled)
            [image] = [hdu for hdu in hdus if hdu.is_image and hdu.data is not None]
            header = image.header.tostring()
            for found in [
                counts(hdus),
                counts(image),
                counts(expected, wcs=fits.getheader(path, hdus.index(image))),
            ]:
                np.testing.assert_allclose(found, expected, atol=1e-5, err_msg=path.name)
            assert image.header.tostring() == header
    assert not any("damaged" in str(warning.message) for warning in recwarn)


def test_a_dataset(skymap, maps):
    path = maps / "hess/crab/dataset.fits.gz"
    output = skymap("--dataset", path, "--radius", 0.1, "--off-pixels", "ring", "--maps", "all")
    dataset = MapDatasetOnOff.read(path)
    result = significance(dataset, radius=0.1 * u.deg, off_pixels="ring", maps="all")
    assert len(result.maps) == 10
    for name, map_ in result.to_gammapy().items():
        assert map_.geom == dataset.counts.geom
        assert same(map_.data, fits.getdata(output, name))
        assert same(result.maps[name], map_.data)
    assert same(significance(dataset=path, radius=0.1, off_pixels="ring").z_bi, result.z_bi)
    assert same(significance(path, radius=0.1, off_pixels="ring").z_bi, result.z_bi)


def test_other_gammapy_objects_are_named():
    geom = WcsGeom.create(npix=9, axes=[MapAxis.from_energy_bounds(1, 10, 1, unit="TeV")])
    dataset, region = MapDatasetOnOff.create(geom), CircleSkyRegion(geom.center_skydir, 1 * u.deg)
    for arguments, words in [
        ({"on": ON, "off": [dataset], "alpha": 0.2}, "off= takes a map, not a list of MapDatasetOnOff"),
        ({"on": ON, "model": MapDataset.create(geom)}, "model= takes a map, not a MapDataset"),
        ({"dataset": geom}, "MapDataset or MapDatasetOnOff, not a WcsGeom"),
        ({"dataset": Datasets()}, "dataset= is empty"),
        ({"on": ON, "off": OFF, "alpha": 0.2, "mask": region}, "mask= .* not a CircleSkyRegion"),
        ({"on": ON, "off": OFF, "alpha": 0.2, "mask": [region]}, "mask= .* list of CircleSkyRegion"),
    ]:
        with pytest.raises(ValueError, match=words):
            significance(**arguments)


@pytest.mark.parametrize(
    "axis",
    [
        MapAxis.from_energy_bounds(0.3, 70, 3, unit="TeV"),
        MapAxis.from_nodes([1, 2, 7], unit="GeV", name="energy", interp="lin"),
        MapAxis.from_edges([0, 1, 2, 5], name="phase"),
    ],
)
def test_a_cube_in_memory_keeps_its_axis(skymap, axis):
    geom = WcsGeom.create(npix=(7, 5), axes=[axis])
    for name, mean in [("on", 2), ("off", 10)]:
        Map.from_geom(geom, data=np.random.default_rng(mean).poisson(mean, (3, 5, 7))).write(f"{name}.fits")
    expected = Map.read(skymap("--on", "on.fits", "--off", "off.fits", "--alpha", 0.2), hdu="Z_BI")
    found = significance(Map.read("on.fits"), Map.read("off.fits"), 0.2).to_gammapy()["z_bi"]
    assert same(found.data, expected.data)
    assert found.geom == expected.geom
    assert (found.geom.axes[0], found.geom.axes[0].interp) == (axis, axis.interp)


def test_unseen_in_an_array_is_no_data():
    on, off = np.random.default_rng(1).poisson([[2], [10]], (2, 768))
    gap = np.arange(768) % 7 == 0
    options = {"healpix": "nested", "frame": "icrs", "radius": 12}
    for dtype in ["f4", "f8"]:
        found, expected = (
            significance(np.where(gap, blank, on).astype(dtype), off, 0.2, **options).z_bi
            for blank in [hp.UNSEEN, np.nan]
        )
        assert same(found, expected)
        assert same(np.isnan(found), gap)


def test_arrays_need_no_folder(monkeypatch):
    expected = significance(ON, OFF, 0.2, radius=0.1, trials=64)
    monkeypatch.setenv("TMPDIR", "/no/such/folder")
    result = significance(Map.read(ON), fits.getdata(OFF), 0.2, radius=0.1, trials=64)
    assert same(result.z_bi, expected.z_bi)
    assert result.hot_spots["p_post"].tolist() == expected.hot_spots["p_post"].tolist()
    assert result._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize("maps", ["z_pl,z_bi", "excess"])
def test_a_result_writes_what_the_command_writes(skymap, maps):
    tables = [f"spots.{suffix}" for suffix in ["ecsv", "csv", "reg", "fits"]]
    options = ["--maps", maps, "--trials", 64, "--save-maxima", "maxima.fits", "--plot", "map.png"]
    skymap(*PAIR, "--radius", "0.1,0.2", *options, *(word for name in tables for word in ("--sources", name)))
    result = significance(ON, OFF, 0.2, radius=[0.1, 0.2], maps=maps, trials=64)
    contents = {"spots.fits": "hot_spots", "maxima.fits": "maxima"}
    for own in [result, pickle.loads(pickle.dumps(result))]:
        for name in [*tables, "maxima.fits", "map.png", "significance.fits"]:
            own.write(f"later-{name}", overwrite=True, content=contents.get(name))
            assert Path(f"later-{name}").read_bytes() == Path(name).read_bytes(), name
    with pytest.raises(ValueError, match="cannot hold"):
        result.write("maxima.csv", content="maxima")


def test_cubes_and_healpix(skymap, maps):
    folder = maps / "hess/crab_onoff_runs"
    cubes = [Map.read(folder / f"{name}_cube.fits.gz") for name in ["on", "off"]]
    # This alpha holds only for all energies together.
    with pytest.warns(SkymapWarning, match="a wrong alpha"):
        result = significance(*cubes, 0.2549, sum_planes=(2, 3), maps=["n_on"])
    assert same(result.n_on, cubes[0].data[1:].sum(axis=0))
    with pytest.warns(SkymapWarning, match="in plane 1, .* a wrong alpha"):
        assert significance(*cubes, 0.2549).to_gammapy()["z_pl"].geom == cubes[0].geom

    partial = [Map.read(folder / f"healpix/{name}_gammapy_hpx.fits") for name in ["on", "off"]]
    result = significance(*partial, 0.2549, maps="n_on,z_bi")
    assert same(result.n_on, partial[0].data)
    assert same(result.pixel, partial[0].geom.to_image().get_idx()[0])
    assert same(result.to_gammapy()["z_bi"].data, result.z_bi)
    mask = np.arange(result.pixel.size) % 3 > 0
    assert same(significance(*partial, 0.2549, mask=mask).z_bi, np.where(mask, result.z_bi, np.nan))

    on, off = np.random.default_rng(1).poisson([[2], [10]], (2, 3072))
    for ordering in ["ring", "nested"]:
        result = significance(on, off, 0.2, healpix=ordering, frame="galactic", radius=9, maps="n_on")
        nest = ordering == "nested"
        discs = [
            hp.query_disc(16, hp.pix2vec(16, pixel, nest), np.radians(9), nest=nest) for pixel in range(3072)
        ]
        peak = result.summary["peak"]
        assert (peak["glon"], peak["glat"]) == pytest.approx(hp.pix2ang(16, peak["pixel"], nest, lonlat=True))
        assert result.n_on.tolist() == [on[disc].sum() for disc in discs]


def test_a_ring(skymap):
    options = {"acceptance_on": OFF, "radius": 0.1, "exclude_above": 5}
    with pytest.warns(SkymapWarning, match="background check") as caught:
        significance(ON, OFF, 5, radius=0.1)
    assert caught[0].filename == __file__
    words = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]
    output = skymap("--on", ON, "--ring", "0.4,0.7", *words)
    result = significance(ON, ring=[0.4, 0.7] * u.deg, **options)
    assert same(result.z_bi, fits.getdata(output, "Z_BI"))
    assert same(result.exclusion_mask, fits.getdata(output, "EXCLUSION_MASK"))


def test_files(skymap):
    expected = skymap(*PAIR, "--radius", 0.1, "--plot", "map.png", "--sources", "spots.reg").read_bytes()
    result = significance(ON, OFF, 0.2, radius=0.1, output="direct.fits.gz", sources=["direct.reg"])
    result = pickle.loads(pickle.dumps(result))
    for name in ["later.fits", "later.fits.gz", "later.png", "later.ecsv"]:
        result.write(name)
    assert Path("later.fits").read_bytes() == expected
    assert same(fits.getdata("later.fits.gz"), fits.getdata("direct.fits.gz"))
    assert Path("later.png").read_bytes() == Path("map.png").read_bytes() == result._repr_png_()
    assert Path("direct.reg").read_text() == Path("spots.reg").read_text()
    assert len(Table.read("later.ecsv")) == 3
    assert "Z_Bi 67.68" in repr(result)
    assert [result.summary[key] for key in ["output", "sources", "plot"]] == [
        "direct.fits.gz",
        ["direct.reg"],
        None,
    ]
    with pytest.raises(FileExistsError, match="overwrite=True"):
        result.write("later.fits")
    result.write("later.fits", overwrite=True)
    with pytest.raises(AttributeError, match="maps="):
        _ = result.excess

    Path("on.fits").write_bytes(ON.read_bytes())
    with pytest.raises(ValueError, match="replace an input"):
        significance("on.fits[0]", OFF, 0.2).write("on.fits", overwrite=True)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"on": "missing.fits"}, FileNotFoundError, "^missing.fits: No such file"),
        ({"on": -np.ones((160, 160))}, ValueError, "^<on>: pixel x = 0, y = 0: the count -1 is negative$"),
        ({"on": np.ones((160, 1))}, ValueError, "<on> and .*off.fits do not match"),
        ({"on": np.ones(0)}, ValueError, "<on>"),
        ({"on": {}}, ValueError, "real numbers"),
        ({"on": np.ones(9), "off": np.ones(9), "radius": 0.1}, ValueError, "size in pixels"),
        ({"on": np.ones(9), "healpix": "ring"}, ValueError, "12 NSIDE"),
        ({"alpha": np.full((160, 160), 0.2), "radius": 0.1}, ValueError, "off_pixels=.ring"),
        ({"alpha": None}, ValueError, "alpha= or tau= .* is required"),
        ({"alpha": -1}, ValueError, "positive"),
        ({"sum_planes": 1}, ValueError, "sum_planes= must be True for all"),
        ({"seed": 1}, ValueError, "trials="),
        ({"limit_sigma": 3}, ValueError, "no effect"),
        ({"on": np.ones((160, 160)) / u.s}, ValueError, "needs counts"),
        (
            {"on": np.ones((9, 5)), "off": np.ones((9, 5)), "wcs": WCS(fits.Header(WIDE))},
            ValueError,
            r"shape \(5, 9\), not \(9, 5\)",
        ),
        ({"maps": "z"}, ValueError, "maps= must be all, or some of z_pl"),
        ({"radius": 3 * u.m}, ValueError, "not convertible"),
        ({"output": "no/such/folder.fits"}, FileNotFoundError, "does not exist"),
        (
            {"on": np.ones((9, 9)), "wcs": WCS(fits.getheader(ON))},
            ValueError,
            r"shape \(160, 160\), not \(9, 9\)",
        ),
        ({"on": np.ones((9, 9)), "wcs": {}}, ValueError, "astropy WCS"),
        ({"alpha": None, "acceptance_on": 1 * u.h, "acceptance_off": OFF}, ValueError, "plain number"),
        ({"trials": 9, "client": "x"}, ValueError, "Client"),
        ({"raduis": 0.1}, TypeError, "raduis"),
    ],
)
def test_bad_input(options, error, words):
    with pytest.raises(error, match=words):
        significance(**{"on": ON, "off": OFF, "alpha": 0.2} | options)


def test_every_option_is_a_keyword():
    import inspect
    import re

    text = subprocess.check_output([sys.executable, "-m", "skymap", "-h"], text=True)
    options = {name.replace("-", "_") for name in re.findall(r"^ +(?:-\w, )?--([\w-]+)", text, re.MULTILINE)}
    assert options - set(inspect.signature(significance).parameters) == {"help", "json", "version"}


def test_the_calculator():
    found = point(0, background=2, background_error=1)
    assert (found["z_bi"], found["n_off"], found["tau"]) == (-np.inf, 4, 2)
    assert point(4 * u.ct, 5, Column([20], unit="%")) == point(4, 5, 0.2)
    assert "recommended" in str(found)
    results = coverage(np.array([10, 1]), [1, 5], (5, 3), recipes=["z_bi"])["results"]
    z_true = {(case["background"], case["tau"], case["claim"]): case["z_true"] for case in results}
    assert [z_true[10, 1, 5], z_true[1, 5, 3]] == pytest.approx([5.3595, 3.3415], abs=1e-4)
    assert [case["power"] for case in power(3, 15, alpha=0.2)["results"]] == pytest.approx(
        [0.42798, 0.47192], abs=1e-5
    )
    with pytest.raises(ValueError, match="n_on must be from 0"):
        point(-1, 5, 0.2)


def test_ctrl_c_stops_a_long_call(tmp_path):
    script = f"""
import skymap
try:
    skymap.significance("{ON}", "{OFF}", 0.2, trials=1e8, progress=lambda share: print(share, flush=True))
except KeyboardInterrupt:
    raise SystemExit(7)
"""
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env={"TMPDIR": str(tmp_path)}) as process:
        assert 0 <= float(process.stdout.readline()) <= 1
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert (process.returncode, list(tmp_path.iterdir())) == (7, [])
