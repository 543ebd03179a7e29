"""Real event lists against gammapy's reduction, and against the values in the README of the maps."""

import warnings

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from gammapy.data import DataStore, EventList, Observation
from gammapy.datasets import MapDataset
from gammapy.estimators import ExcessMapEstimator
from gammapy.makers import MapDatasetMaker
from gammapy.maps import HpxGeom, Map, MapAxis, WcsGeom
from gammapy.modeling import Fit
from gammapy.modeling.models import SkyModel
from regions import CircleSkyRegion
from skymap import significance

CRAB, RXJ = (83.633, 22.0145), (258.3879, -39.7622)
CRAB_RUNS, EMPTY_RUNS = [23523, 23526, 23559, 23592], [20275, 21851, 23635, 26850, 29024]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def hess_file(maps, obs_id):
    return maps / f"dl3/hess/data/hess_dl3_dr1_obs_id_{obs_id:06}.fits.gz"


def place(peak):
    return SkyCoord(peak["ra"], peak["dec"], unit="deg")


def binned(events, geom):
    """gammapy turns float32 coordinates to another frame in float32, which moves a few events by a pixel."""
    counts, table = Map.from_geom(geom), events.table
    directions = SkyCoord(*(np.asarray(table[name], float) for name in ["RA", "DEC"]), unit="deg")
    counts.fill_by_coord({"skycoord": directions} | ({"energy": events.energy} if geom.axes else {}))
    return counts


def reduced(run, geom, energy_true=None, max_offset=2.3):
    """gammapy's maps of one run within its own safe energies, and the pixels within the offset."""
    safe = [run.aeff.meta[end] for end in ["LO_THRES", "HI_THRES"]]
    axis = MapAxis.from_energy_edges(np.geomspace(*safe, 41) * u.TeV)
    empty = MapDataset.create(geom.to_image().to_cube([axis]), energy_axis_true=energy_true)
    dataset = MapDatasetMaker(selection=["counts", "background", "exposure"]).run(empty, run)
    return dataset, geom.to_image().separation(run.pointing.fixed_icrs).deg <= max_offset


@pytest.mark.parametrize(("frame", "runs"), [("icrs", CRAB_RUNS), ("galactic", [20326, 20900])])
def test_counts_acceptance_and_exposure_are_gammapys(skymap, maps, frame, runs):
    centre = CRAB if runs == CRAB_RUNS else RXJ
    grid = ["--center", "{},{}".format(*centre), "--width", 5, "--frame", frame]
    skymap(
        "--events", maps / "dl3/hess", "--obs-id", ",".join(map(str, runs)), *grid, "--save-dataset", "d.fits"
    )
    found = MapDataset.read("d.fits")
    geom = WcsGeom.create(
        skydir=SkyCoord(*centre, unit="deg").transform_to(frame), width=5, binsz=0.02, proj="TAN", frame=frame
    )
    assert found.counts.geom.to_image() == geom
    counts = background = exposure = 0
    for run, used in zip(
        DataStore.from_dir(maps / "dl3/hess").get_observations(runs),
        skymap.summary["events"]["runs"],
        strict=True,
    ):
        own, inside = reduced(run, geom, found.exposure.geom.axes[0])
        counts += (own.counts if frame == "icrs" else binned(run.events, own.counts.geom)).data.sum(
            0
        ) * inside
        background += own.background.data.sum(0) * inside * used["scale"]
        exposure += own.exposure.quantity.to_value("m2 s") * inside
    assert np.array_equal(found.counts.data[0], counts)
    assert np.array_equal(found.mask_safe.data[0], background > 0)
    np.testing.assert_allclose(found.background.data[0], background, rtol=0.02)
    np.testing.assert_allclose(found.exposure.data, exposure, rtol=0.02, atol=1e-4 * exposure.max())
    assert found.gti.time_sum.to_value("s") == pytest.approx(1685 * len(runs), rel=0.01)


@pytest.mark.parametrize(
    ("field", "acceptance", "peak", "width"),
    [
        ("crab", "table", 38.9, 1.05),
        ("crab", "data", 38.8, 1.04),
        ("rxj", "table", 7.8, 1.10),
        ("rxj", "data", 8.2, 1.11),
        ("magic", "data", 38.3, 1.03),
    ],
)
def test_the_published_peaks_and_widths(maps, field, acceptance, peak, width):
    centre, excluded, inner = (RXJ, 0.75, 0.9) if field == "rxj" else (CRAB, 0.3, 0.5)
    cuts = {"max_offset": 1.2, "energy": "0.1TeV:"} if field == "magic" else {}
    result = significance(
        events=maps / ("dl3/magic" if field == "magic" else "dl3/hess"),
        center=centre,
        width=5,
        acceptance=acceptance,
        ring=[inner, inner + 0.3],
        exclusion=CircleSkyRegion(SkyCoord(*centre, unit="deg"), excluded * u.deg),
        **cuts,
    )
    assert np.nanmax(result.z_pl) == pytest.approx(peak, abs=0.3)
    assert result.summary["null"]["std"] == pytest.approx(width, abs=0.02)


