//! The command line: from arguments as typed to a job, and from its outcome to text and a status.

mod answer;
mod arguments;
mod calculator;
mod console;
mod devices;
mod manual;
mod selftest_report;
mod signals;

use crate::error::Context;
use crate::{Error, Result};
use answer::Answer;
use arguments::{Arguments, Command};
use clap::{Parser, Subcommand};
use console::Console;
use std::ffi::OsString;
use std::io::ErrorKind;

const FAILURE: u8 = 1;
const USAGE: u8 = 2;
const MISMATCH: u8 = 3;

/// Runs the command with these arguments, the program's name first, and returns its exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    crate::memory::keep_freed_buffers();
    let mut arguments: Vec<_> = arguments.into_iter().collect();
    // Move a leading --json after the subcommand: if clap allowed it before, it would allow the job's options too.
    if matches!(&arguments[..], [_, first, next, ..] if first == "--json" && next.to_str().is_some_and(Command::has_subcommand))
    {
        arguments.swap(1, 2);
    }
    let arguments = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(usage) => {
            _ = usage.print();
            return usage.exit_code() as u8;
        }
    };
    let (json, is_job, console) = (arguments.json, arguments.command.is_none(), Console::new());
    console.catch_signals();
    let outcome = Answer::new(arguments, &console);
    console.finish();
    match outcome.and_then(|answer| print(&answer, json).map(|()| answer.mismatch())) {
        Ok(None) => 0,
        Ok(Some(mismatch)) => {
            console::say("error", mismatch);
            if is_job { MISMATCH } else { FAILURE }
        }
        Err(error) => {
            console::say("error", &error);
            if let Error::Usage(_) = error { USAGE } else { FAILURE }
        }
    }
}

fn print(answer: &Answer, json: bool) -> Result<()> {
    match answer.write(json, &mut std::io::stdout()) {
        // A broken pipe is no error: a reader such as `head` may have seen enough.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).about("standard output"),
        _ => Ok(()),
    }
}
