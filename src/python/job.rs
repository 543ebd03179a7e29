//! The main job from Python: its keywords, its maps in memory, and its results.

use super::array::{Borrowed, empty};
use super::cluster::Cluster;
use super::interrupt::interruptibly;
use super::keywords::Keywords;
use super::{Report, report};
use crate::analysis::{self, Keep, Outputs, Product};
use crate::error::{Context, bad};
use crate::fits::{FitsFile, Sample};
use crate::job::{
    EventOptions, Factor, Job, Options, Planes, PsfSpec, Spelling, parse_center, parse_energies,
    parse_planes, parse_span,
};
use crate::maps::{ArrayImage, InputFiles, MapFile, MapSpec};
use crate::observer::Control;
use crate::output_file::{OutputFile, Staged};
use crate::parallel::cores;
use crate::products::{Catalogue, Cells, Format, LOCAL};
use crate::sky::Radius;
use crate::storage::Memory;
use crate::{Error, Result};
use numpy::{IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

/// A file's name, an HDU and a column.
type Spec = (OsString, Option<String>, Option<String>);

#[derive(FromPyObject)]
enum NumberOrMap {
    Map(Spec),
    Number(f64),
}

#[derive(FromPyObject)]
enum Size {
    Text(String),
    /// A value, and whether it is in pixels and not degrees.
    Measured(f64, bool),
}

#[derive(FromPyObject)]
enum Psf {
    Map(Spec),
    Sigma(Vec<Size>),
}

#[derive(FromPyObject)]
enum SummedPlanes {
    All(bool),
    Text(String),
    Range([usize; 2]),
}

/// An input file in memory. Keep it in step with python/skymap/_memory.py.
#[derive(FromPyObject)]
pub struct MemoryFile<'py> {
    /// The bytes of a FITS file, or empty.
    stored: Bound<'py, PyBytes>,
    /// More HDUs: each one's cards, its array and what that is broadcast to.
    images: Vec<(String, Bound<'py, PyAny>, Vec<usize>)>,
}

fn map_spec((path, hdu, column): Spec) -> MapSpec {
    MapSpec { path: path.into(), hdu, column }
}

fn radii(sizes: Vec<Size>) -> Option<Vec<Radius>> {
    let radii = sizes.into_iter().flat_map(|size| match size {
        Size::Text(text) => text.split(',').map(|radius| radius.parse().ok()).collect(),
        Size::Measured(value, true) => vec![Some(Radius::Pixels(value))],
        Size::Measured(value, false) => vec![Some(Radius::Degrees(value))],
    });
    radii.collect()
}

impl Keywords<'_> {
    fn job(&self) -> PyResult<(Job, Keep)> {
        const SIZES: &str = "in degrees, with a unit, or as text such as \"5px\" or \"6arcmin\"";
        let map = |name| self.get(name, "a map", |spec| Some(map_spec(spec)));
        let factor = |name| {
            self.get(name, "a number or a map", |given| match given {
                NumberOrMap::Map(spec) => Some(Factor::Map(map_spec(spec))),
                NumberOrMap::Number(number) => Some(Factor::Number(number)),
            })
        };
        let one = |sizes| <[_; 1]>::try_from(radii(sizes)?).ok().map(|[size]| size);
        let size = |name| self.get(name, &format!("one size, {SIZES}"), one);
        let z = |name| self.number(name).map(|z| z.map(|z| z as f32));
        let paths = |name| self.get(name, "the names of files", Some).map(Option::unwrap_or_default);
        let phases = |name| {
            let ranges = |text: String| text.split(',').map(|range| parse_span(range).ok()).collect();
            self.get(name, "a range of phase, or several", ranges).map(Option::unwrap_or_default)
        };
        let output = self.path("output")?;
        let keep = Keep::Memory { writes_maps: output.is_some(), may_draw: self.flag("may_draw")? };
        let options = Options {
            on: map("on")?,
            off: map("off")?,
            background: map("background")?,
            alpha: factor("alpha")?,
            tau: factor("tau")?,
            acceptance_on: factor("acceptance_on")?,
            acceptance_off: factor("acceptance_off")?,
            model: map("model")?,
            dataset: paths("dataset")?,
            events: EventOptions {
                events: paths("events")?,
                obs_id: self.get("obs_id", "one run's number or more", Some)?.unwrap_or_default(),
                object: self.get("object", "a target's name", Some)?,
                time: self
                    .get("time", "the start and the stop in MJD", |text: String| parse_span(&text).ok())?,
                max_offset: size("max_offset")?,
                center: self.get("center", "a SkyCoord, or RA and Dec in degrees", |text: String| {
                    parse_center(&text).ok()
                })?,
                width: self.get("width", &format!("one size or two, {SIZES}"), radii)?.unwrap_or_default(),
                pixel: size("pixel")?,
                like: map("like")?,
                acceptance: self.choice("acceptance")?,
                on_phase: phases("on_phase")?,
                off_phase: phases("off_phase")?,
                save_dataset: self.path("save_dataset")?,
            },
            ring_max: size("ring_max")?,
            max_alpha: self.number("max_alpha")?,
            model_systematic: self.number("model_systematic")?,
            energy: self.get("energy", "the lower and the higher energy, with units", |text: String| {
                parse_energies(&text).ok()
            })?,
            alpha_systematic: self.number("alpha_systematic")?,
            frame: self.choice("frame")?,
            mask: map("mask")?,
            sum_planes: self.get(
                "sum_planes",
                "True for all planes, or the first and the last",
                |planes| match planes {
                    SummedPlanes::All(all) => all.then_some(Planes::All),
                    SummedPlanes::Text(text) => parse_planes(&text).ok(),
                    SummedPlanes::Range([first, last]) => Some(Planes::Range(first..=last)),
                },
            )?,
            radius: self.get("radius", &format!("one size or more, {SIZES}"), radii)?.unwrap_or_default(),
            off_pixels: self.choice("off_pixels")?,
            ring: self.get("ring", &format!("the inner and the outer radius, {SIZES}"), |sizes| {
                radii(sizes)?.try_into().ok()
            })?,
            exclusion: map("exclusion")?,
            exclude_above: z("exclude_above")?,
            exclude_margin: size("exclude_margin")?,
            psf: self.get("psf", "\"auto\", a Gaussian's sigma or a kernel", |psf| match psf {
                Psf::Map(spec) => Some(PsfSpec::parse(map_spec(spec))),
                Psf::Sigma(sizes) => one(sizes).map(PsfSpec::Gaussian),
            })?,
            psf_radius: size("psf_radius")?,
            extension: self
                .get("extension", &format!("one size or more, {SIZES}"), radii)?
                .unwrap_or_default(),
            exposure: map("exposure")?,
            index: self.number("index")?,
            trials: self.whole("trials")?,
            seed: self.whole("seed")?,
            first_sky: self.whole("first_sky")?,
            save_maxima: self.path("save_maxima")?,
            merge_maxima: paths("merge_maxima")?,
            output: output.unwrap_or_default(),
            overwrite: self.flag("overwrite")?,
            maps: self.choices("maps")?.unwrap_or_default(),
            limit_sigma: self.number("limit_sigma")?,
            sources: paths("sources")?,
            threshold: z("threshold")?.unwrap_or(Job::THRESHOLD),
            prominence: z("prominence")?.unwrap_or(Job::PROMINENCE),
            deficits: self.flag("deficits")?,
            plot: self.path("plot")?,
            backend: self.choice("backend")?.unwrap_or_default(),
            threads: self.get("threads", "a whole number from 1", NonZeroUsize::new)?,
            verify: self.flag("verify")?,
        };
        Ok((options.into_job()?, keep))
    }
}

