"""How each code base is built and tested, as shell commands that run in its source folder.

`$CC`, `$FC` and cargo's wrapper go through launcher.py. Hand-written vector code is turned off, so
that the loops which the plugin sees are those that the tests run.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Base:
    configure: str
    # Builds, from nothing, the part that gets the plugin.
    build: str
    test: str
    # Of a crate. The others are Debian's source packages.
    version: str | None = None
    is_codec: bool = False


CMAKE = "cmake -B build -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_FLAGS=-march=native"
BLAS = 'FC="$FC" FFLAGS="-O3 -march=native -ffp-contract=off"'

BASES = {
    "lapack": Base(
        configure="cp make.inc.example make.inc",
        build=f"make -C BLAS/SRC cleanobj && make -C BLAS/SRC {BLAS}",
        # The testers exit with 0 whatever they find.
        test="""cd BLAS/TESTING && rm -f *.out && make run FC="$FC" FFLAGS=-O0 &&
            ! grep -E 'FAIL|FATAL|SUSPECT|ABANDONED' *.out &&
            [ $(grep -l 'END OF TESTS' *.out | wc -l) = 8 ] &&
            [ $(grep -l -- '- PASS -' *1.out | wc -l) = 4 ]""",
    ),
    "libjpeg-turbo": Base(
        # The tests hold checksums of images that were made without fused multiply-adds.
        configure=f"{CMAKE}' -ffp-contract=off' -DENABLE_SHARED=0 -DWITH_SIMD=0 -DWITH_TURBOJPEG=0",
        build="make -C build clean && make -C build",
        test="ctest --test-dir build --verbose --no-tests=error",
        is_codec=True,
    ),
    "flac": Base(
        # One test compares the standard error with a file, and `trace` writes there too.
        configure=f"""{CMAKE} -DWITH_ASM=0 -DWITH_OGG=0 -DBUILD_CXXLIBS=0 -DBUILD_EXAMPLES=0 \
            -DBUILD_DOCS=0 -DINSTALL_MANPAGES=0 &&
            sed -i 's/^\\tdiff /&-I ^scoptile: /' test/test_grabbag.sh &&
            sed -i s/FLAC__TEST_LEVEL=1/FLAC__TEST_LEVEL=0/ build/test/CTestTestfile.cmake""",
        build="make -C build/src/libFLAC clean && make -C build FLAC",
        # One test expects that a read-only file cannot be written, which is not so for root.
        test="""make -C build && $([ $EUID = 0 ] && echo setpriv --bounding-set=-dac_override) \
            ctest --test-dir build --verbose --no-tests=error""",
        is_codec=True,
    ),
    "opus": Base(
        configure="""./configure --disable-shared --disable-doc --disable-intrinsics --disable-rtcd \
            --disable-maintainer-mode --disable-dependency-tracking CFLAGS='-O3 -march=native'""",
        build="rm -f {celt,silk,silk/float,src}/*.lo && make libopus.la",
        test="SEED=1 TEST_OPUS_NOFUZZ=1 make check && cat tests/*.log celt/tests/*.log",
        is_codec=True,
    ),
    "rulinalg": Base(
        version="0.4.2",
        configure="printf '\\n[workspace]\\n' >> Cargo.toml",
        # Its code is generic, so the loops are compiled with its tests.
        build="touch src/lib.rs && cargo test --release --tests --no-run",
        test="cargo test --release --tests",
    ),
}
