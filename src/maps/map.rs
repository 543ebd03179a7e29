//! A map that has been found and described, but not yet read.

use super::bands::{Bands, MAX_PLANES};
use super::geometry::{Geometry, Sky};
use super::healpix_table::{HealpixTable, Request, healpix_image};
use super::lookup::Lookup;
use super::reader::{Reader, Source};
use super::select::{Role, select_hdu};
use super::{ArrayImage, Axis, MapFile, MapSpec};
use crate::Result;
use crate::error::{Context, bad};
use crate::fits::{FitsFile, Hdu, Mapped, TiledImage, Unit};
use crate::observer::Control;
use crate::sky::{Wcs, axis_of_card};
use crate::storage::Storage;
use std::sync::Arc;

/// Far more than any real cube has.
const MAX_AXES: usize = 9;

pub struct Map<'a> {
    pub spec: MapSpec,
    pub geometry: Geometry,
    /// As the header gives it, or empty.
    pub unit: String,
    file: &'a FitsFile,
    hdu: &'a Hdu,
    /// The values, if they are not in the file.
    array: Option<&'a ArrayImage<'a>>,
    /// `None` for an image.
    table: Option<HealpixTable>,
}

impl<'a> Map<'a> {
    /// Finds the map that `spec` names. `earlier` is another map's geometry, whose pixel list is shared if equal.
    pub(crate) fn find(
        map_file: &'a MapFile,
        spec: &MapSpec,
        role: Role,
        earlier: Option<&Geometry>,
        control: Control,
    ) -> Result<Self> {
        let file = &map_file.fits;
        let hdu = select_hdu(file, spec.hdu.as_deref(), role).about(spec)?;
        let (geometry, table) = if hdu.is_table() {
            let known = earlier.and_then(|earlier| match &earlier.sky {
                Sky::Healpix(grid) => grid.listed.as_ref(),
                Sky::Image { .. } => None,
            });
            let (geometry, table) =
                Request { file, hdu, column: spec.column.as_deref(), role, known, control }
                    .open()
                    .about(spec)?;
            (geometry, Some(table))
        } else if spec.column.is_some() {
            return Err(bad!("{spec}: an image has no columns"));
        } else if let Some((grid, planes)) = healpix_image(hdu).about(spec)? {
            let plane_axes = if planes > 1 { vec![planes] } else { vec![] };
            (Geometry { sky: Sky::Healpix(grid), plane_axes, bands: Bands::default(), cards: vec![] }, None)
        } else {
            (image_geometry(file, hdu).about(spec)?, None)
        };
        let unit = hdu
            .header
            .text("BUNIT")
            .or_else(|| table.as_ref().map(|table| table.unit.clone()))
            .unwrap_or_default();
        if role.is_counts() && !Unit::parse(&unit).may_be_counts() {
            return Err(bad!(
                "{spec}: its unit is '{unit}', but `{role}` needs counts, not a rate or a flux"
            ));
        }
        Ok(Self { spec: spec.clone(), geometry, unit, file, hdu, array: map_file.array(hdu), table })
    }

    /// Empty if its file does not describe its planes, or if it has none.
    pub(crate) fn axes(&self) -> Result<Vec<Axis>> {
        if self.geometry.plane_axes.is_empty() {
            Ok(vec![])
        } else {
            Axis::all(self.file, self.hdu, self.geometry.planes())
        }
    }

    /// Whether IRAF's cards give it "physical" coordinates that differ from its own pixels.
    pub(crate) fn has_physical_pixels(&self) -> bool {
        let plain = [
            ("LTV1", 0.0),
            ("LTV2", 0.0),
            ("LTM1_1", 1.0),
            ("LTM2_2", 1.0),
            ("LTM1_2", 0.0),
            ("LTM2_1", 0.0),
        ];
        plain.into_iter().any(|(keyword, value)| {
            self.hdu.header.real(keyword).ok().flatten().is_some_and(|own| own != value)
        })
    }

