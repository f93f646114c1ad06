#!/bin/bash
# Exchanges JSCoP files with Polly 22, and edits accesses and arrays.
# Run:   PLUGIN=/path/to/libscoptile.so bash exchange.sh, in an empty folder
# Right: every line says "ok", with two exceptions.
#        "changed access, scoptile" is an error that names an element, since x[2 * e] is not x[e].
#        "stray" warns that the file matches no SCoP.
#        (Polly 22 aborts on any file for "sized", its own too, so that direction is not tried.)
cat > k.c <<'END'
void flat(long n, float *restrict y, float *restrict x) { for (long e = 0; e < n; e++) y[e] = x[e] + 1; }
void scaled(long n, float by, float *restrict y, float *restrict x) { for (long e = 0; e < n; e++) y[e] = x[e] * by; }
void fixed(float y[restrict 90][70]) { for (long r = 0; r < 90; r++) for (long c = 0; c < 70; c++) y[r][c] += 1; }
void sized(int n, float y[restrict n][n]) { for (int r = 0; r < n; r++) for (int c = 0; c < n; c++) y[r][c] += 1; }
END
clang-22 -O1 -Xclang -disable-llvm-passes -fno-discard-value-names -S -emit-llvm k.c -o - |
  opt-22 -passes='mem2reg,instcombine<no-verify-fixpoint>,simplifycfg,loop-simplify' -o k.bc

ours() {
  SCOPTILE_OPTIONS=$1 opt-22 -load-pass-plugin "$PLUGIN" -passes=scoptile -disable-output "$2" 2>&1
}
polly() {
  opt-22 -polly-process-unprofitable -polly-use-llvm-names -passes="polly-custom<$1-jscop>" \
    -polly-import-jscop-dir="$2" -disable-output "$3" 2>&1
}
say() {
  local name=$1 out
  shift
  if out=$("$@"); then
    echo "$name: ok"
  else
    echo "$name: $(grep -v ^Reading <<<"$out" | head -1 | sed 's/.*jscop: //')"
  fi
}

for f in flat scaled fixed sized; do
  llvm-extract-22 --func=$f k.bc -o $f.bc
  mkdir p_$f s_$f
  polly export p_$f $f.bc >/dev/null
  ours export=s_$f $f.bc
  say "$f, Polly to scoptile" ours import=p_$f $f.bc
  [ $f = sized ] || say "$f, scoptile to Polly" polly import s_$f $f.bc
done

cp -r p_flat access
sed -i 's/MemRef_x\[i0\]/MemRef_x[2i0]/' access/*
say "changed access, Polly" polly import access flat.bc
say "changed access, scoptile" ours import=access flat.bc

cp -r p_flat array
sed -i 's/^   \],$/, {"name": "spare", "sizes": ["64"], "type": "float"}],/' array/*
grep -q spare array/* || exit
say "new array, Polly" polly import array flat.bc
say "new array, scoptile" ours import=array flat.bc

mkdir stray
cp s_flat/* 'stray/flat___%old---%name.jscop'
echo "stray: [$(ours import=stray flat.bc)]"
