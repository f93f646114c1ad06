# shellcheck shell=bash
# Sourced by the other scripts: what they need of the machine, and how to get it.
# shellcheck disable=SC2154  # Each sets $root first.

llvm=${SCOPTILE_LLVM:-22}
cargo_flags=(--release --locked)
[[ $llvm == 22 ]] || cargo_flags+=(--no-default-features "--features=scoptile/llvm-$llvm")
# shellcheck disable=SC2034
{
  built=${CARGO_TARGET_DIR:-$root/target}/release
  build_packages=("llvm-$llvm" "llvm-$llvm-dev" "clang-$llvm" g++ make autoconf automake libtool)
  fortran_packages=("flang-$llvm")
  # Debian's libomp packages conflict with each other, and the newest serves both versions.
  test_packages=("llvm-$llvm-tools" "lld-$llvm" libomp-22-dev "libclang-rt-$llvm-dev" python3
    python3-venv shellcheck valgrind graphviz
    ccache cmake libtool-bin meson ninja-build pkgconf dpkg-dev chromium libopenblas-dev clang-19 gdb)
  [[ $(uname -m) != x86_64 ]] || test_packages+=(libc6-dev-i386 lib32gcc-12-dev qemu-user
    libc6-dev-arm64-cross libgcc-12-dev-arm64-cross libc6-dev-riscv64-cross
    libgcc-12-dev-riscv64-cross libc6-dev-s390x-cross libgcc-12-dev-s390x-cross
    binutils-s390x-linux-gnu)
}

# Installs those of the Debian packages named that are missing. Elsewhere it only names them.
need_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian. Make sure that your system has the equivalents of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "Installing with apt-get: ${missing[*]}" >&2
  # One unreachable source must not stop packages that come from another.
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends --no-remove "${missing[@]}" >/dev/null ||
    fail "could not install: ${missing[*]}"
}

# Builds the plugin and the command into $built.
build() {
  command -v cargo >/dev/null || PATH=$PATH:$HOME/.cargo/bin
  command -v cargo >/dev/null || fail "found no cargo: install Rust 1.95 or later with rustup"
  (cd "$root" && cargo build "${cargo_flags[@]}")
}

fail() {
  echo "error: $*" >&2
  exit 1
}
