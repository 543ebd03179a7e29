//! A test's own folder, and the command run in it.

use super::{Hdu, TAN, Written, counts, image, poisson};
use skymap::analysis::{Alpha, Counts, Factor, Job, MapSpec, Off};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output};

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<std::path::Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn put(&self, name: &str, bytes: &[u8]) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn get(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn put_gzipped(&self, name: &str, bytes: &[u8]) {
        let mut encoder = flate2::write::GzEncoder::new(vec![], flate2::Compression::default());
        encoder.write_all(bytes).unwrap();
        self.put(name, &encoder.finish().unwrap());
    }

    pub fn put_fits(&self, name: &str, hdus: &[Hdu]) {
        self.put(name, &Hdu::file(hdus));
    }

    /// A float64 image with no coordinates.
    pub fn put_image(&self, name: &str, axes: &[usize], values: &[f64]) {
        self.put_fits(name, &[image(-64, axes, values)]);
    }

    /// Writes on.fits and off.fits, and returns their counts.
    pub fn put_pair(&self, axes: &[usize]) -> [Vec<f64>; 2] {
        [("on.fits", 20), ("off.fits", 60)].map(|(name, limit)| {
            let values = counts(limit.into(), axes.iter().product(), limit);
            self.put_fits(name, &[image(-32, axes, &values).with(TAN)]);
            values
        })
    }

    /// Poisson counts with these means, or NaN where the mean is. It returns them.
    pub fn put_poisson(
        &self,
        name: &str,
        axes: &[usize],
        seed: u64,
        mean: impl Fn(usize) -> f64,
    ) -> Vec<f64> {
        let counts = poisson(seed, axes.iter().product(), mean);
        self.put_image(name, axes, &counts);
        counts
    }

    /// An image of zeros that takes no room on the disk.
    pub fn put_hollow(&self, name: &str, side: u64) {
        self.put_fits(name, &[image(8, &[side as usize; 2], &[])]);
        std::fs::File::options()
            .write(true)
            .open(self.path(name))
            .unwrap()
            .set_len(2880 + side * side)
            .unwrap();
    }

    pub fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned()).collect();
        names.sort();
        names
    }

    /// on.fits and off.fits at alpha = 0.2, into significance.fits.
    pub fn job(&self) -> Job {
        self.job_with(Factor::Number(0.2))
    }

    pub fn job_with(&self, alpha: Factor) -> Job {
        let [on, off] = ["on.fits", "off.fits"].map(|name| MapSpec::parse(self.path(name)));
        let counts = Counts::Maps { on, off: Off::Counts(off), alpha: Box::new(Alpha::Alpha(alpha)) };
        Job { output: self.path("significance.fits"), overwrite: true, ..Job::new(counts) }
    }

    /// The command with arguments split at spaces, after some shell commands such as `ulimit`.
    pub fn command_after(&self, setup: &str, arguments: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("{setup}\nexec \"$0\" \"$@\""), env!("CARGO_BIN_EXE_skymap")]);
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command
    }

    pub fn command(&self, arguments: &str) -> Command {
        self.command_after("", arguments)
    }

    pub fn run(&self, arguments: &str) -> Output {
        self.command(arguments).output().unwrap()
    }

    /// Runs a job that must succeed, and opens what it wrote. Most tests' counts are no sky, so the
    /// background check may raise its alarm, and fractions may have no global p-value. Nothing else may be said.
    #[track_caller]
    pub fn succeed(&self, arguments: &str) -> Written {
        let output = self.run(&format!("{arguments} --json --overwrite"));
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{arguments}: {message}");
        let json: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        let mut checks = json["radii"].as_array().unwrap().iter().chain(std::iter::once(&json));
        let alarm = checks.find_map(|check| check["null"]["alarm"].as_str());
        let weighted = (json["global"].is_null() && !json["peak"].is_null() && json["fit"].is_null())
            .then_some("no exact test");
        let expected: Vec<_> = weighted.into_iter().chain(alarm).collect();
        let is_as_expected = message.lines().count() == expected.len()
            && message.lines().zip(expected).all(|(line, words)| line.contains(words));
        assert!(is_as_expected, "{arguments}: {message}");
        Written::open(&self.path("significance.fits"), json)
    }

    /// The on counts as skymap reads them.
    #[track_caller]
    pub fn read_back(&self, map: &str) -> Vec<f64> {
        self.succeed(&format!("--on {map} --off {map} --alpha 1 --maps n_on")).image("N_ON")
    }

    /// Runs a job that must fail with status 1 and one line that has these words, and change no file.
    #[track_caller]
    pub fn refuse(&self, arguments: &str, words: &[&str]) {
        self.refuse_after("", arguments, words);
    }

    /// Runs a job that must fail with status 2 and these words.
    #[track_caller]
    pub fn misuse(&self, arguments: &str, words: &str) {
        let output = self.run(&format!("{arguments} --overwrite"));
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && message.contains(words), "{arguments}: {message}");
    }

    #[track_caller]
    pub fn refuse_after(&self, setup: &str, arguments: &str, words: &[&str]) {
        let state = || (self.names(), std::fs::read(self.path("significance.fits")).ok());
        let before = state();
        let output = self.command_after(setup, arguments).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!((output.status.code(), message.lines().count()), (Some(1), 1), "{arguments}: {message}");
        assert!(words.iter().all(|word| message.contains(word)), "{arguments}: {message}");
        assert!(output.stdout.is_empty() && before == state(), "{arguments}");
    }
}
