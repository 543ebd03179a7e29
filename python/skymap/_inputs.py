"""What users give as maps and sizes, in the forms that the engine takes."""

import contextlib
import os
import sys
from typing import Any

import numpy as np

from . import _native
from ._arrays import is_a, numbers, unit_of
from ._astropy import card, coordinates
from ._datasets import dataset_maps, each_dataset
from ._memory import MemoryFile
from ._regions import as_text

COUNTS = ("on", "off", "background", "model")
ACCEPTANCES = ("acceptance_on", "acceptance_off")
FACTORS = ("alpha", "tau", *ACCEPTANCES)
MAPS = ("dataset", *COUNTS, *FACTORS, "mask", "exclusion", "exposure", "psf", "like")

# A file's name, an HDU and a column.
Spec = tuple[str, str | None, str | None]


class Inputs:
    """Each map's keyword as a number or a `Spec`, and the files in memory that those name."""

    def __init__(self, maps: dict[str, Any], wcs: Any, healpix: str | None, has_ring: bool) -> None:
        if healpix not in (None, "ring", "nested") or (healpix and wcs is not None):
            raise ValueError('healpix= is "ring" or "nested", and does not go with wcs=')
        self.wcs, self.healpix, self.has_arrays = wcs, healpix, False
        self.files: dict[str, MemoryFile] = {}
        if maps["dataset"] is None and is_dataset(maps, has_ring):
            maps = maps | {"on": None, "dataset": maps["on"]}
        datasets, maps = each_dataset(maps["dataset"]), maps | {"dataset": None}
        # What plain arrays are broadcast to, and lie on, as far as the on counts say.
        on: Any = getattr(datasets[0], "counts", None) if datasets else maps["on"]
        self.geom = on.geom if is_a(on, "gammapy.maps", "Map") else None
        self.shape: tuple[int, ...] = getattr(self.geom, "data_shape", None) or getattr(on, "shape", ())
        maps = maps | in_one_unit(*(maps[name] for name in ACCEPTANCES))
        self.keywords: dict[str, Any] = {
            name: self.add(name, value) for name, value in maps.items() if value is not None
        }
        names = [f"<dataset {number}>" for number in range(1, len(datasets) + 1)]
        self.keywords["dataset"] = [
            self.add_dataset(name if len(datasets) > 1 else "<dataset>", dataset, has_ring)
            for name, dataset in zip(names, datasets, strict=True)
        ]
        if not self.has_arrays and (wcs is not None or healpix):
            raise ValueError("wcs= and healpix= describe plain arrays, and no map is one")

    def add(self, name: str, value: Any) -> Spec | float | list[Any]:
        if is_path(value):
            if name in FACTORS and isinstance(value, str):
                with contextlib.suppress(ValueError):
                    return float(value)
            return _native.split_map(os.fsdecode(value))
        if name == "exclusion" and (listed := as_text(value)):
            self.files[f"<exclusion>.{listed[0]}"] = MemoryFile(listed[1].encode())
            return f"<exclusion>.{listed[0]}", None, None
        file, hdu = MemoryFile(), None
        value = getattr(value, "psf_kernel_map", value)
        if name == "like" and is_a(value, "gammapy.maps", "Geom"):
            value = sys.modules["gammapy.maps"].Map.from_geom(value)
        if is_a(value, "gammapy.irf", "PSFMap"):
            file.add_map(name, value.psf_map, "PSF")
        elif is_a(value, "astropy.io.fits", "HDUList"):
            for part in value:
                file.add_hdu(name, part)
        elif is_a(value, "gammapy.maps", "Map"):
            file.add_map(name, value)
        elif hasattr(value, "is_image"):
            file.add_hdu(name, value)
            # The user has chosen this HDU, whatever its name.
            hdu = "1"
        elif (array := numbers(name, value)[0]).ndim == 0 and name in (*FACTORS, "psf"):
            return sizes(value) if name == "psf" else float(array)
        elif name == "psf":
            file.add_image("", array, array.shape)
        else:
            self.add_array(file, name, array, value)
        self.files[f"<{name}>"] = file
        return f"<{name}>", hdu, None

    def add_dataset(self, name: str, dataset: Any, has_ring: bool) -> str:
        if is_path(dataset):
            return os.fsdecode(dataset)
        file = self.files[name] = MemoryFile()
        if is_a(dataset, "astropy.io.fits", "HDUList"):
            for part in dataset:
                file.add_hdu("dataset", part)
        else:
            for part, value in dataset_maps(dataset, has_ring).items():
                file.add_map(part, value, part.upper())
        return name

    def add_array(self, file: MemoryFile, name: str, array: Any, original: Any) -> None:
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
                self.geom, data=np.broadcast_to(array, shape).astype(float), unit=unit or ""
            )
            return file.add_map(name, like_on)

        wcs = getattr(original, "wcs", None) if self.wcs is None else self.wcs
        cards = card("BUNIT", unit.to_string("fits")) if unit else ""
        cards += "" if wcs is None else coordinates(wcs, shape)
        if self.healpix:
            if len(shape) != 1 or 12 * round((shape[0] / 12) ** 0.5) ** 2 != shape[0]:
                raise ValueError(
                    f"{name}= must be 1-D with 12 NSIDE² values for HEALPix, not of shape {shape}"
                )
            cards += card("ORDERING", self.healpix)
        self.has_arrays = True
        return file.add_image(cards, array, shape)


