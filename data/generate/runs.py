"""Write data/runs: four simulated wobble runs in DL3, on a point source and a pulsar beside it.

The tests and the benchmarks make other runs with `simulate`.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from astropy.io import fits
from numpy.typing import NDArray

Array = NDArray[np.float64]

DEAD_TIME_FACTOR = 0.95
MAX_OFFSET_DEG = 2.5
BACKGROUND_INDEX = 2.7
# For each second and steradian, above 1 TeV and at the pointing.
BACKGROUND_RATE = 200.0
BACKGROUND_WIDTH_DEG = 1.5
PSF_SIGMA_DEG = 0.06
ENERGY_RESOLUTION = 0.15
ENERGY_EDGES = np.geomspace(0.05, 200, 37)


class Source(NamedTuple):
    ra: float
    dec: float
    flux: float
    """Above 1 TeV in cm-2 s-1, for a spectrum E^-2."""
    phase: float | None = None
    """That of its pulse, if it has one."""


def area_m2(energy: Array, offset: Array) -> Array:
    return np.asarray(2e5 / (1 + (0.3 / energy) ** 2) * np.exp(-0.5 * (offset / 1.8) ** 2))


def moved(ra: Any, dec: Any, offset: Array, angle: Array) -> tuple[Array, Array]:
    """By an offset in degrees, at a position angle in radians."""
    start, step = np.radians(dec), np.radians(offset)
    height = np.sin(start) * np.cos(step) + np.cos(start) * np.sin(step) * np.cos(angle)
    turn = np.arctan2(np.sin(angle) * np.sin(step) * np.cos(start), np.cos(step) - np.sin(start) * height)
    return (ra + np.degrees(turn)) % 360, np.degrees(np.arcsin(height))


def separation(ra: float, dec: float, other_ra: float, other_dec: float) -> Array:
    one, other, apart = np.radians([dec, other_dec, ra - other_ra])
    cosine = np.sin(one) * np.sin(other) + np.cos(one) * np.cos(other) * np.cos(apart)
    return np.asarray(np.degrees(np.arccos(min(cosine, 1))))


def irf(name: str, kind: str, axes: dict[str, Array], arrays: dict[str, tuple[Array, str]]) -> Any:
    """`axes` has each one's edges, fastest first."""
    columns = []
    for stem, edges in axes.items():
        unit = {"ENERG": "TeV", "MIGRA": ""}.get(stem, "deg")
        for end, values in [("LO", edges[:-1]), ("HI", edges[1:])]:
            columns.append(fits.Column(f"{stem}_{end}", f"{len(values)}E", unit, array=[values]))
    shape = tuple(len(edges) - 1 for edges in axes.values())
    for column, (values, unit) in arrays.items():
        whole = np.broadcast_to(values, shape[::-1])
        columns.append(fits.Column(column, f"{whole.size}E", unit, dim=str(shape), array=[whole]))
    hdu = fits.BinTableHDU.from_columns(columns, name=name)
    hdu.header.update(
        HDUCLASS="GADF", HDUCLAS1="RESPONSE", HDUCLAS2=name, HDUCLAS3="FULL-ENCLOSURE", HDUCLAS4=kind
    )
    return hdu


def irfs(threshold: float) -> list[Any]:
    offset_edges, ratio_edges = np.linspace(0, MAX_OFFSET_DEG, 11), np.linspace(0.4, 2.2, 37)
    offsets, ratios = ((edges[1:] + edges[:-1])[:, None] / 2 for edges in [offset_edges, ratio_edges])
    energies, plain = (
        np.sqrt(ENERGY_EDGES[1:] * ENERGY_EDGES[:-1]),
        {"ENERG": ENERGY_EDGES, "THETA": offset_edges},
    )
    area = irf("EFF_AREA", "AEFF_2D", plain, {"EFFAREA": (area_m2(energies, offsets), "m2")})
    area.header.update(LO_THRES=threshold, HI_THRES=100.0)

    density = np.exp(-0.5 * (np.log(ratios) / ENERGY_RESOLUTION) ** 2) / (
        ratios * ENERGY_RESOLUTION * (2 * np.pi) ** 0.5
    )
    by_ratio = {"ENERG": ENERGY_EDGES, "MIGRA": ratio_edges, "THETA": offset_edges}
    sigma, none = (np.array(PSF_SIGMA_DEG), "deg"), (np.array(0.0), "")
    scale = np.array(1 / (2 * np.pi * np.radians(PSF_SIGMA_DEG) ** 2)), "sr-1"
    gaussians = {
        "SCALE": scale,
        "SIGMA_1": sigma,
        "AMPL_2": none,
        "SIGMA_2": sigma,
        "AMPL_3": none,
        "SIGMA_3": sigma,
    }
    per_mev = 1e-6 * BACKGROUND_RATE * (BACKGROUND_INDEX - 1) * energies**-BACKGROUND_INDEX
    rate = per_mev * np.exp(-0.5 * (offsets / BACKGROUND_WIDTH_DEG) ** 2)
    return [
        area,
        irf("EDISP", "EDISP_2D", by_ratio, {"MATRIX": (density, "")}),
        irf("PSF", "PSF_3GAUSS", plain, gaussians),
        irf("BKG", "BKG_2D", plain, {"BKG": (rate, "MeV-1 s-1 sr-1")}),
    ]


