//! `skymap point`, `skymap coverage` and `skymap power`.

mod point;
mod studies;
mod table;

use crate::Test;
use crate::support::Folder;

pub const ON_THE_HOST: &[&[Test<Folder>]] = &[point::TESTS, table::TESTS, studies::TESTS];

/// The output of a command that must succeed in silence.
#[track_caller]
fn text(folder: &Folder, arguments: &str) -> String {
    let output = folder.run(arguments);
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{arguments}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn json(folder: &Folder, arguments: &str) -> serde_json::Value {
    serde_json::from_str(&text(folder, &format!("{arguments} --json"))).unwrap()
}

fn numbers<const N: usize>(object: &serde_json::Value, keys: [&str; N]) -> [f64; N] {
    keys.map(|key| object[key].as_f64().unwrap_or(f64::NAN))
}
