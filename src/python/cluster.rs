//! A back end that hands the tiles of a fit to Dask workers. A tile carries all its data, so they need no files.

use crate::backend::fit::{Kernels, Layers};
use crate::backend::{Backend, Cpu, FitTile, Fitted, Kind, Pixels, Significances};
use crate::observer::Control;
use crate::{Error, Result};
use bytemuck::{cast_slice, pod_collect_to_vec};
use pyo3::exceptions::PyTimeoutError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use std::sync::OnceLock;

/// So often, a thread that waits for a worker looks for Ctrl-C.
const WAIT_SECONDS: f64 = 0.1;

pub struct Cluster {
    /// Takes the arguments of [`fit_tile`], and gives a future of its result.
    submit: Py<PyAny>,
    /// For all work but the fits.
    local: Cpu,
    /// What stopped the job.
    pub failure: OnceLock<PyErr>,
}

impl Cluster {
    pub fn new(submit: Py<PyAny>) -> Self {
        Self { submit, local: Cpu::default(), failure: OnceLock::new() }
    }

    /// `None` if the job was stopped first.
    fn fit_remotely(&self, py: Python, tile: &FitTile) -> PyResult<Option<Vec<Fitted>>> {
        let FitTile { layers, kernels, skies, rings, limit_rise, sensitivity_rise, control } = *tile;
        let lists = [
            cast_slice(&layers.row_starts),
            cast_slice(&layers.values),
            cast_slice(&kernels.groups),
            cast_slice(&kernels.runs),
            cast_slice(&kernels.shares),
            cast_slice(skies),
            cast_slice(rings),
        ];
        let lists = lists.map(|list| PyBytes::new(py, list));
        let future = self.submit.bind(py).call1((
            (layers.count, layers.has_off_pixels),
            lists,
            [limit_rise, sensitivity_rise],
        ))?;
        while control.proceed().is_ok() {
            match future.call_method1("result", (WAIT_SECONDS,)) {
                Err(error) if error.is_instance_of::<PyTimeoutError>(py) => {}
                result => return Ok(Some(pod_collect_to_vec(result?.extract::<&[u8]>()?))),
            }
        }
        Ok(None)
    }
}

impl Backend for Cluster {
    fn kind(&self) -> Kind {
        Kind::Cpu
    }

    fn device(&self) -> &'static str {
        "Dask workers"
    }

    fn evaluate(&self, pixels: Pixels, out: Significances) -> Result<()> {
        self.local.evaluate(pixels, out)
    }

    fn fit(&self, tile: &FitTile, out: &mut [Fitted]) -> Result<()> {
        let fits = Python::attach(|py| self.fit_remotely(py, tile)).unwrap_or_else(|error| {
            self.failure.get_or_init(|| error);
            None
        });
        out.copy_from_slice(&fits.ok_or(Error::Interrupted)?);
        Ok(())
    }
}

/// A worker's part. `layers` has their count, and whether they have off pixels. Its skymap must be the release that
/// made the tile.
#[pyfunction]
pub fn fit_tile(
    py: Python,
    layers: (usize, bool),
    lists: [PyBackedBytes; 7],
    rises: [f32; 2],
) -> PyResult<Vec<u8>> {
    let ([row_starts, values, groups, runs, shares, skies, rings], [limit_rise, sensitivity_rise]) =
        (&lists, rises);
    py.detach(|| {
        let tile = FitTile {
            layers: &Layers {
                count: layers.0,
                has_off_pixels: layers.1,
                row_starts: pod_collect_to_vec(row_starts),
                values: pod_collect_to_vec(values),
            },
            kernels: &Kernels {
                groups: pod_collect_to_vec(groups),
                runs: pod_collect_to_vec(runs),
                shares: pod_collect_to_vec(shares),
            },
            skies: &pod_collect_to_vec(skies),
            rings: &pod_collect_to_vec(rings),
            limit_rise,
            sensitivity_rise,
            control: Control::SILENT,
        };
        let mut out = vec![Fitted::default(); tile.slots() * tile.sky_count()];
        Cpu::default().fit(&tile, &mut out)?;
        Ok(cast_slice(&out).to_vec())
    })
}
