"""What the main job found."""

import os
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._command import Report


class Result:
    """The maps, the hot spots and the picture. A notebook shows it as that picture.

    Each map that was asked for is an attribute, such as `z_pl`, `z_bi` or `excess`, in the shape of the
    on counts. With several radii they are stacked along a new first axis.
    """

    summary: Report
    """The command's JSON: `peak`, `null`, `trials` and so on."""

    def __init__(
        self,
        summary: Report,
        output: str | os.PathLike[str],
        table: str,
        picture: bytes | None,
        inputs: list[str],
    ) -> None:
        self.summary = summary
        self._file, self._layers = _native.read_output(output)
        self._table, self._picture, self._inputs = table, picture, inputs

    @cached_property
    def maps(self) -> dict[str, NDArray[Any]]:
        """By name. A partial HEALPix map also has `pixel`, the numbers of its pixels."""
        by_name: dict[str, list[NDArray[Any]]] = {}
        for layer in self._layers:
            stored = np.ndarray(layer["shape"], layer["dtype"], self._file, layer["offset"], layer["strides"])
            by_name.setdefault(layer["name"], []).append(stored)
        stacks = {name: np.array(own, own[0].dtype.newbyteorder("=")) for name, own in by_name.items()}
        return {name: stack if len(stack) > 1 else stack[0] for name, stack in stacks.items()}

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name.startswith("_") or name == "maps":
            raise AttributeError(name)
        if name not in self.maps:
            raise AttributeError(f"no map {name!r} among {', '.join(self.maps)}; ask for others with maps=")
        return self.maps[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *{layer["name"] for layer in self._layers}]

    @cached_property
    def hot_spots(self) -> Any:
        """All of them as an astropy Table, strongest first."""
        from astropy.table import Table

        table = Table.read(self._table.splitlines(), format="ascii.ecsv")
        # astropy takes empty text for a missing value.
        table["flags"] = np.ma.filled(table["flags"], "")
        return table

    def to_hdulist(self) -> Any:
        """The output file as an astropy HDUList."""
        from astropy.io import fits

        return fits.HDUList.fromstring(self._file)

    def to_gammapy(self, radius_index: int = 0) -> Any:
        """The maps at one of the radii, as gammapy Maps."""
        from astropy.io import fits
        from gammapy.maps import Map, Maps

        count, hdus = max(1, len(self.summary["radii"])), self.to_hdulist()
        if not 0 <= radius_index < count:
            raise ValueError(f"radius_index must be from 0 to {count - 1}")
        header, version = hdus[self._layers[-1]["name"]].header, radius_index + 1
        if "CTYPE1" not in header and "HPX_REG" not in header and header.get("INDXSCHM") != "IMPLICIT":
            raise ValueError(
                "gammapy needs an image with a WCS, or a HEALPix sky that is whole or has HPX_REG"
            )
        # gammapy takes the first HDU of a name.
        own = fits.HDUList([hdu for hdu in hdus if hdu.header.get("EXTVER", version) == version])
        names = dict.fromkeys(layer["name"] for layer in self._layers if layer["name"] != "pixel")
        maps = {name: Map.from_hdulist(own, hdu=name.upper()) for name in names}
        for one in maps.values():
            one.data = one.data.astype(one.data.dtype.newbyteorder("="))
        return Maps(**maps)

    def write(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Writes the picture to a .png, the hot spots to an .ecsv, or the maps to a .fits or .fits.gz."""
        suffix = os.path.splitext(path)[1].lower()
        if suffix not in (".png", ".ecsv", ".fits", ".fit", ".fts", ".gz"):
            raise ValueError(f"{os.fspath(path)}: the name must end in .fits, .fits.gz, .png or .ecsv")
        content = {".png": self._picture, ".ecsv": self._table.encode()}.get(suffix, self._file)
        if content is None:
            raise ValueError("there is no picture with plot=False")
        _native.write_file(path, content, overwrite, self._inputs)

    def _repr_png_(self) -> bytes | None:
        return self._picture

    def __repr__(self) -> str:
        return str(self.summary)
