"""Event lists whose truth is known: fluxes, empty skies, phases, selections, odd files and bad input."""

import runpy
import shutil
from pathlib import Path

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import Table
from astropy.time import Time
from gammapy.maps import HpxGeom
from skymap import SkymapWarning, significance

ROOT = Path(__file__).parents[2]
GENERATOR = runpy.run_path(ROOT / "data/generate/runs.py")
simulate, irf, Source = (GENERATOR[name] for name in ["simulate", "irf", "Source"])
TARGET = (83.63, 22.01)
WOBBLES = [(83.63, 22.51), (83.63, 21.51), (84.17, 22.01), (83.09, 22.01)]
pytestmark = pytest.mark.filterwarnings("error::skymap.SkymapWarning")


def wobbles(sources=(), first=1, **options):
    return [simulate(number, pointing, sources, **options) for number, pointing in enumerate(WOBBLES, first)]


def same(one, other, tolerance=0):
    np.testing.assert_allclose(one.z_pl, other.z_pl, atol=tolerance)


@pytest.mark.parametrize("test", [{"maps": "flux"}, {"psf": "auto"}, {"psf": "auto", "acceptance": "data"}])
@pytest.mark.parametrize("place", [TARGET, (83.63, 23.21)])
def test_fluxes_come_back(place, test):
    """The runs differ in threshold, and at the second place one of them is near its edge."""
    source = Source(*place, 4e-11)
    runs = [
        simulate(run, at, [source], seconds=3e4, threshold=0.3 * run) for run, at in enumerate(WOBBLES, 1)
    ]
    summary = significance(events=runs, center=TARGET, width=4.02, **test).summary
    assert summary["hot_spot_count"] == 1
    assert summary["peak"]["flux"] == pytest.approx(4e-11 * (1 / 0.3 - 1 / 100), rel=0.03)
    assert all(run["scale"] == pytest.approx(1, abs=0.03) for run in summary["events"]["runs"])


@pytest.mark.parametrize("acceptance", ["table", "data"])
@pytest.mark.parametrize("like", [None, HpxGeom.create(2048, region="DISK(184.5,-5.8,3)", frame="galactic")])
def test_a_deep_empty_sky_is_flat(acceptance, like):
    """Runs of other depths and scales leave no step at their edges, with 100 counts a pixel."""
    runs = [
        simulate(run, at, seconds=2e5 * run, background_scale=0.8 + 0.1 * run)
        for run, at in enumerate(WOBBLES, 1)
    ]
    summary = significance(events=runs, acceptance=acceptance, like=like).summary
    assert summary["hot_spot_count"] == 0
    assert summary["null"]["std"] == pytest.approx(1, abs=0.05)
    assert abs(summary["null"]["mean"]) < 0.03


@pytest.mark.parametrize("seconds", [30, 300])
@pytest.mark.parametrize("test", [{}, {"acceptance": "data"}, {"psf": "auto", "pixel": 0.04}])
@pytest.mark.filterwarnings("ignore::skymap.SkymapWarning")
def test_a_sparse_empty_sky_with_an_exclusion_has_no_source(tmp_path, seconds, test):
    """The exclusion takes whole rings, so they must widen. The shorter runs have 50 events each."""
    (tmp_path / "sources.reg").write_text("icrs;circle(83.63,22.01,0.9)\ncircle(84.9,22.6,0.5)\n")
    summary = significance(
        events=wobbles(seconds=seconds), exclusion=tmp_path / "sources.reg", **test
    ).summary
    assert summary["ring"]["widening"]["widened"] > 0
    assert summary["hot_spot_count"] == 0


def test_a_very_bright_source_moves_no_scale_and_digs_no_hole():
    summary = significance(events=wobbles([Source(*TARGET, 3e-9)]), acceptance="data", deficits=True).summary
    assert (summary["hot_spot_count"], summary["deficit_count"]) == (1, 0)
    assert all(run["misfit"] < 0.06 for run in summary["events"]["runs"])


def test_odd_runs_are_flagged():
    runs = [*wobbles(), simulate(5, TARGET, background_scale=0.4), simulate(6, TARGET)]
    events = runs[5]["EVENTS"]
    events.data = events.data[(events.data["DEC"] > TARGET[1]) | (events.data["PHASE"] < 0.55)]
    with pytest.warns(SkymapWarning) as caught:
        found = significance(events=runs).summary["events"]["runs"]
    assert [run["flags"] for run in found] == [[], [], [], [], ["scale"], ["background"]]
    assert "run 5 (0.4" in str(caught[0].message)
    assert "run 6" in str(caught[1].message)
    with pytest.warns(SkymapWarning, match="beyond the safe energies of run 1"):
        significance(events=runs[0], energy="450GeV:")


