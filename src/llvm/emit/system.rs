//! Writes the calls that ask the operating system for memory, print to standard error, and find `errno`.
//!
//! On Linux, memory and printing are system calls in inline assembly, so they need no C library.

use crate::llvm::bindings::{Builder, Opcode::*, Predicate::*, Value};
use crate::llvm::host::platform::{Architecture, Platform, System, errno_function};
use itertools::Itertools;

const PROT_READ_WRITE: i64 = 3;
const MAP_PRIVATE: i64 = 2;
const LINUX_MAP_ANONYMOUS: i64 = 0x20;
const MEM_COMMIT_RESERVE: i64 = 0x3000;
const MEM_RELEASE: i64 = 0x8000;
const PAGE_READWRITE: i64 = 4;
const STANDARD_ERROR: i64 = 2;

/// How a system call is made on Linux, as in `syscall(2)` and the kernel's `unistd` tables.
struct Convention {
    instruction: &'static str,
    /// The register of the result.
    result: &'static str,
    /// The register of the call's number.
    number: &'static str,
    arguments: &'static [&'static str],
    /// The end of the constraint string, for the registers that the call destroys.
    clobbers: &'static str,
    // The numbers of the calls.
    mmap: i64,
    munmap: i64,
    write: i64,
}

fn convention(architecture: Architecture) -> Convention {
    // AArch64 and RISC-V number their calls alike.
    let generic = |instruction, number, arguments: &'static [&'static str]| Convention {
        instruction,
        result: arguments[0],
        number,
        arguments,
        clobbers: "",
        mmap: 222,
        munmap: 215,
        write: 64,
    };
    match architecture {
        Architecture::X86_64 => Convention {
            instruction: "syscall",
            result: "rax",
            number: "rax",
            arguments: &["rdi", "rsi", "rdx", "r10", "r8", "r9"],
            clobbers: ",~{rcx},~{r11},~{flags}",
            mmap: 9,
            munmap: 11,
            write: 1,
        },
        Architecture::X86 => Convention {
            result: "eax",
            mmap: 90,
            munmap: 91,
            write: 4,
            ..generic("int $$0x80", "eax", &["ebx", "ecx", "edx"])
        },
        Architecture::SystemZ => Convention {
            mmap: 90,
            munmap: 91,
            write: 4,
            ..generic("svc 0", "r1", &["r2", "r3", "r4"])
        },
        Architecture::AArch64 => generic("svc #0", "x8", &["x0", "x1", "x2", "x3", "x4", "x5"]),
        Architecture::RiscV64 => {
            generic("ecall", "x17", &["x10", "x11", "x12", "x13", "x14", "x15"])
        }
        _ => unreachable!("{architecture:?} asks through the C library"),
    }
}

/// Writes calls to the operating system. Addresses and sizes are integers as wide as a pointer.
pub(super) struct Services<'b> {
    b: &'b Builder,
    architecture: Architecture,
    system: System,
}

impl<'b> Services<'b> {
    /// `None` for a platform without a known operating system.
    pub fn new(b: &'b Builder, platform: Platform) -> Option<Self> {
        Some(Services { b, architecture: platform.architecture, system: platform.system? })
    }

    /// The address of fresh pages, or zero.
    pub fn map(&self, bytes: Value) -> Value {
        let b = self.b;
        let (null, int) = (b.pointer().zero(), |value| b.c_int(value));
        let address = match self.system {
            System::Linux => self.linux_map(bytes),
            System::Posix { anonymous } => {
                let flags = int(MAP_PRIVATE | anonymous);
                let arguments = [null, bytes, int(PROT_READ_WRITE), flags, int(-1), b.int(0)];
                b.address_of(keeping_errno(b, || b.call_external("mmap", b.pointer(), &arguments)))
            }
            System::Windows => {
                let arguments = [null, bytes, int(MEM_COMMIT_RESERVE), int(PAGE_READWRITE)];
                b.address_of(b.call_external("VirtualAlloc", b.pointer(), &arguments))
            }
        };
        // `mmap` reports a failure as a small negative number.
        b.select(b.compare(LLVMIntUGT, address, b.size(-4096)), b.size(0), address)
    }

    fn linux_map(&self, bytes: Value) -> Value {
        let (b, convention) = (self.b, convention(self.architecture));
        let [null, access, flags, file] =
            [0, PROT_READ_WRITE, MAP_PRIVATE | LINUX_MAP_ANONYMOUS, -1].map(|value| b.size(value));
        let arguments = [null, bytes, access, flags, file, b.size(0)];
        if convention.arguments.len() >= arguments.len() {
            return self.system_call(convention.mmap, &arguments);
        }
        // 32-bit x86 and SystemZ have the older form of the call, which takes its arguments in memory.
        let block = b.slot(8 * arguments.len() as i64, 8);
        for (index, argument) in (0..).zip(arguments) {
            b.store(argument, b.advance(block, b.size_type(), b.int(index)), 4);
        }
        self.system_call(convention.mmap, &[b.address_of(block)])
    }

    pub fn unmap(&self, address: Value, bytes: Value) {
        let b = self.b;
        let (pointer, int) = (b.cast(LLVMIntToPtr, address, b.pointer()), b.module.integer(32));
        match self.system {
            System::Linux => {
                self.system_call(convention(self.architecture).munmap, &[address, bytes])
            }
            System::Posix { .. } => {
                keeping_errno(b, || b.call_external("munmap", int, &[pointer, bytes]))
            }
            System::Windows => {
                b.call_external("VirtualFree", int, &[pointer, b.size(0), b.c_int(MEM_RELEASE)])
            }
        };
    }

    /// Makes the system call with this number.
    fn system_call(&self, number: i64, arguments: &[Value]) -> Value {
        let Convention {
            instruction,
            result,
            number: selector,
            arguments: registers,
            clobbers,
            ..
        } = convention(self.architecture);
        let inputs = [selector].into_iter().chain(registers[..arguments.len()].iter().copied());
        let inputs = inputs.map(|register| format!("{{{register}}}")).join(",");
        let constraints = format!("={{{result}}},{inputs},~{{memory}}{clobbers}");
        let operands = [&[self.b.size(number)], arguments].concat();
        self.b.assembly(instruction, &constraints, self.b.size_type(), &operands)
    }
}

/// Writes to standard error. Only the option `trace` prints, so a program that uses it without an
/// operating system must supply `write` itself.
pub(super) fn print(b: &Builder, platform: Platform, text: Value, bytes: Value) {
    let (file, int) = (b.c_int(STANDARD_ERROR), b.module.integer(32));
    match Services::new(b, platform) {
        Some(services @ Services { system: System::Linux, architecture, .. }) => {
            let arguments = [b.size(STANDARD_ERROR), b.address_of(text), bytes];
            services.system_call(convention(architecture).write, &arguments)
        }
        Some(Services { system: System::Windows, .. }) => {
            b.call_external("_write", int, &[file, text, b.resize(bytes, int, false)])
        }
        _ => b.call_external("write", b.size_type(), &[file, text, bytes]),
    };
}

/// The address of `errno`, where the C library's way to find it is known.
pub(super) fn errno(b: &Builder) -> Option<Value> {
    Some(b.call_external(errno_function(b.module)?, b.pointer(), &[]))
}

/// Runs calls into a library without the program seeing `errno` change.
pub(super) fn keeping_errno<T>(b: &Builder, calls: impl FnOnce() -> T) -> T {
    let saved = errno(b).map(|errno| (b.load(b.module.integer(32), errno, 4), errno));
    let result = calls();
    saved.inspect(|(value, errno)| _ = b.store(*value, *errno, 4));
    result
}
