// A small optimiser with scoptile linked in: `driver IN.bc > OUT.ll` runs the -O3 pipeline.

#include "llvm/IR/Module.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "scoptile.h"

using namespace llvm;

int main(int argc, char **argv) {
  if (argc != 2) {
    errs() << "usage: " << argv[0] << " IN.bc > OUT.ll\n";
    return 2;
  }
  LLVMContext Context;
  SMDiagnostic Diagnostic;
  std::unique_ptr<Module> Program = parseIRFile(argv[1], Diagnostic, Context);
  if (!Program) {
    Diagnostic.print(argv[0], errs());
    return 1;
  }

  // Without a target the cost model would know of no vector registers.
  InitializeNativeTarget();
  std::string Problem;
  const Target *Native = TargetRegistry::lookupTarget(Program->getTargetTriple(), Problem);
  if (!Native) {
    errs() << argv[0] << ": " << Problem << "\n";
    return 1;
  }
  std::unique_ptr<TargetMachine> Machine(
      Native->createTargetMachine(Program->getTargetTriple(), "", "", {}, Reloc::PIC_));

  PassBuilder Builder(Machine.get());
  scoptile_register_passes(&Builder);

  LoopAnalysisManager Loops;
  FunctionAnalysisManager Functions;
  CGSCCAnalysisManager CallGraph;
  ModuleAnalysisManager Modules;
  Builder.registerModuleAnalyses(Modules);
  Builder.registerCGSCCAnalyses(CallGraph);
  Builder.registerFunctionAnalyses(Functions);
  Builder.registerLoopAnalyses(Loops);
  Builder.crossRegisterProxies(Loops, Functions, CallGraph, Modules);
  Builder.buildPerModuleDefaultPipeline(OptimizationLevel::O3).run(*Program, Modules);
  outs() << *Program;
}
