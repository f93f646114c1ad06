// A panic while code is being written, or code that does not verify, leaves the module as it was.
// This file is a library that stands in for two functions of LLVM's C API, which only the plugin calls.
// RUN: %ir -g -DALONE %S/Inputs/product.c | %opt -S -o %t.ll
// RUN: %opt -S < %t.ll > %t.plain
// DEFINE: %{opt} = env LD_PRELOAD=%t.so %opt -S -passes='scoptile<force;parallel>' -pass-remarks-missed=scoptile < %t.ll 2>&1 > %t.out

// RUN: %clang -shared -fPIC -DPANIC %s -o %t.so
// RUN: %{opt} | FileCheck %s --check-prefix=PANIC
// RUN: cmp %t.plain %t.out
// PANIC: too large to pass to a thread [Bug]

// RUN: %clang -shared -fPIC %s -o %t.so
// RUN: %{opt} | FileCheck %s --check-prefix=INVALID
// RUN: cmp %t.plain %t.out
// INVALID: not valid IR [Bug]

#ifdef PANIC
unsigned long long LLVMABISizeOfType(void *layout, void *type) { return 4096; }
#else
int LLVMVerifyFunction(void *function, int action) { return 1; }
#endif