/// Runs the main job. `files` holds the in-memory inputs, under the names that the keywords use. `submit` hands
/// the tiles of a fit to a cluster.
#[pyfunction]
#[pyo3(signature = (keywords, files, progress, submit = None))]
pub fn analyse(
    keywords: Bound<PyDict>,
    files: Vec<(PathBuf, MemoryFile)>,
    progress: Option<&Bound<PyAny>>,
    submit: Option<Py<PyAny>>,
) -> PyResult<Results> {
    let (py, (job, keep)) = (keywords.py(), Keywords(keywords).job()?);
    let arrays = files.iter().flat_map(|(_, file)| &file.images).map(|(_, array, _)| Borrowed::new(array));
    let arrays = arrays
        .collect::<Option<Vec<_>>>()
        .ok_or_else(|| bad!("an array must hold real numbers, on at most 32 axes"))?;
    let operands: Vec<_> = arrays.iter().map(|array| array.operand(false)).collect();
    let (mut operands, mut inputs) = (operands.iter(), InputFiles::default());
    for (name, MemoryFile { stored, images }) in &files {
        if InputFiles::is_text(name) {
            inputs.insert_text(name, stored.as_bytes());
            continue;
        }
        let mut open = || {
            let memory = Arc::new(Memory::default());
            memory.write_all_at(stored.as_bytes(), 0)?;
            let is_empty = stored.as_bytes().is_empty();
            let file = MapFile::new(if is_empty {
                FitsFile::empty()?
            } else {
                FitsFile::read(memory, Control::SILENT)?
            });
            images.iter().zip(&mut operands).try_fold(file, |file, ((cards, _, shape), values)| {
                file.with_image(ArrayImage { values: &**values, shape: shape.clone() }, cards)
            })
        };
        inputs.insert(name, open().about(name.display())?);
    }

    let cluster = submit.map(Cluster::new);
    let backend = cluster.as_ref().map(|cluster| cluster as _);
    let results =
        interruptibly(py, progress, |observer| analysis::analyse(&job, inputs, keep, backend, observer))
            .map_err(|error| cluster.and_then(|cluster| cluster.failure.into_inner()).unwrap_or(error))?;
    let runs = results.summary.events.iter().flat_map(|events| &events.runs).map(|run| run.file.as_ref());
    let inputs = job.input_paths().into_iter().chain(runs).flat_map(std::path::absolute).collect();
    results
        .summary
        .mismatch()
        .map_or(Ok(Results { results, inputs }), |message| Err(PyRuntimeError::new_err(message)))
}

