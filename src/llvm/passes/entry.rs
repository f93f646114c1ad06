//! The functions that hosts and the bridge call. No panic gets past them.

use super::session::{Session, Stage, Task};
use crate::llvm::bindings::{Analyses, Function, Module, Opaque, scoptile_register_passes};
use crate::llvm::budget::contained;
use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

const LOG_VARIABLE: &str = "SCOPTILE_LOG";

/// LLVM's `PassPluginLibraryInfo`.
#[repr(C)]
pub struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register: unsafe extern "C" fn(Opaque),
    #[cfg(feature = "llvm-22")]
    before_code_generation: Option<unsafe extern "C" fn()>,
}

/// Exported from Rust, since a `cdylib` hides the symbols of C++.
#[unsafe(no_mangle)]
pub extern "C" fn llvmGetPassPluginInfo() -> PluginInfo {
    PluginInfo {
        api_version: if cfg!(feature = "llvm-22") { 2 } else { 1 },
        name: c"scoptile".as_ptr(),
        version: concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(),
        register: scoptile_register_passes,
        #[cfg(feature = "llvm-22")]
        before_code_generation: None,
    }
}

/// By this name the `scoptile` command tells which LLVM a plugin is for, without loading it.
#[unsafe(export_name = concat!("scoptile_for_llvm_", env!("SCOPTILE_LLVM_MAJOR")))]
static VERSION_MARK: u8 = 0;

#[unsafe(no_mangle)]
extern "C" fn scoptile_start_logging() {
    // The plugin has its own copy of Rust's run-time, so neither setting reaches the host. The
    // logger is there already if the plugin is loaded twice. It is never freed, which a leak
    // checker in the host would report.
    if std::env::var_os(LOG_VARIABLE).is_some() {
        let _ = env_logger::try_init_from_env(LOG_VARIABLE);
    }
    std::panic::set_hook(Box::new(|panic| {
        log::error!("{panic}\n{}", std::backtrace::Backtrace::capture())
    }));
}

/// Runs `work` and swallows a panic. The panic hook has logged it, and the host goes on.
fn quietly(work: impl FnOnce()) {
    let _ = catch_unwind(AssertUnwindSafe(work));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scoptile_task_named(name: *const u8, length: usize) -> i32 {
    // SAFETY: the bridge passes a string with its length.
    let name = if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(name, length) } };
    String::from_utf8_lossy(name).parse().map_or(-1, |task: Task| task as i32)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scoptile_session_new(
    command_line: *const c_char,
    parameters: *const c_char,
    task: Task,
) -> Box<Session> {
    // SAFETY: the bridge passes terminated strings.
    let lists = [command_line, parameters]
        .map(|list| unsafe { CStr::from_ptr(list) }.to_string_lossy().into_owned());
    Box::new(Session::new(lists, task))
}

#[unsafe(no_mangle)]
extern "C" fn scoptile_session_free(session: Box<Session>) {
    quietly(|| drop(session));
}

#[unsafe(no_mangle)]
extern "C" fn scoptile_session_begin(session: &mut Session, module: Module, analyses: Analyses) {
    quietly(|| session.begin(module, Some(analyses)));
}

#[unsafe(no_mangle)]
extern "C" fn scoptile_session_run(
    session: &mut Session,
    function: Function,
    analyses: Analyses,
    stage: Stage,
) -> bool {
    // After a panic that the driver did not expect, saying that the function changed is always safe.
    contained(|| Ok(session.run(function, analyses, stage))).unwrap_or(true)
}

#[unsafe(no_mangle)]
extern "C" fn scoptile_session_stay_off(
    session: &mut Session,
    module: Module,
    speed: u32,
    size: u32,
) {
    let level = match size {
        0 => speed.to_string(),
        1 => "s".to_owned(),
        _ => "z".to_owned(),
    };
    quietly(|| {
        session.stay_off(module, format!("-O{level} keeps the plugin off: build with -O2 or -O3"))
    });
}

#[unsafe(no_mangle)]
extern "C" fn scoptile_session_finish(session: &mut Session, module: Module) {
    quietly(|| session.finish(module));
}
