//! A job's output in memory, and where its maps lie in it.

use crate::Result;
use crate::fits::{FitsFile, Hdu};
use crate::observer::Control;
use std::path::Path;

/// An open output of skymap's own, whose layout is therefore known.
pub(crate) struct Stored {
    pub file: FitsFile,
    /// In order, so a name comes once for each radius.
    pub layers: Vec<Layer>,
}

/// Big-endian numbers, in numpy's terms.
#[derive(serde::Serialize)]
pub(crate) struct Layer {
    /// As in `--maps`; or `pixel`, for the numbers of a partial HEALPix map.
    pub name: String,
    pub dtype: String,
    pub offset: u64,
    pub shape: Vec<usize>,
    /// `None` for an image.
    pub strides: Option<Vec<usize>>,
}

impl Stored {
    pub fn open(path: &Path, control: Control) -> Result<Self> {
        let (file, mut layers) = (FitsFile::open(path, control)?, vec![]);
        for hdu in &file.hdus {
            if hdu.is_image() {
                let dtype = format!(">f{}", hdu.header.integer("BITPIX")?.unwrap_or(0).abs() / 8);
                let shape = hdu.image_axes()?.into_iter().rev().collect();
                layers.push(Layer {
                    name: hdu.name().to_lowercase(),
                    dtype,
                    offset: hdu.data_start,
                    shape,
                    strides: None,
                });
            } else if hdu.header.word("PIXTYPE") == "HEALPIX" {
                add_columns(hdu, &mut layers)?;
            }
        }
        Ok(Self { file, layers })
    }
}

fn add_columns(hdu: &Hdu, layers: &mut Vec<Layer>) -> Result<()> {
    let size = |keyword| hdu.header.size(keyword, None);
    let (row_bytes, rows, columns) = (size("NAXIS1")?, size("NAXIS2")?, size("TFIELDS")?);
    let width =
        |column: usize| if matches!(&*hdu.header.word(&format!("TFORM{column}")), "D" | "K") { 8 } else { 4 };
    let numbers = usize::from(hdu.header.word("TTYPE1") == "PIX");
    let layer = |name: &str, dtype, skipped: usize, shape, strides| Layer {
        name: name.to_lowercase(),
        dtype,
        offset: hdu.data_start + skipped as u64,
        shape,
        strides: Some(strides),
    };
    if numbers > 0 && layers.is_empty() {
        layers.push(layer("pixel", format!(">i{}", width(1)), 0, vec![rows], vec![row_bytes]));
    }
    let (mut shape, mut strides) = (vec![rows], vec![row_bytes]);
    if hdu.header.text("BANDSHDU").is_some() {
        shape.insert(0, columns - numbers);
        strides.insert(0, width(columns));
    }
    layers.push(layer(&hdu.name(), format!(">f{}", width(columns)), numbers * width(1), shape, strides));
    Ok(())
}
