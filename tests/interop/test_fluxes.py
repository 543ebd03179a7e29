"""Fluxes against gammapy's, and against sources whose photons are thrown one by one."""

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import Table
from gammapy.datasets import MapDataset, MapDatasetOnOff
from gammapy.estimators import ExcessMapEstimator
from gammapy.irf import EDispMap, PSFMap
from gammapy.maps import HpxGeom, Map, MapAxis, WcsGeom
from gammapy.modeling.models import PointSpatialModel, PowerLawSpectralModel, SkyModel
from scipy import special
from skymap import significance

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:the background check")
FERMI, HAWC = "fermi_gc/fermi-3fhl-gc.fits.gz", ["hawc/nHit-8.fits.gz", "hawc/nHit-9.fits.gz"]
FLUXES = ["flux", "flux_err", "flux_ul", "sensitivity"]
ENERGY = MapAxis.from_energy_bounds(1, 100, 2, unit="TeV")
TRUE_ENERGY = ENERGY.copy(name="energy_true")


def power_law(index, flux, edges):
    spectrum = PowerLawSpectralModel(index=index)
    spectrum.amplitude.value *= flux / spectrum.integral(*edges[[0, -1]]).to_value("cm-2 s-1")
    return spectrum


def with_source(dataset, x, y, spectrum):
    """The counts that gammapy expects."""
    position = SkyCoord.from_pixel(x, y, dataset.counts.geom.wcs)
    dataset.models = [SkyModel(spectrum, PointSpatialModel.from_position(position))]
    dataset.counts, dataset.models = dataset.npred(), None
    return dataset


@pytest.mark.parametrize("backend", ["gpu", "cpu", "reference"])
@pytest.mark.parametrize("kind", ["model", "on_off"])
def test_all_four_maps_are_gammapys(maps, backend, kind):
    """gammapy does not allow for the PSF."""
    whole = MapDataset.read(maps / FERMI)
    dataset = whole.cutout(whole.counts.geom.center_skydir, 0.7 * u.deg)
    dataset.psf = None
    options = {}
    if kind == "on_off":
        off = Map.from_geom(
            dataset.counts.geom, data=np.random.default_rng(1).poisson(5 * dataset.background.data)
        )
        dataset = MapDatasetOnOff.from_map_dataset(
            dataset, acceptance=1.0, acceptance_off=5.0, counts_off=off
        )
        options = {"off_pixels": "independent"}
    estimator = ExcessMapEstimator(
        2.1 * 0.05 * u.deg,
        selection_optional=["ul", "sensitivity"],
        spectral_model=PowerLawSpectralModel(index=2.4),
        correlate_off=True,
        gamma_min_sensitivity=0,
        bkg_syst_fraction_sensitivity=0,
    )
    expected = estimator.run(dataset)
    found = significance(
        dataset, radius="2.1px", sum_planes=True, index=2.4, maps=FLUXES, backend=backend, **options
    )
    for name in FLUXES:
        theirs = (
            expected["flux_sensitivity" if name == "sensitivity" else name].quantity[0].to_value("cm-2 s-1")
        )
        assert theirs.size > 150
        np.testing.assert_allclose(getattr(found, name), theirs, rtol=1e-3, atol=1e-15, err_msg=name)


@pytest.mark.parametrize(
    ("names", "radius", "index"), [([FERMI], 0.1, 2), ([FERMI], 0.4, 2.7), (HAWC, 0.2, 2.6)]
)
def test_a_source_of_gammapys_comes_back(maps, names, radius, index):
    datasets = [MapDataset.read(maps / name) for name in names]
    spectrum = power_law(index, 1e-9, datasets[0].counts.geom.axes[0].edges)
    datasets = [with_source(dataset, 70, 60, spectrum) for dataset in datasets]
    with pytest.warns(UserWarning, match="not whole"):
        found = significance(datasets, radius=radius, sum_planes=True, index=index, maps="flux")
    assert found.summary["fluxes"] == {"index": index, "dispersion": True, "psf": True}
    assert found.flux[60, 70] == pytest.approx(1e-9, rel=0.02)


