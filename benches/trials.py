"""Null skies a second, against a script in numpy or, for `gpu`, the same script in CuPy."""

import json
import os
import subprocess
from collections.abc import Callable
from typing import Any

import numpy as np
from files import write_healpix, write_image
from measure import ALPHA, Command, fastest, heading, poisson_pair, ratio, row, skymap

RADIUS = 5
# numpy's or CuPy's.
Array = Any


def flat_discs(xp: Any) -> Callable[[Array], Array]:
    """By prefix sums along the rows, which is faster than an FFT."""

    def sums(values: Array) -> Array:
        side = values.shape[-1]
        padding = [(0, 0)] * (values.ndim - 2) + [(RADIUS, RADIUS), (RADIUS + 1, RADIUS)]
        prefixes = xp.pad(values, padding).cumsum(axis=-1, dtype=values.dtype)
        total = xp.zeros_like(values)
        for offset in range(-RADIUS, RADIUS + 1):
            half, rows = (
                int((RADIUS**2 - offset**2) ** 0.5),
                prefixes[..., RADIUS + offset :, :][..., :side, :],
            )
            total += rows[..., RADIUS + 1 + half :][..., :side]
            total -= rows[..., RADIUS - half :][..., :side]
        return total

    return sums


def healpix_discs(nside: int, degrees: float) -> Callable[[Array], Array]:
    """By a sparse matrix, whose making is not timed."""
    import healpy
    from scipy.sparse import csr_array

    centres = np.transpose(healpy.pix2vec(nside, np.arange(12 * nside**2)))
    discs = [healpy.query_disc(nside, centre, np.radians(degrees)) for centre in centres]
    columns, starts = np.concatenate(discs), np.cumsum([0, *map(len, discs)])
    matrix = csr_array((np.ones(columns.size, np.int32), columns, starts))
    return lambda values: (matrix @ values.T).T


def script(xp: Any, special: Any, total: Array, alpha: Array, sums: Callable[[Array], Array]) -> float:
    """Skies a second. It finds each sky's best disc by the normal limit, and takes Z_Bi only there."""
    batch = 1 if xp is np else max(1, (1 << 25) // total.size)
    total, alpha, random = xp.asarray(total, xp.int32), xp.asarray(alpha), xp.random.default_rng(1)
    p, varies, pick = alpha / (1 + alpha), alpha.ndim > 0, xp.arange(batch)
    disc_alpha = sums(total * p * alpha) / sums(total * p) if varies else xp.full(total.shape, alpha)
    background, mean = sums(total * alpha).ravel(), sums(total * p).ravel().astype(xp.float32)
    per_sigma = (1 / xp.sqrt(background)).astype(xp.float32)

    def skies() -> None:
        on = random.binomial(total, p, (batch, *total.shape)).astype(xp.int32)
        n_on = sums(on).reshape(batch, -1)
        lost = sums(on * alpha).reshape(batch, -1) if varies else None
        excess = n_on.astype(xp.float32) - mean if lost is None else n_on + lost - background
        best = (excess * per_sigma).argmax(axis=1)
        a, own = n_on[pick, best], disc_alpha.ravel()[best]
        b = (background[best] - (a * own if lost is None else lost[pick, best])) / own
        special.ndtri(special.betainc(a, b + 1, own / (1 + own))).tolist()

    return batch / fastest(skies, times=20)


def skies_a_second(job: Command) -> float:
    """Without the device's start, which the peer's time lacks too, and with skies for some seconds."""

    def seconds(skies: int) -> float:
        command = [*job, "--trials", str(skies), "--json", "--overwrite"]
        return float(json.loads(subprocess.check_output(command))["trials"]["seconds"])

    # This fills a driver's cache of shaders.
    seconds(skies := 256)
    while (own := seconds(skies)) < 2:
        skies = int(skies * min(16, 4 / own))
    return skies / own


def compare(peer: str, xp: Any, special: Any, runs: dict[str, list[str]]) -> None:
    heading("Null skies a second", "Map", "Mean n_off", peer, *(c for name in runs for c in (name, "lead")))
    cases = [("512²", 512, 2), ("512²", 512, 30), ("125²", 125, 30), ("512²", 512, 1e5)]
    for name, side, mean in [*cases, ("512², alpha map", 512, 30), ("NSIDE 256, 1 deg", 0, 30)]:
        shape = (side, side) if side else (12 * 256**2,)
        on, off = poisson_pair(mean, int(np.prod(shape)))
        alpha = np.array(ALPHA)
        for file, values in [("on.fits", on), ("off.fits", off)]:
            write_image(file, values) if side else write_healpix(file, 256, values)
        if "alpha" in name:
            alpha = ALPHA * np.random.default_rng(2).uniform(0.9, 1.1, shape)
            write_image("alpha.fits", alpha.astype(np.float32))
        options = ["--radius", f"{RADIUS}px" if side else "1deg", "--off-pixels", "independent"]
        given = "alpha.fits" if alpha.ndim else ALPHA
        ours = [skies_a_second(skymap(*options, *own, alpha=given)) for own in runs.values()]
        if side or xp is np:
            sums = flat_discs(xp) if side else healpix_discs(256, 1)
            theirs = script(xp, special, (on + off).reshape(shape), alpha, sums)
            if xp is not np:
                xp.get_default_memory_pool().free_all_blocks()
            row(name, f"{mean:g}", theirs, *(cell for rate in ours for cell in (rate, ratio(rate, theirs))))
        else:
            row(name, f"{mean:g}", "", *(cell for rate in ours for cell in (rate, "")))


def run() -> None:
    from scipy import special

    threads = sorted({1, os.cpu_count() or 1})
    runs = {f"--threads {count}": ["--backend", "cpu", "--threads", str(count)] for count in threads}
    compare("numpy", np, special, runs)
