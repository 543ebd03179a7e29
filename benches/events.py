"""From event lists to maps: real runs beside gammapy's scripts, and simulated surveys."""

import os
import runpy
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from measure import ROOT, Command, heading, peak_mib, program, race, ratio, row

CENTRE = (258.3879, -39.7622)


def skymap(*options: str) -> Command:
    return [program("skymap"), "-o", "out.fits", *options]


def with_gammapy(store: Path, fits_psf: bool) -> None:
    """As its tutorials do it: a ring run by run, or a stack with scaled backgrounds and a TS map."""
    import astropy.units as u
    from astropy.coordinates import SkyCoord
    from gammapy import estimators, makers
    from gammapy.data import DataStore
    from gammapy.datasets import MapDataset, MapDatasetOnOff
    from gammapy.maps import MapAxis, WcsGeom
    from regions import CircleSkyRegion

    centre, data = SkyCoord(*CENTRE, unit="deg"), DataStore.from_dir(store)
    runs = data.get_observations(data.obs_table["OBS_ID"][data.obs_table["TARGET_TAG"] == "rxj1713"])
    axis = MapAxis.from_energy_bounds(0.2, 100, 7 if fits_psf else 10, unit="TeV")
    true = MapAxis.from_energy_bounds(0.1, 100, 20, unit="TeV", name="energy_true")
    geom = WcsGeom.create(skydir=centre, width=5, binsz=0.02, proj="TAN", axes=[axis])
    exclusion = ~geom.to_image().region_mask([CircleSkyRegion(centre, 0.75 * u.deg)])
    maker = makers.MapDatasetMaker(selection=None if fits_psf else ["counts", "background", "exposure"])
    safe = makers.SafeMaskMaker(methods=["offset-max", "aeff-default"], offset_max="2.3 deg")
    empty = MapDataset.create(geom, energy_axis_true=true)
    stacked: Any = (
        empty.copy() if fits_psf else MapDatasetOnOff.create(geom.squash("energy"), energy_axis_true=true)
    )
    for run in runs:
        dataset = safe.run(maker.run(empty.cutout(run.pointing.fixed_icrs, 4.6 * u.deg), run), run)
        if fits_psf:
            stacked.stack(makers.FoVBackgroundMaker(method="scale", exclusion_mask=exclusion).run(dataset))
        else:
            stacked.stack(makers.RingBackgroundMaker("0.9 deg", "0.3 deg", exclusion).run(dataset.to_image()))
    if fits_psf:
        estimators.TSMapEstimator(
            kernel_width="0.44 deg", sum_over_energy_groups=False, selection_optional=[]
        ).run(stacked)
    else:
        estimators.ExcessMapEstimator("0.1 deg", selection_optional=[], correlate_off=False).run(stacked)


def real_runs() -> None:
    store = Path(os.environ["SKYMAP_MAPS"]) / "dl3/hess"
    Path("shell.reg").write_text("icrs;circle({},{},0.75)\n".format(*CENTRE))
    command = partial(skymap, "--events", str(store), "--center", "{},{}".format(*CENTRE), "--width", "5")
    alike, fit = (
        ["--ring", "0.9,1.2", "--exclusion", "shell.reg"],
        ["--psf", "auto", "--maps", "z_pl,flux,flux_err"],
    )
    heading("15 runs on RX J1713, s", "Work", "gammapy", "skymap", "lead", "With the default ring", "lead")
    for name, test in [("A ring map", []), ("A PSF fit with fluxes", fit)]:
        with warnings.catch_warnings(action="ignore"):
            with_gammapy(store, False)
            started = time.perf_counter()
            with_gammapy(store, bool(test))
        peer = time.perf_counter() - started
        row(
            name,
            peer,
            *(
                cell
                for own in race([command(*alike, *test), command(*test)])
                for cell in (own, ratio(peer, own))
            ),
        )


def survey() -> None:
    from astropy.coordinates import SkyCoord

    generator = runpy.run_path(str(ROOT / "data/generate/runs.py"))
    heading("A survey of 8,000 selected events a run", "Runs", "Degrees", "Work", "s", "ms a run", "MiB")
    random = np.random.default_rng(1)
    for count, width in [(200, 10), (2000, 100)]:
        (folder := Path(f"runs_{count}")).mkdir()
        places = SkyCoord(
            *random.uniform([-width / 2, -5], [width / 2, 5], (count, 2)).T, unit="deg", frame="galactic"
        ).icrs
        for obs_id, pointing in enumerate(zip(places.ra.deg, places.dec.deg, strict=True), 1):
            sources = [generator["Source"](pointing[0], pointing[1] + 0.5, 5e-12)] * (obs_id % 20 == 0)
            generator["simulate"](obs_id, pointing, sources, threshold=0.25).writeto(
                folder / f"{obs_id}.fits.gz"
            )
        job = [
            "--events",
            str(folder),
            "--frame",
            "galactic",
            "--center",
            "266.405,-28.936",
            "--width",
            f"{width},10",
        ]
        works = {
            "A map": [],
            "Acceptance from the data": ["--acceptance", "data"],
            "With a source list and fluxes": ["--sources", "s.ecsv"],
        }
        for name, options in (works | {"A PSF fit": ["--psf", "auto"]}).items():
            command = skymap(*job, *options, "--overwrite")
            started = time.perf_counter()
            mib = peak_mib(command)
            seconds = time.perf_counter() - started
            row(count, f"{width} x 10", name, seconds, 1e3 * seconds / count, mib)


def run() -> None:
    real_runs()
    survey()
