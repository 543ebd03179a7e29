//! Standard error: warnings, errors and the progress bar.

use crate::Observer;
use crate::job::Spelling;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::collections::HashSet;
use std::fmt::Display;
use std::io::Write;
use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};

/// Shorter runs show no bar.
const LONG_RUN: Duration = Duration::from_millis(500);

pub struct Console {
    bar: ProgressBar,
    started: Instant,
    shown: Once,
    /// Warnings already shown. An HDU that serves in several roles would repeat them.
    warned: Mutex<HashSet<String>>,
}

/// Prints one line, whatever characters a file's name or header put in it.
pub fn say(level: &str, message: impl Display) {
    let plain = |character: char| {
        if character.is_control() { character.escape_default().to_string() } else { character.into() }
    };
    let message: String = Spelling::Command.apply(&message.to_string()).chars().map(plain).collect();
    _ = writeln!(std::io::stderr(), "{level}: {message}");
}

impl Console {
    pub fn new() -> Self {
        Self {
            bar: ProgressBar::hidden(),
            started: Instant::now(),
            shown: Once::new(),
            warned: Mutex::default(),
        }
    }

    pub fn catch_signals(&self) {
        let bar = self.bar.clone();
        super::signals::catch(move || {
            bar.finish_and_clear();
            say("error", crate::Error::Interrupted);
        });
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }
}

impl Observer for Console {
    fn warn(&self, message: &str) {
        if self.warned.lock().is_ok_and(|mut warned| warned.insert(message.into())) {
            self.bar.suspend(|| say("warning", message));
        }
    }

    fn start(&self, pixels: usize) {
        self.bar.set_length(pixels as u64);
        self.bar.reset();
    }

    fn advance(&self, pixels: usize) {
        if self.started.elapsed() > LONG_RUN {
            self.shown.call_once(|| {
                if let Ok(style) = ProgressStyle::with_template("{wide_bar} {percent:>3}%, {eta} left") {
                    self.bar.set_style(style);
                }
                // This draws only at a terminal.
                self.bar.set_draw_target(ProgressDrawTarget::stderr());
            });
        }
        self.bar.inc(pixels as u64);
    }
}