@pytest.mark.parametrize("telescope", ["hess", "magic"])
def test_the_crab_needs_no_option(skymap, maps, telescope):
    skymap(
        "--events",
        *([hess_file(maps, run) for run in CRAB_RUNS] if telescope == "hess" else [maps / "dl3/magic"]),
    )
    [spot] = skymap.summary["hot_spots"]
    assert spot["z_bi"] > 35
    assert place(spot).separation(SkyCoord(*CRAB, unit="deg")).deg < 0.04
    assert skymap.summary["events"]["acceptance"] == ("table" if telescope == "hess" else "data")
    assert skymap.alarms == []


@pytest.mark.parametrize("method", [[], ["--acceptance", "data"], ["--psf", "auto"]])
@pytest.mark.parametrize("obs_id", EMPTY_RUNS)
def test_empty_fields_are_empty(skymap, maps, obs_id, method):
    skymap("--events", maps / "dl3/hess", "--obs-id", obs_id, *method)
    assert (skymap.summary["hot_spot_count"], skymap.alarms) == (0, [])


def test_the_crabs_flux(maps):
    """H.E.S.S. (2006) gives 2.26e-11 above 1 TeV for an index of 2.63, with 20% of systematic error."""
    job = {"events": maps / "dl3/hess", "object": "crab", "energy": "1TeV:", "index": 2.63}
    disc, fit = (significance(**job, **test).summary["peak"] for test in [{}, {"psf": "auto"}])
    assert disc["flux"] == pytest.approx(2.26e-11, rel=0.2)
    assert fit["flux"] == pytest.approx(disc["flux"], rel=0.1)
    assert fit["z_pl"] > disc["z_pl"]


def test_point_like_irfs_give_no_flux(skymap, maps):
    assert "point-like" in skymap.run("--events", maps / "dl3/magic", "--maps", "flux").stderr
    skymap("--events", maps / "dl3/magic", "--sources", "spots.ecsv")
    assert "point-like" in skymap.summary["events"]["no_fluxes"]
    assert "flux" not in skymap.summary["peak"]


@pytest.mark.parametrize("test", [["--radius", 0.1], ["--psf", "auto"]])
def test_a_saved_dataset_gives_the_same_result(skymap, maps, test):
    job = [*test, "--maps", "z_pl,flux"]
    skymap("--events", maps / "dl3/hess", "--object", "Crab", *job, "--save-dataset", "d.fits.gz")
    first = [np.array(fits.getdata(skymap.output, name)) for name in ["Z_PL", "FLUX"]]
    skymap("--dataset", "d.fits.gz", *job, "--ring", "0.5,0.8", "--ring-max", 2, "--exclude-above", 5)
    for name, values in zip(["Z_PL", "FLUX"], first, strict=True):
        np.testing.assert_array_equal(fits.getdata(skymap.output, name).squeeze(), values)


def test_gammapy_finds_the_same_flux_in_a_saved_dataset(skymap, maps):
    skymap(
        "--events",
        maps / "dl3/hess",
        "--object",
        "Crab",
        "--width",
        3,
        "--psf",
        "auto",
        "--save-dataset",
        "d.fits",
    )
    dataset, peak = MapDataset.read("d.fits"), skymap.summary["peak"]
    assert ExcessMapEstimator("0.1 deg").run(dataset)["sqrt_ts"].data.max() > 35
    dataset.models = model = SkyModel.create("pl", "point")
    model.spatial_model.position = place(peak)
    model.parameters.freeze_all()
    model.spectral_model.amplitude.frozen = False
    Fit().optimize([dataset])
    flux = model.spectral_model.integral(*dataset.counts.geom.axes[0].bounds)
    assert flux.to_value("cm-2 s-1") == pytest.approx(peak["flux"], rel=0.03)


