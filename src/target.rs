//! All that scoptile knows about CPUs.
//!
//! A [`Machine`] is what LLVM says of a function's CPU. A [`Target`] is what the optimiser plans for:
//! the machine, completed from a table of caches and overridden by the user's options.

use scoptile_formats::options::Options;

const KIB: f64 = 1024.0;

/// What LLVM says of the CPU that a function is built for.
#[derive(Clone, Debug, Default)]
pub struct Machine {
    /// LLVM's name for the CPU to tune for, such as `znver3`.
    pub cpu: String,
    pub is_x86_64: bool,
    /// The width that LLVM's own vectoriser uses.
    pub vector_bits: u32,
    pub vector_registers: u32,
    /// Whether that width comes from `-mprefer-vector-width`.
    pub user_chose_width: bool,
    /// Whether vectors would round the function's numbers differently, as 32-bit Arm's NEON does.
    pub vectors_change_results: bool,
    /// Whether a fast version may take memory from the system.
    pub can_map_memory: bool,
    /// Known only where there are `extensions`.
    pub has_fused_multiply_add: bool,
    /// What the CPU that runs the program may have beyond this one, and the user has not ruled out.
    pub extensions: Vec<Extension>,
}

/// Wider vectors, which a clone of a fast version may use once it has tested the CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Extension {
    #[strum(serialize = "AVX2")]
    Avx2 = 1,
    #[strum(serialize = "AVX-512")]
    Avx512 = 2,
}

impl Extension {
    /// A CPU of some level has the extensions of all lower ones. Level 0 has none.
    pub fn level(self) -> i64 {
        self as i64
    }

    pub fn vector_bits(self) -> u32 {
        128 << self.level()
    }

    /// As LLVM names them. AVX2 comes without FMA, so that nothing can be fused.
    pub fn features(self) -> &'static str {
        match self {
            Extension::Avx2 => "+avx2",
            Extension::Avx512 if !cfg!(feature = "llvm-22") => {
                "+avx512f,+avx512dq,+avx512bw,+avx512vl,+evex512"
            }
            Extension::Avx512 => "+avx512f,+avx512dq,+avx512bw,+avx512vl",
        }
    }
}

impl Machine {
    #[must_use]
    pub fn with(&self, extension: Extension) -> Machine {
        let vector_registers = if extension == Extension::Avx512 { 32 } else { 16 };
        Machine {
            vector_bits: extension.vector_bits(),
            vector_registers,
            extensions: vec![],
            ..self.clone()
        }
    }

    /// Whether it may be an x86 without AVX-512, which keeps its masks in ordinary vectors.
    pub fn has_weak_masks(&self) -> bool {
        self.vector_registers < 32
    }

    /// Whether a masked load of so many bits touches only its active lanes.
    ///
    /// With weak masks, the x86 back end of LLVM 19 and 22 splits a wider load into registers, and drops
    /// the mask of a part that it then finds to be all false. That part may lie on an unreadable page.
    pub fn can_mask_load(&self, bits: i64) -> bool {
        !self.has_weak_masks() || bits <= 256
    }

    /// The width of a fast version's vectors.
    fn planned_vector_bits(&self) -> u32 {
        // On Intel's AVX-512, LLVM keeps to half a register unless told otherwise. That suits loops of
        // unknown length, while a fast version only runs on large instances.
        let is_halved = self.is_x86_64
            && (self.vector_bits, self.vector_registers) == (256, 32)
            && !self.user_chose_width;
        match is_halved {
            true => 512,
            false if self.vectors_change_results => 0,
            false => self.vector_bits,
        }
    }
}

/// The machine that plans are made for.
#[derive(Clone, Debug)]
pub struct Target {
    pub cpu: String,
    pub vector_bits: u32,
    /// The width that LLVM's own vectoriser uses, which may be less.
    pub llvm_vector_bits: u32,
    /// The same in the source's loops. It is less if this is the target of a clone.
    source_vector_bits: u32,
    /// Set if this is the target of a clone.
    pub extension: Option<Extension>,
    pub vector_registers: u32,
    /// The narrowest elements that one instruction loads or stores under a mask.
    masked_bits: u32,
    machine: Machine,
    /// The bytes of each level of data cache that one thread can count on.
    pub caches: [f64; 3],
    /// Whether buffers may be larger than what a fast version keeps on its stack.
    pub can_map_memory: bool,
}

