//! The command line: from arguments as typed to a job, and from its outcome to text and a status.

mod arguments;
mod console;
mod devices;
mod report;
mod signals;

use crate::{Error, analysis};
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
    let json = arguments.json;
    if let Some(Command::Devices) = arguments.command {
        return print(&devices::Devices::find(), json);
    }

    let console = Console::new();
    let outcome = arguments.job.into_job().and_then(|job| analysis::run(&job, &console));
    console.finish();
    match outcome {
        Ok(summary) => {
            let status = print(&summary, json);
            match summary.verify.filter(|verification| verification.mismatches > 0) {
                Some(verification) => {
                    let mismatches = verification.mismatches;
                    console::say(
                        "error",
                        format_args!("{mismatches} pixels differ from the reference, so nothing was written"),
                    );
                    ExitCode::from(MISMATCH)
                }
                None => status,
            }
        }
        Err(error) => {
            console::say("error", &error);
            if let Error::Interrupted = error {
                console.signals.pass_on();
            }
            ExitCode::from(if let Error::Usage(_) = error { USAGE } else { FAILURE })
        }
    }
}

fn print(report: &(impl Display + serde::Serialize), json: bool) -> ExitCode {
    let mut stdout = std::io::stdout();
    let printed = if json {
        serde_json::to_string_pretty(report).map_err(Into::into).and_then(|text| writeln!(stdout, "{text}"))
    } else {
        write!(stdout, "{report}")
    };
    match printed {
        // A reader such as `head` may have seen enough.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            console::say("error", format_args!("standard output: {error}"));
            ExitCode::from(FAILURE)
        }
        _ => ExitCode::SUCCESS,
    }
}
