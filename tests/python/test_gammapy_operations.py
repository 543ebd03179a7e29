"""Simulated skies with one known source, through every gammapy operation that gives an on/off dataset."""

import astropy.units as u
import numpy as np
import pytest
from astropy.table import Table
from astropy.time import Time
from gammapy.data import EventList, Observation
from gammapy.datasets import MapDataset, MapDatasetOnOff
from gammapy.makers import PhaseBackgroundMaker, RingBackgroundMaker
from gammapy.maps import Map, MapAxis, WcsGeom
from gammapy.modeling.models import SkyModel
from skymap import significance

pytestmark = [
    pytest.mark.filterwarnings("error::skymap.SkymapWarning"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]

AXIS = MapAxis.from_energy_bounds(1, 100, 4, unit="TeV")
GEOM = WcsGeom.create(skydir=(83.6, 22), npix=(180, 160), binsz=0.02, proj="TAN", axes=[AXIS])
Y, X = np.mgrid[:160, :180]
OFFSET = np.hypot(X - 89.5, Y - 79.5)
SPECTRUM = np.array([0.8, 0.15, 0.04, 0.01])[:, None, None]
SHAPE = np.exp(-(OFFSET**2) / (2 * np.array([60, 70, 80, 90])[:, None, None] ** 2))
# The lowest band ends early, and the second has a hole.
MASK = np.array([OFFSET < 65, np.hypot(X - 50, Y - 50) > 6, OFFSET >= 0, OFFSET >= 0])
# The background in a pixel at the centre.
LEVELS = {"sparse": 0.15, "dense": 30.0}


def cube(data):
    return Map.from_geom(GEOM, data=np.broadcast_to(data, GEOM.data_shape).copy())


def signal(level):
    """In each band. It lies within two pixels of the centre."""
    return 12 * np.sqrt(81 * level) * np.full((4, 1, 1), 0.25) + 12


def on_counts(random, level):
    source = (OFFSET < 1) / 4 * signal(level)
    return random.poisson(level * SPECTRUM * SHAPE + source).astype(float)


def plain(random, level):
    alpha = np.array([0.2, 0.25, 0.15, 0.3])[:, None, None] * (1 + X / 360)
    off = random.poisson(level * SPECTRUM * SHAPE / alpha).astype(float)
    parts = {
        "counts": on_counts(random, level),
        "counts_off": off,
        "acceptance": 1.0,
        "acceptance_off": 1 / alpha,
    }
    return MapDatasetOnOff(**{name: cube(data) for name, data in parts.items()}, mask_safe=cube(MASK))


def phase(random, level):
    counts = np.array([on_counts(random, level), random.poisson(2 * level * SPECTRUM * SHAPE)]).astype(int)
    is_off, band, y, x = (np.repeat(index, counts.ravel()) for index in np.indices(counts.shape))
    ra, dec, energy = GEOM.pix_to_coord((x, y, band))
    events = {"RA": ra, "DEC": dec, "ENERGY": energy, "PHASE": np.where(is_off, 0.7, 0.1)}
    events["TIME"] = Time(np.full(len(x), 55_000.0), format="mjd")
    observation = Observation(events=EventList(Table(events)))
    dataset = MapDataset(counts=cube(0.0), mask_safe=cube(MASK))
    return PhaseBackgroundMaker((0, 0.2), (0.5, 0.9)).run(dataset, observation)


def ring(random, level):
    """The model of the background has its shape, but the wrong spectrum."""
    model = SHAPE * SPECTRUM * np.array([1, 1.5, 2, 3])[:, None, None]
    dataset = MapDataset(counts=cube(on_counts(random, level)), background=cube(model), mask_safe=cube(MASK))
    usable = Map.from_geom(GEOM.to_image(), data=OFFSET > 8)
    return RingBackgroundMaker("0.4 deg", "0.3 deg", exclusion_mask=usable).run(dataset)


def level_ring(random, level):
    """The same alpha, as datasets that are put together by hand have it."""
    dataset = ring(random, level)
    dataset.acceptance, dataset.acceptance_off = cube(1.0), dataset.acceptance_off / dataset.acceptance
    return dataset


def stack(make):
    first, second = make().to_masked(), make()
    second.mask_safe.data[:, :, :40] = False
    first.stack(second)
    return first


def pad(make):
    """gammapy pads no on/off dataset, only its maps."""
    dataset = make()
    names = ["counts", "counts_off", "acceptance", "acceptance_off", "mask_safe"]
    return MapDatasetOnOff(**{name: getattr(dataset, name).pad(7, mode="constant") for name in names})


COARSE = MapAxis.from_energy_edges([1, 10, 100] * u.TeV)
# Each with the share of the source's counts that it keeps.
OPERATIONS = {
    "none": (lambda make: make(), 1),
    "stack": (stack, 2),
    "cutout": (lambda make: make().cutout(GEOM.center_skydir, (3.0, 2.6) * u.deg), 1),
    "pad": (pad, 1),
    "downsample": (lambda make: make().downsample(2), 1),
    "downsample_energy": (lambda make: make().downsample(2, axis_name="energy"), 1),
    "resample": (lambda make: make().resample_energy_axis(COARSE), 1),
    "slice": (lambda make: make().slice_by_idx({"energy": slice(0, 3)}), 0.75),
    "to_image": (lambda make: make().to_image(), 1),
    "to_masked": (lambda make: make().to_masked(), 1),
    "stack_to_image": (lambda make: stack(make).to_image(), 2),
}


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("background", [plain, phase, ring, level_ring])
def test_the_source_is_found_and_nothing_else(background, level, operation):
    random, (operate, share) = np.random.default_rng(1), OPERATIONS[operation]
    dataset = operate(lambda: background(random, LEVELS[level]))
    off_pixels = "ring" if background in (ring, level_ring) else "independent"
    options = {"radius": 0.1, "off_pixels": off_pixels, "sum_planes": True, "plot": False}
    by_hand = {"alpha": dataset.alpha, "mask": dataset.mask_safe}
    # A map of alpha does not tell a faint corner with no off counts from one outside the field of view.
    for result, share_with_data in [
        (significance(dataset, maps="all", **options), 0.999),
        (significance(dataset.counts, dataset.counts_off, **by_hand, maps="all", **options), 0.98),
    ]:
        null, [spot] = result.summary["null"], result.hot_spots
        assert np.hypot(spot["ra"] - 83.6, spot["dec"] - 22) < 0.11
        assert spot["flags"] == ""
        assert abs(null["mean"] - null["expected_mean"]) < 0.15
        assert abs(null["std"] - 1) < 0.1

        excess, error = (np.squeeze(values) for values in (result.excess, result.err_hi))
        centre = tuple(length // 2 for length in excess.shape)
        assert abs(excess[centre] - share * signal(LEVELS[level]).sum()) < 3.5 * error[centre]
        assert np.sum(np.isfinite(excess)) >= share_with_data * dataset.mask_safe.data.any(axis=0).sum()


def test_an_image_gives_what_its_cube_does():
    dataset = phase(np.random.default_rng(1), LEVELS["sparse"])
    options = {"radius": 0.1, "off_pixels": "independent", "sum_planes": True, "plot": False}
    assert np.allclose(
        significance(dataset.to_image(), **options).z_pl, significance(dataset, **options).z_pl, atol=1e-5
    )


def test_models_are_refused():
    dataset = plain(np.random.default_rng(1), 1.0)
    dataset.models = [SkyModel.create("pl", "point", name="crab")]
    with pytest.raises(ValueError, match=r"models \(crab\), which skymap does not use"):
        significance(dataset)


def test_the_wcs_of_a_map_that_was_read(tmp_path):
    dataset = plain(np.random.default_rng(1), 30.0).to_image()
    corner = dataset.counts.sum_over_axes(keepdims=False).cutout(
        GEOM.center_skydir.spherical_offsets_by(*[0.2 * u.deg] * 2), (2, 1) * u.deg
    )
    corner.write(tmp_path / "on.fits")
    on = Map.read(tmp_path / "on.fits")
    on.data[:] = np.random.default_rng(1).poisson(1, on.data.shape)
    on.data[10, 70] = 100
    peaks = [
        significance(counts, on.data * 0 + 500, 0.002, wcs=wcs).summary["peak"]
        for counts, wcs in [(on, None), (on.data, on.geom.wcs)]
    ]
    assert peaks[0] == peaks[1]
