"""Null skies on a Dask cluster. Each task is the command's job on a range of them."""

import itertools
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ._command import SkymapWarning, arguments, run
from ._inputs import Inputs

# Several for each of the cluster's threads, so that none waits long for the last.
TASKS_PER_THREAD = 4
# Each task also evaluates the real map, which costs about as much as a hundred skies.
LEAST_SKIES = 256
OUTPUTS = dict.fromkeys(["output", "plot", "save_maxima", "maps", "limit_sigma", "verify"])


def simulate(
    client: Any,
    inputs: Inputs,
    options: dict[str, Any],
    merged: list[str],
    progress: Callable[[float], object] | None,
) -> list[str]:
    """The files of maxima. The workers need not share a file system."""
    from distributed import as_completed

    count, first = float(options["trials"]), options["first_sky"] or 0
    if not (hasattr(client, "submit") and count.is_integer() and count > 0):
        raise ValueError("client must be a dask.distributed Client, and trials a positive whole number")
    # Bad input is refused here, at once and by its own name.
    count, options = int(count), options | OUTPUTS
    trial = {"output": inputs.folder / "trial.fits", "trials": 1}
    with warnings.catch_warnings(category=SkymapWarning, action="ignore"):
        words = arguments(inputs.options | options | trial)
        run([*words, *(f"--merge-maxima={file}" for file in merged)], inputs.stand_ins)

    files = inputs.stand_ins | {
        f"<{name}>": file for name, (file, _) in inputs.files.items() if Path(file).is_file()
    }
    renamed = {
        name: f"<{name}>{selector}" for name, (_, selector) in inputs.files.items() if f"<{name}>" in files
    }
    [contents] = client.scatter(
        [tuple((name, Path(file).read_bytes()) for name, file in files.items())], hash=False
    )
    tasks = max(1, min(TASKS_PER_THREAD * sum(client.nthreads().values()), count // LEAST_SKIES))
    bounds = [int(first) + count * task // tasks for task in range(tasks + 1)]
    options = inputs.options | renamed | options | {"threads": options["threads"] or 1}
    ranges = [{"first_sky": start, "trials": end - start} for start, end in itertools.pairwise(bounds)]
    futures = [
        client.submit(simulate_range, contents, arguments(options | own), pure=False) for own in ranges
    ]
    saved = [inputs.folder / f"maxima{task}.fits" for task in range(tasks)]
    try:
        for done, (file, future) in enumerate(zip(saved, as_completed(futures), strict=True), 1):
            file.write_bytes(future.result())
            if progress:
                progress(done / tasks)
    finally:
        client.cancel([contents, *futures])
    return list(map(str, saved))


def simulate_range(contents: tuple[tuple[str, bytes], ...], words: list[str]) -> bytes:
    with tempfile.TemporaryDirectory(prefix="skymap-") as name:
        folder = Path(name)
        stand_ins = {name: str(folder / str(number)) for number, (name, _) in enumerate(contents)}
        for name, content in contents:
            Path(stand_ins[name]).write_bytes(content)
        run([*words, *arguments({"output": folder / "maps", "save_maxima": folder / "maxima"})], stand_ins)
        return (folder / "maxima").read_bytes()
