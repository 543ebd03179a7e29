"""The command's main job."""

import os
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from . import _native
from ._cluster import simulate
from ._command import arguments, run, typed
from ._inputs import MAPS, Inputs, sizes
from ._result import Result

File = str | os.PathLike[str]
# A path, an array, an astropy HDU or HDUList, or a gammapy map.
Map = Any
# Degrees, text such as "5px", an astropy quantity, or several of those.
Size = Any


def significance(
    on: Map = None,
    off: Map = None,
    alpha: float | Map = None,
    *,
    tau: float | Map = None,
    background: Map = None,
    acceptance_on: float | Map = None,
    acceptance_off: float | Map = None,
    dataset: Any = None,
    mask: Map = None,
    exclusion: Map = None,
    wcs: Any = None,
    healpix: Literal["ring", "nested"] | None = None,
    frame: Literal["icrs", "galactic"] | None = None,
    sum_planes: bool | tuple[int, int] | str = False,
    alpha_systematic: float | None = None,
    radius: Size = None,
    off_pixels: Literal["independent", "ring"] | None = None,
    ring: Size = None,
    exclude_above: float | None = None,
    exclude_margin: Size = None,
    maps: str | Sequence[str] | None = None,
    limit_sigma: float | None = None,
    threshold: float | None = None,
    prominence: float | None = None,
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
    progress: Callable[[float], object] | None = None,
) -> Result:
    """Significance maps, hot spots, a check of the background and a picture.

    Each keyword is the option of `skymap --help` with that name, and has its default. No file is written
    unless one is named. Beyond the command:

    on, off, alpha, ...
        A path, an array, an astropy HDU or HDUList, or a gammapy map. `on` alone may be a MapDatasetOnOff.
        In a masked array, masked is no data. In `mask`, as in gammapy, True is data.
    wcs, healpix
        For plain arrays: their astropy WCS or header; or if each is a whole HEALPix sky, its ordering.
        With neither, sizes must be in pixels.
    radius, ring, exclude_margin
        Numbers in degrees, text such as "5px", or astropy quantities.
    sum_planes
        True, or the first and the last plane, counted from 1.
    plot
        False saves the time that the picture takes.
    client
        A dask.distributed Client, whose workers then share the trials. The result is the same.
    progress
        Called now and then with the share of the current step that is done.

    >>> import numpy as np
    >>> on, off = np.random.default_rng(1).poisson([[[2]], [[10]]], (2, 50, 50))
    >>> on[20, 30] += 60
    >>> peak = significance(on, off, 0.2, radius="2px").summary["peak"]
    >>> peak["z_bi"] > 5 and abs(peak["x"] - 30) <= 2
    True
    """
    options = dict(locals())
    for name in ["wcs", "healpix", "client", "progress", "sources", "merge_maxima"]:
        del options[name]
    options |= {name: sizes(options[name]) for name in ["radius", "ring", "exclude_margin"]}
    if isinstance(sum_planes, tuple | list):
        options["sum_planes"] = "-".join(map(typed, sum_planes))
    elif isinstance(sum_planes, np.bool_):
        options["sum_planes"] = bool(sum_planes)
    elif not isinstance(sum_planes, bool | str | None):
        raise ValueError(
            f"sum_planes is True for all planes, or the first and the last; {sum_planes} is neither"
        )

    with tempfile.TemporaryDirectory(prefix="skymap-") as name:
        folder = Path(name)
        inputs = Inputs(folder, {name: options.pop(name) for name in MAPS}, wcs, healpix)
        merged, tables = several(merge_maxima), [*several(sources), str(folder / "hot_spots.ecsv")]
        if client is not None and trials:
            for file in [output, plot, save_maxima, *tables]:
                if isinstance(file, str | os.PathLike):
                    _native.check_output(file, overwrite, inputs.paths() + merged)
            started = time.perf_counter()
            merged += simulate(client, inputs, options, merged, progress)
            seconds = time.perf_counter() - started
            options |= {"trials": None, "seed": None, "first_sky": None}

        options["output"] = output or folder / "maps.fits"
        options["plot"] = folder / "picture.png" if plot is True else plot
        words = arguments(inputs.options | options)
        words += [f"--sources={file}" for file in tables] + [f"--merge-maxima={file}" for file in merged]
        summary = run(words, inputs.stand_ins, progress)
        picture = Path(options["plot"]).read_bytes() if plot else None
        result = Result(summary, options["output"], Path(tables[-1]).read_text(), picture, inputs.paths())

    if client is not None and trials:
        summary["trials"]["seconds"] = seconds
    # The temporary files are gone.
    summary["sources"].pop()
    summary.update(
        {name: None for name in ["output", "plot"] if (summary[name] or "").startswith(str(folder))}
    )
    summary.text = "".join(line for line in summary.text.splitlines(True) if not line.startswith("wrote "))
    return result


def several(files: File | Sequence[File] | None) -> list[str]:
    return [typed(file) for file in ([files] if isinstance(files, str | os.PathLike) else files or ())]