#[pyclass(frozen)]
pub struct Results {
    results: analysis::Results,
    /// The files that no output may replace.
    #[pyo3(get)]
    inputs: Vec<PathBuf>,
}

impl Results {
    fn stack<'py, T: Sample + numpy::Element>(
        &self,
        py: Python<'py>,
        layers: &[usize],
    ) -> PyResult<Bound<'py, PyAny>> {
        let geometry = &self.results.output_geometry;
        let array = empty::<T>(py, &[vec![layers.len()], geometry.array_shape()].concat(), false)?;
        let mut written = array.try_readwrite()?;
        let mut planes = layers.iter().zip(written.as_slice_mut()?.chunks_mut(geometry.whole().len()));
        py.detach(|| planes.try_for_each(|(&layer, out)| self.results.read_layer(layer, out)))?;
        Ok(array.into_any())
    }
}

#[pymethods]
impl Results {
    fn summary<'py>(&self, py: Python<'py>) -> PyResult<Report<'py>> {
        report(py, self.results.summary.clone().spelt(Spelling::Python))
    }

    /// The name of each of the output's maps, in order.
    fn layers(&self) -> Result<Vec<String>> {
        Ok(self.results.maps()?.layers.iter().map(|layer| layer.name.to_lowercase()).collect())
    }

    /// A new array of these layers, stacked along its first axis. They must share one precision.
    fn read<'py>(&self, py: Python<'py>, layers: Vec<usize>) -> PyResult<Bound<'py, PyAny>> {
        let all = &self.results.maps()?.layers;
        let is_wide = layers.first().and_then(|&first| all.get(first)).is_some_and(|layer| layer.wide);
        if is_wide { self.stack::<f64>(py, &layers) } else { self.stack::<f32>(py, &layers) }
    }

    /// The numbers of a partial HEALPix map's pixels.
    fn pixels<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray1<i64>>> {
        Some(bytemuck::cast_vec(self.results.output_geometry.listed_pixels()?).into_pyarray(py))
    }

    /// Each column's name, unit and values; and the table's metadata.
    fn hot_spots<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let findings = &self.results.findings;
        let columns = Catalogue::new(findings).cells().into_iter().map(|(name, unit, cells)| {
            let values = match cells {
                Cells::Whole(values) => values.into_pyarray(py).into_any(),
                Cells::Single(values) => values.into_pyarray(py).into_any(),
                Cells::Double(values) => values.into_pyarray(py).into_any(),
                Cells::Logical(values) => values.into_pyarray(py).into_any(),
                Cells::Words(values) => values.into_pyobject(py)?,
            };
            Ok((name, unit, values))
        });
        let meta = (findings.estimator.threshold, findings.estimator.prominence, LOCAL);
        (columns.collect::<PyResult<Vec<_>>>()?, meta).into_bound_py_any(py)
    }

    /// The bytes of a file. `product` is `maps`, `picture`, `maxima`, or the ending of a hot spot table's name.
    fn render<'py>(&self, py: Python<'py>, product: &str) -> PyResult<Bound<'py, PyBytes>> {
        let product = match product {
            "maps" => Product::Maps,
            "picture" => Product::Picture,
            "maxima" => Product::Maxima,
            ending => Product::HotSpots(Format::of(ending)?),
        };
        let mut bytes = vec![];
        interruptibly(py, None, |observer| {
            self.results.write(product, &mut bytes, Control { observer, threads: cores().get() })
        })?;
        Ok(PyBytes::new(py, &bytes))
    }
}

/// Writes a file as the command does: whole or not at all, and gzipped if its name ends in .gz.
#[pyfunction]
pub fn write_file(
    py: Python,
    path: PathBuf,
    bytes: &[u8],
    overwrite: bool,
    inputs: Vec<PathBuf>,
) -> PyResult<()> {
    interruptibly(py, None, |observer| {
        let file = OutputFile::check(&path, overwrite, inputs.iter().map(PathBuf::as_path))?;
        let staged = file
            .stage_with(Control { observer, threads: 1 }, |out| out.write_all(bytes).map_err(Error::from))?;
        Staged::publish(vec![staged])
    })
}

/// Runs only the checks that [`analyse`] makes on its outputs before it starts.
#[pyfunction]
pub fn check_outputs(keywords: Bound<PyDict>) -> PyResult<()> {
    let (job, keep) = Keywords(keywords).job()?;
    Ok(Outputs::check(&job, keep).map(drop)?)
}

/// The parts of `FILE[HDU][COLUMN]`.
#[pyfunction]
pub fn split_map(typed: OsString) -> Spec {
    let MapSpec { path, hdu, column } = MapSpec::parse(typed);
    (path.into(), hdu, column)
}
