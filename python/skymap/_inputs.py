"""Maps in memory as temporary FITS files, so that the command's one reader checks and lines them up."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from . import _native
from ._arrays import is_a, numbers, unit_of
from ._astropy import coordinates, physical
from ._command import typed

COUNTS = ("on", "off", "background")
ACCEPTANCES = ("acceptance_on", "acceptance_off")
FACTORS = ("alpha", "tau", *ACCEPTANCES)
MAPS = ("dataset", *COUNTS, *FACTORS, "mask", "exclusion")


class Inputs:
    """Each map's option, and the files behind the names in them."""

    def __init__(self, folder: Path, maps: dict[str, Any], wcs: Any, healpix: str | None) -> None:
        if healpix not in (None, "ring", "nested") or (healpix and wcs is not None):
            raise ValueError('healpix is "ring" or "nested", and does not go with wcs')
        self.folder, self.wcs, self.healpix = folder, wcs, healpix
        self.stand_ins: dict[str, str] = {}
        # The user's own files, and what follows their names.
        self.files: dict[str, tuple[str, str]] = {}
        self.has_arrays = False
        if is_a(maps["on"], "gammapy.datasets", "Dataset") and maps["dataset"] is None:
            maps = maps | {"on": None, "dataset": maps["on"]}
        # What plain arrays are broadcast to, and lie on, as far as the on counts say.
        on = getattr(maps["dataset"], "counts", maps["on"])
        self.geom = on.geom if is_a(on, "gammapy.maps", "Map") else None
        self.shape: tuple[int, ...] = getattr(self.geom, "data_shape", None) or getattr(on, "shape", ())
        maps = maps | in_one_unit(*(maps[name] for name in ACCEPTANCES))
        self.options = {name: self.add(name, value) for name, value in maps.items() if value is not None}
        if not self.has_arrays and (wcs is not None or healpix):
            raise ValueError("wcs and healpix describe plain arrays, and no map is one")

    def add(self, name: str, value: Any) -> str:
        if isinstance(value, str | bytes | os.PathLike):
            self.files[name] = (typed(value), "") if name == "dataset" else _native.split_map(typed(value))
            return typed(value)
        path, selector = self.folder / name, ""
        if is_a(value, "gammapy.datasets", "Dataset"):
            write_hdus(path, name, dataset_hdus(value))
        elif is_a(value, "gammapy.maps", "Map"):
            write_hdus(path, name, map_hdus(name, value))
        elif is_a(value, "astropy.io.fits", "HDUList"):
            write_hdus(path, name, value)
        elif hasattr(value, "is_image"):
            write_hdus(path, name, [value])
            # The user has chosen this HDU, whatever its name.
            selector = "[1]"
        elif name == "dataset":
            raise ValueError(
                f"dataset must be a path or a gammapy MapDatasetOnOff, not {type(value).__name__}"
            )
        elif (array := numbers(name, value)[0]).ndim == 0 and name in FACTORS:
            return typed(array)
        else:
            self.write_array(path, name, array, value)
        self.stand_ins[f"<{name}>"] = str(path)
        return f"<{name}>{selector}"

    def write_array(self, path: Path, name: str, array: Any, original: Any) -> None:
        shape, unit = array.shape or (1,), unit_of(original)
        unit = unit if unit and not unit.is_equivalent("") else None
        self.shape = shape if name == "on" else self.shape
        # What does not fit is left for the job to refuse.
        pairs = zip(reversed(shape), reversed(self.shape), strict=False)
        fits = len(shape) <= len(self.shape) and all(own in (1, wanted) for own, wanted in pairs)
        if fits and name not in COUNTS and shape != self.shape[-2:]:
            shape = self.shape
        if self.geom is not None and self.geom.is_hpx and shape == self.shape:
            like_on = sys.modules["gammapy.maps"].Map.from_geom(
                self.geom, data=np.broadcast_to(array, shape), unit=unit or ""
            )
            return write_hdus(path, name, like_on.to_hdulist())

        wcs = getattr(original, "wcs", None) if self.wcs is None else self.wcs
        cards = f"BUNIT   = '{unit.to_string('fits')}'".ljust(80) if unit else ""
        cards += "" if wcs is None else coordinates(wcs, shape)
        self.has_arrays = True
        return _native.write_array(path, array, shape, cards, self.healpix)

    def paths(self) -> list[str]:
        return [os.path.abspath(file) for file, _ in self.files.values()]


def in_one_unit(on: Any, off: Any) -> dict[str, Any]:
    """A map keeps its unit for the job to convert, but a number cannot, so it takes that of the other."""
    pair = dict(zip(ACCEPTANCES, [on, off], strict=True))
    for name, other_name in [ACCEPTANCES, ACCEPTANCES[::-1]]:
        value, other = pair[name], pair[other_name]
        if (unit := unit_of(value)) is None or unit.is_equivalent("") or getattr(value, "ndim", None) != 0:
            continue
        if isinstance(other, str | bytes | os.PathLike | list) or hasattr(other, "is_image"):
            raise ValueError(f"give {name} as a plain number in the unit of {other_name}, not in {unit}")
        pair[name] = value.to_value(unit_of(other) or unit)
    return pair


def map_hdus(name: str, value: Any, hdu: str | None = None) -> Any:
    if isinstance(value.data, np.ma.MaskedArray):
        value = type(value)(value.geom, data=numbers(name, value.data)[0], unit=value.unit)
    return value.to_hdulist(hdu=hdu) if hdu else value.to_hdulist()


def dataset_hdus(dataset: Any) -> list[Any]:
    # An on/off dataset has no use for a model of the background, in gammapy either.
    models = getattr(dataset, "models", None) or ()
    if names := [
        model.name for model in models if not is_a(model, "gammapy.modeling.models", "FoVBackgroundModel")
    ]:
        raise ValueError(
            f"the dataset has models ({', '.join(names)}), which skymap does not use, so its map would be no "
            "residual. For the significance of all emission, set dataset.models = None"
        )
    hdus = []
    for name in ["counts", "counts_off", "acceptance", "acceptance_off", "mask_safe", "mask_fit"]:
        if (value := getattr(dataset, name, None)) is not None:
            if not is_a(value, "gammapy.maps", "Map"):
                raise ValueError(f"the dataset's {name} must be a gammapy map, not {type(value).__name__}")
            hdus += map_hdus(name, value, name.upper())
    return hdus


def write_hdus(path: Path, name: str, hdus: Any) -> None:
    fits = sys.modules["astropy.io.fits"]
    fits.HDUList([fits.PrimaryHDU(), *(physical(name, hdu) for hdu in hdus)]).writeto(
        path, output_verify="ignore"
    )


def sizes(value: Any) -> str | None:
    """One radius or several, as numbers in degrees, as text or with astropy units."""
    if (unit := unit_of(value)) is not None:
        wanted, suffix = ("pix", "px") if unit.is_equivalent("pix") else ("deg", "deg")
        return ",".join(f"{size!r}{suffix}" for size in np.ravel(unit.to(wanted, np.asarray(value))).tolist())
    if isinstance(value, list | tuple):
        return ",".join(str(sizes(size)) for size in value)
    return None if value is None else typed(value)
