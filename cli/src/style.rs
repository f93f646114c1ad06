//! Colours. `anstream` drops them when the output is not a terminal.

use anstyle::{AnsiColor, Style};

pub const PLAIN: Style = Style::new();
pub const HEADING: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

pub fn warn(message: impl std::fmt::Display) {
    anstream::eprintln!("{DOUBTFUL}warning{DOUBTFUL:#}: {message}");
}

pub fn complain(error: &anyhow::Error) {
    anstream::eprintln!("{BAD}error{BAD:#}: {error:#}");
}
