"""Discs and rings: against gammapy and healpy, and as the radius, the map and the projection change."""

import subprocess
import warnings

import astropy.units as u
import healpy as hp
import numpy as np
from astropy.io import fits
from astropy.wcs import WCS
from gammapy.datasets import MapDatasetOnOff
from gammapy.estimators import ExcessMapEstimator
from gammapy.maps import Map, MapAxis, WcsGeom
from measure import (
    ALPHA,
    Command,
    fastest,
    heading,
    peak_mib,
    poisson_pair,
    program,
    race,
    ratio,
    row,
    skymap,
)

MEAN = 2


def write_images(shape: tuple[int, int], step: float, projection: str = "TAN", **more: float) -> None:
    cards = {"CTYPE1": f"GLON-{projection}", "CTYPE2": f"GLAT-{projection}", "CDELT1": -step, "CDELT2": step}
    header = fits.Header(cards | {"CRPIX1": (shape[1] + 1) / 2, "CRPIX2": (shape[0] + 1) / 2} | more)
    for name, counts in zip(["on.fits", "off.fits"], poisson_pair(MEAN, shape[0] * shape[1]), strict=True):
        fits.writeto(name, counts.reshape(shape), header, overwrite=True)


def on_cpu(radius: object, *options: str, alpha: object = ALPHA) -> Command:
    return skymap("--backend", "cpu", "--radius", str(radius), *options, alpha=alpha)


def against_gammapy() -> None:
    side, step = 2048, 0.002
    write_images((side, side), step)
    axis = MapAxis.from_energy_bounds(1 * u.TeV, 10 * u.TeV, 1)
    geom = WcsGeom.create(npix=side, binsz=step, frame="galactic", proj="TAN", axes=[axis])
    on, off = (fits.getdata(name).astype(float)[None] for name in ["on.fits", "off.fits"])
    values = {"counts": on, "counts_off": off, "acceptance": 1.0, "acceptance_off": 1 / ALPHA}
    dataset = MapDatasetOnOff(
        mask_safe=Map.from_geom(geom, data=True, dtype=bool),
        **{name: Map.from_geom(geom, data=data) for name, data in values.items()},
    )
    estimator = ExcessMapEstimator(5 * step * u.deg, correlate_off=True)
    results = []
    theirs = fastest(lambda: results.append(estimator.run(dataset)["sqrt_ts"].data[0]), 2)
    (ours,) = race([on_cpu(5 * step)])
    np.testing.assert_allclose(fits.getdata("out.fits"), results[0], atol=1e-4)
    row("2048², 5-pixel disc", "ExcessMapEstimator", theirs, ours, ratio(theirs, ours))


def against_healpy(nest: bool) -> None:
    nside, degrees = 1024, 0.5
    on, off = poisson_pair(MEAN, 12 * nside**2)
    for name, counts in [("on.fits", on), ("off.fits", off)]:
        hp.write_map(name, counts, nest=nest, overwrite=True, dtype="f4")
    sample = np.random.default_rng(1).integers(0, on.size, 20_000)
    centres = np.column_stack(hp.pix2vec(nside, sample, nest))

    def loop() -> list[tuple[float, float]]:
        discs = (hp.query_disc(nside, centre, np.radians(degrees), nest=nest) for centre in centres)
        return [(on[disc].sum(), off[disc].sum()) for disc in discs]

    theirs = fastest(loop, 2) * on.size / sample.size
    (ours,) = race([on_cpu(degrees)], 5)
    subprocess.run([*on_cpu(degrees, "--maps", "n_on"), "--overwrite"], check=True, capture_output=True)
    np.testing.assert_array_equal(hp.read_map("out.fits", nest=nest)[sample], np.array(loop())[:, 0])
    ordering = "NESTED" if nest else "RING"
    row(f"NSIDE 1024, 0.5 deg, {ordering}", "`query_disc` loop", theirs, ours, ratio(theirs, ours))


def growth() -> None:
    heading("Growth", "Side", "Radius, px", "skymap, s", "Over the first", "Peak MiB")
    first = None
    for side, radius in [(2048, 5), (2048, 50), (2048, 500), (6476, 5), (6476, 50)]:
        write_images((side, side), 0.001)
        (seconds,) = race([on_cpu(f"{radius}px")], 5)
        first = first or seconds
        row(side, radius, seconds, ratio(seconds, first), peak_mib(on_cpu(f"{radius}px")))


