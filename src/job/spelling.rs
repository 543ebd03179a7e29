//! The library's messages name an option as `off_pixels` or `off_pixels=ring`, in backticks. Each caller shows it as
//! its own users would type it.

use super::Options;
use clap::Args;

#[derive(Clone, Copy)]
pub(crate) enum Spelling {
    /// `--off-pixels ring`
    Command,
    /// `off_pixels="ring"`
    #[cfg(any(test, feature = "python"))]
    Python,
}

impl Spelling {
    /// Respells the options in `message`. Other text in backticks, such as part of a file's name, is kept.
    pub fn apply(self, mut message: &str) -> String {
        let mut spelt = String::new();
        while let Some((before, after)) = message.split_once('`') {
            let option = after.split_once('`').and_then(|(quoted, rest)| Some((self.option(quoted)?, rest)));
            let (text, rest) = option.unwrap_or(("`".into(), after));
            spelt.extend([before, &text]);
            message = rest;
        }
        spelt + message
    }

    fn option(self, quoted: &str) -> Option<String> {
        let (name, value) = quoted.split_once('=').unwrap_or((quoted, ""));
        Options::augment_args(clap::Command::new(""))
            .get_arguments()
            .find(|option| option.get_id() == name)?;
        Some(match self {
            Self::Command if ["", "True"].contains(&value) => format!("--{}", name.replace('_', "-")),
            Self::Command => format!("--{} {value}", name.replace('_', "-")),
            #[cfg(any(test, feature = "python"))]
            Self::Python if value.starts_with(char::is_lowercase) => format!("{name}=\"{value}\""),
            #[cfg(any(test, feature = "python"))]
            Self::Python => format!("{name}={value}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Spelling;

    #[test]
    fn options_are_spelt_and_other_text_stays() {
        let message = "a`b --off.fits: give `off`, `off_pixels=ring` or `overwrite=True`, not `this`";
        let spelt = |options| format!("a`b --off.fits: give {options}, not `this`");
        assert_eq!(Spelling::Command.apply(message), spelt("--off, --off-pixels ring or --overwrite"));
        assert_eq!(Spelling::Python.apply(message), spelt("off=, off_pixels=\"ring\" or overwrite=True"));
    }
}
