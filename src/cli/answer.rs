//! Runs the chosen command, and holds its result for printing.

use super::arguments::{Arguments, Command};
use super::devices::Devices;
use crate::analysis::{self, Summary};
use crate::calculator::{CoverageReport, Point, PowerReport};
use crate::job::Spelling;
use crate::lists::distinct;
use crate::selftest::{self, SelfTest};
use crate::{Observer, Result};
use clap::CommandFactory;
use std::fmt;
use std::io::Write;

#[derive(serde::Serialize)]
#[serde(untagged)]
pub(crate) enum Answer {
    Job(Box<Summary>),
    Point(Point),
    Coverage(CoverageReport),
    Power(PowerReport),
    Devices(Devices),
    SelfTest(SelfTest),
    /// Output that is already formatted, and is printed as it is.
    Bytes(Vec<u8>),
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Job(summary) => summary.fmt(f),
            Self::Point(point) => point.fmt(f),
            Self::Coverage(report) => report.fmt(f),
            Self::Power(report) => report.fmt(f),
            Self::Devices(devices) => devices.fmt(f),
            Self::SelfTest(test) => test.fmt(f),
            Self::Bytes(_) => Ok(()),
        }
    }
}

impl Answer {
    pub(super) fn new(arguments: Arguments, observer: &dyn Observer) -> Result<Self> {
        let mut page = vec![];
        match arguments.command {
            None => {
                let summary = analysis::run(&arguments.job.into_job()?, observer)?;
                return Ok(Self::Job(Box::new(summary.spelt(Spelling::Command))));
            }
            Some(Command::Point(point)) => return point.run(arguments.json, observer),
            Some(Command::Coverage(study)) => return study.coverage(observer).map(Self::Coverage),
            Some(Command::Power(study)) => return study.run(observer).map(Self::Power),
            Some(Command::Devices) => return Ok(Self::Devices(Devices::find())),
            Some(Command::Selftest { bench }) => {
                return selftest::run(&distinct(bench.concat()), observer).map(Self::SelfTest);
            }
            Some(Command::Completions { shell }) => {
                clap_complete::generate(shell, &mut Arguments::command(), "skymap", &mut page);
            }
            Some(Command::Man) => super::manual::write(&mut page)?,
        }
        Ok(Self::Bytes(page))
    }

    /// What to say if `--verify` or the self-test failed.
    pub fn mismatch(&self) -> Option<String> {
        if let Self::SelfTest(SelfTest { passed: false, .. }) = self {
            return Some("this GPU fails its checks, so give --backend cpu to every job".into());
        }
        if let Self::Job(summary) = self { summary.mismatch() } else { None }
    }

    pub(super) fn write(&self, json: bool, out: &mut impl Write) -> std::io::Result<()> {
        match self {
            Self::Bytes(bytes) => out.write_all(bytes),
            _ if json => out.write_all((serde_json::to_string_pretty(self)? + "\n").as_bytes()),
            _ => out.write_all(self.to_string().as_bytes()),
        }
    }
}