/// By the start of LLVM's name for a CPU: its three caches in KiB.
/// LLVM's own target information gives one pair of cache sizes for all of x86.
const CPUS: [(&[&str], [f64; 3]); 9] = [
    (&["znver5"], [48.0, 1024.0, 8192.0]),
    (&["znver4"], [32.0, 1024.0, 8192.0]),
    (&["znver"], [32.0, 512.0, 8192.0]),
    (
        &[
            "sapphirerapids",
            "emeraldrapids",
            "graniterapids",
            "diamondrapids",
            "raptorlake",
            "meteorlake",
            "arrowlake",
        ],
        [48.0, 2048.0, 4096.0],
    ),
    (&["icelake-server", "tigerlake", "alderlake"], [48.0, 1280.0, 4096.0]),
    (&["icelake", "rocketlake"], [48.0, 512.0, 4096.0]),
    (&["skylake-avx512", "skx", "cascadelake", "cooperlake", "x86-64-v4"], [32.0, 1024.0, 4096.0]),
    (
        &["haswell", "broadwell", "skylake", "sandybridge", "ivybridge", "nehalem"],
        [32.0, 256.0, 4096.0],
    ),
    (&["neoverse", "apple", "grace", "cortex-x"], [64.0, 1024.0, 4096.0]),
];
const ANY_CPU: [f64; 3] = [32.0, 512.0, 4096.0];

impl Target {
    /// Whether this is the target of a clone that must compute `a * b + c` as a product and a sum, because the
    /// build's own CPU has no fused multiply-add.
    pub fn splits_multiply_adds(&self) -> bool {
        self.extension.is_some() && !self.machine.has_fused_multiply_add
    }

    /// The side of a tile of which two fit the first cache, for values of `bits` bits.
    pub fn square_tile(&self, bits: u32) -> i64 {
        1 << ((self.caches[0] * 8.0 / f64::from(bits) / 4.0).log2() / 2.0).clamp(2.0, 7.0) as u32
    }

    /// The length of a piece of a row of which a few fit the first cache.
    pub fn row_tile(&self, bits: u32) -> i64 {
        (self.caches[0] * 8.0 / f64::from(bits) / 4.0).max(16.0) as i64
    }

    /// In how many pieces the divider takes a vector of so many bits.
    pub fn divider_pieces(&self, bits: f64) -> f64 {
        let is_wide = self.cpu.starts_with("znver") && self.cpu != "znver1";
        (bits / if is_wide { 256.0 } else { 128.0 }).max(1.0)
    }

    /// Whether one instruction accesses so many `lanes` of so many `bits` under a mask.
    pub fn can_mask(&self, bits: u32, lanes: i64) -> bool {
        bits >= self.masked_bits && self.machine.can_mask_load(i64::from(bits) * lanes)
    }

    /// The target of a clone, if the build's CPU lacks the extension and a clone may use it.
    pub fn with(&self, extension: Extension) -> Option<Target> {
        let wider = Target::new(&self.machine.with(extension), &Options::default());
        let (caches, source_vector_bits) = (self.caches, self.source_vector_bits);
        let clone = Target { caches, source_vector_bits, extension: Some(extension), ..wider };
        self.machine.extensions.contains(&extension).then_some(clone)
    }

    #[must_use]
    pub fn without_clones(&self) -> Target {
        Target { machine: Machine { extensions: vec![], ..self.machine.clone() }, ..self.clone() }
    }

    /// The same CPU, as the source's loops use it.
    pub fn of_source(&self) -> Target {
        Target { llvm_vector_bits: self.source_vector_bits, ..self.clone() }
    }

    /// The options override everything, but cannot bring in vectors that would change results.
    pub fn new(machine: &Machine, options: &Options) -> Self {
        let (cpu, vector_registers) = (&machine.cpu, machine.vector_registers);
        let vector_bits = machine.planned_vector_bits();
        let listed = CPUS.iter().find(|(names, ..)| names.iter().any(|name| cpu.starts_with(name)));
        let caches = listed.map_or(ANY_CPU, |(_, caches)| *caches);
        let may_dispatch = options.dispatch.0
            && options.vector_bits.is_none()
            && options.vector_registers.is_none();
        let given = [options.l1_cache, options.l2_cache, options.l3_cache];
        Target {
            vector_bits: options
                .vector_bits
                .filter(|_| !machine.vectors_change_results)
                .map_or(vector_bits, |bits| bits as u32),
            vector_registers: options
                .vector_registers
                .map_or(vector_registers, |count| count as u32),
            caches: [0, 1, 2]
                .map(|level| given[level].map_or(caches[level] * KIB, |bytes| bytes as f64)),
            cpu: cpu.clone(),
            llvm_vector_bits: machine.vector_bits.min(vector_bits),
            source_vector_bits: machine.vector_bits.min(vector_bits),
            extension: None,
            machine: Machine {
                extensions: machine.extensions.iter().copied().filter(|_| may_dispatch).collect(),
                ..machine.clone()
            },
            can_map_memory: machine.can_map_memory,
            // AVX-512, AVX, or neither.
            masked_bits: match (vector_bits, vector_registers) {
                (256.., 32..) => 8,
                (256.., _) => 32,
                _ => u32::MAX,
            },
        }
    }
}
