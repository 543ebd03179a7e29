//! The HDUs that a run consists of, and how each is recognised. Their names vary, so their classes decide.

use crate::Result;
use crate::error::{Context, bad};
use crate::fits::{Array, Column, FitsFile, Hdu, Table, Unit};
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, strum::Display)]
pub enum Part {
    #[strum(to_string = "event list")]
    Events,
    #[strum(to_string = "GTI table")]
    GoodTimes,
    #[strum(to_string = "effective area")]
    Area,
    #[strum(to_string = "energy dispersion")]
    Dispersion,
    #[strum(to_string = "PSF table")]
    Psf,
    #[strum(to_string = "BKG table")]
    Background,
}

impl Part {
    /// From an index's HDU_TYPE.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.to_lowercase().as_str() {
            "events" => Self::Events,
            "gti" => Self::GoodTimes,
            "aeff" => Self::Area,
            "edisp" => Self::Dispersion,
            "psf" => Self::Psf,
            "bkg" => Self::Background,
            _ => return None,
        })
    }

    pub fn is(self, hdu: &Hdu) -> bool {
        // An HDU with no class is known by a column, or else by its name.
        let (keyword, classes, marks): (_, &[_], &[_]) = match self {
            Self::Events => ("HDUCLAS1", &["EVENTS"], &["EVENTS"]),
            Self::GoodTimes => ("HDUCLAS1", &["GTI"], &["GTI", "STDGTI"]),
            Self::Area => ("HDUCLAS2", &["EFF_AREA"], &["EFFAREA"]),
            Self::Dispersion => ("HDUCLAS2", &["EDISP"], &["MATRIX"]),
            Self::Psf => ("HDUCLAS2", &["PSF", "RPSF"], &["RPSF", "SIGMA_1", "GAMMA"]),
            Self::Background => ("HDUCLAS2", &["BKG"], &["BKG", "BGD"]),
        };
        let columns = (1..).map_while(|number| hdu.header.text(&format!("TTYPE{number}")));
        let is_marked = |name: String| marks.contains(&name.to_uppercase().as_str());
        hdu.is_table()
            && match hdu.header.word(keyword).as_str() {
                "" if keyword == "HDUCLAS1" => is_marked(hdu.name()),
                "" => {
                    hdu.header.word("HDUCLAS1") != "EVENTS" && hdu.name() != "EVENTS" && { columns }
                        .any(is_marked)
                }
                class => classes.contains(&class),
            }
    }

    /// `name` is the one that an index gives it.
    pub fn find(self, path: PathBuf, file: Arc<FitsFile>, name: Option<&str>) -> Result<Option<Found>> {
        let mut hdus: Vec<_> = file.named(name.unwrap_or("?")).filter(|hdu| hdu.is_table()).collect();
        if hdus.is_empty() {
            hdus.extend(file.hdus.iter().filter(|hdu| self.is(hdu)));
        }
        if hdus.iter().any(|hdu| !is_point_like(hdu)) {
            hdus.retain(|hdu| !is_point_like(hdu));
        }
        let hdu = match hdus[..] {
            [] if name.is_some() => {
                return Err(bad!("{}: the index puts a run's {self} here, but it has none", path.display()));
            }
            [] => return Ok(None),
            [hdu] => hdu.clone(),
            _ => {
                return Err(bad!(
                    "{}: it has more than one {self}; an index must say which to take",
                    path.display()
                ));
            }
        };
        Found::new(path, file, hdu).map(Some)
    }
}

/// Such a response holds only within a cut round one position.
pub fn is_point_like(hdu: &Hdu) -> bool {
    hdu.header.word("HDUCLAS3") == "POINT-LIKE"
}

/// A table in an open file. It is displayed as both their names.
pub struct Found {
    path: PathBuf,
    pub file: Arc<FitsFile>,
    pub hdu: Hdu,
    pub table: Table,
}

impl Found {
    pub fn new(path: PathBuf, file: Arc<FitsFile>, hdu: Hdu) -> Result<Self> {
        let table = Table::new(&hdu).about(format_args!("{}[{}]", path.display(), hdu.name()))?;
        Ok(Self { path, file, hdu, table })
    }

    /// The first with one of these names.
    pub fn column(&self, names: &[&str]) -> Result<&Column> {
        self.table.column(names).ok_or_else(|| bad!("{self}: it has no column {}", names[0]))
    }

    /// The factor from a column's unit to `unit`. One that states none has the `usual` one.
    pub fn scale(&self, column: &Column, usual: &str, unit: &str) -> Result<f64> {
        let own = if column.unit.is_empty() { usual } else { &column.unit };
        Unit::parse(own).ratio(&Unit::parse(unit)).ok_or_else(|| {
            bad!("{self}: its column {} has the unit '{own}', which is not like '{usual}'", column.name)
        })
    }

    /// A whole column, in `unit`.
    pub fn values(&self, names: &[&str], usual: &str, unit: &str) -> Result<Vec<f64>> {
        let column = self.column(names)?;
        let (scale, mut values) = (self.scale(column, usual, unit)?, column.values(&self.file).about(self)?);
        values.iter_mut().for_each(|value| *value *= scale);
        Ok(values)
    }

    /// Fails unless the column has one number in each row.
    pub fn numbers(&self, column: &Column) -> Result<Array> {
        (column.len == self.table.rows)
            .ok_or_else(|| bad!("{self}: its column {} must have one number in each row", column.name))?;
        column.array().about(self)
    }

    pub fn real(&self, keyword: &str) -> Result<Option<f64>> {
        self.hdu.header.real(keyword).about(self)
    }
}

impl fmt::Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}[{}]", self.path.display(), self.hdu.name())
    }
}
