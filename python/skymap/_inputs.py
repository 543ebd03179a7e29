"""What users give as maps and sizes, in the forms that the engine takes."""

import contextlib
import os
import sys
from typing import Any

import numpy as np

from . import _native
from ._arrays import is_a, numbers, refuse_other_objects, unit_of
from ._astropy import card, coordinates
from ._memory import MemoryFile

COUNTS = ("on", "off", "background")
ACCEPTANCES = ("acceptance_on", "acceptance_off")
FACTORS = ("alpha", "tau", *ACCEPTANCES)
MAPS = ("dataset", *COUNTS, *FACTORS, "mask", "exclusion")

# A file's name, an HDU and a column.
Spec = tuple[str, str | None, str | None]


class Inputs:
    """Each map's keyword as a number or a `Spec`, and the files in memory that those name."""

    def __init__(self, maps: dict[str, Any], wcs: Any, healpix: str | None, has_ring: bool) -> None:
        if healpix not in (None, "ring", "nested") or (healpix and wcs is not None):
            raise ValueError('healpix= is "ring" or "nested", and does not go with wcs=')
        self.wcs, self.healpix, self.has_arrays = wcs, healpix, False
        self.files: dict[str, MemoryFile] = {}
        is_alone = not has_ring and all(maps[name] is None for name in ("off", "background", *FACTORS))
        is_file = is_path(maps["on"]) or is_a(maps["on"], "astropy.io.fits", "HDUList")
        if maps["dataset"] is None and (
            is_a(maps["on"], "gammapy.datasets", "Dataset") or (is_alone and is_file)
        ):
            maps = maps | {"on": None, "dataset": maps["on"]}
        # What plain arrays are broadcast to, and lie on, as far as the on counts say.
        on = getattr(maps["dataset"], "counts", maps["on"])
        self.geom = on.geom if is_a(on, "gammapy.maps", "Map") else None
        self.shape: tuple[int, ...] = getattr(self.geom, "data_shape", None) or getattr(on, "shape", ())
        maps = maps | in_one_unit(*(maps[name] for name in ACCEPTANCES))
        self.keywords = {name: self.add(name, value) for name, value in maps.items() if value is not None}
        if not self.has_arrays and (wcs is not None or healpix):
            raise ValueError("wcs= and healpix= describe plain arrays, and no map is one")

    def add(self, name: str, value: Any) -> Spec | float:
        if is_path(value):
            if name in FACTORS and isinstance(value, str):
                with contextlib.suppress(ValueError):
                    return float(value)
            return (
                (os.fsdecode(value), None, None)
                if name == "dataset"
                else _native.split_map(os.fsdecode(value))
            )
        file, hdu = MemoryFile(), None
        if is_a(value, "astropy.io.fits", "HDUList"):
            for part in value:
                file.add_hdu(name, part)
        elif name == "dataset":
            add_dataset(file, value)
        elif is_a(value, "gammapy.maps", "Map"):
            file.add_map(name, value)
        elif hasattr(value, "is_image"):
            file.add_hdu(name, value)
            # The user has chosen this HDU, whatever its name.
            hdu = "1"
        elif (array := numbers(name, value)[0]).ndim == 0 and name in FACTORS:
            return float(array)
        else:
            self.add_array(file, name, array, value)
        self.files[f"<{name}>"] = file
        return f"<{name}>", hdu, None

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


def add_dataset(file: MemoryFile, dataset: Any) -> None:
    if not is_a(dataset, "gammapy.datasets", "Dataset"):
        refuse_other_objects("dataset", dataset)
    if not is_a(dataset, "gammapy.datasets", "MapDatasetOnOff"):
        hint = ". For a ring background give its counts as on=, its background as acceptance_on=, and ring="
        raise ValueError(
            f"a dataset must be a gammapy MapDatasetOnOff or its file, not a {type(dataset).__name__}"
            + (hint if is_a(dataset, "gammapy.datasets", "MapDataset") else "")
        )
    # An on/off dataset has no use for a model of the background, in gammapy either.
    models = getattr(dataset, "models", None) or ()
    if names := [
        model.name for model in models if not is_a(model, "gammapy.modeling.models", "FoVBackgroundModel")
    ]:
        raise ValueError(
            f"the dataset has models ({', '.join(names)}), which skymap does not use, so its map would be no "
            "residual. For the significance of all emission, set dataset.models = None"
        )
    for name in ["counts", "counts_off", "acceptance", "acceptance_off", "mask_safe", "mask_fit"]:
        if (value := getattr(dataset, name, None)) is not None:
            if not is_a(value, "gammapy.maps", "Map"):
                raise ValueError(f"the dataset's {name} must be a gammapy map, not {type(value).__name__}")
            file.add_map(name, value, name.upper())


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
