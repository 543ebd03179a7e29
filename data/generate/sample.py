"""Write data/on.fits and data/off.fits: a simulated field with three sources, for alpha = 0.2."""

from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.wcs import WCS

SIZE = 160
PIXEL_DEG = 0.025
ALPHA = 0.2
CENTRAL_OFF_COUNTS = 30
ACCEPTANCE_WIDTH_DEG = 1.4
# RA, Dec and Gaussian width in degrees, and counts in the central pixel.
SOURCES = [(83.63, 22.01, 0.06, 90), (84.6, 21.3, 0.05, 26), (82.7, 22.7, 0.22, 12)]


def main() -> None:
    wcs = WCS(naxis=2)
    wcs.wcs.ctype = ["RA---TAN", "DEC--TAN"]
    wcs.wcs.crval = [83.5, 22.0]
    wcs.wcs.crpix = [(SIZE + 1) / 2] * 2
    wcs.wcs.cdelt = [-PIXEL_DEG, PIXEL_DEG]
    wcs.wcs.radesys = "ICRS"

    y, x = np.indices((SIZE, SIZE))
    blobs = []
    for ra, dec, width, height in [(83.5, 22.0, ACCEPTANCE_WIDTH_DEG, CENTRAL_OFF_COUNTS), *SOURCES]:
        centre_x, centre_y = wcs.world_to_pixel_values(ra, dec)
        distance = np.hypot(x - centre_x, y - centre_y) * PIXEL_DEG
        blobs.append(height * np.exp(-0.5 * (distance / width) ** 2))
    off, *signals = blobs

    random = np.random.default_rng(1983)
    for name, mean in [("on", ALPHA * off + sum(signals)), ("off", off)]:
        hdu = fits.PrimaryHDU(random.poisson(mean).astype(np.int16), wcs.to_header())
        hdu.header["OBJECT"] = f"simulated {name} counts"
        hdu.writeto(Path(__file__).parents[1] / f"{name}.fits", overwrite=True)


if __name__ == "__main__":
    main()
