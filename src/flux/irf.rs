//! A dataset's energy dispersion, and the form that it shares with a PSF. gammapy stores each on a coarse grid of the sky, or once for a region.

use super::spectrum::covers;
use crate::error::{Context, bad, try_resize};
use crate::fits::Table;
use crate::maps::{Axis, AxisKind, Geometry, InputFiles, Map, MapSpec, Role, is_map};
use crate::observer::Control;
use crate::sky::{Radius, in_icrs};
use crate::{Result, memory};
use rstar::RTree;
use rstar::primitives::GeomWithData;

/// One function of two variables for each cell of the sky.
pub struct Irf {
    /// The function's own variable, and the energy that it depends on.
    pub axes: [Axis; 2],
    /// By cell, then by energy.
    pub values: Vec<f32>,
    pub unit: String,
    /// `None` if one cell serves all the sky.
    grid: Option<Grid>,
}

#[derive(Clone)]
struct Grid {
    frame: Option<String>,
    cell_degrees: f64,
    /// The directions of the cells that are not empty, with their numbers.
    cells: RTree<GeomWithData<[f64; 3], usize>>,
}

impl Irf {
    /// `sky` is that of the counts. `None` if it is 0 everywhere, as in a dataset that gammapy has not filled.
    pub fn read(
        files: &InputFiles,
        spec: &MapSpec,
        sky: &Geometry,
        control: Control,
    ) -> Result<Option<Self>> {
        let (file, mut stored) = (files.get(&spec.path)?, vec![]);
        let hdu = file.fits.named(spec.hdu.as_deref().unwrap_or_default()).next();
        let hdu = hdu.ok_or_else(|| bad!("{spec}: there is no such HDU"))?;
        let (geometry, unit) = if is_map(hdu) {
            let map = Map::find(file, spec, Role::Exposure, None, control)?;
            let (geometry, unit) = (map.geometry.clone(), map.unit.clone());
            memory::require(2 * size_of::<f32>() * geometry.whole().len(), "its values").about(spec)?;
            let stored = try_resize(&mut stored, geometry.whole().len())?;
            map.into_reader(&geometry, control)?.read(&geometry.whole(), &mut vec![], stored)?;
            (Some(geometry), unit)
        } else {
            let table = Table::new(hdu).about(spec)?;
            let column = table.column(&["DATA"]).ok_or_else(|| bad!("{spec}: it is no map of gammapy's"))?;
            stored.extend(column.values(&file.fits).about(spec)?.into_iter().map(|value| value as f32));
            (None, column.unit.clone())
        };
        let cells = geometry.as_ref().map_or(1, Geometry::plane_pixels).max(1);
        let len = stored.len() / cells;
        let axes = <[_; 2]>::try_from(Axis::all(&file.fits, hdu, len).about(spec)?);
        let axes = axes.ok().filter(|[_, second]| second.is_energy());
        let axes =
            axes.ok_or_else(|| bad!("{spec}: it must have two axes, of which the second is energy"))?;

        // Stacking leaves NaN where no run has exposure.
        let cleaned = |value: f32| if value.is_finite() { value.max(0.0) } else { 0.0 };
        let values: Vec<_> =
            (0..cells).flat_map(|cell| stored[cell..].iter().step_by(cells).copied().map(cleaned)).collect();
        let filled: Vec<_> =
            (0..cells).filter(|cell| values[cell * len..][..len].iter().any(|&value| value > 0.0)).collect();
        if filled.is_empty() {
            return Ok(None);
        }
        let varies = values.chunks(len).any(|cell| cell != &values[..len]);
        let grid =
            geometry.filter(|_| varies).map(|own| Grid::new(&own, sky, filled)).transpose().about(spec)?;
        Ok(Some(Self { axes, values, unit, grid }))
    }

    pub fn everywhere(axes: [Axis; 2], values: Vec<f32>) -> Self {
        Self { axes, values, unit: String::new(), grid: None }
    }

    pub fn on_same_cells(&self, axes: [Axis; 2], values: Vec<f32>) -> Self {
        Self { grid: self.grid.clone(), ..Self::everywhere(axes, values) }
    }

