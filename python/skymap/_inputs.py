"""Maps in memory as temporary FITS files, so that the command's one reader checks and lines them up."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from . import _native
from ._command import typed
from ._pixels import plain

FACTORS = ("alpha", "tau", "acceptance_on", "acceptance_off")
FRAMES = {"icrs": "C", "galactic": "G"}
MAPS = ("on", "off", "background", *FACTORS, "mask", "exclusion", "dataset")


def is_a(value: object, module: str, *names: str) -> bool:
    """Imports nothing: with no module there can be no instance."""
    return module in sys.modules and isinstance(value, tuple(getattr(sys.modules[module], n) for n in names))


class Inputs:
    """Each map's option, and the files behind the names in them."""

    def __init__(
        self, folder: Path, maps: dict[str, Any], wcs: Any, healpix: str | None, frame: str | None
    ) -> None:
        self.folder = folder
        self.options: dict[str, str] = {}
        self.stand_ins: dict[str, str] = {}
        # The user's own files, and what follows their names.
        self.files: dict[str, tuple[str, str]] = {}
        self.cards = (
            "" if wcs is None else wcs.tostring() if hasattr(wcs, "cards") else wcs.to_header_string(True)
        )
        if frame is not None:
            if not healpix or frame not in FRAMES:
                raise ValueError('frame goes with healpix, and is "icrs" or "galactic"')
            self.cards = f"COORDSYS= '{FRAMES[frame]}'"
        self.ordering = healpix and healpix.upper()
        self.shape: tuple[int, ...] | None = None
        self.units: dict[str, Any] = {}
        if is_a(maps["on"], "gammapy.datasets", "Dataset") and maps["dataset"] is None:
            maps = maps | {"on": None, "dataset": maps["on"]}
        for name, value in maps.items():
            if value is not None:
                self.options[name] = self.add(name, value)
        if self.shape is None and (wcs is not None or healpix):
            raise ValueError("wcs and healpix describe plain arrays, and no map is one")

    def add(self, name: str, value: Any) -> str:
        if isinstance(value, str | bytes | os.PathLike):
            self.files[name] = (typed(value), "") if name == "dataset" else _native.split_map(typed(value))
            return typed(value)
        path, selector = self.folder / name, ""
        if hasattr(value, "to_hdulist"):
            value = value.to_hdulist()
        elif hasattr(value, "header") and hasattr(value, "writeto"):
            # The user has chosen this HDU, whatever its name.
            selector = "[0]" if is_a(value, "astropy.io.fits", "PrimaryHDU") else "[1]"
            value = in_own_list(value)
        if hasattr(value, "writeto"):
            value.writeto(path, output_verify="ignore", checksum="remove")
        elif name == "dataset":
            raise ValueError(
                f"dataset must be a path or a gammapy MapDatasetOnOff, not {type(value).__name__}"
            )
        elif (array := self.numbers(name, value)).ndim == 0 and name in FACTORS:
            return typed(array)
        else:
            self.write(name, path, array)
        self.stand_ins[f"<{name}>"] = str(path)
        return f"<{name}>{selector}"

    def numbers(self, name: str, value: Any) -> Any:
        """The off acceptance is put in the unit of the on acceptance."""
        if name.startswith("acceptance") and is_a(value, "astropy.units", "Quantity"):
            value = value.to_value(self.units.setdefault("acceptance", value.unit))
        return plain(name, value)

    def write(self, name: str, path: Path, array: Any) -> None:
        shape = array.shape or (1,)
        self.shape = self.shape or shape
        # Counts never broadcast. What does not fit is left for the job to refuse.
        pairs = zip(reversed(shape), reversed(self.shape), strict=False)
        fits = len(shape) <= len(self.shape) and all(own in (1, wanted) for own, wanted in pairs)
        if fits and name not in ("on", "off", "background") and shape != self.shape[-2:]:
            shape = self.shape
        _native.write_array(path, array, shape, self.cards, self.ordering)

    def paths(self) -> list[str]:
        return [os.path.abspath(file) for file, _ in self.files.values()]


def in_own_list(hdu: Any) -> Any:
    """A copy, since astropy changes an HDU as it writes it."""
    fits = sys.modules["astropy.io.fits"]
    if isinstance(hdu, fits.CompImageHDU):
        return fits.HDUList([fits.PrimaryHDU(), fits.ImageHDU(hdu.data, hdu.header)])
    return fits.HDUList([hdu.copy()] if isinstance(hdu, fits.PrimaryHDU) else [fits.PrimaryHDU(), hdu.copy()])


def sizes(value: Any) -> str | None:
    """One radius or several, as numbers in degrees, as text or as astropy quantities."""
    if is_a(value, "astropy.units", "Quantity"):
        unit, suffix = ("pix", "px") if value.unit.is_equivalent("pix") else ("deg", "deg")
        return ",".join(f"{size!r}{suffix}" for size in np.ravel(value.to_value(unit)).tolist())
    if isinstance(value, list | tuple):
        return ",".join(str(sizes(size)) for size in value)
    return None if value is None else typed(value)
