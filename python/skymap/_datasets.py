"""The maps that skymap takes from gammapy's datasets."""

import sys
from typing import Any

from ._arrays import is_a


def each_dataset(value: Any) -> list[Any]:
    is_several = type(value) in (list, tuple) or is_a(value, "gammapy.datasets", "Datasets")
    datasets = list(value) if is_several else [] if value is None else [value]
    if is_several and not datasets:
        raise ValueError("dataset= is empty")
    if len({id(dataset) for dataset in datasets}) < len(datasets):
        raise ValueError("a dataset is given twice, which would count its events twice")
    return datasets


def dataset_maps(dataset: Any, has_ring: bool) -> dict[str, Any]:
    """By the names of their HDUs."""
    if not is_a(dataset, "gammapy.datasets", "MapDataset"):
        raise ValueError(
            f"a dataset must be a gammapy MapDataset or MapDatasetOnOff, not a {type(dataset).__name__}"
        )
    maps = {name: getattr(dataset, name) for name in ["counts", "mask_safe", "mask_fit"]}
    # An on/off dataset has no use for a model of the background, in gammapy either.
    sources = [
        model.name
        for model in dataset.models or ()
        if not is_a(model, "gammapy.modeling.models", "FoVBackgroundModel")
    ]
    is_on_off = is_a(dataset, "gammapy.datasets", "MapDatasetOnOff")
    if sources and (is_on_off or has_ring):
        raise ValueError(
            f"the dataset has models ({', '.join(sources)}), which skymap does not use with off counts or "
            "a ring, so its map would be no residual. For the significance of all emission, set "
            "dataset.models = None"
        )
    if is_on_off:
        maps |= {name: getattr(dataset, name) for name in ["counts_off", "acceptance", "acceptance_off"]}
    else:
        maps["background"] = dataset.npred() if dataset.models else dataset.background
    maps["exposure"] = dataset.exposure
    maps |= {name: irf_map(getattr(dataset, name), name) for name in ["edisp", "psf"]}
    for name, value in maps.items():
        if value is not None and not is_a(value, "gammapy.maps", "Map"):
            raise ValueError(f"the dataset's {name} must be a gammapy map, not {type(value).__name__}")
    return {name: value for name, value in maps.items() if value is not None}


def irf_map(irf: Any, name: str) -> Any:
    """Any other form of IRF becomes a map with no axes, which fails a job only if that asks for fluxes."""
    if irf is None or hasattr(irf, f"{name}_map"):
        return getattr(irf, f"{name}_map", None)
    return sys.modules["gammapy.maps"].Map.create(npix=1)