def simulate(
    obs_id: int,
    pointing: tuple[float, float],
    sources: Sequence[Source] = (),
    *,
    seconds: float = 1680,
    threshold: float = 0.5,
    background_scale: float = 1,
) -> Any:
    """One run as an HDUList. Its number seeds it, and sets its time."""
    random, lowest, start = np.random.default_rng(obs_id), 0.8 * threshold, 2000.0 * obs_id
    solid_angle = 2 * np.pi * np.radians(BACKGROUND_WIDTH_DEG) ** 2
    count = random.poisson(
        background_scale * BACKGROUND_RATE * lowest ** (1 - BACKGROUND_INDEX) * solid_angle * seconds
    )
    offsets = random.rayleigh(BACKGROUND_WIDTH_DEG, count)
    offsets = offsets[offsets < MAX_OFFSET_DEG]
    angles, shares, phases = random.random((3, len(offsets)))
    parts = [
        (
            *moved(*pointing, offsets, 2 * np.pi * angles),
            lowest * (1 - shares) ** (1 / (1 - BACKGROUND_INDEX)),
            phases,
        )
    ]
    for source in sources:
        # Photons from 0.05 TeV on 2e5 m2, of which the effective area keeps its share.
        true = 0.05 / (
            1 - random.random(random.poisson(source.flux / 0.05 * 2e9 * seconds * DEAD_TIME_FACTOR))
        )
        true = true[
            2e5 * random.random(len(true)) < area_m2(true, separation(*pointing, source.ra, source.dec))
        ]
        angles, phases = random.random((2, len(true)))
        places = moved(source.ra, source.dec, random.rayleigh(PSF_SIGMA_DEG, len(true)), 2 * np.pi * angles)
        phases = phases if source.phase is None else random.normal(source.phase, 0.02, len(true)) % 1
        parts.append((*places, true * random.lognormal(0, ENERGY_RESOLUTION, len(true)), phases))
    values = np.concatenate(parts, axis=1)
    ra, dec, energy, phase = random.permutation(values[:, values[2] > lowest], axis=1)
    columns = [
        fits.Column("EVENT_ID", "K", array=np.arange(len(ra))),
        fits.Column("TIME", "D", "s", array=start + seconds * np.sort(random.random(len(ra)))),
        fits.Column("RA", "E", "deg", array=ra),
        fits.Column("DEC", "E", "deg", array=dec),
        fits.Column("ENERGY", "E", "TeV", array=energy),
        fits.Column("PHASE", "E", array=phase),
    ]
    events = fits.BinTableHDU.from_columns(columns, name="EVENTS")
    times = [
        fits.Column("START", "D", "s", array=[start]),
        fits.Column("STOP", "D", "s", array=[start + seconds]),
    ]
    good_times = fits.BinTableHDU.from_columns(times, name="GTI")
    for hdu in [events, good_times]:
        hdu.header.update(HDUCLASS="GADF", HDUCLAS1=hdu.name, MJDREFI=60000, MJDREFF=0.0)
        hdu.header.update(TIMEUNIT="s", TIMESYS="TT", TIMEREF="LOCAL", TSTART=start, TSTOP=start + seconds)
    events.header.update(
        OBS_ID=obs_id, OBJECT="Sample", TELESCOP="Simulated", OBS_MODE="POINTING", RADESYS="ICRS"
    )
    events.header.update(
        RA_PNT=pointing[0], DEC_PNT=pointing[1], GEOLON=-17.89, GEOLAT=28.76, ALTITUDE=2200.0
    )
    events.header.update(ONTIME=seconds, LIVETIME=seconds * DEAD_TIME_FACTOR, DEADC=DEAD_TIME_FACTOR)
    return fits.HDUList([fits.PrimaryHDU(), events, good_times, *irfs(threshold)])


def main() -> None:
    sources = [Source(83.63, 22.01, 8e-12), Source(84.6, 21.3, 7e-13, phase=0.4)]
    for obs_id, pointing in enumerate([(83.63, 22.51), (83.63, 21.51), (84.17, 22.01), (83.09, 22.01)], 1):
        run = simulate(obs_id, pointing, sources, threshold=0.55 + 0.05 * obs_id)
        run.writeto(Path(__file__).parents[1] / f"runs/run_{obs_id}.fits.gz", overwrite=True)


if __name__ == "__main__":
    main()
