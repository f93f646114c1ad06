//! What generated code may count on in the system that a function is built for.
//!
//! Whatever is not listed here is taken to be missing. That costs a buffer or a thread, but never
//! a link error.

use crate::llvm::bindings::{Analyses, Function, Module};
use crate::scop::Reason;

/// `CallingConv::X86_INTR`.
const X86_INTERRUPT: u32 = 83;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    X86_64,
    X86,
    AArch64,
    Arm,
    RiscV64,
    RiscV32,
    SystemZ,
    PowerPc,
    Wasm,
    /// A general-purpose CPU of which nothing special is known, or a module without a triple.
    OtherCpu,
}

impl Architecture {
    /// `None` for GPUs, BPF and microcontrollers with 16-bit addresses, where a call with many
    /// arguments or a frame of some KiB may not even compile.
    pub fn of(module: Module) -> Option<Self> {
        use Architecture::*;
        const NAMES: [(&[&str], Architecture); 10] = [
            (&["x86_64", "amd64"], X86_64),
            (&["i386", "i486", "i586", "i686"], X86),
            (&["aarch64", "arm64"], AArch64),
            (&["arm", "thumb"], Arm),
            (&["riscv64"], RiscV64),
            (&["riscv32"], RiscV32),
            (&["s390x", "systemz"], SystemZ),
            (&["powerpc", "ppc"], PowerPc),
            (&["wasm"], Wasm),
            (&["loongarch", "mips", "sparc", "unknown"], OtherCpu),
        ];
        let triple = module.triple();
        let is_named = |names: &[&str]| names.iter().any(|name| triple.starts_with(name));
        let listed = NAMES.into_iter().find(|(names, _)| is_named(names));
        listed.map(|(_, architecture)| architecture).or(triple.is_empty().then_some(OtherCpu))
    }

    pub fn is_x86(self) -> bool {
        matches!(self, Architecture::X86 | Architecture::X86_64)
    }
}

/// How generated code asks the operating system for something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    /// By the system call instruction. That needs no symbol, so it also serves programs that are
    /// linked without a C library, and it leaves `errno` alone.
    Linux,
    /// Through the C library. `anonymous` is the system's value of `MAP_ANONYMOUS`.
    Posix {
        anonymous: i64,
    },
    Windows,
}

#[derive(Clone, Copy, Debug)]
pub struct Platform {
    pub architecture: Architecture,
    pub system: Option<System>,
    /// Whether a fast version may take memory from the system. Otherwise it has only its stack.
    pub can_map_memory: bool,
}

impl Platform {
    pub fn of(function: Function, analyses: Analyses) -> Self {
        let architecture = Architecture::of(function.module()).unwrap_or(Architecture::OtherCpu);
        // An operating system's kernel is built for the same triple as its programs, but has no C
        // library. It is recognised by being built without the red zone.
        let is_hosted =
            analyses.has_hosted_library(function) && !function.has_attribute("noredzone");
        let system = system(function, architecture).filter(|_| is_hosted);
        let is_real_time = |caller: Function| caller.has_attribute("sanitize_realtime");
        // Code with a section of its own may run while the rest of the program is not mapped. Under
        // pointer authentication, the destructor that frees the memory would need a signed entry in
        // the list of destructors.
        let can_map_memory = system.is_some()
            && function.section().is_none()
            && function.setting("ptrauth-calls").is_none()
            && !function.with_callers().into_iter().any(is_real_time);
        Platform { architecture, system, can_map_memory }
    }

    /// Whether programs may read a clock by one instruction: `rdtsc`, or AArch64's virtual counter. Other
    /// systems may forbid that, as Linux does for RISC-V's cycle counter.
    pub fn has_clock(self) -> bool {
        self.can_map_memory
            && matches!(self.architecture, Architecture::X86_64 | Architecture::AArch64)
    }

