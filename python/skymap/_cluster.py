"""Work on a Dask cluster: the tiles of a fit, and ranges of null skies."""

import itertools
import os
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from . import _native
from ._inputs import MAPS
from ._memory import MemoryFile
from ._report import SkymapWarning

# Several for each of the cluster's threads, so that none waits long for the last.
TASKS_PER_THREAD = 4
# Each task also evaluates the real map, which costs about as much as a hundred skies.
LEAST_SKIES = 256
OUTPUTS = dict.fromkeys(
    ["output", "sources", "plot", "save_maxima", "save_dataset", "maps", "limit_sigma", "deficits", "verify"]
)


def check_client(client: Any) -> None:
    if not hasattr(client, "submit"):
        raise ValueError(f"client= must be a dask.distributed Client, not a {type(client).__name__}")


def analyse(
    client: Any,
    keywords: dict[str, Any],
    files: dict[str, MemoryFile],
    progress: Callable[[float], object] | None,
) -> _native.Results:
    """Runs the job here, but for the tiles of a fit if there is a client."""
    submit = None
    if (
        client is not None
        and keywords.get("psf") is not None
        and keywords["backend"] in (None, "auto", "cpu")
    ):
        # Each thread here has one tile under way, and makes the next while a worker is busy with another.
        threads = max(2 * sum(client.nthreads().values()), os.cpu_count() or 1)
        keywords = keywords | {"threads": keywords["threads"] or threads}
        submit = partial(submit_tile, client)
    return _native.analyse(keywords, list(files.items()), progress, submit)


def submit_tile(client: Any, *tile: Any) -> Any:
    return client.submit(fit_tile, _native.VERSION, client.scatter([tile], hash=False)[0], pure=False)


def fit_tile(version: str, tile: tuple[tuple[int, bool], list[bytes], list[float]]) -> bytes:
    if version != _native.VERSION:
        raise RuntimeError(f"a worker has skymap {_native.VERSION}, and the client has {version}")
    return _native.fit_tile(*tile)


def simulate(
    client: Any,
    keywords: dict[str, Any],
    files: dict[str, MemoryFile],
    progress: Callable[[float], object] | None,
) -> dict[str, MemoryFile]:
    """The files of maxima. Each task is the whole job on a range of skies, and brings its files."""
    from distributed import as_completed

    count, first, keywords = int(keywords["trials"]), int(keywords["first_sky"] or 0), keywords | OUTPUTS
    # Bad input is refused here, at once.
    with warnings.catch_warnings(category=SkymapWarning, action="ignore"):
        _native.analyse(keywords | {"trials": 1}, list(files.items()), None)

    named = {keywords[name][0] for name in MAPS if isinstance(keywords.get(name), tuple)}
    on_disk = named.union(keywords["dataset"]) - set(files)
    files = files | {path: MemoryFile(Path(path).read_bytes()) for path in on_disk}
    [contents] = client.scatter([tuple(files.items())], hash=False)
    tasks = max(1, min(TASKS_PER_THREAD * sum(client.nthreads().values()), count // LEAST_SKIES))
    bounds = [first + count * task // tasks for task in range(tasks + 1)]
    keywords |= {"threads": keywords["threads"] or 1, "merge_maxima": None}
    futures = [
        client.submit(
            partial(simulate_range, keywords | {"first_sky": start, "trials": end - start}),
            contents,
            pure=False,
        )
        for start, end in itertools.pairwise(bounds)
    ]
    maxima = {}
    try:
        for done, future in enumerate(as_completed(futures), 1):
            maxima[f"<maxima {done}>"] = MemoryFile(future.result())
            if progress:
                progress(done / tasks)
    finally:
        client.cancel([contents, *futures])
    return maxima


def simulate_range(keywords: dict[str, Any], files: tuple[tuple[str, MemoryFile], ...]) -> bytes:
    return _native.analyse(keywords, list(files), None).render("maxima")
