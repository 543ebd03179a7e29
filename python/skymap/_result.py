"""What the main job found."""

import contextlib
import os
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._report import Report, report

TABLES = (".ecsv", ".csv", ".reg")
FITS = (".fits", ".fit", ".fts", ".gz")


class Result:
    """The maps, the hot spots and the picture. A notebook shows it as that picture.

    Each map that was asked for is an attribute, such as `z_pl`, `z_bi` or `excess`, in the shape of the
    on counts. With several radii they are stacked along a new first axis.
    """

    summary: Report
    """The command's JSON: `peak`, `null`, `trials` and so on."""

    def __init__(self, results: _native.Results, has_picture: bool) -> None:
        self.summary = report(*results.summary())
        self._results: _native.Results | None = results
        self._layers, self._inputs, self._has_picture = results.layers(), results.inputs, has_picture
        self._arrays: dict[str, NDArray[Any]] = {}
        if (pixels := results.pixels()) is not None:
            self._arrays["pixel"] = pixels
        self._names = [*self._arrays, *dict.fromkeys(self._layers)]
        self._files: dict[str, bytes] = {}

    @cached_property
    def maps(self) -> dict[str, NDArray[Any]]:
        """By name. A partial HEALPix map also has `pixel`, the numbers of its pixels."""
        return {name: getattr(self, name) for name in self._names}

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name.startswith("_") or name == "maps":
            raise AttributeError(name)
        if name not in self._names:
            raise AttributeError(f"no map {name!r} among {', '.join(self._names)}; ask for others with maps=")
        # It is a copy, so that changing it changes no file.
        if name not in self._arrays and self._results:
            stack = self._results.read([place for place, own in enumerate(self._layers) if own == name])
            self._arrays[name] = stack if len(stack) > 1 else stack[0]
        return self._arrays[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._names]

    @cached_property
    def _columns(self) -> Any:
        return self._results and self._results.hot_spots()

    @cached_property
    def hot_spots(self) -> Any:
        """All of them as an astropy Table, strongest first."""
        from astropy.table import Column, Table

        columns, (threshold, prominence, note) = self._columns
        meta = {
            "threshold": float(str(np.float32(threshold))),
            "prominence": float(str(np.float32(prominence))),
            "note": note,
        }
        return Table(
            [
                Column(values, name, str if name == "flags" else None, unit=unit or None)
                for name, unit, values in columns
            ],
            meta=meta,
        )

    def _file(self, product: str) -> bytes:
        if product == "picture" and not self._has_picture:
            raise ValueError("there is no picture with plot=False")
        if product in self._files:
            return self._files[product]
        if self._results is None:
            raise ValueError(f"this result has no {product}")
        content = self._results.render(product)
        if product == "picture":
            self._files[product] = content
        return content

    def __getstate__(self) -> dict[str, Any]:
        # The engine's own results cannot be pickled, so all that can be made of them is made now.
        files, _ = {}, (self.maps, self._columns)
        for product in ["maps", "picture", "maxima", ".fits", *TABLES]:
            with contextlib.suppress(ValueError):
                files[product] = self._file(product)
        return vars(self) | {"_results": None, "_files": files}

    def to_hdulist(self) -> Any:
        """The output file as an astropy HDUList."""
        from astropy.io import fits

        return fits.HDUList.fromstring(self._file("maps"))

    def to_gammapy(self, radius_index: int = 0) -> Any:
        """The maps at one of the radii, as gammapy Maps."""
        from astropy.io import fits
        from gammapy.maps import Map, Maps

        count, hdus = max(1, len(self.summary["radii"])), self.to_hdulist()
        if not 0 <= radius_index < count:
            raise ValueError(f"radius_index must be from 0 to {count - 1}")
        header, version = hdus[self._layers[-1]].header, radius_index + 1
        if "CTYPE1" not in header and "HPX_REG" not in header and header.get("INDXSCHM") != "IMPLICIT":
            raise ValueError(
                "gammapy needs an image with a WCS, or a HEALPix sky that is whole or has HPX_REG"
            )
        # gammapy takes the first HDU of a name.
        own = fits.HDUList([hdu for hdu in hdus if hdu.header.get("EXTVER", version) == version])
        names = dict.fromkeys(self._layers)
        maps = {name: Map.from_hdulist(own, hdu=name.upper()) for name in names}
        for one in maps.values():
            one.data = one.data.astype(one.data.dtype.newbyteorder("="))
        return Maps(**maps)

    def write(
        self,
        path: str | os.PathLike[str],
        overwrite: bool = False,
        *,
        content: Literal["maps", "hot_spots", "maxima"] | None = None,
    ) -> None:
        """Writes the picture as .png, the hot spots as .ecsv, .csv or .reg, or the maps as .fits(.gz).

        With `content`, a FITS file gets the hot spots or the null skies' maxima in place of the maps.
        """
        suffix = os.path.splitext(path)[1].lower()
        if suffix not in (*FITS, *TABLES, ".png"):
            raise ValueError(
                f"{os.fspath(path)}: the name must end in .fits, .fits.gz, .png, .ecsv, .csv or .reg"
            )
        products: dict[str | None, str] = {None: "picture"}
        if suffix in FITS:
            products = {None: "maps", "maps": "maps", "hot_spots": ".fits", "maxima": "maxima"}
        elif suffix in TABLES:
            products = {None: suffix, "hot_spots": suffix}
        if content not in products:
            raise ValueError(f"{os.fspath(path)}: a {suffix} file cannot hold content={content!r}")
        _native.write_file(path, self._file(products[content]), overwrite, self._inputs)

    def _repr_png_(self) -> bytes | None:
        return self._file("picture") if self._has_picture else None

    def __repr__(self) -> str:
        return str(self.summary)
