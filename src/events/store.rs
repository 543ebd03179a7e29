//! Listing the runs in files, folders and data stores. No event list is read here.

use super::parts::{Found, Part};
use super::summary::{LeftOut, Reason};
use crate::Result;
use crate::error::{Context, bad};
use crate::fits::FitsFile;
use crate::observer::Control;
use crate::sky::{Direction, direction};
use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

pub const MAX_RUNS: usize = 200_000;
/// Folders are searched so many levels down.
const MAX_DEPTH: usize = 3;

/// A run, or a file that may hold one.
#[derive(Clone, Default)]
pub struct Listed {
    /// That of its events.
    pub path: PathBuf,
    /// Whether it was met in a folder, where other files may lie too.
    pub is_incidental: bool,
    /// The files and the HDUs that an index gives. Other parts are looked for beside the events.
    pub parts: Vec<(Part, PathBuf, String)>,
    /// These three are from an index, and else later from the header of its events.
    pub obs_id: Option<u64>,
    pub object: Option<String>,
    pub pointing: Option<Direction>,
}

#[derive(Default)]
pub struct Listing {
    pub runs: Vec<Listed>,
    pub left_out: Vec<LeftOut>,
    indices: Vec<PathBuf>,
}

impl Listing {
    pub fn of(paths: &[PathBuf], control: Control) -> Result<Self> {
        let mut listing = Self::default();
        for path in paths {
            if path.is_dir() {
                let before = listing.runs.len();
                listing.add_folder(path, MAX_DEPTH, None, control)?;
                (listing.runs.len() > before)
                    .ok_or_else(|| bad!("{}: the folder has no FITS file", path.display()))?;
            } else if is_named(path, "hdu-index") {
                listing.add_store(path, control)?;
            } else {
                // A pattern such as *.fits.gz also matches the table of runs.
                let is_incidental = is_named(path, "obs-index");
                listing.runs.push(Listed { path: path.clone(), is_incidental, ..Listed::default() });
            }
        }
        listing.require_room().map(|()| listing)
    }

    /// The files that no output may replace. One in a folder counts only if it proves to be a run.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let runs = self.runs.iter().filter(|run| !run.is_incidental);
        let files = runs.flat_map(|run| run.parts.iter().map(|(_, path, _)| path).chain([&run.path]));
        files.chain(&self.indices).map(PathBuf::as_path)
    }

    fn require_room(&self) -> Result<()> {
        (self.runs.len() <= MAX_RUNS)
            .ok_or_else(|| bad!("`events` has more than the limit of {MAX_RUNS} runs"))
    }

    /// Within a store, `indexed` has the files that its index names.
    fn add_folder(
        &mut self,
        folder: &Path,
        depth: usize,
        indexed: Option<&HashSet<PathBuf>>,
        control: Control,
    ) -> Result<()> {
        control.proceed()?;
        let entries = entries(folder)?;
        if let Some(index) = entries.iter().find(|path| indexed.is_none() && is_named(path, "hdu-index")) {
            let before = self.runs.len();
            self.add_store(index, control)?;
            let parts = self.runs[before..].iter().flat_map(|run| &run.parts).map(|(_, path, _)| path);
            let named: HashSet<_> = parts.chain(&self.indices).collect();
            let indexed = named.into_iter().filter_map(|path| path.canonicalize().ok()).collect();
            return self.add_folder(folder, depth, Some(&indexed), control);
        }
        let left_out =
            |path: &Path, reason| LeftOut { obs_id: None, file: path.display().to_string(), reason };
        for path in entries {
            match (path.is_dir(), indexed) {
                (true, _) if depth == 0 => self.left_out.push(left_out(&path, Reason::TooDeep)),
                (true, _) => self.add_folder(&path, depth - 1, indexed, control)?,
                _ if !is_named(&path, "") => {}
                (_, Some(indexed)) if path.canonicalize().is_ok_and(|own| indexed.contains(&own)) => {}
                (_, Some(_)) => self.left_out.push(left_out(&path, Reason::NotInIndex)),
                (_, None) => self.runs.push(Listed { path, is_incidental: true, ..Listed::default() }),
            }
        }
        self.require_room()
    }

    fn add_store(&mut self, path: &Path, control: Control) -> Result<()> {
        let (index, folder) = (self.open_index(path, control)?, path.parent().unwrap_or(path));
        let base =
            index.hdu.header.text("BASE_DIR").map(|base| folder.join(base)).filter(|base| base.is_dir());
        let [kinds, folders, files, names] =
            ["HDU_TYPE", "FILE_DIR", "FILE_NAME", "HDU_NAME"].map(|name| texts(&index, name));
        let (kinds, folders, files, names) = (kinds?, folders?, files?, names?);
        let mut runs = BTreeMap::<u64, Listed>::new();
        for (row, obs_id) in obs_ids(&index)?.into_iter().enumerate() {
            let Some(part) = Part::named(&kinds[row].to_string_lossy()) else { continue };
            let run = runs.entry(obs_id).or_default();
            let own = base.as_deref().unwrap_or(folder).join(&folders[row]).join(&files[row]);
            if part == Part::Events && !std::mem::replace(&mut run.path, own.clone()).is_empty() {
                return Err(bad!("{}: it lists the events of run {obs_id} twice", path.display()));
            }
            run.obs_id = Some(obs_id);
            run.parts.push((part, own, names[row].to_string_lossy().into()));
        }
        if let Some((obs_id, _)) = runs.iter().find(|(_, run)| run.path.is_empty()) {
            return Err(bad!("{}: it lists no events for run {obs_id}", path.display()));
        }
        (!runs.is_empty()).ok_or_else(|| bad!("{}: it lists no run", path.display()))?;
        let beside = entries(if folder.is_empty() { Path::new(".") } else { folder })?;
        if let Some(path) = beside.iter().find(|path| is_named(path, "obs-index")) {
            describe(&self.open_index(path, control)?, &mut runs)?;
        }
        self.runs.extend(runs.into_values());
        self.require_room()
    }

    fn open_index(&mut self, path: &Path, control: Control) -> Result<Found> {
        let file = FitsFile::open(path, control).about(path.display())?;
        let hdu = file.hdus.iter().find(|hdu| hdu.is_table()).cloned();
        self.indices.push(path.into());
        Found::new(path.into(), file.into(), hdu.ok_or_else(|| bad!("{}: it has no table", path.display()))?)
    }
}

