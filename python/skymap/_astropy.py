"""astropy's headers and HDUs, without what only says how they were once stored."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import is_a, numbers, unit_of

STORAGE = re.compile(r"SIMPLE|XTENSION|EXTEND|BITPIX|NAXIS\d*|[PG]COUNT|BSCALE|BZERO|BLANK|CHECKSUM|DATASUM")
ABOUT_VALUES = ("EXTNAME", "BUNIT", "BAD_DATA", "BANDSHDU")


def card(keyword: str, value: str | int) -> str:
    """For short text with no quote in it."""
    return (f"{keyword:8}= '{value:8}'" if isinstance(value, str) else f"{keyword:8}= {value:20}").ljust(80)


def physical(name: str, hdu: Any) -> tuple[str, NDArray[Any]]:
    """An image's cards and its values. astropy's own copy may lose the scale or the blanks."""
    data, header = hdu.data, hdu.header
    cards = "".join(card.image for card in header.copy().cards if not STORAGE.fullmatch(card.keyword))
    scale, zero = header.get("BSCALE", 1), header.get("BZERO", 0)
    # These types have no BITPIX, so astropy has applied BZERO to make them. It leaves the card.
    is_shifted = data.dtype.str[1:] in ("i1", "u2", "u4", "u8")
    blanks = (
        data == header["BLANK"] + zero * is_shifted
        if "BLANK" in header and data.dtype.kind in "iu"
        else False
    )
    array = numbers(name, data)[0]
    if (scale, zero) != (1, 0) and not is_shifted:
        array = array * np.float64(scale) + zero
    if (unit := unit_of(data)) and not unit.is_equivalent(""):
        # Of two cards with one keyword, the first counts.
        cards = card("BUNIT", unit.to_string("fits")) + cards
    return cards, np.where(blanks, np.nan, array) if np.any(blanks) else array


def coordinates(wcs: Any, shape: tuple[int, ...]) -> str:
    """The cards of a WCS or a header, which must be for an image of this shape if it states one."""
    if is_a(wcs, "astropy.wcs", "WCS"):
        header, size = wcs.to_header(relax=True), list(wcs.pixel_shape or ())[:2]
        # gammapy states the width and the height the wrong way round, but puts the reference pixel rightly.
        middle = [(length + 1) / 2 for length in size]
        if size == list(shape[-2:]) and list(wcs.wcs.crpix[:2]) != middle:
            size.reverse()
    elif is_a(wcs, "astropy.io.fits", "Header"):
        header, size = wcs, [wcs[key] for key in ("NAXIS1", "NAXIS2") if key in wcs]
    else:
        raise ValueError(f"wcs must be an astropy WCS or Header, not {type(wcs).__name__}")
    if size and size != list(shape[::-1][:2]):
        raise ValueError(f"wcs is for an image of shape {tuple(size[::-1])}, not {shape[-2:]}")
    kept = [
        card for card in header.cards if not (STORAGE.fullmatch(card.keyword) or card.keyword in ABOUT_VALUES)
    ]
    return "".join(card.image for card in kept)
