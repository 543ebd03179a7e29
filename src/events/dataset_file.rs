//! Binned events as a gammapy dataset. The engine reads this very file, so a saved copy gives the same result.

use super::Binned;
use super::good_times::GoodTimes;
use super::response::ResponseAxes;
use super::scratch::{in_folder, temporary_file};
use crate::Result;
use crate::error::Context;
use crate::fits::{Card, FitsFile, Table};
use crate::maps::{Axis, AxisKind, Block, Geometry, Layer, Writer};
use crate::observer::Control;
use crate::parallel::try_fold;
use std::ops::Range;
use std::sync::Arc;

/// The values that a thread writes at a time.
const VALUES_TOGETHER: usize = 1 << 18;

enum Values<'a> {
    Ready(&'a [f32]),
    /// It makes all planes of the pixels that it is asked for.
    Made(&'a (dyn Fn(Range<usize>) -> Vec<f32> + Sync)),
}

/// One HDU.
pub struct DatasetMap<'a> {
    layer: Layer,
    geometry: Geometry,
    values: Values<'a>,
}

impl<'a> DatasetMap<'a> {
    pub fn new(name: &str, geometry: &Geometry, values: &'a [f32]) -> Self {
        Self::made(name, "", geometry.clone(), Values::Ready(values))
    }

    fn made(name: &str, unit: &str, geometry: Geometry, values: Values<'a>) -> Self {
        let cards = Vec::from_iter((!unit.is_empty()).then(|| Card::word("BUNIT", unit, "")));
        Self { layer: Layer { name: name.into(), wide: false, cards }, geometry, values }
    }

    fn write(&self, writer: &Writer, layer: usize, control: Control) -> Result<()> {
        let Block { planes, pixels } = self.geometry.whole();
        let blocks: Box<dyn Iterator<Item = Block> + Send> = match self.values {
            Values::Ready(_) => Box::new(self.geometry.split(self.geometry.whole(), VALUES_TOGETHER)),
            Values::Made(_) => {
                Box::new(self.geometry.whole().split(planes.len(), VALUES_TOGETHER / planes.len()))
            }
        };
        let write = |raw: &mut Vec<u8>, block: Block| {
            let in_plane = |all: &'a [f32], plane: usize| &all[plane * pixels.len()..][block.pixels.clone()];
            let values = match self.values {
                Values::Ready(all) => {
                    Vec::from_iter(block.planes.clone().map(|plane| in_plane(all, plane))).concat()
                }
                Values::Made(make) => make(block.pixels.clone()),
            };
            writer.write(layer, &block, &values, raw).about(in_folder()).and(control.proceed())
        };
        try_fold(blocks, control.threads, write).map(drop)
    }
}

impl Binned<'_> {
    /// `tables` has the cards and the data of further HDUs.
    pub fn file(&self, maps: &[DatasetMap], tables: Vec<(Vec<Card>, Vec<u8>)>) -> Result<FitsFile> {
        let (storage, layers): (_, Vec<_>) =
            (Arc::new(temporary_file()?), maps.iter().map(|map| (&map.geometry, &map.layer)).collect());
        let writer = Writer::for_maps(storage.clone(), &layers, true, &[], tables).about(in_folder())?;
        maps.iter().enumerate().try_for_each(|(layer, map)| map.write(&writer, layer, self.control))?;
        writer.finish()?;
        FitsFile::read(storage, self.control)
    }

    /// The same with the exposure, the dispersion, the PSF and the good times. `energies` is the axis of the counts.
    pub fn whole_file(&self, maps: Vec<DatasetMap>, energies: &Axis) -> Result<FitsFile> {
        let Some(axes @ ResponseAxes { true_energies, rad }) = &self.plan.response_axes else {
            return self.file(&maps, vec![self.good_times()]);
        };
        let (mut means, coarse) = (vec![], self.coarse_grid()?);
        let exposure = self.exposure(axes)?;
        let mut maps: Vec<DatasetMap> = maps;
        let geometry = self.plan.geometry.with_axes("EXPOSURE_BANDS", &[true_energies]);
        maps.push(DatasetMap::made("EXPOSURE", "m2 s", geometry, Values::Made(&exposure)));
        means.push((
            "EDISP",
            "",
            energies,
            self.mean_response(&coarse, axes, energies.bins.len(), |own| Some(&own.dispersion))?,
        ));
        if let Some(rad) = rad {
            means.push((
                "PSF",
                "sr-1",
                rad,
                self.mean_response(&coarse, axes, rad.bins.len(), |own| own.psf.as_ref())?,
            ));
        }
        for (name, unit, axis, mean) in &means {
            // gammapy weights a stack by the second, whose own axis has one bin.
            let whole = Axis { kind: axis.kind, bins: vec![axis.range()], nodes: None };
            for (name, unit, axis, values) in [
                ((*name).to_owned(), *unit, *axis, &mean.values),
                (format!("{name}_EXPOSURE"), "m2 s", &whole, &mean.exposure),
            ] {
                let geometry = coarse.0.with_axes(&format!("{name}_BANDS"), &[axis, true_energies]);
                maps.push(DatasetMap::made(&name, unit, geometry, Values::Ready(values)));
            }
        }
        self.file(&maps, vec![self.good_times()])
    }

    /// Those of all runs, on the first one's clock.
    fn good_times(&self) -> (Vec<Card>, Vec<u8>) {
        let first = &self.runs[0].run;
        let intervals = self.runs.iter().flat_map(|own| {
            let shift = first.clock.seconds(own.run.clock.mjd(0.0));
            own.run.good_times.0.iter().map(move |interval| interval.map(|time| time + shift))
        });
        let (GoodTimes(intervals), zero) = (GoodTimes::joined(intervals.collect()), first.clock.mjd(0.0));
        let mut cards = Table::cards(&[("START".into(), 'D'), ("STOP".into(), 'D')], intervals.len());
        let words =
            [("TUNIT1", "s"), ("TUNIT2", "s"), ("EXTNAME", "GTI"), ("HDUCLAS1", "GTI"), ("TIMEUNIT", "s")];
        cards.extend(words.map(|(keyword, word)| Card::word(keyword, word, "")));
        cards.extend(Card::text("TIMESYS", first.time_scale.as_bytes(), ""));
        cards.extend([
            Card::integer("MJDREFI", zero.floor() as i64),
            Card::real("MJDREFF", zero - zero.floor(), ""),
        ]);
        (cards, intervals.as_flattened().iter().flat_map(|time| time.to_be_bytes()).collect())
    }
}

pub fn energy_axis(bins: Vec<[f64; 2]>) -> Axis {
    Axis { kind: AxisKind::Energy, bins, nodes: None }
}
