// A bad option is an error from each of the three places, also where there is no loop.
// RUN: not env SCOPTILE_OPTIONS=froce %clang -O2 -fpass-plugin=%plugin -c %s -o %t.o 2>&1 | FileCheck %s
// RUN: %ir %s > %t.ll
// RUN: not %opt -scoptile-options=froce -passes=scoptile -disable-output %t.ll 2>&1 | FileCheck %s
// RUN: not %opt -passes='scoptile<trace;froce>' -disable-output %t.ll 2>&1 | FileCheck %s
// CHECK: error: scoptile: {{.*}}froce{{.*}}force
int answer(void) { return 42; }
