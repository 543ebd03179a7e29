"""The command's main job."""

import os
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any, Literal

import numpy as np

from . import _native
from ._arrays import plain
from ._cluster import analyse, check_client, simulate
from ._events import centre, event_lists, spans
from ._inputs import MAPS, Inputs, energies, is_path, sizes
from ._result import Result

File = str | os.PathLike[str]
# A path, an array, an astropy HDU or HDUList, or a gammapy map.
Map = Any
# Degrees, text such as "5px", an astropy quantity, or several of those.
Size = Any

SIZES = (
    "radius",
    "ring",
    "ring_max",
    "exclude_margin",
    "psf_radius",
    "extension",
    "max_offset",
    "width",
    "pixel",
)
SPANS = ("time", "on_phase", "off_phase")
NOT_OPTIONS = ("events", "obs_id", "center", *SPANS, "energy", "wcs", "healpix", "client", "progress")


def significance(
    on: Map = None,
    off: Map = None,
    alpha: float | Map = None,
    *,
    tau: float | Map = None,
    background: Map = None,
    acceptance_on: float | Map = None,
    acceptance_off: float | Map = None,
    model: Map = None,
    dataset: Any = None,
    events: Any = None,
    obs_id: int | Sequence[int] | None = None,
    object: str | None = None,
    time: Any = None,
    max_offset: Size = None,
    center: Any = None,
    width: Size = None,
    pixel: Size = None,
    like: Map = None,
    acceptance: Literal["table", "data"] | None = None,
    on_phase: Any = None,
    off_phase: Any = None,
    save_dataset: File | None = None,
    mask: Map = None,
    exclusion: Map = None,
    wcs: Any = None,
    healpix: Literal["ring", "nested"] | None = None,
    frame: Literal["icrs", "galactic"] | None = None,
    sum_planes: bool | tuple[int, int] | str = False,
    energy: Any = None,
    alpha_systematic: float | None = None,
    model_systematic: float | None = None,
    radius: Size = None,
    off_pixels: Literal["independent", "ring"] | None = None,
    ring: Size = None,
    ring_max: Size = None,
    max_alpha: float | None = None,
    exclude_above: float | None = None,
    exclude_margin: Size = None,
    psf: Any = None,
    psf_radius: Size = None,
    extension: Size = None,
    exposure: Map = None,
    index: float | None = None,
    maps: str | Sequence[str] | None = None,
    limit_sigma: float | None = None,
    threshold: float | None = None,
    prominence: float | None = None,
    deficits: bool = False,
    trials: float | None = None,
    seed: int | None = None,
    first_sky: int | None = None,
    save_maxima: File | None = None,
    merge_maxima: File | Sequence[File] = (),
    output: File | None = None,
    sources: File | Sequence[File] = (),
    plot: File | bool = True,
    overwrite: bool = False,
    backend: Literal["auto", "gpu", "cpu", "reference"] | None = None,
    threads: int | None = None,
    verify: bool = False,
    client: Any = None,
    progress: Callable[[float], Any] | None = None,
) -> Result:
    """Significance maps, hot spots, a check of the background and a picture.

    Each keyword is the option of `skymap --help` with that name, and has its default. No file is written
    unless one is named. Beyond the command:

    on, off, alpha, ...
        A path, an array, an astropy HDU or HDUList, or a gammapy map. In a masked array, masked is no
        data. In `mask`, as in gammapy, True is data.
    dataset, or on alone
        A MapDatasetOnOff, a MapDataset or a file of one; or several in a list or a Datasets. A MapDataset's
        models count as background.
    events
        A file, a folder, an HDUList, gammapy's Observations or a DataStore; or several in a list.
    center
        A SkyCoord, or RA and Dec in degrees.
    time, on_phase, off_phase
        A start and an end: MJDs or astropy Times, or phases. For phases, also a list of such pairs.
    exclusion
        Also what to exclude, as objects of the regions package, a SkyCoord or an astropy Table.
    wcs, healpix
        For plain arrays: their astropy WCS or header; or if each is a whole HEALPix sky, its ordering.
        With neither, sizes must be in pixels.
    psf
        "auto", a Gaussian's sigma, a file, or a kernel as an array, a gammapy PSFKernel or a PSFMap.
    radius, ring, width and the other sizes
        Numbers in degrees, text such as "5px", or astropy quantities.
    sum_planes
        True, or the first and the last plane, counted from 1.
    energy
        Two quantities, either of which may be None, or text such as "500GeV:10TeV".
    plot
        A file to draw the picture to. By default it is drawn only when the result is shown or written.
    client
        A dask.distributed Client, whose workers then share the trials and the tiles of a fit. The result
        is the same.
    progress
        Called now and then with the share of the current step that is done.

    >>> import numpy as np
    >>> on, off = np.random.default_rng(1).poisson([[[2]], [[10]]], (2, 50, 50))
    >>> on[20, 30] += 60
    >>> peak = significance(on, off, 0.2, radius="2px").summary["peak"]
    >>> peak["z_bi"] > 5 and abs(peak["x"] - 30) <= 2
    True
    """
    given = dict(locals())
    inputs = Inputs({name: given.pop(name) for name in MAPS}, wcs, healpix, ring is not None)
    sized = {name: given.pop(name) for name in SIZES}
    keywords = {name: plain(name, value) for name, value in given.items() if name not in NOT_OPTIONS}
    keywords |= inputs.keywords | {name: sizes(value) for name, value in sized.items() if value is not None}
    keywords |= {"sources": several(sources), "merge_maxima": several(merge_maxima)}
    keywords |= {"plot": plot if is_path(plot) else None, "may_draw": bool(plot), "energy": energies(energy)}
    wants_fluxes = any(value is not None for value in [psf, index, maps, save_dataset]) or bool(sources)
    keywords |= {name: spans(name, given[name]) for name in SPANS}
    keywords |= {"events": event_lists(events, wants_fluxes, inputs.files), "center": centre(center)}
    keywords["obs_id"] = None if obs_id is None else np.ravel(obs_id).tolist()

    if client is not None:
        check_client(client)
    if client is None or not trials:
        return Result(analyse(client, keywords, inputs.files, progress), bool(plot))
    _native.check_outputs(keywords)
    started = perf_counter()
    maxima = simulate(client, keywords, inputs.files, progress)
    seconds = perf_counter() - started
    keywords |= dict.fromkeys(["trials", "seed", "first_sky"])
    keywords["merge_maxima"] += list(maxima)
    result = Result(analyse(client, keywords, inputs.files | maxima, progress), bool(plot))
    result.summary["trials"]["seconds"] = seconds
    return result


def several(files: Any) -> list[Any]:
    return [files] if is_path(files) else [] if files is None else list(files)