def test_files_objects_maps_and_tables_agree(skymap, maps):
    paths = [maps / name for name in [FERMI, *HAWC]]
    for files in [paths[:1], paths[1:]]:
        options = [
            "--radius",
            "0.1,0.3",
            "--sum-planes",
            "--sources",
            "spots.fits",
            "--sources",
            "spots.ecsv",
        ]
        output = skymap("--dataset", *files, "--maps", "all", *options)
        found = significance(
            [MapDataset.read(path) for path in files], radius=[0.1, 0.3], sum_planes=True, maps="all"
        )
        assert found.to_gammapy()["flux"].unit == "cm-2 s-1"
        for name in FLUXES:
            written = np.array([fits.getdata(output, name, version) for version in [1, 2]])
            np.testing.assert_allclose(getattr(found, name), written, rtol=1e-5)
            for table in [Table.read("spots.fits"), Table.read("spots.ecsv"), found.hot_spots]:
                at_spots = written[(table["radius"] > 0.2).astype(int), table["y"], table["x"]]
                np.testing.assert_allclose(table[name].quantity.to_value("cm-2 s-1"), at_spots, rtol=1e-5)


def test_stacked_runs_at_the_edge_of_one():
    """Each run predicts its own counts, so the PSF's tail is cut where a run's mask ends."""
    geom = WcsGeom.create(npix=40, binsz=0.05, axes=[ENERGY])
    stacked, runs = MapDataset.create(geom, energy_axis_true=TRUE_ENERGY), []
    for first_column in [0, 19]:
        run = MapDataset.create(geom, energy_axis_true=TRUE_ENERGY)
        run.exposure.data += 1e8
        run.background.data += 1
        run.mask_safe.data[..., first_column:], run.psf = True, gaussian_psf(np.array([0.1, 0.07]))
        runs.append(with_source(run, 20, 20, power_law(2, 1e-9, ENERGY.edges)))
    for name in ["counts", "background", "exposure"]:
        getattr(stacked, name).data = sum(getattr(run, name).data * run.mask_safe.data for run in runs)
    stacked.mask_safe, stacked.psf = None, runs[0].psf
    for given in [stacked, runs]:
        with pytest.warns(UserWarning, match="not whole"):
            found = significance(given, radius=0.3, sum_planes=True, maps="flux")
        assert found.flux[20, 20] == pytest.approx(1e-9, rel=0.01)


def test_the_exposures_of_phases_are_not_added_up():
    phases = MapAxis.from_bounds(0, 1, 4, name="phase")
    dataset = MapDataset.create(WcsGeom.create(npix=5, axes=[ENERGY, phases]))
    dataset.exposure.data += 1
    with pytest.raises(ValueError, match="cannot be added up"):
        significance(dataset, sum_planes=True, maps="flux")


def test_a_dispersion_by_migra():
    geom = WcsGeom.create(npix=40, binsz=0.05, axes=[MapAxis.from_energy_bounds(1, 10, 4, unit="TeV")])
    true = MapAxis.from_energy_bounds(0.3, 30, 40, unit="TeV", name="energy_true")
    migra = MapAxis.from_bounds(0.2, 3, 140, node_type="edges", name="migra")
    dataset = MapDataset.create(geom, energy_axis_true=true, migra_axis=migra)
    dataset.exposure.data += 1e10 * true.center.value[:, None, None] ** 0.5
    dataset.background.data += 1
    dataset.mask_safe.data[:], dataset.psf = True, None
    biased = np.exp(-0.5 * ((migra.center.value - 1.2) / 0.2) ** 2) / (0.2 * np.sqrt(2 * np.pi))
    dataset.edisp.edisp_map.data[:] = biased[:, None, None]
    assert isinstance(dataset.edisp, EDispMap)
    with_source(dataset, 20, 20, power_law(2.5, 1e-10, geom.axes[0].edges))
    with pytest.warns(UserWarning, match="not whole"):
        found = significance(dataset, radius=0.2, sum_planes=True, index=2.5, maps="flux")
    assert found.flux[20, 20] == pytest.approx(1e-10, rel=0.01)