def test_a_pulsar_shows_and_a_steady_source_cancels():
    runs = wobbles([Source(*TARGET, 3e-11), Source(84.4, 21.5, 3e-12, phase=0.0)])
    result = significance(
        events=runs,
        on_phase=(0.95, 0.05),
        off_phase=[(0.2, 0.4), (0.5, 0.8)],
        maps="z_bi,flux,n_on",
        radius=0.12,
    )
    [spot] = result.summary["hot_spots"]
    assert (spot["ra"], spot["dec"]) == pytest.approx((84.4, 21.5), abs=0.04)
    assert spot["alpha"] == pytest.approx(0.2)
    assert spot["flux"] == pytest.approx(3e-12 / 0.5, abs=3 * spot["flux_err"])
    assert significance(events=runs, on_phase="0.95:0.05").summary["hot_spot_count"] == 2


def test_selections(tmp_path):
    runs = [*wobbles(), simulate(9, (200, -40))]
    runs[4]["EVENTS"].header["OBJECT"] = "Cen A"
    for number, run in enumerate(runs):
        run.writeto(tmp_path / f"{number}.fits")
    fits.writeto(tmp_path / "map.fits", np.ones((2, 2)))

    def chosen(**options):
        events = significance(events=tmp_path, **options).summary["events"]
        return [run["obs_id"] for run in events["runs"]], {
            run["obs_id"]: run["reason"] for run in events["left_out"]
        }

    assert chosen(object="cena") == (
        [9],
        {None: "no_event_list"} | dict.fromkeys([1, 2, 3, 4], "other_object"),
    )
    assert chosen(obs_id=[2, 4])[0] == [2, 4]
    assert chosen(center=(83.63, 24.3)) == (
        [1],
        {None: "no_event_list"} | dict.fromkeys([2, 3, 4, 9], "elsewhere"),
    )
    assert chosen(center=(83.63, 24.3), width=1)[0] == [1, 3, 4]
    start, stop = 60000 + 4500 / 86400, 60000 + 7000 / 86400
    assert chosen(object="Sample", time=Time([start, stop], format="mjd", scale="tt"))[0] == [2, 3]

    events = significance(
        events=runs[1:3],
        time=(start, stop),
        energy=(1 * u.TeV, 5 * u.TeV),
        max_offset=2.5,
        pixel=0.005,
        radius=0.02,
    ).summary["events"]
    rows = np.concatenate([run["EVENTS"].data for run in runs[1:3]])
    expected = (
        (rows["TIME"] > 4500) & (rows["TIME"] < 7000) & (rows["ENERGY"] >= 1) & (rows["ENERGY"] < 5)
    ).sum()
    assert events["count"] == pytest.approx(expected, abs=2)
    assert events["live_time"] == pytest.approx(0.95 * 2180)


def test_only_good_times_count():
    run, cut = simulate(1, TARGET, [Source(*TARGET, 1e-11)]), simulate(1, TARGET, [Source(*TARGET, 1e-11)])
    for own in [run, cut]:
        times = Table(
            {"START": [3000.0, 2100, 2400], "STOP": [3300.0, 2500, 2600]}, meta=dict(own["GTI"].header[-9:])
        )
        own["GTI"] = fits.BinTableHDU(times, name="GTI")
    times = cut["EVENTS"].data["TIME"]
    cut["EVENTS"].data = cut["EVENTS"].data[(abs(times - 2350) < 250) | (abs(times - 3150) < 150)]
    found = significance(events=run)
    same(found, significance(events=cut))
    assert found.summary["events"]["live_time"] == pytest.approx(0.95 * 800)


