//! The man page, with every command's options on it.

use super::arguments::Arguments;
use clap::CommandFactory;
use clap_mangen::Man;
use std::io::{Result, Write};

pub fn write(out: &mut dyn Write) -> Result<()> {
    let mut main = Arguments::command().disable_help_subcommand(true);
    main.build();
    let page = Man::new(main.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    writeln!(out, ".SH SYNOPSIS\n.nf")?;
    for line in main.clone().render_usage().to_string().trim_start_matches("Usage:").lines() {
        writeln!(out, "{}", line.trim().replace('-', r"\-"))?;
    }
    writeln!(out, ".fi")?;
    page.render_options_section(out)?;
    for command in main.get_subcommands() {
        let mut options = vec![];
        Man::new(command.clone()).render_options_section(&mut options)?;
        let about = command.get_about().map_or_default(ToString::to_string);
        let title = format!(".SH SKYMAP {}\n{about}", command.get_name().to_uppercase());
        out.write_all(String::from_utf8_lossy(&options).replace(".SH OPTIONS", &title).as_bytes())?;
    }
    writeln!(
        out,
        ".SH NOTES\n.nf\n{}\n.fi",
        main.get_after_help().map_or_default(ToString::to_string).replace('-', r"\-")
    )
}
