//! The output maps: a FITS file on a disk or in memory, written block by block.

use super::derived::Derived;
use crate::backend::sums::{Evaluated, Sums};
use crate::backend::{Pixels, Values};
use crate::error::{Context, try_resize};
use crate::estimator::{Estimation, Estimator, Sink};
use crate::fit::Extras;
use crate::fits::{Card, FitsFile, Sample};
use crate::flux::{EffectiveExposure, FLUX_UNIT, Response};
use crate::job::Quantity;
use crate::maps::{Block, Geometry, Layer, Map, MapFile, MapSpec, Reader, Reorder, Role, Writer};
use crate::observer::Control;
use crate::output_file::{Destination, Staged};
use crate::parallel::{Pool, try_fold};
use crate::storage::{Memory, Storage};
use crate::tiling::EvaluatedBlock;
use crate::{Error, Result};
use std::sync::{Arc, OnceLock};

pub struct MapWriter<'a> {
    estimator: &'a Estimator,
    response: Option<&'a Response<'a>>,
    maps: &'a [Quantity],
    float64: Vec<Quantity>,
    layers: Vec<Layer>,
    destination: Destination<'a>,
    staged: Option<Staged>,
    storage: Arc<dyn Storage>,
    writer: Writer<'a>,
    reorder: Option<Reorder<'a>>,
    buffers: Pool<Buffers>,
    /// Set, and the pass interrupted, if this map has a count that float32 would round.
    pub needs_float64: OnceLock<Quantity>,
}

#[derive(Default)]
struct Buffers {
    derived: Derived,
    exposure: EffectiveExposure,
    narrow: Vec<f32>,
    wide: Vec<f64>,
    raw: Vec<u8>,
}

/// The finished output maps.
pub enum StoredMaps {
    /// A temporary file, not yet renamed to the output.
    File(Staged),
    Memory(MapsInMemory),
}

impl<'a> MapWriter<'a> {
    /// A writer of `maps` under each hypothesis: as float64 if listed in `float64`, else as float32.
    pub fn new(
        estimation: &Estimation<'a>,
        maps: &'a [Quantity],
        float64: &[Quantity],
        provenance: &[Card],
        destination: Destination<'a>,
    ) -> Result<Self> {
        let (estimator, dataset) = (estimation.estimator, estimation.dataset);
        let response = estimation.response.filter(|_| maps.iter().copied().any(Quantity::is_flux));
        let layers = layers(estimator, maps, float64, response.map_or("count", |_| FLUX_UNIT));
        let response = response.filter(|_| !estimator.is_fit);
        let staged = if let Destination::File(output) = destination { Some(output.stage()?) } else { None };
        let storage: Arc<dyn Storage> = match &staged {
            Some(staged) => staged.file.clone(),
            None => Arc::new(Memory::default()),
        };
        let writer = Writer::create(storage.clone(), &dataset.output_geometry, &layers, provenance)
            .about(destination)?;
        let reorder = dataset
            .surface
            .as_ref()
            .and_then(|_| Reorder::new(&dataset.geometry, &dataset.output_geometry, layers.len()));
        let (float64, buffers, needs_float64) = (float64.into(), Pool::default(), OnceLock::new());
        Ok(Self {
            estimator,
            response,
            maps,
            float64,
            layers,
            destination,
            staged,
            storage,
            writer,
            reorder,
            buffers,
            needs_float64,
        })
    }

    pub fn finish(self, control: Control) -> Result<StoredMaps> {
        let Self { layers, storage, writer, .. } = self;
        let first_hdu = writer.first_hdu;
        writer.finish().about(self.destination)?;
        Ok(match self.staged {
            Some(staged) => StoredMaps::File(staged.packed(control)?),
            None => StoredMaps::Memory(MapsInMemory {
                file: MapFile::new(FitsFile::read(storage, control)?),
                layers,
                first_hdu,
            }),
        })
    }

    /// `places` are the output positions of the block's pixels, used only if the output is reordered.
    fn write<T: Sample>(
        &self,
        layer: usize,
        block: &Block,
        places: &[usize],
        values: &[T],
        raw: &mut Vec<u8>,
    ) -> Result<()> {
        match &self.reorder {
            None => self.writer.write(layer, block, values, raw),
            Some(reorder) => reorder.write(&self.writer, layer, block.planes.start, places, values, raw),
        }
        .about(self.destination)
    }
}

