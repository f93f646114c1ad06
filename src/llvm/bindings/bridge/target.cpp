// What LLVM knows of the machine that a function is built for. Nothing here changes the IR.

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/Intrinsics.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/CommandLine.h"

#include <mutex>

using namespace llvm;

#ifdef __ELF__
extern "C" __attribute__((weak)) void LLVMInitializeX86AsmParser();
#endif
using FAM = FunctionAnalysisManager;

namespace {

const Target *targetOf(Module &M) {
  std::string Error;
  return TargetRegistry::lookupTarget(M.getTargetTriple(), Error);
}

} // namespace

extern "C" {

void scoptile_vector_registers(Function *F, FAM *AM, unsigned *Bits, unsigned *Count) {
  auto &Target = AM->getResult<TargetIRAnalysis>(*F);
  *Bits = Target.getRegisterBitWidth(TargetTransformInfo::RGK_FixedWidthVector).getFixedValue();
  *Count = Target.getNumberOfRegisters(Target.getRegisterClassForType(true));
}

// `Feature` is written as in "+sse2". The CPU's name implies features that no attribute lists.
bool scoptile_has_feature(Function *F, const char *Feature) {
  const Target *Machine = targetOf(*F->getParent());
  if (!Machine)
    return false;
#if LLVM_VERSION_MAJOR == 21
  std::string Triple = F->getParent()->getTargetTriple().str();
#else
  auto Triple = F->getParent()->getTargetTriple();
#endif
  std::unique_ptr<MCSubtargetInfo> Info(Machine->createMCSubtargetInfo(
      Triple, F->getFnAttribute("target-cpu").getValueAsString(),
      F->getFnAttribute("target-features").getValueAsString()));
  return Info && Info->checkFeatures(Feature);
}

// A program that links LLVM itself may have left out the parser that inline assembly needs.
bool scoptile_can_assemble(Module *M) {
  const Target *Machine = targetOf(*M);
#ifdef __ELF__
  // flang registers no assembler, though the LLVM library that it is linked to has one.
  static std::once_flag Registered;
  if (Machine && StringRef(Machine->getName()) == "x86-64" && LLVMInitializeX86AsmParser)
    std::call_once(Registered, [Machine] { Machine->hasMCAsmParser() ? void() : LLVMInitializeX86AsmParser(); });
#endif
  return Machine && Machine->hasMCAsmParser();
}

// Without the instruction, `llvm.fma` is priced as the library call that it becomes.
bool scoptile_has_fused_multiply_add(Function *F, FAM *AM, Type *Ty) {
  auto &Target = AM->getResult<TargetIRAnalysis>(*F);
  auto Cost = [&](Intrinsic::ID Which, ArrayRef<Type *> Operands) {
    return Target.getIntrinsicInstrCost({Which, Ty, Operands}, TargetTransformInfo::TCK_RecipThroughput);
  };
  return Cost(Intrinsic::fma, {Ty, Ty, Ty}) < Cost(Intrinsic::pow, {Ty, Ty});
}

// Whether the loop vectoriser takes floating-point sums that must stay in order.
bool scoptile_has_ordered_reductions(Function *F, FAM *AM) {
  auto *Forced = static_cast<cl::opt<bool> *>(cl::getRegisteredOptions().lookup("force-ordered-reductions"));
  if (Forced && Forced->getNumOccurrences())
    return *Forced;
  return AM->getResult<TargetIRAnalysis>(*F).enableOrderedReductions();
}

bool scoptile_vectors_round_differently(Function *F, FAM *AM) {
  return AM->getResult<TargetIRAnalysis>(*F).isFPVectorizationPotentiallyUnsafe();
}

bool scoptile_has_vector_library_form(CallBase *Call, FAM *AM) {
  Function *Callee = Call->getCalledFunction();
  return Callee && AM->getResult<TargetLibraryAnalysis>(*Call->getFunction()).isFunctionVectorizable(Callee->getName());
}

bool scoptile_has_hosted_library(Function *F, FAM *AM) {
  return AM->getResult<TargetLibraryAnalysis>(*F).has(LibFunc_malloc);
}
}