    /// The cell that is nearest to a pixel of the counts, among those that are not empty.
    pub fn cell(&self, sky: &Geometry, pixel: usize) -> usize {
        let Some(Grid { frame, cells, .. }) = &self.grid else { return 0 };
        let direction = in_frame(frame.as_deref(), sky, sky.directions()(pixel));
        let on_sky = Some(direction).filter(|direction| direction.iter().all(|part| part.is_finite()));
        on_sky.and_then(|direction| cells.nearest_neighbor(direction)).map_or_default(|cell| cell.data)
    }

    /// `None` if one cell serves all the sky.
    pub fn cell_degrees(&self) -> Option<f64> {
        self.grid.as_ref().map(|grid| grid.cell_degrees)
    }

    /// The function in one cell, at one bin of energy.
    pub fn at(&self, cell: usize, energy: usize) -> &[f32] {
        let [len, energies] = self.axes.each_ref().map(|axis| axis.bins.len());
        &self.values[(cell * energies + energy) * len..][..len]
    }
}

impl Grid {
    fn new(own: &Geometry, sky: &Geometry, filled: Vec<usize>) -> Result<Self> {
        let is_comparable = own.frame() == sky.frame() || (own.has_positions() && sky.has_positions());
        if !is_comparable || own.plane().is_err() || sky.plane().is_err() {
            return Err(bad!("it varies across the sky, but its coordinates or the counts' are not known"));
        }
        let (frame, directions) = (sky.frame().filter(|_| own.frame() == sky.frame()), own.directions());
        let cells =
            filled.into_iter().map(|cell| GeomWithData::new(in_frame(frame, own, directions(cell)), cell));
        Ok(Self {
            frame: frame.map(str::to_owned),
            cell_degrees: own.in_degrees(Radius::Pixels(1.0)),
            cells: RTree::bulk_load(
                cells.filter(|cell| cell.geom().iter().all(|part| part.is_finite())).collect(),
            ),
        })
    }
}

/// A map's direction in the frame that it shares with another, or else in ICRS.
fn in_frame(shared: Option<&str>, map: &Geometry, direction: [f64; 3]) -> [f64; 3] {
    map.frame().filter(|_| shared.is_none()).and_then(|own| in_icrs(own, direction)).unwrap_or(direction)
}

/// The chance that a photon of some true energy is counted in a plane.
pub struct Dispersion(pub Irf);

impl Dispersion {
    /// `analysed` has the energies of the planes that are used.
    pub fn read(
        files: &InputFiles,
        spec: &MapSpec,
        sky: &Geometry,
        analysed: [f64; 2],
        control: Control,
    ) -> Result<Option<Self>> {
        let Some(irf) = Irf::read(files, spec, sky, control)? else { return Ok(None) };
        match irf.axes[0].kind {
            AxisKind::Energy if !covers(irf.axes[0].range(), analysed) => {
                Err(bad!("{spec}: it does not cover the energies of the counts"))
            }
            AxisKind::Energy | AxisKind::Migra => Ok(Some(Self(irf))),
            _ => Err(bad!("{spec}: its first axis is neither energy nor migra")),
        }
    }

    pub fn true_energies(&self) -> &Axis {
        &self.0.axes[1]
    }

    /// `plane` has the edges of the reconstructed energy.
    pub fn chance(&self, cell: usize, true_bin: usize, plane: [f64; 2]) -> f64 {
        let (axis, values) = (&self.0.axes[0], self.0.at(cell, true_bin));
        let is_density = axis.kind == AxisKind::Migra;
        let [from, to] =
            plane.map(|edge| if is_density { edge / self.true_energies().centre(true_bin) } else { edge });
        let first = axis.bins.partition_point(|&[_, high]| high <= from);
        let overlapping = axis.bins.iter().zip(values).skip(first).take_while(|&(&[low, _], _)| low < to);
        let parts = overlapping.map(|(&[low, high], &value)| {
            f64::from(value) * (high.min(to) - low.max(from)) / if is_density { 1.0 } else { high - low }
        });
        parts.filter(|part| part.is_finite()).sum()
    }
}