def put_store(folder, runs):
    """As in CTA's first data challenge: the IRFs are in one file elsewhere, with that challenge's names."""
    (folder / "index").mkdir()
    irfs, rows = fits.HDUList([fits.PrimaryHDU(), *(hdu.copy() for hdu in runs[0][3:])]), []
    irfs["BKG"].columns.change_name("BKG", "BGD")
    for end in ["LO", "HI"]:
        irfs["EDISP"].columns.change_name(f"ENERG_{end}", f"ETRUE_{end}")
    for hdu, name in zip(
        irfs[1:], ["EFFECTIVE AREA", "ENERGY DISPERSION", "POINT SPREAD FUNCTION", "BACKGROUND"], strict=True
    ):
        hdu.header["HDUCLAS4"], hdu.name = hdu.header["HDUCLAS4"].split("_")[1], name
    irfs.writeto(folder / "irfs.fits")
    for obs_id, run in enumerate(runs, 1):
        run[:3].writeto(folder / f"{obs_id}.fits.gz")
        rows += [(obs_id, kind, "..", f"{obs_id}.fits.gz", kind) for kind in ["events", "gti"]]
        rows += [
            (obs_id, kind, "..", "irfs.fits", hdu.name)
            for kind, hdu in zip(["aeff", "edisp", "psf", "bkg"], irfs[1:], strict=True)
        ]
    Table(rows=rows, names=["OBS_ID", "HDU_TYPE", "FILE_DIR", "FILE_NAME", "HDU_NAME"]).write(
        folder / "index/hdu-index.fits.gz"
    )
    return folder / "index"


def test_a_store_whose_irfs_lie_elsewhere(tmp_path):
    runs = wobbles([Source(*TARGET, 1e-11)])
    store = put_store(tmp_path, runs)
    found, expected = (significance(events=events, psf="auto", maps="z_pl,flux") for events in [store, runs])
    assert np.array_equal(found.flux, expected.flux, equal_nan=True)
    with pytest.raises(ValueError, match="would replace an input"):
        significance(events=store, save_dataset=tmp_path / "irfs.fits", overwrite=True)
    (tmp_path / "3.fits.gz").unlink()
    with pytest.raises(FileNotFoundError, match=r"3\.fits\.gz"):
        significance(events=store)
    assert significance(events=store, obs_id=[1, 2]).summary["hot_spot_count"] == 1


def test_units_and_forms_of_tables_change_nothing():
    def run_with(*tables):
        run = simulate(1, WOBBLES[0], [Source(*TARGET, 5e-11)])
        for table in tables:
            run[table.name] = table
        return run

    def analysed(run):
        return significance(events=run, psf="auto", maps="z_pl,flux")

    expected, energies, offsets = analysed(run_with()), GENERATOR["ENERGY_EDGES"], np.linspace(0, 2.5, 11)
    angles, sigma, plain = (
        np.linspace(0, 0.5, 201),
        GENERATOR["PSF_SIGMA_DEG"],
        {"ENERG": energies, "THETA": offsets},
    )
    density = np.exp(-0.5 * ((angles[1:, None, None] - 0.00125) / sigma) ** 2) / (2 * np.pi * sigma**2)
    steps = np.linspace(-2.5, 2.5, 26)
    falloff = np.exp(-0.5 * ((steps[1:] - 0.1) / 1.5) ** 2)
    rates = 340 * np.sqrt(energies[1:] * energies[:-1])[:, None, None] ** -2.7 * np.outer(falloff, falloff)
    in_gev = run_with()
    in_gev["EVENTS"].data["ENERGY"] *= 1e3
    in_gev["EVENTS"].columns["ENERGY"].unit = "GeV"
    for run in [
        in_gev,
        run_with(irf("PSF", "PSF_TABLE", plain | {"RAD": angles}, {"RPSF": (density, "deg-2")})),
        run_with(irf("PSF", "PSF_KING", plain, {"GAMMA": (1e4, ""), "SIGMA": (60 * sigma, "arcmin")})),
        run_with(
            irf(
                "BKG",
                "BKG_3D",
                {"DETX": steps, "DETY": steps, "ENERG": energies},
                {"BKG": (rates, "1/(s TeV sr)")},
            )
        ),
    ]:
        found = analysed(run)
        same(found, expected, 0.15)
        assert found.summary["peak"]["flux"] == pytest.approx(expected.summary["peak"]["flux"], rel=0.005)
        assert found.summary["events"]["runs"][0]["scale"] == pytest.approx(
            expected.summary["events"]["runs"][0]["scale"], rel=0.01
        )


def test_zeros_in_a_tables_outer_bins_invent_no_source():
    runs = wobbles(seconds=3e4)
    for run in runs:
        rates = run["BKG"].data["BKG"][0]
        rates[:, :10] = rates[:4, -14:] = rates[:, -6:] = 0
    assert significance(events=runs).summary["hot_spot_count"] == 0


