//! An output file as CFITSIO reads it.

use super::assert_close;
use fitsio::FitsFile;
use fitsio::hdu::HduInfo;
use skymap::stats::{z_bi, z_pl};
use std::cell::RefCell;
use std::fmt::Display;
use std::path::Path;

pub struct Written {
    file: RefCell<FitsFile>,
    pub json: serde_json::Value,
    /// Of all HDUs in order; empty where one has none.
    pub names: Vec<String>,
}

impl Written {
    /// Also asserts that every checksum is right.
    pub fn open(path: &Path, json: serde_json::Value) -> Self {
        let mut file = FitsFile::open(path).unwrap();
        let names = (0..file.num_hdus().unwrap()).map(|number| {
            let name = file.hdu(number).unwrap().read_key(&mut file, "EXTNAME").unwrap_or_default();
            let [mut data, mut header, mut status] = [0; 3];
            // SAFETY: the file is open, and the three results are written to live integers.
            unsafe { fitsio::sys::ffvcks(file.as_raw(), &raw mut data, &raw mut header, &raw mut status) };
            assert_eq!([data, header, status], [1, 1, 0], "the checksums of HDU {number}");
            name
        });
        Self { names: names.collect(), file: RefCell::new(file), json }
    }

    /// By its number, or the first of its name.
    fn hdu(&self, name: impl Display) -> fitsio::hdu::FitsHdu {
        let name = name.to_string();
        let named = || self.names.iter().position(|other| *other == name).expect(&name);
        self.file.borrow_mut().hdu(name.parse().unwrap_or_else(|_| named())).unwrap()
    }

    pub fn image(&self, name: impl Display) -> Vec<f64> {
        self.hdu(name).read_image(&mut self.file.borrow_mut()).unwrap()
    }

    pub fn column(&self, name: &str, column: &str) -> Vec<f64> {
        self.hdu(name).read_col(&mut self.file.borrow_mut(), column).unwrap()
    }

    pub fn card(&self, name: impl Display, keyword: &str) -> Option<String> {
        self.hdu(name).read_key(&mut self.file.borrow_mut(), keyword).ok()
    }

    /// Fastest first.
    pub fn axes(&self, name: &str) -> Vec<usize> {
        let HduInfo::ImageInfo { shape, .. } = self.hdu(name).info else { panic!("{name} is no image") };
        shape.into_iter().rev().collect()
    }

    /// Asserts both significance images, with NaN wherever an input is NaN.
    #[track_caller]
    pub fn assert_significances(&self, n_on: &[f64], n_off: &[f64], alpha: impl Fn(usize) -> f64) {
        for (name, statistic) in [("Z_PL", z_pl as fn(_, _, _) -> _), ("Z_BI", z_bi)] {
            let exact = |index: usize| {
                let inputs = [n_on[index], n_off[index], alpha(index)];
                if inputs.iter().any(|value| value.is_nan()) {
                    f64::NAN
                } else {
                    statistic(inputs[0], inputs[1], inputs[2])
                }
            };
            assert_close(&self.image(name), &(0..n_on.len()).map(exact).collect::<Vec<_>>(), 1e-5);
        }
    }
}
