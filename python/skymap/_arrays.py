"""What users hold their numbers in, as arrays that the engine can read in place."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

COUNTED = ("ct", "ph", "pix", "bin")


def is_a(value: object, module: str, *names: str) -> bool:
    """Imports nothing: with no module there can be no instance."""
    return module in sys.modules and isinstance(value, tuple(getattr(sys.modules[module], n) for n in names))


def unit_of(values: Any) -> Any:
    """That of a quantity, a column or a map, or None."""
    unit = getattr(values, "unit", None)
    if unit is None and isinstance(values, np.ma.MaskedArray):
        unit = getattr(values.data, "unit", None)
    return unit if is_a(unit, "astropy.units", "UnitBase") and unit != "" else None


def plain(name: str, value: Any) -> Any:
    """A single value in an array or with a unit as a number, and anything else as it is."""
    if unit_of(value) is not None or isinstance(value, np.ndarray):
        array = numbers(name, value)[0] if np.asarray(value).dtype.kind in "iuf" else value
        return array.item() if array.size == 1 else array.tolist()
    return value


def numbers(name: str, values: Any) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """With NaN for what is masked, and the mask if there is one. It is no copy if it need not be."""
    array, mask = unmasked(name, values)
    return array if mask is None else np.where(mask, np.nan, array), mask


def unmasked(name: str, values: Any) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """Like `numbers`, but what is masked keeps its value."""
    refuse_other_objects(name, values)
    unit, mask = unit_of(values), None
    if is_a(values, "astropy.nddata", "NDData"):
        values = values.data if values.mask is None else np.ma.MaskedArray(values.data, values.mask)
    elif is_a(values, "gammapy.maps", "Map"):
        values = values.data
    if is_a(values, "dask.array", "Array"):
        values = values.compute()
    elif isinstance(values, list | tuple) and any(hasattr(part, "mask") or unit_of(part) for part in values):
        arrays, masks = zip(*(numbers(name, part) for part in values), strict=True)
        values = np.array(arrays)
        mask = np.isnan(values) if any(part is not None for part in masks) else None
    if isinstance(values, np.ma.MaskedArray):
        mask = np.ma.getmaskarray(values)
    elif hasattr(values, "unmasked"):
        values, mask = values.unmasked, np.asarray(values.mask)

    array = real(name, values)
    # Such as per cent, or hours over seconds.
    if unit is not None and unit.is_equivalent(""):
        array = np.asarray(array.astype(np.float64) * unit.to(""))
    elif unit is not None and name in ("alpha", "tau"):
        raise ValueError(f"{name} must have no unit, not {unit}")
    elif unit is not None and name in ("n_on", "n_off") and any(base not in COUNTED for base in unit.bases):
        raise ValueError(f"{name} must be counts, not a rate or a flux in {unit}")
    return array, mask


def real(name: str, values: Any) -> NDArray[Any]:
    array = np.asarray(values)
    if array.dtype == bool:
        return array.view(np.uint8)
    if array.dtype.kind not in "biufO" or array.ndim > 32 or values is None:
        raise ValueError(f"{name} must be real numbers on at most 32 axes, not {array.ndim}-D {array.dtype}")
    if array.dtype.char in "egO":
        try:
            array = array.astype(np.float32 if array.dtype.char == "e" else np.float64)
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"{name} must be real numbers: {error}") from None
    return np.require(array, array.dtype.newbyteorder("="), ["ALIGNED", "ENSUREARRAY"])


def refuse_other_objects(name: str, value: Any) -> None:
    """Names what gammapy's users may pass for a map."""
    first = value[0] if isinstance(value, list | tuple) and value else None
    kind = type(value).__name__ + ("" if first is None else f" of {type(first).__name__}")
    if any(is_a(one, "regions", "Region", "Regions") for one in (value, first)):
        raise ValueError(f"{name}= takes a map, not a {kind}. Make one with geom.region_mask(regions)")
    if any(is_a(one, "gammapy.datasets", "Dataset", "Datasets") for one in (value, first)):
        raise ValueError(f"{name}= takes a map, not a {kind}")
