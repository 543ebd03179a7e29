"""Each form of input: plain ones against copying their bytes, compressed ones against astropy's read."""

import gzip
from collections.abc import Callable
from functools import partial
from pathlib import Path

import healpy as hp
import numpy as np
from astropy.io import fits
from measure import Counts, cat, fastest, heading, peak_mib, poisson_pair, race, ratio, row, skymap

MEAN = 30
NAMES = ["on.fits", "off.fits"]
Write = Callable[[str, Counts], object]


def image(dtype: str, width: int = 4096, planes: int = 0, checksum: bool = False) -> Write:
    shape = (planes, -1, width) if planes else (-1, width)
    return lambda name, counts: fits.writeto(name, counts.astype(dtype).reshape(shape), checksum=checksum)


def gzipped(dtype: str) -> Write:
    def write(name: str, counts: Counts) -> None:
        image(dtype)(name, counts)
        Path(name).write_bytes(gzip.compress(Path(name).read_bytes(), compresslevel=3))

    return write


def tiled(dtype: str, codec: str, **options: object) -> Write:
    return lambda name, counts: fits.CompImageHDU(
        counts.astype(dtype).reshape(-1, 4096), compression_type=codec, **options
    ).writeto(name)


def healpix(holes: int = 0, dtype: str = "f4", nested: tuple[str, ...] = ()) -> Write:
    def write(name: str, counts: Counts) -> None:
        nside = 1024 if counts.size < 12 * 3240**2 else 4096
        sky = np.resize(counts, 12 * nside**2).astype(dtype)
        if holes:
            sky[::holes] = hp.UNSEEN
        hp.write_map(name, sky, dtype=dtype, partial=holes > 0, nest=name in nested)

    return write


def healpix_cube(name: str, counts: Counts) -> None:
    planes = np.resize(counts, (4, 12 * (512 if counts.size < 12 * 3240**2 else 2048) ** 2))
    hp.write_map(
        name, list(planes), dtype="f4", fits_IDL=False, column_names=[f"CHANNEL{i}" for i in range(4)]
    )


def sparse_healpix(name: str, counts: Counts) -> None:
    """An empty sky so faint that one off pixel in twenty holds counts."""
    sky = np.random.default_rng(int(counts[0])).poisson(counts.mean() / MEAN / 20, 12 * 1024**2)
    pixels = np.flatnonzero(sky)
    columns = [fits.Column("PIX", "J", array=pixels), fits.Column("VALUE", "E", array=sky[pixels])]
    cards = fits.Header({"PIXTYPE": "HEALPIX", "ORDERING": "NESTED", "NSIDE": 1024, "INDXSCHM": "SPARSE"})
    fits.BinTableHDU.from_columns(columns, cards).writeto(name)


PLAIN = {
    "uint8": image("u1"),
    "int16": image("i2"),
    "uint16 (BZERO)": image("u2"),
    "int32": image("i4"),
    "int64": image("i8"),
    "float32": image("f4"),
    "float64": image("f8"),
    "float32 with checksums": image("f4", checksum=True),
    "cube of 4,096 planes": image("f4", width=64, planes=4096),
    "HEALPix float32": healpix(),
    "HEALPix float64": healpix(dtype="f8"),
    "HEALPix partial, in runs of 500": healpix(holes=501),
    "HEALPix partial, in runs of 4": healpix(holes=5),
    "HEALPix, 4 columns": healpix_cube,
    "HEALPix sparse, 5% filled": sparse_healpix,
    "HEALPix, NESTED with RING": healpix(nested=("on.fits",)),
    "HEALPix, RING with NESTED": healpix(nested=("off.fits",)),
}
COMPRESSED = {
    "gzip int16": gzipped("i2"),
    "gzip float32": gzipped("f4"),
    "Rice int32": tiled("i4", "RICE_1"),
    "Rice float32, dithered": tiled("f4", "RICE_1", quantize_method=1, quantize_level=-0.01),
    "GZIP_2 tiles, int32": tiled("i4", "GZIP_2"),
    "HCOMPRESS int16": tiled("i2", "HCOMPRESS_1"),
    "PLIO int16": tiled("i2", "PLIO_1"),
}


def write_pair(write: Write, pixels: int) -> None:
    for name, counts in zip(NAMES, poisson_pair(MEAN, pixels), strict=True):
        Path(name).unlink(missing_ok=True)
        write(name, counts)


def astropy_read(names: list[str]) -> None:
    for name in names:
        fits.getdata(name, memmap=False)


def run() -> None:
    pixels = 4096 * 4096
    columns = ["skymap, s", "skymap / cat of inputs", "skymap / cat of the larger of inputs and output"]
    heading("Plain forms, about 2^24 pixels", "Form", *columns)
    for name, write in PLAIN.items():
        write_pair(write, pixels)
        race([skymap()], times=1)
        Path("out.fits").replace("result.fits")
        inputs, output, ours = race([cat(*NAMES), cat("result.fits"), skymap()])
        row(name, ours, ratio(ours, inputs), ratio(ours, max(inputs, output)))

    heading("Compressed forms, 4096 x 4096", "Form", "astropy's read, s", "skymap's whole job, s", "lead")
    for name, write in COMPRESSED.items():
        write_pair(write, pixels)
        theirs, [ours] = fastest(partial(astropy_read, NAMES)), race([skymap()], times=3)
        row(name, theirs, ours, ratio(theirs, ours))

    heading("At ten times the pixels or more", "Form", "Pixels", "Time", "Peak MiB before", "Peak MiB after")
    for name in [
        "int16",
        "HEALPix float32",
        "HEALPix partial, in runs of 500",
        "HEALPix, NESTED with RING",
        "gzip float32",
        "Rice int32",
    ]:
        sizes = []
        for factor in [1, 10]:
            write_pair((PLAIN | COMPRESSED)[name], pixels * factor)
            sizes.append((race([skymap()], times=3)[0], peak_mib(skymap()), Path("out.fits").stat().st_size))
        small, large = sizes
        row(name, ratio(large[2], small[2]), ratio(large[0], small[0]), small[1], large[1])
