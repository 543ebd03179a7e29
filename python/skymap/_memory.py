"""HDUs and gammapy maps as the engine reads them: each image in place, with its header's cards."""

import io
import sys
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import is_a, numbers, real
from ._astropy import card, physical

RECORD = 2880


def padded(cards: str, data: bytes = b"") -> bytes:
    """One HDU of a FITS file."""
    header = (cards + "END").encode()
    return header + b" " * (-len(header) % RECORD) + data + bytes(-len(data) % RECORD)


PRIMARY = padded("SIMPLE  =                    T".ljust(80) + card("BITPIX", 8) + card("NAXIS", 0))


@dataclass
class MemoryFile:
    stored: bytes = b""
    """A FITS file with the tables, if there are any."""
    images: list[tuple[str, NDArray[Any], tuple[int, ...]]] = field(default_factory=list)
    """More HDUs: each one's cards, its array and what that is broadcast to."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Dask unpickles an array in place in its message, at any address.
        self.stored = state["stored"]
        self.images = [(cards, real("an image", array), shape) for cards, array, shape in state["images"]]

    def add_image(self, cards: str, array: NDArray[Any], shape: tuple[int, ...]) -> None:
        # HEALPix is read out of order.
        array = np.ascontiguousarray(np.broadcast_to(array, shape)) if "ORDERING=" in cards else array
        self.images.append((cards, array, shape))

    def add_table(self, stored: bytes) -> None:
        self.stored = (self.stored or PRIMARY) + stored

    def add_hdu(self, name: str, hdu: Any) -> None:
        if not hdu.is_image:
            fits, buffer = sys.modules["astropy.io.fits"], io.BytesIO()
            fits.HDUList([fits.PrimaryHDU(), hdu.copy()]).writeto(buffer, output_verify="ignore")
            self.add_table(buffer.getvalue()[RECORD:])
        elif hdu.data is not None:
            cards, array = physical(name, hdu)
            self.add_image(cards, array, array.shape)

    def add_map(self, name: str, value: Any, hdu: str = "PRIMARY") -> None:
        """As gammapy would write it, which takes longer than most jobs."""
        geom, masked = value.geom, isinstance(value.data, np.ma.MaskedArray)
        data = numbers(name, value.data)[0] if masked else value.data
        if not is_a(value, "gammapy.maps", "WcsNDMap"):
            value = type(value)(geom, data=data, unit=value.unit) if masked else value
            for part in value.to_hdulist() if hdu == "PRIMARY" else value.to_hdulist(hdu=hdu):
                self.add_hdu(name, part)
            return
        wcs = sys.modules["astropy.wcs"]
        cards = geom.wcs.wcs.to_header(wcs.WCSHDO_safe | wcs.WCSHDO_P14)
        cards += card("EXTNAME", hdu) + card("BUNIT", fits_unit(value.unit))
        if len(geom.axes) == 1 and geom.is_regular and geom.axes[0].name == "energy":
            self.add_table(energy_bands(geom.axes[0], f"{hdu}_BANDS"))
        elif geom.axes:
            self.add_hdu(name, geom.to_bands_hdu(hdu_bands=f"{hdu}_BANDS"))
        self.add_image(cards, real(name, data), data.shape)


def energy_bands(axis: Any, name: str) -> bytes:
    """gammapy's table of them."""
    edges, centres = tuple(axis.edges.value), tuple(axis.center.value)
    cards, rows = bands_table(edges, centres, fits_unit(axis.unit), axis.node_type, axis.interp)
    return padded(cards + card("EXTNAME", name), rows)


# A dataset's maps share one axis, and making its table takes as long as a tenth of a small job.
@lru_cache(maxsize=1)
def bands_table(
    edges: tuple[float, ...], centres: tuple[float, ...], unit: str, node_type: str, interp: str
) -> tuple[str, bytes]:
    columns = {"CHANNEL": range(len(centres)), "ENERGY": centres, "E_MIN": edges[:-1], "E_MAX": edges[1:]}
    rows = np.array(list(zip(*columns.values(), strict=True)), ">i8,>f8,>f8,>f8")
    sizes = {"BITPIX": 8, "NAXIS": 2, "NAXIS1": rows.itemsize, "NAXIS2": len(rows), "PCOUNT": 0, "GCOUNT": 1}
    cards: list[tuple[str, Any]] = [
        ("XTENSION", "BINTABLE"),
        *sizes.items(),
        ("TFIELDS", len(columns)),
        ("TTYPE1", "CHANNEL"),
        ("TFORM1", "K"),
    ]
    for number, column in list(enumerate(columns, 1))[1:]:
        cards += [(f"TTYPE{number}", column), (f"TFORM{number}", "D"), (f"TUNIT{number}", unit)]
    cards += [("AXCOLS1", "E_MIN,E_MAX" if node_type == "edges" else "ENERGY"), ("INTERP1", interp)]
    return "".join(card(*pair) for pair in cards), rows.tobytes()


@lru_cache
def fits_unit(unit: Any) -> str:
    return str(unit.to_string("fits"))