def gaussian_psf(sigma, geom=None):
    """`sigma` is in degrees, by energy and perhaps by place."""
    rad = MapAxis.from_edges(np.linspace(0, 6 * np.max(sigma), 301), unit="deg", name="rad")
    if geom is None:
        return PSFMap.from_gauss(TRUE_ENERGY, rad, sigma * u.deg)
    within = -np.expm1(-0.5 * (rad.edges.value[:, None, None] / sigma[:, None]) ** 2)
    density = np.diff(within, axis=1) / (np.pi * np.diff(rad.edges.value**2))[:, None, None]
    return PSFMap(Map.from_geom(geom.to_cube([rad, TRUE_ENERGY]), data=density, unit="deg-2"))


def thrown(geom, sources, psf, mask=None):
    """Each source is a place and its widths. It gives a million photons, which is a flux of 1e-6."""
    geom, random = geom.to_cube([ENERGY]), np.random.default_rng(1)
    counts = Map.from_geom(geom, dtype=float)
    for position, sigmas in sources:
        for energy, sigma, photons in zip(ENERGY.center, sigmas, [909_091, 90_909], strict=True):
            offsets = random.rayleigh(sigma, photons) * u.deg
            places = position.directional_offset_by(random.uniform(0, 360, photons) * u.deg, offsets)
            counts.fill_by_coord({"skycoord": places, "energy": np.repeat(energy, photons)})
    background = Map.from_geom(geom, data=1e-3)
    exposure = Map.from_geom(geom.to_image().to_cube([TRUE_ENERGY]), data=1e8, unit="m2 s")
    mask = None if mask is None else Map.from_geom(geom, data=mask)
    return MapDataset(counts=counts, background=background, exposure=exposure, psf=psf, mask_safe=mask)


SKIES = {
    "small": (WcsGeom.create(npix=60, binsz=1, proj="TAN", skydir=(83, 22)), (30, 30)),
    "corner": (WcsGeom.create(npix=(50, 40), binsz=0.1, proj="TAN"), (0, 39)),
    "far north": (WcsGeom.create(binsz=1, proj="CAR"), (100, 160)),
    "seam": (WcsGeom.create(binsz=1, proj="CAR"), (0, 60)),
    "sheared": (WcsGeom.create(binsz=1, proj="AIT"), (90, 130)),
    "mollweide": (WcsGeom.create(binsz=1, proj="MOL"), (120, 120)),
    "ring": (HpxGeom.create(nside=32, nest=False), 6000),
    "nested": (HpxGeom.create(nside=32, nest=True), 1000),
}


def whole_and_with_holes(sky, width):
    """A source of flux 1e-6 whose sigma is `width` pixels: its dataset, its index and the size of a pixel."""
    geom, pixel = SKIES[sky]
    size, index = geom.pixel_scales.to_value("deg").mean(), pixel if geom.is_hpx else pixel[::-1]
    sigmas = np.array([width, 0.7 * width]) * size
    dataset = thrown(geom, [(geom.get_coord().skycoord[index], sigmas)], gaussian_psf(sigmas))
    holes = np.random.default_rng(2).random(dataset.counts.data.shape) > 0.3
    holes[0][index] = True
    for mask in [None, Map.from_geom(dataset.counts.geom, data=holes)]:
        dataset.mask_safe = mask
        yield dataset, index, size