def rules() -> None:
    side = 2048
    write_images((side, side), 0.002)
    offsets = np.hypot(*np.indices((side, side)) - side / 2) / side
    acceptance = np.exp(-30 * offsets**2)
    alpha = np.random.default_rng(2).uniform(0.1, 0.3, acceptance.shape)
    for name, values in {"alpha": alpha, "top": acceptance, "bottom": acceptance / alpha}.items():
        fits.writeto(f"{name}.fits", values.astype("f4"))
    common = [program("skymap"), "--on", "on.fits", "--radius", "5px", "--backend", "cpu", "-o", "out.fits"]
    accepted = [*common, "--acceptance-on", "top.fits"]
    cases = {
        "Scalar alpha": on_cpu("5px"),
        "Four radii, 2 to 10 px": on_cpu("2px,3px,5px,10px"),
        "alpha map, independent pixels": on_cpu("5px", "--off-pixels", "independent", alpha="alpha.fits"),
        "alpha map, ring sums": on_cpu("5px", "--off-pixels", "ring", alpha="alpha.fits"),
        "Acceptances, ring sums": [
            *accepted,
            *("--off", "off.fits", "--acceptance-off", "bottom.fits", "--off-pixels", "ring"),
        ],
        "`--ring 25px,40px`": [*accepted, "--ring", "25px,40px"],
        "`--verify`": on_cpu("5px", "--verify"),
    }
    heading("Options, 2048² with a 5-pixel disc", "Case", "skymap, s", "Over the first")
    seconds = race(list(cases.values()), 3)
    for name, own in zip(cases, seconds, strict=True):
        row(name, own, ratio(own, seconds[0]))


def mean_rows(step: float) -> float:
    """How many times as many rows as at the centre the discs of on.fits have, on average."""
    header = fits.getheader("on.fits")
    x, y = np.meshgrid(np.arange(3, header["NAXIS1"], 7), np.arange(3, header["NAXIS2"], 7))
    here, right, up = (
        WCS(header).pixel_to_world(x + dx, y + dy).cartesian.xyz.value
        for dx, dy in [(0, 0), (0.1, 0), (0, 0.1)]
    )
    row_height = np.linalg.norm(np.cross(right - here, up - here, axis=0), axis=0) / np.linalg.norm(
        right - here, axis=0
    )
    return float(np.nanmean(0.1 * np.radians(step) / row_height))


def projections() -> None:
    square, wide = (2048, 2048), (1448, 2896)
    cases: list[tuple[str, tuple[int, int], float, dict[str, float]]] = [
        ("TAN, 60 deg", square, 66.2, {}),
        ("SIN, 90 deg", square, 81, {}),
        ("SIN, hemisphere", square, 114.6, {}),
        ("ARC, 180 deg", square, 180, {}),
        ("ZEA, 180 deg", square, 162, {}),
        ("ZEA, all sky", square, 229.2, {}),
        ("STG, 180 deg", square, 229.2, {}),
        ("CAR, all sky", wide, 360, {}),
        ("CAR, oblique", wide, 360, {"CRVAL2": 30}),
        ("MER, to 66 deg", wide, 360, {}),
        ("MOL, all sky", wide, 324.2, {}),
        ("AIT, all sky", wide, 324.2, {}),
        ("CAR, rotated", square, 120, {"CROTA2": 30}),
    ]
    radii = [5, 50]
    columns = (f"{radius} px{part}" for radius in radii for part in (", s", " over flat"))
    heading(
        "Projections of 2^22 pixels. The radius is in pixels at the centre", "Projection", "Rows", *columns
    )
    for name, shape, width, cards in cases:
        step = width / shape[1]
        write_images(shape, step, name[:3], **cards)
        rows = mean_rows(step)
        cells: list[object] = [rows]
        for radius in radii:
            flat, curved = race([on_cpu(f"{radius * rows}px"), on_cpu(radius * step)], 3)
            cells += [curved, ratio(curved, flat)]
        row(name, *cells)


def run() -> None:
    warnings.simplefilter("ignore")
    heading("Whole command against a peer's sums alone", "Work", "Peer", "Peer, s", "skymap, s", "lead")
    against_gammapy()
    against_healpy(nest=False)
    against_healpy(nest=True)
    growth()
    rules()
    projections()