/// With the targets and the pointings from the table of runs, most of a large store need never be opened.
fn describe(index: &Found, runs: &mut BTreeMap<u64, Listed>) -> Result<()> {
    if ["OBJECT", "RA_PNT", "DEC_PNT"].iter().any(|name| index.table.column(&[name]).is_none()) {
        return Ok(());
    }
    let [ra, dec] = ["RA_PNT", "DEC_PNT"].map(|name| index.values(&[name], "deg", "rad"));
    let pointings = ra?.into_iter().zip(dec?).map(|(ra, dec)| direction(ra, dec));
    for ((obs_id, object), pointing) in
        obs_ids(index)?.into_iter().zip(texts(index, "OBJECT")?).zip(pointings)
    {
        if let Some(run) = runs.get_mut(&obs_id).filter(|_| pointing[0].is_finite()) {
            (run.object, run.pointing) = (Some(object.to_string_lossy().into()), Some(pointing));
        }
    }
    Ok(())
}

fn texts(index: &Found, name: &str) -> Result<Vec<OsString>> {
    let texts = index.table.texts(index.column(&[name])?, &index.file).about(index)?;
    Ok(texts.into_iter().map(OsString::from_vec).collect())
}

fn obs_ids(index: &Found) -> Result<Vec<u64>> {
    let column = index.column(&["OBS_ID"])?;
    let ids: Option<_> = if column.holds_numbers() {
        index.numbers(column)?;
        column.values(&index.file)?.into_iter().map(crate::job::exactly_whole).collect()
    } else {
        texts(index, "OBS_ID")?.iter().map(|text| text.to_str()?.parse().ok()).collect()
    };
    ids.ok_or_else(|| bad!("{index}: an OBS_ID is no whole number"))
}

/// In order of name, without hidden ones.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let all =
        folder.read_dir().and_then(Iterator::collect::<std::io::Result<Vec<_>>>).about(folder.display())?;
    let shown = all.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<_> = shown.map(std::fs::DirEntry::path).collect();
    paths.sort();
    Ok(paths)
}

/// Whether it has the name of a FITS file, and starts with `stem`.
fn is_named(path: &Path, stem: &str) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase().replace('_', "-");
    let plain = [".gz", ".bz2", ".xz", ".fz"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(&name);
    plain.starts_with(stem) && [".fits", ".fit", ".fts", ".evt"].iter().any(|end| plain.ends_with(end))
}
