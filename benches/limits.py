"""The largest maps that must run. Their inputs are zeros that take no room; the output takes 35 GB."""

import time

from astropy.io import fits
from measure import heading, peak_mib, row, skymap


def write_hollow(headers: list[fits.Header], data_bytes: int) -> None:
    with open("zeros.fits", "wb") as file:
        file.write("".join(header.tostring() for header in headers).encode())
        file.truncate(file.tell() + data_bytes)


def run() -> None:
    image = fits.Header({"SIMPLE": True, "BITPIX": -32, "NAXIS": 2, "NAXIS1": 65536, "NAXIS2": 65536})
    sky = fits.BinTableHDU.from_columns([fits.Column("COUNTS", "1024E")]).header
    sky.update(NAXIS2=12 * 8192**2 // 1024, PIXTYPE="HEALPIX", ORDERING="RING", NSIDE=8192)

    heading("The largest maps", "Map", "skymap, s", "Peak MiB")
    for name, headers, pixels in [
        ("NSIDE 8192", [fits.PrimaryHDU().header, sky], 12 * 8192**2),
        ("65,536 x 65,536", [image], 65536**2),
    ]:
        write_hollow(headers, 4 * pixels)
        started = time.perf_counter()
        memory = peak_mib(skymap(on="zeros.fits", off="zeros.fits"))
        row(name, time.perf_counter() - started, memory)
