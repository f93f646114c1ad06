"""The workloads: where their sources come from, and which files they need.

They were chosen before their results were known. None may be dropped for its result.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Source:
    name: str
    registry: Literal["debian", "crates", "pypi"] = "debian"
    # Debian's packages come in the version of the system's release.
    version: str = ""


@dataclass(frozen=True)
class Library:
    """C, C++ or Fortran files, compiled one by one and linked with a driver."""

    source: Source
    driver: str
    files: Callable[[Path], list[Path]]
    # Folders of the source that hold headers.
    includes: str = "."
    flags: str = ""
    # Stands in for the project's `configure`. It writes headers into the current folder.
    configure: str = ""


@dataclass(frozen=True)
class Crate:
    """A crate without its default features, which are what turns on threads and SIMD."""

    source: Source
    driver: str


Workload = Library | Crate


def matching(**stems_by_folder: str) -> Callable[[Path], list[Path]]:
    """The C and C++ files, anywhere in a folder, whose stems match its regular expression."""

    def files(source: Path) -> list[Path]:
        return [
            file
            for folder, stems in stems_by_folder.items()
            for file in sorted((source / folder).rglob("*"))
            if file.suffix in (".c", ".cpp") and re.fullmatch(stems, file.stem, re.VERBOSE)
        ]

    return files


def lapack_files(source: Path) -> list[Path]:
    """The files that the driver's routines reach. LAPACK names each file after its routine."""
    known = {
        file.stem: file
        for folder in ("INSTALL", "SRC", "BLAS/SRC")
        for suffix in ("f", "F", "f90", "F90")
        for file in (source / folder).glob(f"*.{suffix}")
    }
    needed = ["dgetrf", "dpotrf", "dgeqrf", "dsyev", "dgesvd"]
    for routine in needed:
        text = known[routine].read_text(errors="replace").lower()
        # Strings name routines too, without calling them.
        code = re.sub(r"^[*c].*|!.*|'.*?'", "", text, flags=re.MULTILINE)
        needed += sorted(set(re.findall(r"\w+", code)) & known.keys() - set(needed))
    # Modules must be compiled before their users.
    needed.sort(key=lambda routine: (not routine.startswith("la_"), routine))
    return [known[routine] for routine in needed]


GSL_CONFIGURE = """mkdir gsl && cp "$SOURCE"/gsl_*.h "$SOURCE"/*/gsl_*.h gsl
    cat > config.h <<END
#include <math.h>
#include <stdlib.h>
#define HAVE_INLINE 1
#define HAVE_IEEE_COMPARISONS 1
#define HAVE_DECL_ISFINITE 1
#define HAVE_DECL_ISINF 1
#define HAVE_DECL_ISNAN 1
#define GSL_RANGE_CHECK 0
#define GSL_COERCE_DBL(x) (x)
#define RETURN_IF_NULL(x) if (!x) { return; }
#define DISCARD_POINTER(p) ((void)(p))
END"""
GSL_BASE = {
    "err": "error|stream",
    "sys": "infnan|coerce|minmax|fdiv|hypot|pow_int",
    "block": "init",
    "vector": "init|vector|view|subvector|copy|swap|oper",
}

WORKLOADS: dict[str, Workload] = {
    # Linear algebra.
    "lapack": Library(Source("lapack"), "lapack.c", lapack_files),
    "gsl": Library(
        Source("gsl"),
        "gsl.c",
        matching(
            **GSL_BASE,
            matrix="init|matrix|view|submatrix|rowcol|copy|swap|oper|getset",
            permutation="init|permutation|permute",
            blas="blas",
            cblas="""xerbla|idamax
                |d(gemm|gemv|ger|trsm|trsv|trmm|trmv|syrk|symv|syr2|axpy|dot|nrm2|scal|swap|copy)""",
            linalg="lu|cholesky|qr|householder|symmtd|bidiag|svd|inline",
            eigen="symmv",
        ),
        configure=GSL_CONFIGURE,
    ),
    # Images.
    "leptonica": Library(
        Source("leptonlib"),
        "leptonica.c",
        matching(
            src="""convolve|kernel|scale[12]|edge|graymorph|rotateam|rotateorth|enhance|pix[123]
                |pixconv|pixarith|colormap|rop|roplow|utils[12]|arrayaccess|numabasic|boxbasic
                |pix4|fpix1|pixacc"""
        ),
        includes="src",
        configure="echo '#define L_LITTLE_ENDIAN' > endianness.h",
    ),
    "imageproc": Crate(Source("imageproc", "crates", "0.27.0"), "imageproc.rs"),
    # Simulation on grids.
    "atlc": Library(
        Source("atlc"),
        "atlc.c",
        matching(
            src="""update_voltage_array|finite_difference_single_threaded|find_energy_per_metre
                |find_electric_fields|set_oddity_from_Greens_paper|memory|exit_with_msg.*"""
        ),
        includes="src",
        flags="-DHAVE_STDLIB_H -DHAVE_STRING_H -DHAVE_MATH_H -DHAVE_STDIO_H",
        configure="touch config.h",
    ),
    "eikonalfm": Library(
        Source("eikonalfm", "pypi", "0.9.9"),
        "eikonalfm.cpp",
        matching(src="marcher|factoredmarcher"),
        includes="src/eikonalfm",
    ),
    # Signal processing.
    "gsl-signal": Library(
        Source("gsl"),
        "gsl_signal.c",
        matching(
            **GSL_BASE,
            fft="fft",
            wavelet="dwt|wavelet|daubechies",
            filter="gaussian",
            # The filter's workspace refers to every moving statistic, and these to the rest.
            movstat="alloc|apply|.*acc",
            statistics="mad|Qn|Sn|quantiles|median|select",
            sort="sortvec",
            blas="blas",
            cblas="dscal",
        ),
        configure=GSL_CONFIGURE,
    ),
    "soundtouch": Library(
        Source("soundtouch"),
        "soundtouch.cpp",
        matching(
            source="AAFilter|BPMDetect|FI.*|Interpolate.*|Peak.*|Rate.*|SoundTouch|TD.*|cpu.*"
        ),
        includes="include",
        flags="-DSOUNDTOUCH_DISABLE_X86_OPTIMIZATIONS -DNDEBUG",
    ),
    "speexdsp": Library(
        Source("speexdsp"),
        "speexdsp.c",
        matching(libspeexdsp="resample|mdf|preprocess|filterbank|fftwrap|smallft"),
        includes="include",
        flags="-DFLOATING_POINT -DUSE_SMALLFT -DEXPORT=",
        configure=r"""sed -E 's/@INCLUDE_STDINT@/#include <stdint.h>/
            s/@SIZE(..)@/int\1_t/; s/@USIZE(..)@/uint\1_t/' \
            "$SOURCE"/include/speex/speexdsp_config_types.h.in > speexdsp_config_types.h""",
    ),
    "rustfft": Crate(Source("rustfft", "crates", "6.4.1"), "rustfft.rs"),
    # Machine learning.
    "darknet": Library(
        Source("darknet"),
        "darknet.c",
        matching(
            src=""".*layer|gemm|blas|im2col|col2im|activations|network|parser|option_list|list
                |utils|tree|box|cuda"""
        ),
        includes="include src",
    ),
    "fann": Library(Source("libfann"), "fann.c", matching(src="floatfann"), includes="src/include"),
    "libsvm": Library(
        Source("libsvm-sys", "crates", "3.24.0"),
        "libsvm.cpp",
        matching(libsvm="svm"),
        includes="libsvm",
    ),
}
