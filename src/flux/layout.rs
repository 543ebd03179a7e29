//! How an exposure's planes go with those of the counts. Where a guess could scale the fluxes, it is refused.

use super::spectrum::covers;
use crate::Result;
use crate::dataset::Dataset;
use crate::error::bad;
use crate::maps::{Axis, AxisKind, Map, PlaneSpan};
use rustc_hash::FxHashSet;
use std::ops::Range;

pub enum Layout {
    ByEnergy(Axis),
    /// One plane serves all.
    Shared,
    PlaneByPlane,
}

impl Layout {
    /// `planes` are those of the counts that are used.
    pub fn of(map: &Map, dataset: &Dataset, planes: Range<usize>) -> Result<Self> {
        let (geometry, is_summed) = (&dataset.maps().geometry, dataset.summed_planes.is_some());
        let (span, axes) = (geometry.span(planes.clone()), map.axes()?);
        let has_energies = axes.iter().any(Axis::is_energy);
        let layout = match <[_; 1]>::try_from(axes).ok().filter(|_| has_energies).zip(energies(span)) {
            Some(([axis], analysed)) if covers(axis.range(), analysed) => Self::ByEnergy(axis),
            Some(([axis], _)) => {
                return Err(bad!("the exposure covers {}, but the counts cover {span}", in_words(&axis)));
            }
            None if map.geometry.planes() == 1 => Self::Shared,
            None => return Self::plane_by_plane(map, dataset),
        };
        let times = |span: PlaneSpan| [span.t_start, span.t_stop];
        let all_times = times(geometry.span(0..geometry.planes()));
        if times(if is_summed { span } else { geometry.span(0..1) }) != all_times {
            return Err(bad!(
                "the planes of the counts are at different times, so each needs its own exposure"
            ));
        }
        Ok(layout)
    }

    fn plane_by_plane(map: &Map, dataset: &Dataset) -> Result<Self> {
        let geometry = &dataset.maps().geometry;
        geometry.require_same(&map.geometry, false).map_err(|cause| {
            bad!("its planes are not those of the counts ({cause}), so they must be one axis of energy, and the counts must say their energies")
        })?;
        let mut spans = FxHashSet::default();
        let is_new = |plane| {
            let PlaneSpan { e_min, e_max, t_start, t_stop } = geometry.span(plane..plane + 1);
            spans.insert([e_min, e_max, t_start, t_stop].map(|edge| edge.map(f64::to_bits)))
        };
        // gammapy repeats the whole exposure in each bin of phase, and others share it out.
        if dataset.summed_planes.clone().unwrap_or_default().all(is_new) {
            Ok(Self::PlaneByPlane)
        } else {
            Err(bad!(
                "the counts do not say what energies or times set their planes apart, so the exposure's planes cannot be added up; give `exposure` for their sum"
            ))
        }
    }

    /// An exposure in reconstructed energy would go through the dispersion twice.
    pub fn check_true_energies(&self, dispersion: &Axis) -> Result<()> {
        match self {
            Self::Shared => Ok(()),
            Self::ByEnergy(own)
                if own.kind == AxisKind::TrueEnergy && covers(own.range(), dispersion.range()) =>
            {
                Ok(())
            }
            _ => Err(bad!(
                "the dataset has a dispersion, so the exposure must have one axis, of true energy, that covers {}",
                in_words(dispersion)
            )),
        }
    }
}

pub fn energies(span: PlaneSpan) -> Option<[f64; 2]> {
    span.e_min.zip(span.e_max).map(<[_; 2]>::from)
}

fn in_words(axis: &Axis) -> PlaneSpan {
    let [e_min, e_max] = axis.range().map(Some);
    PlaneSpan { e_min, e_max, ..PlaneSpan::default() }
}