@pytest.mark.parametrize("sky", SKIES)
@pytest.mark.parametrize("width", [0.6, 3])
def test_thrown_sources_come_back_on_every_grid(sky, width):
    geom, _ = SKIES[sky]
    for whole, index, size in whole_and_with_holes(sky, width):
        for radius in [None, [1.2 * size, 4.1 * size], ["1.5px", "3px"]]:
            found = significance(whole, radius=radius, sum_planes=True, maps="flux", plot=False).flux
            at_source = found.reshape(-1, *geom.data_shape)[:, *np.atleast_1d(index)]
            np.testing.assert_allclose(
                at_source, 1e-6, rtol=0.02, err_msg=f"{radius}, {whole.mask_safe is None}"
            )


def test_a_psf_that_varies_across_the_field():
    geom = WcsGeom.create(npix=(200, 80), binsz=0.02, proj="TAN", skydir=(83, 22))
    # On a grid in another frame, it widens to the north of the Galactic plane.
    cells = WcsGeom.create(npix=30, binsz=0.2, skydir=geom.center_skydir.galactic, frame="galactic")

    def widths(position):
        return np.multiply.outer(
            [1, 0.7], np.where(position.galactic.b.deg > cells.center_skydir.b.deg, 0.1, 0.04)
        )

    places = [geom.get_coord().skycoord[40, x] for x in [30, 170]]
    assert widths(places[0])[0] != widths(places[1])[0]
    dataset = thrown(
        geom,
        [(place, widths(place)) for place in places],
        gaussian_psf(widths(cells.get_coord().skycoord), cells),
    )
    found = [
        significance(dataset, radius=0.1, sum_planes=True, maps="flux", threads=threads).flux
        for threads in [1, 3]
    ]
    assert np.array_equal(*found)
    np.testing.assert_allclose(found[0][40, [30, 170]], 1e-6, rtol=0.01)
    # Alone, each plane has the flux of its own energies.
    by_plane = significance(dataset, radius=0.1, maps="flux").flux
    np.testing.assert_allclose(by_plane[:, 40, 30], [0.909e-6, 0.0909e-6], rtol=0.01)


@pytest.mark.parametrize("sigma", [0.02, 0.3, 1, 2.2, 4])
def test_the_share_in_a_disc_is_integrated_over_pixels(sigma):
    geom = WcsGeom.create(npix=31, binsz=0.1, proj="TAN", axes=[ENERGY])
    dataset = MapDataset(
        counts=Map.from_geom(geom, data=2.0),
        background=Map.from_geom(geom, data=1.0),
        exposure=Map.from_geom(geom.as_energy_true, data=1.0, unit="cm2 s"),
        psf=gaussian_psf(np.full(2, 0.1 * sigma)),
    )
    along = np.diff(special.ndtr((np.arange(-15, 17) - 0.5) / sigma))
    for radius in [0.5, 1, 2, 5, 12]:
        in_disc = np.hypot(*np.mgrid[-15:16, -15:16]) <= radius
        found = significance(dataset, radius=f"{radius}px", maps=["flux", "excess"], plot=False)
        share = found.excess[0, 15, 15] / found.flux[0, 15, 15]
        assert share == pytest.approx(np.outer(along, along)[in_disc].sum(), rel=2e-3)


def test_an_unusable_psf_fails_only_a_job_that_asks_for_fluxes(maps):
    dataset = MapDataset.read(maps / HAWC[1])
    dataset.psf.psf_map._unit = u.m
    with pytest.warns(UserWarning, match="So there are no fluxes"):
        assert "flux" not in significance(dataset, radius=0.2, maps="all").maps
    with pytest.raises(ValueError, match="a PSF must be a density"):
        significance(dataset, radius=0.2, maps="flux")


def test_an_exposure_as_a_quantity():
    on, model = np.full((2, 8, 8), [[[30]], [[10]]])
    found = significance(on, model=model, exposure=np.full((8, 8), 2) * u.Unit("m2 h"), maps="flux")
    np.testing.assert_allclose(found.flux, 20 / 7.2e7, rtol=1e-6)