def test_the_psf_and_the_dispersion_are_the_tables(skymap, maps):
    skymap("--events", hess_file(maps, 23523), "--psf", "auto", "--save-dataset", "d.fits")
    dataset, run = MapDataset.read("d.fits"), Observation.read(hess_file(maps, 23523))
    position = run.pointing.fixed_icrs.directional_offset_by(40 * u.deg, 1.2 * u.deg)
    for energy in [1.12, 11.2] * u.TeV:
        found = dataset.psf.containment([0.1, 0.3] * u.deg, energy, position)
        np.testing.assert_allclose(
            found, run.psf.containment([0.1, 0.3] * u.deg, energy_true=energy, offset=1.2 * u.deg), atol=0.02
        )
    found = dataset.edisp.get_edisp_kernel(position)
    expected = run.edisp.to_edisp_kernel(1.2 * u.deg, found.axes["energy_true"], found.axes["energy"])
    within = (found.axes["energy_true"].center > 0.5 * u.TeV) & (
        found.axes["energy_true"].center < 90 * u.TeV
    )
    np.testing.assert_allclose(found.data[within], expected.data[within], atol=0.02)


@pytest.mark.parametrize("alignment", ["RADEC", "ALTAZ", None, "REVERSE_LON_RADEC"])
def test_a_lopsided_table_lies_as_in_gammapy(skymap, maps, alignment):
    with fits.open(hess_file(maps, 20326)) as hdus:
        del hdus["EVENTS"].header["CREATOR"]
        steps = np.linspace(-1, 1, 50)
        hdus["BKG"].data["BKG"][0] *= np.exp(0.8 * steps + 0.3 * steps[:, None])
        hdus["BKG"].header["FOVALIGN"] = alignment or "ALTAZ"
        hdus.writeto("stated.fits")
        if not alignment:
            del hdus["BKG"].header["FOVALIGN"]
        hdus.writeto("run.fits")
    skymap(
        "--events", "run.fits", "--pixel", 0.1, "--save-dataset", "d.fits", warning="shape of the acceptance"
    )
    found = MapDataset.read("d.fits").background
    own, inside = reduced(Observation.read("stated.fits"), found.geom)
    scale = skymap.summary["events"]["runs"][0]["scale"]
    np.testing.assert_allclose(found.data[0], scale * own.background.data.sum(0) * inside, rtol=0.02)


@pytest.mark.parametrize("kind", ["nested", "ring", "partial", "AIT", "CAR", "ZEA"])
def test_fermi_events_on_any_grid(skymap, maps, kind):
    path = maps / "fermi_gc/fermi-3fhl-gc-events.fits.gz"
    if kind.isupper():
        geom = WcsGeom.create(
            skydir=(170, 0) if kind == "CAR" else (3, 1),
            npix=(900, 200),
            binsz=0.4,
            proj=kind,
            frame="galactic",
        )
    else:
        geom = HpxGeom.create(
            64, nest=kind != "ring", frame="galactic", region="DISK(1,1,4)" if kind == "partial" else None
        )
    expected = binned(EventList.read(path), geom)
    expected.write("like.fits")
    result = skymap.run(
        "--events", path, "--like", "like.fits", "--acceptance-on", 1, "--save-dataset", "d.fits"
    )
    assert result.returncode == 0, result.stderr
    assert expected.data.sum() > 1e4
    assert np.array_equal(Map.read("d.fits", hdu="COUNTS").data[0], expected.data)


def test_fermi_events_against_a_model(maps):
    path, model = (
        maps / "fermi_gc/fermi-3fhl-gc-events.fits.gz",
        MapDataset.read(maps / "fermi_gc/fermi-3fhl-gc.fits.gz").background,
    )
    job = {"model": model, "radius": 0.1, "energy": "20GeV:"}
    with warnings.catch_warnings(action="ignore"):
        found, expected = (
            significance(events=path, **job),
            significance(binned(EventList.read(path), model.geom), **job),
        )
    assert np.array_equal(found.z_pl, expected.z_pl)
    assert found.summary["peak"]["z_pl"] > 15


def test_observations_give_what_their_files_give(maps):
    store = DataStore.from_dir(maps / "dl3/hess")
    job = {"center": SkyCoord(*CRAB, unit="deg"), "width": [4, 3] * u.deg, "maps": "z_pl,flux"}
    files = significance(events=maps / "dl3/hess", obs_id=CRAB_RUNS[:2], **job)
    objects = significance(events=store.get_observations(CRAB_RUNS[:2]), **job)
    np.testing.assert_allclose(objects.z_pl, files.z_pl, atol=1e-3)
    np.testing.assert_allclose(objects.flux, files.flux, rtol=1e-3, atol=1e-15)
