//! Runs one command and measures it.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;
use wait4::Wait4;

/// The exit status with which coreutils' `timeout` reports that it stopped a command.
const TIMED_OUT: i32 = 124;

pub struct Finished {
    pub stdout: Vec<u8>,
    pub stderr: String,
    /// How the command failed, in a word or two.
    pub fault: Option<String>,
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    pub peak_bytes: u64,
}

/// `timeout` ends the whole process group, so a compiler's children go with it. Without a limit the command stays
/// in this process's group, so that Ctrl-C ends both.
pub fn execute(command: &Command, limit_seconds: Option<u32>) -> Result<Finished> {
    let (stdout, stderr) = (NamedTempFile::new()?, NamedTempFile::new()?);
    let variables = command.get_envs();
    let mut limited =
        Command::new(limit_seconds.map_or(command.get_program(), |_| "timeout".as_ref()));
    if let Some(seconds) = limit_seconds {
        limited.args(["--kill-after=2", &seconds.to_string()]).arg(command.get_program());
    }
    let started = Instant::now();
    let usage = limited
        .args(command.get_args())
        .envs(variables.filter_map(|(name, value)| Some((name, value?))))
        .stdin(Stdio::null())
        .stdout(stdout.reopen()?)
        .stderr(stderr.reopen()?)
        .spawn()
        .with_context(|| format!("cannot run `{}`", limited.get_program().display()))?
        .wait4()?;
    let wall_seconds = started.elapsed().as_secs_f64();
    let fault = match usage.status.code() {
        Some(0) => None,
        Some(TIMED_OUT) if limit_seconds.is_some() => Some("timeout".to_owned()),
        Some(code) => Some(format!("exit {code}")),
        None => usage.status.signal().map(|n| format!("signal {n}")),
    };
    Ok(Finished {
        stdout: fs::read(stdout)?,
        stderr: String::from_utf8_lossy(&fs::read(stderr)?).into_owned(),
        fault,
        wall_seconds,
        cpu_seconds: (usage.rusage.utime + usage.rusage.stime).as_secs_f64(),
        peak_bytes: usage.rusage.maxrss,
    })
}
