//! The command line: from arguments as typed to a job, and from its outcome to text and a status.

mod arguments;
mod calculator;
mod calculator_report;
mod console;
mod devices;
mod lists;
mod report;
mod signals;

use crate::error::Context;
use crate::{Error, Result, analysis};
use arguments::{Arguments, Command};
use clap::Parser;
use console::Console;
use std::ffi::OsString;
use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

const FAILURE: u8 = 1;
const USAGE: u8 = 2;
const MISMATCH: u8 = 3;

/// Runs the command with these arguments, the program's name first.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let arguments = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(usage) => {
            _ = usage.print();
            return ExitCode::from(usage.exit_code() as u8);
        }
    };
    let (json, console) = (arguments.json, Console::new());
    let outcome = match arguments.command {
        None => arguments.job.into_job().and_then(|job| {
            console.signals();
            let summary = analysis::run(&job, &console)?;
            let mismatches = summary.verify.map_or(0, |verification| verification.mismatches);
            Ok(Printed { mismatches, ..Printed::new(&summary, json)? })
        }),
        Some(Command::Point(arguments)) => arguments.run(json, &console),
        Some(Command::Coverage(arguments)) => arguments.coverage(json, &console),
        Some(Command::Power(arguments)) => arguments.run(json, &console),
        Some(Command::Devices) => Printed::new(&devices::Devices::find(), json),
    };
    console.finish();
    match outcome.and_then(Printed::print) {
        Ok(0) => ExitCode::SUCCESS,
        Ok(mismatches) => {
            console::say(
                "error",
                format_args!("{mismatches} pixels differ from the reference, so nothing was written"),
            );
            ExitCode::from(MISMATCH)
        }
        Err(error) => {
            console::say("error", &error);
            if let Error::Interrupted = error {
                console.signals().pass_on();
            }
            ExitCode::from(if let Error::Usage(_) = error { USAGE } else { FAILURE })
        }
    }
}

/// What a command has for standard output.
struct Printed {
    pieces: Vec<Vec<u8>>,
    /// Those that `--verify` found.
    mismatches: usize,
}

impl Printed {
    fn new(report: &(impl Display + serde::Serialize), json: bool) -> Result<Self> {
        let text = if json {
            serde_json::to_string_pretty(report).map_err(std::io::Error::from)? + "\n"
        } else {
            report.to_string()
        };
        Ok(Self::bytes(vec![text.into_bytes()]))
    }

    fn bytes(pieces: Vec<Vec<u8>>) -> Self {
        Self { pieces, mismatches: 0 }
    }

    /// Returns the mismatches.
    fn print(self) -> Result<usize> {
        let mut stdout = std::io::stdout();
        match self.pieces.iter().try_for_each(|piece| stdout.write_all(piece)) {
            // A reader such as `head` may have seen enough.
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).about("standard output"),
            _ => Ok(self.mismatches),
        }
    }
}