def is_path(value: Any) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


def in_one_unit(on: Any, off: Any) -> dict[str, Any]:
    """A map keeps its unit for the job to convert, but a number cannot, so it takes that of the other."""
    pair = dict(zip(ACCEPTANCES, [on, off], strict=True))
    for name, other_name in [ACCEPTANCES, ACCEPTANCES[::-1]]:
        value, other = pair[name], pair[other_name]
        if (unit := unit_of(value)) is None or unit.is_equivalent("") or getattr(value, "ndim", None) != 0:
            continue
        if isinstance(other, str | bytes | os.PathLike | list) or hasattr(other, "is_image"):
            raise ValueError(f"give {name}= as a plain number in the unit of {other_name}=, not in {unit}")
        pair[name] = value.to_value(unit_of(other) or unit)
    return pair


def is_dataset(maps: dict[str, Any], has_ring: bool) -> bool:
    """Whether `on` is a dataset or several. A file is one if nothing else says what the background is."""
    on = maps["on"]
    first = on[0] if type(on) in (list, tuple) and on else on
    is_file = is_path(first) or is_a(first, "astropy.io.fits", "HDUList")
    is_alone = all(maps[name] is None for name in (*COUNTS[1:], *FACTORS))
    is_dataset_file = is_file and (first is not on or (is_alone and not has_ring))
    return is_dataset_file or is_a(first, "gammapy.datasets", "Dataset", "Datasets")


def energies(value: Any) -> Any:
    """A pair of quantities as the command's text."""
    if value is None or isinstance(value, str):
        return value
    try:
        low, high = ("" if end is None else f"{end.to_value('TeV')}TeV" for end in value)
    except (AttributeError, TypeError, ValueError):
        raise ValueError(f"energy= must be two energies with units, not {value!r}") from None
    return f"{low}:{high}"


def sizes(value: Any) -> list[Any]:
    """Each is text, or a number and whether that is in pixels and not in degrees."""
    if (unit := unit_of(value)) is not None:
        in_pixels = unit.is_equivalent("pix")
        converted = np.ravel(unit.to("pix" if in_pixels else "deg", np.asarray(value)))
        return [(size, in_pixels) for size in converted.tolist()]
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple | range):
        return [size for part in value for size in sizes(part)]
    return [(value, False) if isinstance(value, int | float) else value]
