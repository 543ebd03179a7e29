//! The acceptance from the events: for each telescope and plane, the logarithm of the rate is a cubic in the squared offset.

use super::BinnedRun;
use super::acceptance::Tally;
use super::field::FieldImage;
use super::run::Run;
use crate::flux::power_law;
use std::collections::BTreeMap;

/// Of equal area, across a field of view.
pub const RINGS: usize = 32;
/// The spectrum of cosmic rays, which shares a run's acceptance among its planes until they are scaled.
const INDEX: f64 = 2.7;
/// How far each coefficient is expected to be from 0, and in one plane from that of all. This keeps a shape tame where
/// the counts are few.
const WIDTHS: [f64; 2] = [2.0, 0.5];

/// Of the Legendre polynomials of degrees 1 to 3.
type Coefficients = [f64; 3];

/// By kind of run, and then by plane.
pub struct Shapes(BTreeMap<(String, u64), Vec<Coefficients>>);

/// A shape spans a field, so only fields of one size can share it.
fn kind(run: &Run) -> (String, u64) {
    (run.telescope.clone(), run.max_offset.to_bits())
}

/// For each ring, the counts and their solid angle. Each such sample has a free scale.
type Sample = [[f64; 2]; RINGS];

/// `area` is the share of the field that lies further in.
fn terms(area: f64) -> Coefficients {
    let x = 2.0 * area - 1.0;
    [x, 1.5 * x * x - 0.5, (2.5 * x * x - 1.5) * x]
}

fn rate(coefficients: Coefficients, area: f64) -> f64 {
    crate::sky::dot(coefficients, terms(area)).exp()
}

impl Shapes {
    /// The tallies are those of a flat acceptance in one plane.
    pub fn fit(runs: &[BinnedRun], tallies: &[Tally]) -> Self {
        let mut by_kind = BTreeMap::<_, Vec<_>>::new();
        runs.iter()
            .zip(tallies)
            .for_each(|(run, tally)| by_kind.entry(kind(&run.run)).or_default().push(tally));
        let fit_planes = |tallies: &[&Tally]| {
            let sample = |tally: &Tally, plane: usize| -> Sample {
                std::array::from_fn(|ring| {
                    [&tally.counts[plane], &tally.expected[0]]
                        .map(|cells| cells[4 * ring..][..4].iter().sum())
                })
            };
            let by_plane: Vec<Vec<_>> = (0..tallies[0].counts.len())
                .map(|plane| tallies.iter().map(|tally| sample(tally, plane)).collect())
                .collect();
            let overall = fit(&by_plane.concat(), [0.0; 3], WIDTHS[0]);
            by_plane.iter().map(|samples| fit(samples, overall, WIDTHS[1])).collect()
        };
        Self(by_kind.into_iter().map(|(kind, tallies)| (kind, fit_planes(&tallies))).collect())
    }

    /// To a scale that is alike for runs in alike conditions.
    pub fn image(&self, run: &Run, planes: &[[f64; 2]]) -> FieldImage {
        let share = |&plane| {
            Some(power_law(run.energies_in(plane), INDEX)).filter(|share| share.is_finite()).unwrap_or(1.0)
        };
        let (shares, seconds): (Vec<_>, _) = (planes.iter().map(share).collect(), run.live_seconds());
        let shapes = self.0.get(&kind(run)).map_or_default(Vec::as_slice);
        FieldImage::new(planes.len(), |[east, north], out| {
            for (out, (&shape, share)) in out.iter_mut().zip(shapes.iter().zip(&shares)) {
                *out = (seconds * share * rate(shape, east * east + north * north)) as f32;
            }
        })
    }
}

/// The likeliest coefficients under a Gaussian prior, by Newton's method.
fn fit(samples: &[Sample], expected: Coefficients, width: f64) -> Coefficients {
    let areas: [f64; RINGS] = std::array::from_fn(|ring| (ring as f64 + 0.5) / RINGS as f64);
    let (all_terms, mut best) = (areas.map(terms), expected);
    for _ in 0..100 {
        let rates = areas.map(|area| rate(best, area));
        let mut slope = [0, 1, 2].map(|term| (expected[term] - best[term]) / (width * width));
        let mut curvature =
            [0, 1, 2].map(|row| [0, 1, 2].map(|column| f64::from(row == column) / (width * width)));
        for sample in samples {
            let counts: f64 = sample.iter().map(|[counts, _]| counts).sum();
            let weights: [f64; RINGS] = std::array::from_fn(|ring| sample[ring][1] * rates[ring]);
            let total = weights.iter().sum::<f64>().max(f64::MIN_POSITIVE);
            let mean = [0, 1, 2].map(|term| {
                (0..RINGS).map(|ring| weights[ring] * all_terms[ring][term]).sum::<f64>() / total
            });
            for ring in 0..RINGS {
                let centred = [0, 1, 2].map(|term| all_terms[ring][term] - mean[term]);
                for (row, own) in centred.into_iter().enumerate() {
                    slope[row] += sample[ring][0] * own;
                    (0..3).for_each(|column| {
                        curvature[row][column] += counts * (weights[ring] / total) * own * centred[column]
                    });
                }
            }
        }
        let step = solve(curvature, slope);
        let size = step.iter().map(|part| part.abs()).sum::<f64>();
        // Far from the answer a whole step can overshoot.
        best = [0, 1, 2].map(|term| best[term] + step[term] / size.max(1.0));
        if size < 1e-9 {
            break;
        }
    }
    best
}

/// For a symmetric matrix, by Cramer's rule.
fn solve([a, b, c]: [[f64; 3]; 3], right: [f64; 3]) -> [f64; 3] {
    use crate::sky::{cross, dot};
    [cross(b, c), cross(c, a), cross(a, b)].map(|row| dot(row, right) / dot(a, cross(b, c)))
}
