//! Standard error: warnings, errors and the progress bar.

use super::signals::Signals;
use crate::Observer;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::collections::HashSet;
use std::fmt::Display;
use std::io::Write;
use std::sync::{Mutex, Once, OnceLock};
use std::time::{Duration, Instant};

/// Shorter runs show no bar.
const LONG_RUN: Duration = Duration::from_millis(500);

pub struct Console {
    signals: OnceLock<Signals>,
    bar: ProgressBar,
    started: Instant,
    shown: Once,
    /// One HDU may serve in several roles.
    warned: Mutex<HashSet<String>>,
}

/// Prints one line, whatever characters a file's name or header put in it.
pub fn say(level: &str, message: impl Display) {
    let plain = |character: char| {
        if character.is_control() { character.escape_default().to_string() } else { character.into() }
    };
    let message: String = message.to_string().chars().map(plain).collect();
    _ = writeln!(std::io::stderr(), "{level}: {message}");
}

impl Console {
    pub fn new() -> Self {
        Self {
            signals: OnceLock::new(),
            bar: ProgressBar::hidden(),
            started: Instant::now(),
            shown: Once::new(),
            warned: Mutex::default(),
        }
    }

    /// From the first call on, signals are put off. Until then they end a wait for input as usual.
    pub fn signals(&self) -> &Signals {
        self.signals.get_or_init(Signals::catch)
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
        self.signals();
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

    fn should_stop(&self) -> bool {
        self.signals.get().and_then(Signals::received).is_some()
    }
}