    /// Warns if the HDU's checksums are wrong.
    pub(crate) fn test_checksums(&self, control: Control) -> Result<()> {
        if let Some(keyword) = self.file.wrong_checksum(self.hdu, control).about(&self.spec)? {
            control.observer.warn(&format!(
                "{}: its {keyword} is wrong, so the file has been edited or damaged",
                self.spec
            ));
        }
        Ok(())
    }

    /// A reader of this map's values at the pixels of `target`, which must be the same sky.
    /// A tile-compressed image is unpacked here, which may be slow.
    pub(crate) fn into_reader(self, target: &Geometry, control: Control) -> Result<Reader<'a>> {
        let Self { spec, geometry, file, hdu, array, table, .. } = self;
        let source = || -> Result<Source> {
            if let Some(image) = array {
                let reorder = match (&geometry.sky, &target.sky) {
                    (Sky::Healpix(own), Sky::Healpix(target)) if !own.is_in_step_with(target) => {
                        Some((own.ordering, target.clone()))
                    }
                    _ => None,
                };
                return Ok(Source::Memory { image, header: hdu.image_array()?, reorder });
            }
            let image = || -> Result<(Arc<dyn Storage>, _)> {
                Ok(if hdu.is_tiled_image() {
                    let (unpacked, array) = TiledImage::new(file, hdu)?.unpack(control)?;
                    (Arc::new(unpacked), array)
                } else {
                    (file.bytes.clone(), hdu.image_array()?)
                })
            };
            let (Sky::Healpix(grid), Sky::Healpix(target)) = (&geometry.sky, &target.sky) else {
                return image().map(|(bytes, array)| Source::Image(bytes, array));
            };
            let (bytes, table) = match table {
                Some(table) if table.sparse.is_none() && grid.is_in_step_with(target) => {
                    return Ok(Source::Columns(file.bytes.clone(), table.columns));
                }
                Some(table) => (file.bytes.clone(), table),
                None => {
                    let (bytes, array) = image()?;
                    if grid.is_in_step_with(target) {
                        return Ok(Source::Image(bytes, array));
                    }
                    let columns =
                        (0..geometry.planes()).map(|plane| array.skip(plane * grid.pixels())).collect();
                    (bytes, HealpixTable { grid: grid.clone(), columns, unit: String::new(), sparse: None })
                }
            };
            Ok(Source::Lookup(Box::new(Lookup {
                table,
                target: target.clone(),
                file: Mapped::new(&*bytes)?,
            })))
        };
        let source = source().about(&spec)?;
        Ok(Reader { spec, source, planes: geometry.planes(), plane_pixels: target.plane_pixels() })
    }
}

fn image_geometry(file: &FitsFile, hdu: &Hdu) -> Result<Geometry> {
    let mut axes = hdu.image_axes()?;
    let plane_axes = axes.split_off(axes.len().min(2));
    let planes: usize = plane_axes.iter().product();
    if planes > MAX_PLANES || axes.len() + plane_axes.len() > MAX_AXES {
        return Err(bad!("it exceeds the limit of {MAX_PLANES} planes or of {MAX_AXES} axes"));
    }
    let bands = if plane_axes.is_empty() { Bands::default() } else { Bands::find(file, hdu, Some(planes))? };
    let is_carried =
        |keyword| axis_of_card(keyword).is_some() || ["OBJECT", "TELESCOP", "INSTRUME"].contains(&keyword);
    // Skip values that go on in CONTINUE cards, as only their first part would be copied.
    let whole = hdu.header.cards().filter(|card| card.value().is_some_and(|value| !value.ends_with('&')));
    // EQUINOX supersedes the deprecated EPOCH.
    let whole = whole.filter(|card| card.keyword() != "EPOCH" || hdu.header.text("EQUINOX").is_none());
    let cards = whole.filter(|card| is_carried(card.keyword())).cloned().collect();
    Ok(Geometry {
        sky: Sky::Image { axes, wcs: Wcs::new(&hdu.header)?.map(Box::new) },
        plane_axes,
        bands,
        cards,
    })
}
