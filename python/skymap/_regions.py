"""Regions and catalogues as the text files that the engine reads."""

import io
import operator
import sys
import warnings
from typing import Any

from ._arrays import is_a


def as_text(value: Any) -> tuple[str, str] | None:
    """The file's suffix and its content, or None if `value` is neither."""
    listed = list(value) if type(value) in (list, tuple) else [value]
    if is_a(value, "astropy.table", "Table"):
        return "ecsv", ecsv(value)
    if all(is_a(one, "astropy.coordinates", "SkyCoord") for one in listed):
        places = [one.icrs.reshape(-1) for one in listed]
        rows = [f"{ra},{dec}" for one in places for ra, dec in zip(one.ra.deg, one.dec.deg, strict=True)]
        return "csv", "\n".join(["ra,dec", *rows])
    if not is_a(listed[0], "regions", "Region", "Regions"):
        return None
    # The package only warns of what it cannot write, and leaves that out.
    with warnings.catch_warnings(action="error"):
        try:
            return "reg", sys.modules["regions"].Regions(shapes(value)).serialize(format="ds9", precision=10)
        except Warning as cause:
            raise ValueError(f"exclusion= has a region that DS9 cannot describe: {cause}") from None


def ecsv(table: Any) -> str:
    columns = {name: table[name] for name in table.colnames}
    plain = {name: one for name, one in columns.items() if hasattr(one, "dtype") and one.ndim == 1}
    for place in (one.icrs for one in columns.values() if is_a(one, "astropy.coordinates", "SkyCoord")):
        plain = {"ra": place.ra.deg, "dec": place.dec.deg} | plain
    text = io.StringIO()
    type(table)(plain).write(text, format="ascii.ecsv")
    return text.getvalue()


def shapes(value: Any) -> list[Any]:
    if not is_a(value, "regions", "Region"):
        return [shape for part in value for shape in shapes(part)]
    if not hasattr(value, "region1"):
        place: Any = getattr(value, "center", getattr(value, "vertices", None))
        # The package writes such a frame under the name of the usual one.
        if hasattr(place, "frame") and not place.frame.is_equivalent_frame(type(place.frame)()):
            raise ValueError("exclusion= has a region at an unusual equinox; give it in ICRS")
        return [value]
    if value.operator is not operator.or_:
        raise ValueError("exclusion= can join regions only with |. Make a map with geom.region_mask instead")
    return shapes([value.region1, value.region2])