@pytest.mark.parametrize("acceptance", ["table", "data"])
@pytest.mark.parametrize("is_stated", [True, False])
def test_a_list_that_was_cut_in_energy_gives_the_right_flux(is_stated, acceptance):
    """gammapy's sampler cuts so, and CTAO's tables state no threshold."""
    runs = wobbles([Source(*TARGET, 4e-11)], seconds=1e4)
    for run in runs:
        del run["EFF_AREA"].header["LO_THRES"]
        if is_stated:
            run["EVENTS"].header.update(DSTYP2="ENERGY", DSUNI2="GeV", DSVAL2="500:")
    peak = significance(events=runs, psf="auto", acceptance=acceptance).summary["peak"]
    assert peak["flux"] == pytest.approx(4e-11 * (1 / (0.5 if is_stated else 0.05) - 1 / 100), rel=0.04)


def test_fluxes_on_coarse_pixels_get_a_warning():
    with pytest.warns(SkymapWarning, match="pixels of 0.20 deg are coarse"):
        significance(events=simulate(1, TARGET), pixel=0.2, maps="flux")


def test_gaps_in_a_dispersion_change_no_flux():
    runs = wobbles([Source(*TARGET, 4e-11)])
    expected = significance(events=runs, maps="flux").flux
    for run in runs[:2]:
        run["EDISP"].data["MATRIX"][0, :3] = np.nan
    np.testing.assert_allclose(significance(events=runs, maps="flux").flux, expected, rtol=1e-4)


def blank_the_tables_edge(run):
    run["BKG"].data["BKG"][0, 7:] = np.nan


def blank_the_tables_low_energies(run):
    run["BKG"].data["BKG"][0, :, : 13 + run["EVENTS"].header["OBS_ID"]] = 0


def cut_the_lists_edge(run):
    events = run["EVENTS"]
    pointing = SkyCoord(events.header["RA_PNT"], events.header["DEC_PNT"], unit="deg")
    events.data = events.data[
        SkyCoord(events.data["RA"], events.data["DEC"], unit="deg").separation(pointing).deg < 1.5
    ]


def name_two_instruments(run):
    header = run["EVENTS"].header
    header.update(TELESCOP="CTA-N", INSTRUME="LST-1" if header["OBS_ID"] % 2 else "LST-1_MAGIC-I_MAGIC-II")


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (blank_the_tables_edge, {}),
        (blank_the_tables_low_energies, {}),
        (cut_the_lists_edge, {}),
        (cut_the_lists_edge, {"acceptance": "data", "max_offset": 5}),
        (name_two_instruments, {"acceptance": "data"}),
    ],
)
def test_events_and_acceptance_end_together(change, options):
    runs = wobbles(seconds=1e5)
    for run in runs:
        change(run)
    summary = significance(events=runs, **options).summary
    assert summary["hot_spot_count"] == 0
    assert summary["null"]["std"] == pytest.approx(1, abs=0.08)


def test_tables_far_from_the_counts_and_missing_tables_are_flagged():
    with pytest.warns(SkymapWarning, match=r"stands out in runs 1 \(0.2.*4 \(0.2"):
        significance(events=wobbles(background_scale=0.22))
    runs = wobbles()
    del runs[2]["BKG"]
    with pytest.warns(SkymapWarning, match="is missing from run 3$"):
        significance(events=runs)


def test_a_short_effective_area_costs_only_the_fluxes(tmp_path):
    run = simulate(1, TARGET)
    for end in ["LO", "HI"]:
        run["EFF_AREA"].data[f"THETA_{end}"] *= 0.6
    assert (
        "ends at 1.50 deg"
        in significance(events=run, sources=tmp_path / "s.ecsv").summary["events"]["no_fluxes"]
    )


def test_a_model_follows_the_phases_and_the_planes(tmp_path):
    runs, path = wobbles(seconds=3e4), tmp_path / "binned.fits"
    significance(events=runs, psf="auto", width=2, save_dataset=path)
    model = f"{path}[BACKGROUND]"
    for options in [{"on_phase": "0:0.5"}, {"energy": "0.893TeV:"}]:
        summary = significance(
            events=runs, model=model, maps="z_pl,n_on,background", radius=0.1, **options
        ).summary
        assert abs(summary["null"]["mean"]) < 0.3
    assert summary["events"]["runs"][0]["e_min"] == pytest.approx(0.5 * 10**0.25)
    with pytest.warns(SkymapWarning, match="must be the model for the events selected by `?time"):
        significance(events=runs, model=model, time=(60000, 60001))


