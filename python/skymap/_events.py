"""Event lists, and the keywords that select from them."""

import io
import os
import sys
from typing import Any

import numpy as np

from ._arrays import is_a
from ._inputs import is_path
from ._memory import MemoryFile


def event_lists(events: Any, wants_fluxes: bool, files: dict[str, MemoryFile]) -> list[str]:
    """Their names. Those that are in memory are added to `files`."""
    if is_a(events, "gammapy.data", "DataStore"):
        events = events.get_observations(required_irf=[])
    is_several = type(events) in (list, tuple) or is_a(events, "gammapy.data", "Observations")
    if is_several and not len(events):
        raise ValueError("events= has no runs")
    names = []
    for number, run in enumerate(events if is_several else [] if events is None else [events], 1):
        names.append(os.fsdecode(run) if is_path(run) else f"<events {number}>")
        if not is_path(run):
            buffer = io.BytesIO()
            as_hdus(run, wants_fluxes).writeto(buffer, output_verify="ignore")
            files[names[-1]] = MemoryFile(buffer.getvalue())
    return names


def as_hdus(run: Any, wants_fluxes: bool) -> Any:
    if is_a(run, "astropy.io.fits", "HDUList"):
        return run
    if not is_a(run, "gammapy.data", "Observation"):
        raise ValueError(
            f"events= takes paths, HDULists or gammapy's Observations, not a {type(run).__name__}"
        )
    fits, events = sys.modules["astropy.io.fits"], run.events
    if events is None:
        raise ValueError(f"events=: run {run.obs_id} has no event list")
    hdus = [fits.PrimaryHDU(), events.to_table_hdu(), run.gti.to_table_hdu()]
    header = hdus[1].header
    if run.obs_id is not None:
        header["OBS_ID"] = int(run.obs_id)
    if (pointing := getattr(run.pointing, "fixed_icrs", None)) is not None:
        header.update(RA_PNT=pointing.ra.deg, DEC_PNT=pointing.dec.deg)
        header["DEADC"] = 1 - float(run.observation_dead_time_fraction)
    if (site := run.observatory_earth_location) is not None:
        header.update(GEOLON=site.lon.deg, GEOLAT=site.lat.deg)
    # gammapy loads a table when it is first asked for.
    for name in ["aeff", "bkg", *(["edisp", "psf"] if wants_fluxes else [])]:
        if is_a(table := getattr(run, name), "gammapy.irf.core", "IRF"):
            hdus.append(table.to_table_hdu())
            if name == "bkg":
                # gammapy has settled the alignment, so the version of the format must not turn it again.
                hdus[-1].header["FOVALIGN"] = getattr(table.fov_alignment, "value", table.fov_alignment)
                header.remove("HDUVERS", ignore_missing=True)
    return fits.HDUList(hdus)


def centre(value: Any) -> Any:
    """A SkyCoord, or RA and Dec, as the command's text."""
    if is_a(value, "astropy.coordinates", "SkyCoord"):
        value = value.icrs.ra, value.icrs.dec
    if value is None or isinstance(value, str) or not hasattr(value, "__iter__"):
        return value
    return ",".join(str(part.to_value("deg") if hasattr(part, "unit") else part) for part in value)


def spans(name: str, value: Any) -> Any:
    """A pair, or several, as the command's text. An end may be None, and a time an astropy Time."""
    if value is None or isinstance(value, str):
        return value
    try:
        pairs = value if np.ndim(value[0]) else [value]
        ends = [
            ["" if end is None else str(float(getattr(end, "mjd", end))) for end in pair] for pair in pairs
        ]
        return ",".join(f"{start}:{stop}" for start, stop in ends)
    except (IndexError, TypeError, ValueError):
        raise ValueError(f"{name}= must be a start and an end, not {value!r}") from None
