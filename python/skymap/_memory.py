"""HDUs and gammapy maps as the engine reads them: each image in place, with its header's cards."""

import io
import sys
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrays import is_a, numbers, real
from ._astropy import card, physical

RECORD = 2880
# The axes whose table is made here, and not by gammapy.
AXES = ("energy", "energy_true", "rad", "migra")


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
        is_for_region = is_a(value, "gammapy.maps", "RegionNDMap") and hdu in ("EDISP", "PSF")
        if not is_for_region and not is_a(value, "gammapy.maps", "WcsNDMap"):
            value = type(value)(geom, data=data, unit=value.unit) if masked else value
            for part in value.to_hdulist() if hdu == "PRIMARY" else value.to_hdulist(hdu=hdu):
                self.add_hdu(name, part)
            return
        wcs = sys.modules["astropy.wcs"]
        cards = "" if is_for_region else geom.wcs.wcs.to_header(wcs.WCSHDO_safe | wcs.WCSHDO_P14)
        cards += card("EXTNAME", hdu) + card("BUNIT", fits_unit(value.unit))
        if geom.axes and all(axis.name in AXES for axis in geom.axes) and (is_for_region or geom.is_regular):
            table, rows = bands_table(tuple(map(axis_values, geom.axes)))
            self.add_table(padded(table + card("EXTNAME", f"{hdu}_BANDS"), rows))
        elif geom.axes:
            self.add_hdu(name, geom.to_bands_hdu(hdu_bands=f"{hdu}_BANDS"))
        self.add_image(cards, real(name, data), data.shape)


class Axis(NamedTuple):
    name: str
    edges: tuple[float, ...]
    centres: tuple[float, ...]
    unit: str
    node_type: str
    interp: str


def axis_values(axis: Any) -> Axis:
    edges, centres = tuple(axis.edges.value), tuple(axis.center.value)
    return Axis(axis.name.upper(), edges, centres, fits_unit(axis.unit), axis.node_type, axis.interp)


# A dataset's maps share their axes, and making a table takes as long as a tenth of a small job.
@lru_cache(maxsize=4)
def bands_table(axes: tuple[Axis, ...]) -> tuple[str, bytes]:
    """The cards and the rows of gammapy's table of bands."""
    bins = np.indices([len(axis.centres) for axis in reversed(axes)]).reshape(len(axes), -1)[::-1]
    columns: dict[str, Any] = {"CHANNEL": np.arange(bins.shape[1])}
    cards: list[tuple[str, Any]] = [("TTYPE1", "CHANNEL"), ("TFORM1", "K")]
    for number, (axis, rows) in enumerate(zip(axes, bins, strict=True), 1):
        low, high = (f"{'E' if axis.name == 'ENERGY' else axis.name}_{end}" for end in ["MIN", "MAX"])
        for column, values in {axis.name: axis.centres, low: axis.edges, high: axis.edges[1:]}.items():
            columns[column] = np.take(values, rows)
            place = len(columns)
            cards += [(f"TTYPE{place}", column), (f"TFORM{place}", "D"), (f"TUNIT{place}", axis.unit)]
        names = f"{low},{high}" if axis.node_type == "edges" else axis.name
        cards += [(f"AXCOLS{number}", names), (f"INTERP{number}", axis.interp)]
    table = np.rec.fromarrays(list(columns.values()), np.dtype(">i8" + ",>f8" * (len(columns) - 1)))
    sizes: dict[str, Any] = {
        "BITPIX": 8,
        "NAXIS": 2,
        "NAXIS1": table.itemsize,
        "NAXIS2": len(table),
        "PCOUNT": 0,
        "GCOUNT": 1,
    }
    cards = [("XTENSION", "BINTABLE"), *sizes.items(), ("TFIELDS", len(columns)), *cards]
    return "".join(card(*pair) for pair in cards), table.tobytes()


@lru_cache
def fits_unit(unit: Any) -> str:
    return str(unit.to_string("fits"))
