//! Tables of exact values.

use super::{Case, assert_accurate, evaluate_pixels, with_pixels};
use crate::AnyBackend;
use crate::support::error;
use skymap::backend::{MODEL_ALPHA, Pixels, Values};
use std::collections::BTreeMap;

tests!(AnyBackend: peak_error_in_each_regime, peak_error_with_a_model, reported_values_with_scalar_alpha);

#[derive(serde::Deserialize)]
pub struct Row {
    #[serde(alias = "note")]
    pub regime: String,
    n_on: f64,
    #[serde(default)]
    n_off: f64,
    #[serde(default)]
    alpha: f64,
    model: Option<f64>,
    pub z_pl: f64,
    pub z_bi: f64,
}

impl Row {
    pub fn case(&self) -> Case {
        self.model.map_or([self.n_on, self.n_off, self.alpha], |model| {
            [self.n_on, model / MODEL_ALPHA, MODEL_ALPHA]
        })
    }
}

pub fn table(name: &str) -> Vec<Row> {
    let path = format!("{}/data/{name}.csv", env!("CARGO_MANIFEST_DIR"));
    let rows: Vec<Row> = csv::Reader::from_path(path).unwrap().deserialize().map(Result::unwrap).collect();
    assert!(rows.len() >= 14);
    rows
}

fn peak_error_in_each_regime(backend: &AnyBackend) {
    assert_table(backend, "exact", 10);
}

/// The table has the true Cash and Poisson values, with no alpha.
fn peak_error_with_a_model(backend: &AnyBackend) {
    assert_table(backend, "exact_model", 8);
}

/// With `SKYMAP_SHOW_ERRORS` set, prints the figures of docs/accuracy.md.
fn assert_table(backend: &AnyBackend, name: &str, regimes: usize) {
    let rows = table(name);
    let cases: Vec<_> = rows.iter().map(Row::case).collect();
    // A job gives a model's alpha as a scalar.
    let alpha = rows[0].model.map(|_| Values::Scalar(MODEL_ALPHA));
    let results = with_pixels(&cases, |pixels| {
        evaluate_pixels(backend, Pixels { alpha: alpha.unwrap_or(pixels.alpha), ..pixels }, cases.len())
    });
    let mut peaks: BTreeMap<&str, [f64; 2]> = BTreeMap::new();
    for (row, found) in rows.iter().zip(results) {
        assert_accurate(row.case(), found, [row.z_pl, row.z_bi]);
        let [z_pl, z_bi] = peaks.entry(&row.regime).or_default();
        *z_pl = z_pl.max(error(found[0].into(), row.z_pl));
        *z_bi = z_bi.max(error(found[1].into(), row.z_bi));
    }
    assert_eq!(peaks.len(), regimes);
    if std::env::var_os("SKYMAP_SHOW_ERRORS").is_some() {
        peaks.iter().for_each(|(regime, [z_pl, z_bi])| {
            println!("{} | {name} | {regime} | {z_pl:.1e} | {z_bi:.1e}", backend.device())
        });
    }
}

fn reported_values_with_scalar_alpha(backend: &AnyBackend) {
    for row in table("reported") {
        let pixels = Pixels {
            n_on: Values::F64(&[row.n_on]),
            n_off: Values::F64(&[row.n_off]),
            alpha: Values::Scalar(row.alpha),
        };
        assert_accurate(row.case(), evaluate_pixels(backend, pixels, 1)[0], [row.z_pl, row.z_bi]);
    }
}
