"""Regions and catalogues as the text files that the engine reads."""

import io
import operator
import sys
import warnings
from typing import Any

from ._arrays import is_a


def as_text(value: Any) -> tuple[str, str] | None:
    """The file's suffix and its content, or None if `value` is neither."""
    if is_a(value, "astropy.coordinates", "SkyCoord"):
        places = value.icrs.reshape(-1)
        return "csv", "\n".join(["ra,dec", *map("{},{}".format, places.ra.deg, places.dec.deg)])
    if is_a(value, "astropy.table", "Table"):
        text = io.StringIO()
        value[[name for name in value.colnames if is_plain(value[name])]].write(text, format="ascii.ecsv")
        return "ecsv", text.getvalue()
    first = value[0] if isinstance(value, list | tuple) and value else value
    if not is_a(first, "regions", "Region", "Regions"):
        return None
    # The package only warns of what it cannot write, and leaves that out.
    with warnings.catch_warnings(action="error"):
        try:
            return "reg", sys.modules["regions"].Regions(shapes(value)).serialize(format="ds9", precision=10)
        except Warning as cause:
            raise ValueError(f"exclusion= has a region that DS9 cannot describe: {cause}") from None


def is_plain(column: Any) -> bool:
    return getattr(column, "ndim", 0) == 1 and hasattr(column, "dtype")


def shapes(value: Any) -> list[Any]:
    if not is_a(value, "regions", "Region"):
        return [shape for part in value for shape in shapes(part)]
    if not hasattr(value, "region1"):
        return [value]
    if value.operator is not operator.or_:
        raise ValueError("exclusion= can join regions only with |. Make a map with geom.region_mask instead")
    return shapes([value.region1, value.region2])