impl Sink for MapWriter<'_> {
    fn take(&self, results: &EvaluatedBlock) -> Result<()> {
        let (block, len) = (results.block, results.block.len());
        let places = self.reorder.as_ref().map_or_default(|reorder| reorder.places(block.pixels.clone()));
        self.buffers.with(|Buffers { derived, exposure, narrow, wide, raw }| {
            self.response.map_or(Ok(()), |response| exposure.fill(response, block, None))?;
            for (hypothesis, evaluated) in results.by_hypothesis.iter().enumerate() {
                if self.needs_all_sums() {
                    derived.fill(evaluated.sums.all()?, len);
                }
                for (layer, &quantity) in (hypothesis * self.maps.len()..).zip(self.maps) {
                    match quantity {
                        Quantity::ZPl => self.write(layer, block, &places, evaluated.z_pl, raw)?,
                        Quantity::ZBi => self.write(layer, block, &places, evaluated.z_bi, raw)?,
                        Quantity::Ts => {
                            let squares: Vec<_> = evaluated.z_pl.iter().map(|z| z * z).collect();
                            self.write(layer, block, &places, &squares, raw)?;
                        }
                        _ if let Some(fits) = results.fits.get(hypothesis)
                            && let Some(flux) =
                                Quantity::FLUXES.iter().position(|&flux| flux == quantity) =>
                        {
                            self.write(layer, block, &places, &fits.fluxes[flux], raw)?;
                        }
                        _ if self.float64.contains(&quantity) => {
                            let values = try_resize(wide, len)?;
                            derived.derive(quantity, self.estimator, values);
                            self.write(layer, block, &places, values, raw)?;
                        }
                        _ => {
                            let values = try_resize(narrow, len)?;
                            if !derived.derive(quantity, self.estimator, values) && quantity.is_count() {
                                _ = self.needs_float64.set(quantity);
                                return Err(Error::Interrupted);
                            }
                            if quantity.is_flux() && self.response.is_some() {
                                values
                                    .iter_mut()
                                    .zip(exposure.of(hypothesis))
                                    .for_each(|(value, exposure)| *value /= exposure);
                            }
                            self.write(layer, block, &places, values, raw)?;
                        }
                    }
                }
            }
            let Some((tile, window)) = self.estimator.background.iteration().and(results.summed_on) else {
                return Ok(());
            };
            let usable: Vec<_> = tile.usable(window).iter().copied().map(f32::from).collect();
            self.write(self.layers.len() - 1, block, &places, &usable, raw)
        })
    }

    fn needs_all_sums(&self) -> bool {
        !self.maps.iter().all(|quantity| quantity.is_significance())
    }

    fn wanted_of_fit(&self, extras: Extras) -> Extras {
        Extras {
            limit_sigma: extras
                .limit_sigma
                .or(self.maps.contains(&Quantity::FluxUl).then_some(self.estimator.limit_sigma)),
            sensitivity: extras.sensitivity || self.maps.contains(&Quantity::Sensitivity),
        }
    }
}

/// The output's layers: each hypothesis's maps in turn, then the mask if exclusion is iterated.
fn layers(estimator: &Estimator, maps: &[Quantity], float64: &[Quantity], flux_unit: &str) -> Vec<Layer> {
    let mut layers = vec![];
    for version in 1..=estimator.hypotheses.len() {
        let mut cards = estimator.radii.get(version - 1).map_or_default(|&radius| {
            vec![
                Card::size("EXTVER", version),
                radius.card("RADIUS", "--radius"),
                Card::word("RADUNIT", radius.unit(), ""),
            ]
        });
        cards.extend(
            estimator.hypotheses[version - 1].extension().map(|sigma| sigma.card("EXTENSN", "--extension")),
        );
        for &map in maps {
            let mut cards = cards.clone();
            cards.extend(map.is_flux().then(|| Card::word("BUNIT", flux_unit, "")));
            cards.extend(
                map.is_limit().then(|| Card::real("UL_SIGMA", estimator.limit_sigma, "--limit-sigma")),
            );
            layers.push(Layer { name: map.to_string(), wide: float64.contains(&map), cards });
        }
    }
    // gammapy reads an HDU with "mask" in its name as booleans.
    layers.extend(estimator.background.iteration().map(|_| Layer {
        name: "EXCLUSION_MASK".into(),
        wide: false,
        cards: vec![],
    }));
    layers
}

pub struct MapsInMemory {
    pub file: MapFile<'static>,
    pub layers: Vec<Layer>,
    first_hdu: usize,
}

impl MapsInMemory {
    /// Reads a layer's values at the pixels of `geometry`.
    pub fn reader(&self, layer: usize, geometry: &Geometry, control: Control) -> Result<Reader<'_>> {
        let spec = MapSpec {
            path: "the result".into(),
            hdu: Some((self.first_hdu + layer).to_string()),
            column: None,
        };
        Map::find(&self.file, &spec, Role::Mask, Some(geometry), control)?.into_reader(geometry, control)
    }

    /// The indices of the layers that hold `map`, one for each hypothesis.
    pub fn layers_of(&self, map: Quantity) -> impl Iterator<Item = usize> {
        (0..self.layers.len()).filter(move |&layer| self.layers[layer].name == map.to_string())
    }

    /// Feeds one plane of the stored Z_PL and Z_Bi, or for a fit Z_PL twice, to `sink`.
    /// The sums are not replayed: they are NaN.
    pub fn replay(&self, geometry: &Geometry, plane: usize, sink: &dyn Sink, control: Control) -> Result<()> {
        let pairs = self
            .layers_of(Quantity::ZPl)
            .zip(self.layers_of(Quantity::ZBi).chain(self.layers_of(Quantity::ZPl)));
        let readers = pairs
            .flat_map(<[_; 2]>::from)
            .map(|layer| self.reader(layer, geometry, control))
            .collect::<Result<Vec<_>>>()?;
        let none = Values::Scalar(f64::NAN);
        let sums = Sums::All(Pixels { n_on: none, n_off: none, alpha: none });
        let blocks = geometry.split(Block { planes: plane..plane + 1, ..geometry.whole() }, 1 << 15);
        try_fold(blocks, control.threads, |(raw, values): &mut (Vec<u8>, Vec<f32>), block| {
            let values = try_resize(values, readers.len() * block.len())?;
            readers
                .iter()
                .zip(values.chunks_mut(block.len()))
                .try_for_each(|(reader, out)| reader.read(&block, raw, out))?;
            let pairs = values.chunks(2 * block.len()).map(|pair| pair.split_at(block.len()));
            let results: Vec<_> =
                pairs.map(|(z_pl, z_bi)| Evaluated { sums, z_pl, z_bi, is_clear: &[] }).collect();
            sink.take(&EvaluatedBlock {
                block: &block,
                by_hypothesis: &results,
                nominal: &results,
                fits: &[],
                summed_on: None,
            })?;
            control.proceed()
        })
        .map(drop)
    }
}