def test_no_file_is_passed_over_in_silence(tmp_path):
    runs, deep = wobbles(), tmp_path / "a/b/c/d"
    store = put_store(tmp_path, runs[:1])
    runs[1].writeto(store / "late.fits")
    deep.mkdir(parents=True)
    runs[2].writeto(deep.parent / "3.evt")

    def left_out(path):
        events = significance(events=path).summary["events"]
        return len(events["runs"]), [(Path(own["file"]).name, own["reason"]) for own in events["left_out"]]

    assert left_out(store) == (1, [("late.fits", "not_in_index")])
    (tmp_path / "one").mkdir()
    (tmp_path / "a").rename(tmp_path / "one/a")
    assert left_out(tmp_path / "one") == (1, [("d", "too_deep")])


def test_lists_that_share_events_are_refused():
    whole, part = simulate(1, TARGET), simulate(1, TARGET)
    part["EVENTS"].data = part["EVENTS"].data[part["EVENTS"].data["ENERGY"] > 1]
    part["EVENTS"].header["OBS_ID"] = 2
    with pytest.raises(ValueError, match="shares events with"):
        significance(events=[whole, part])


def test_tables_that_are_not_needed_are_not_read():
    run = simulate(1, TARGET)
    run["PSF"].columns.change_name("SIGMA_2", "OTHER")
    significance(events=run)
    with pytest.raises(ValueError, match=r"\[PSF\]: it has no column SIGMA_2"):
        significance(events=run, psf="auto")


def test_a_survey_does_not_depend_on_threads():
    runs = [simulate(number, (350 + 2.0 * number, 60 + number), seconds=600) for number in range(1, 25)]
    one, two = (significance(events=runs, pixel=0.05, threads=threads, output=None) for threads in [1, 3])
    same(one, two)
    assert one.summary["valid_pixels"] == pytest.approx((3.14 * 4 + 4 * 27.0) / 0.05**2, rel=0.05)
    assert one.summary["hot_spot_count"] == 0


def drop(name):
    return lambda run: run.pop(run.index_of(name))


def card(name, **cards):
    return lambda run: run[name].header.update(cards)


def no_time(run):
    run["GTI"].data["STOP"] = run["GTI"].data["START"]


@pytest.mark.parametrize(
    ("damage", "options", "words"),
    [
        (lambda run: run["EVENTS"].columns.change_name("DEC", "DE"), {}, r"\[EVENTS\]: it has no column DEC"),
        (lambda run: run["EVENTS"].columns.change_unit("ENERGY", "km"), {}, "ENERGY has the unit 'km'"),
        (lambda run: run["BKG"].columns.change_unit("BKG", "s-1"), {}, "BKG has the unit 's-1'"),
        (
            lambda run: run["EVENTS"].columns.change_name("PHASE", "P"),
            {"on_phase": "0:0.5"},
            "no column PHASE",
        ),
        (drop("GTI"), {}, "it has no GTI table"),
        (drop("EVENTS"), {}, "it has no event list"),
        (drop("BKG"), {"acceptance": "table"}, "it has no BKG table"),
        (drop("PSF"), {"psf": "auto"}, "it has no PSF table"),
        (drop("EFF_AREA"), {"maps": "flux"}, "it has no effective area"),
        (lambda run: run["EDISP"].data["MATRIX"].__imul__(0.05), {"maps": "flux"}, "its integral is 0.05"),
        (no_time, {}, "the run has no good time"),
        (card("EVENTS", OBS_ID=1), {}, None),
        (card("EVENTS", RA_PNT=200.0), {}, "unrelated fields"),
        (card("EVENTS", DEC_PNT=100.0), {}, "give no pointing"),
        (card("EVENTS", RADESYS="FK4"), {}, "neither ICRS"),
        (card("EVENTS", OBS_MODE="DRIFT"), {}, "it has no pointing"),
        (card("EVENTS", DEADC=0.0), {}, "live time"),
    ],
)
def test_a_bad_run_is_named(tmp_path, damage, options, words):
    good, bad = wobbles()[:2]
    damage(bad)
    paths = [tmp_path / "good.fits", tmp_path / "bad.fits"]
    good.writeto(paths[0])
    bad.writeto(paths[1])
    if words is None:
        # Simulations often give one number to runs at different times.
        assert len(significance(events=paths).summary["events"]["runs"]) == 2
        return
    with pytest.raises(ValueError, match=rf"^[^\n]*bad\.fits[^\n]*{words}[^\n]*$"):
        significance(events=paths, **options)


def test_a_copy_of_a_run_is_refused(tmp_path):
    shutil.copy(ROOT / "data/runs/run_2.fits.gz", tmp_path / "copy.fits.gz")
    with pytest.raises(ValueError, match=r"copy.fits.gz: the run is given twice \(also as .*run_2"):
        significance(events=[ROOT / "data/runs", tmp_path])
