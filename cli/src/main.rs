//! The sources for `scoptile setup` are embedded here rather than in the library, so that an edit
//! of the plugin costs the command only a link.

use std::path::Path;
use std::process::ExitCode;
use std::{fs, io};

use include_dir::{Dir, include_dir};

const FOLDERS: [(&str, Dir); 6] = [
    (".cargo", include_dir!("$CARGO_MANIFEST_DIR/../.cargo")),
    ("cli", include_dir!("$CARGO_MANIFEST_DIR")),
    ("examples", include_dir!("$CARGO_MANIFEST_DIR/../examples")),
    ("formats", include_dir!("$CARGO_MANIFEST_DIR/../formats")),
    ("link", include_dir!("$CARGO_MANIFEST_DIR/../link")),
    ("src", include_dir!("$CARGO_MANIFEST_DIR/../src")),
];

const FILES: [(&str, &str); 3] = [
    ("build.rs", include_str!("../../build.rs")),
    ("Cargo.lock", include_str!("../../Cargo.lock")),
    ("Cargo.toml", include_str!("../../Cargo.toml")),
];

fn unpack(root: &Path) -> io::Result<()> {
    for (name, folder) in FOLDERS {
        fs::create_dir(root.join(name))?;
        folder.extract(root.join(name))?;
    }
    for (name, text) in FILES {
        fs::write(root.join(name), text)?;
    }
    Ok(())
}

fn main() -> ExitCode {
    scoptile_cli::main(unpack)
}