    /// Whether a program may ask its CPU for wider vectors. A kernel does not save them.
    pub fn can_test_cpu(self, function: Function) -> bool {
        self.architecture == Architecture::X86_64
            && self.can_map_memory
            && function.module().can_assemble()
    }

    /// Whether a thread can be given the rounding mode of another.
    pub fn can_share_float_mode(self) -> bool {
        !matches!(self.architecture, Architecture::Wasm | Architecture::OtherCpu)
    }
}

fn system(function: Function, architecture: Architecture) -> Option<System> {
    use Architecture::*;
    let module = function.module();
    let (triple, is_64_bit) = (module.triple(), module.pointer_bits() == 64);
    let is_any = |names: &[&str]| names.iter().any(|name| triple.contains(name));
    // A sanitiser has to see memory come and go, and sees only calls into the C library.
    let is_sanitised =
        ["sanitize_address", "sanitize_hwaddress", "sanitize_memory", "sanitize_thread"]
            .into_iter()
            .any(|sanitiser| function.has_attribute(sanitiser));
    let is_defined_by_user = |name: &str| {
        let defined = module.function(name).filter(|function| !function.is_declaration());
        let symbol = defined.map(Function::as_value).or(module.variable(name));
        symbol.is_some_and(|symbol| !symbol.is_local())
    };
    let has_library = is_64_bit
        && matches!(architecture, X86_64 | AArch64 | RiscV64 | SystemZ | PowerPc)
        && !["mmap", "munmap", "write"].into_iter().any(is_defined_by_user);
    if is_any(&["linux"]) {
        let knows_system_call = match architecture {
            X86_64 | AArch64 | RiscV64 | SystemZ => is_64_bit,
            X86 => true,
            _ => false,
        };
        if knows_system_call && module.can_assemble() && !is_sanitised {
            return Some(System::Linux);
        }
        has_library.then_some(System::Posix { anonymous: 0x20 })
    } else if is_any(&["apple", "freebsd", "netbsd", "openbsd", "dragonfly"]) {
        has_library.then_some(System::Posix { anonymous: 0x1000 })
    } else {
        (is_64_bit && is_any(&["windows-msvc", "windows-gnu"])).then_some(System::Windows)
    }
}

/// The function of the target's C library that returns the address of `errno`.
pub fn errno_function(module: Module) -> Option<&'static str> {
    // The first match counts: Android is a Linux, and Cygwin a Windows.
    const NAMES: [(&[&str], &str); 7] = [
        (&["android", "openbsd", "netbsd", "cygnus", "cygwin"], "__errno"),
        (&["linux", "emscripten", "fuchsia", "hurd"], "__errno_location"),
        (&["apple", "freebsd"], "__error"),
        (&["windows"], "_errno"),
        (&["solaris"], "___errno"),
        (&["aix"], "_Errno"),
        (&["haiku"], "_errnop"),
    ];
    let triple = Some(module.triple()).filter(|triple| !triple.is_empty());
    let triple = triple.unwrap_or_else(|| std::env::consts::OS.to_owned());
    let listed = NAMES.iter().find(|(systems, _)| systems.iter().any(|name| triple.contains(name)));
    listed.map(|(_, function)| *function)
}

/// Why the function cannot call an ordinary function, such as a fast version. `None` if it can.
pub fn why_no_helper(function: Function) -> Option<Reason> {
    let settings = function.settings();
    let has = |key: &str| settings.iter().any(|setting| setting == key);
    let why = if Architecture::of(function.module()).is_none() {
        "is built for a GPU, or another target that is no general-purpose CPU"
    } else if function.calling_convention() == X86_INTERRUPT
        || ["interrupt", "signal", "no_caller_saved_registers"].into_iter().any(has)
    {
        "is an interrupt handler"
    } else if settings.iter().any(|key| key.starts_with("aarch64_")) {
        "uses the streaming mode or the state of Arm's matrix extension"
    } else {
        return None;
    };
    Some(Reason::Function(why))
}
