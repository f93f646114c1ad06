// Registers the passes, and forwards each run to the Rust side.

#include "llvm-c/Core.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/CGSCCPassManager.h"
#include "llvm/Analysis/GlobalsModRef.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include <atomic>

#pragma weak LLVMGetVersion

using namespace llvm;

extern "C" void scoptile_join_callers_comdat(Function *Helper);
extern "C" void scoptile_keep_tiny_loops_scalar(LoopInfo *Loops, ScalarEvolution *Evolution);
extern "C" bool scoptile_reveal_masks(Function *F);
extern "C" bool scoptile_fill_spare_lanes(Function *F, const TargetTransformInfo *Target);

extern "C" {
void *scoptile_session_new(const char *CommandLine, const char *Parameters, int Task);
void scoptile_session_free(void *Session);
void scoptile_session_begin(void *Session, Module *M, FunctionAnalysisManager *FAM);
bool scoptile_session_run(void *Session, Function *F, FunctionAnalysisManager *FAM, int Stage);
void scoptile_session_finish(void *Session, Module *M);
void scoptile_session_stay_off(void *Session, Module *M, unsigned Speed, unsigned Size);
void scoptile_start_logging();
int scoptile_task_named(const char *Name, size_t Length);
}

namespace {

// Runs before the other constructors, since they already depend on the layout of LLVM's classes.
// No error can be returned from here, and a host that went on would crash.
__attribute__((constructor(101))) void refuseOtherLLVM() {
  unsigned Major = LLVM_VERSION_MAJOR, Minor = 0, Patch = 0;
  if (LLVMGetVersion)
    LLVMGetVersion(&Major, &Minor, &Patch);
  if (Major == LLVM_VERSION_MAJOR)
    return;
  fprintf(stderr,
          "error: this scoptile plugin was built for LLVM %d, but was loaded into LLVM %u.%u.%u\n",
          LLVM_VERSION_MAJOR, Major, Minor, Patch);
  _Exit(1);
}

cl::list<std::string> CommandLineOptions("scoptile-options",
                                         cl::desc("Options for the scoptile loop optimiser"));

// Numbered as `Stage` and `Task` in session.rs.
enum Stage { Explicit, WhileInlining, AfterInlining };
constexpr int Optimise = 0;

using Session = std::shared_ptr<void>;

Session newSession(StringRef Parameters, int Task) {
  std::string Joined = join(CommandLineOptions, ";");
  return {scoptile_session_new(Joined.c_str(), Parameters.str().c_str(), Task),
          scoptile_session_free};
}

struct BeginPass : PassInfoMixin<BeginPass> {
  Session State;
  PreservedAnalyses run(Module &M, ModuleAnalysisManager &MAM) {
    auto &FAM = MAM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager();
    scoptile_session_begin(State.get(), &M, &FAM);
    return PreservedAnalyses::all();
  }
  static StringRef name() { return "scoptile-options"; }
};

// Leaves a record at the levels where nothing is optimised, so that the user can be told.
struct StayOff : PassInfoMixin<StayOff> {
  Session State;
  OptimizationLevel Level;
  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    scoptile_session_stay_off(State.get(), &M, Level.getSpeedupLevel(), Level.getSizeLevel());
    return PreservedAnalyses::all();
  }
  static StringRef name() { return "scoptile-off"; }
};

struct OnFunction : PassInfoMixin<OnFunction> {
  Session State;
  PreservedAnalyses run(Function &F, FunctionAnalysisManager &FAM) {
    bool Changed = scoptile_session_run(State.get(), &F, &FAM, Explicit);
    return Changed ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
  static StringRef name() { return "scoptile"; }
};

struct OnModule : PassInfoMixin<OnModule> {
  Session State;
  Stage When;
  PreservedAnalyses run(Module &M, ModuleAnalysisManager &MAM) {
    auto &FAM = MAM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager();
    scoptile_session_begin(State.get(), &M, &FAM);
    bool Changed = false;
    for (Function *F : to_vector(make_pointer_range(M)))
      Changed |= scoptile_session_run(State.get(), F, &FAM, When);
    scoptile_session_finish(State.get(), &M);
    return Changed ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
  static StringRef name() { return "scoptile"; }
};

// Marks a function that had its turn when it was compiled. It is a function's attribute because a
// link may join modules that were compiled with the plugin and without it.
constexpr StringLiteral HadTurn = "scoptile-had-turn";

struct MarkForLink : PassInfoMixin<MarkForLink> {
  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
#if LLVM_VERSION_MAJOR < 20
    // This LLVM does not tell the phase, but clang sets this flag when it compiles for full LTO.
    if (!M.getModuleFlag("ThinLTO"))
      return PreservedAnalyses::all();
#endif
    for (Function &F : M)
      if (!F.isDeclaration())
        F.addFnAttr(HadTurn);
    return PreservedAnalyses::all();
  }
  static StringRef name() { return "scoptile-mark"; }
};

// Once nothing is inlined any more, a fast version can share the comdat of its callers, so that the
// linker drops them together.
struct JoinComdats : PassInfoMixin<JoinComdats> {
  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    for (Function &F : M)
      if (F.hasFnAttribute("scoptile-generated") && F.hasLocalLinkage())
        scoptile_join_callers_comdat(&F);
    return PreservedAnalyses::all();
  }
  static StringRef name() { return "scoptile-comdats"; }
};

struct KeepTinyLoopsScalar : PassInfoMixin<KeepTinyLoopsScalar> {
  PreservedAnalyses run(Function &F, FunctionAnalysisManager &FAM) {
    if (F.hasFnAttribute("scoptile-generated"))
      scoptile_keep_tiny_loops_scalar(&FAM.getResult<LoopAnalysis>(F), &FAM.getResult<ScalarEvolutionAnalysis>(F));
    return PreservedAnalyses::all();
  }
  static StringRef name() { return "scoptile-tiny-loops"; }
};

// Runs after LLVM's vectorisers, since they make most of the narrow vectors.
struct FillSpareLanes : PassInfoMixin<FillSpareLanes> {
  PreservedAnalyses run(Function &F, FunctionAnalysisManager &FAM) {
    bool Changed = F.hasFnAttribute("scoptile-generated") &&
                   scoptile_fill_spare_lanes(&F, &FAM.getResult<TargetIRAnalysis>(F));
    return Changed ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
  static StringRef name() { return "scoptile-spare-lanes"; }
};

// Must follow the last of LLVM's passes on the IR.
struct RevealMasks : PassInfoMixin<RevealMasks> {
  PreservedAnalyses run(Function &F, FunctionAnalysisManager &) {
    bool Changed = F.hasFnAttribute("scoptile-generated") && scoptile_reveal_masks(&F);
    return Changed ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
  static StringRef name() { return "scoptile-masks"; }
};

// LLVM 19 does not tell the phase.
[[maybe_unused]] bool mayPrecedeLink() { return true; }
[[maybe_unused]] bool mayPrecedeLink(ThinOrFullLTOPhase Phase) {
  return Phase == ThinOrFullLTOPhase::FullLTOPreLink || Phase == ThinOrFullLTOPhase::ThinLTOPreLink;
}

[[maybe_unused]] bool mayPrecedeFullLink() { return true; }
[[maybe_unused]] bool mayPrecedeFullLink(ThinOrFullLTOPhase Phase) {
  return Phase == ThinOrFullLTOPhase::FullLTOPreLink;
}

bool optimisesForSpeed(OptimizationLevel Level) {
  return Level.getSpeedupLevel() >= 2 && Level.getSizeLevel() == 0;
}

// Runs first in the pipeline of full LTO, which has none of the other extension points.
struct OnLinkedModule : PassInfoMixin<OnLinkedModule> {
  Session State;
  OptimizationLevel Level;
  // The rest of that pipeline takes every function to be simplified already.
  FunctionPassManager Simplify;

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &MAM) {
    auto waits = [](Function *F) { return !F->isDeclaration() && !F->hasFnAttribute(HadTurn); };
    auto Waiting = to_vector(make_filter_range(make_pointer_range(M), waits));
    if (Waiting.empty())
      return PreservedAnalyses::all();
    if (!optimisesForSpeed(Level))
      return StayOff{{}, State, Level}.run(M, MAM);
    auto &FAM = MAM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager();
    scoptile_session_begin(State.get(), &M, &FAM);
    auto Last = std::prev(M.end());
    SmallVector<Function *> Changed;
    for (Function *F : Waiting)
      if (scoptile_session_run(State.get(), F, &FAM, Explicit))
        Changed.push_back(F);
    scoptile_session_finish(State.get(), &M);
    if (Changed.empty())
      return PreservedAnalyses::all();

    // No cached result knows the new functions. GlobalsAA outlives all but an explicit request.
    PreservedAnalyses Kept = PreservedAnalyses::none();
    Kept.abandon<GlobalsAA>();
    MAM.invalidate(M, Kept);
    for (Function &Added : make_range(std::next(Last), M.end()))
      if (!Added.isDeclaration())
        Changed.push_back(&Added);
    auto &Fresh = MAM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager();
    for (Function *F : Changed)
      Simplify.run(*F, Fresh);
    return Kept;
  }
  static StringRef name() { return "scoptile"; }
};

// Enters the functions that `F` refers to and the graph does not know yet.
void addNewFunctions(LazyCallGraph &CG, Function &F, SmallPtrSetImpl<Function *> &New) {
  for (Instruction &I : instructions(F))
    for (Value *Operand : I.operands())
      if (auto *Callee = dyn_cast<Function>(Operand); Callee && New.erase(Callee)) {
        CG.addSplitFunction(F, *Callee);
        addNewFunctions(CG, *Callee, New);
      }
}

struct OnCallGraph : PassInfoMixin<OnCallGraph> {
  Session State;
  PreservedAnalyses run(LazyCallGraph::SCC &First, CGSCCAnalysisManager &AM, LazyCallGraph &CG,
                        CGSCCUpdateResult &UR) {
    auto &FAM = AM.getResult<FunctionAnalysisManagerCGSCCProxy>(First, CG).getManager();
    LazyCallGraph::SCC *Current = &First;
    bool Changed = false;
    for (LazyCallGraph::Node *N : to_vector(make_pointer_range(First))) {
      if (CG.lookupSCC(*N) != Current)
        continue;
      Function &F = N->getFunction();
      Module &M = *F.getParent();
      auto Last = std::prev(M.end());
      if (!scoptile_session_run(State.get(), &F, &FAM, WhileInlining))
        continue;
      Changed = true;
      SmallPtrSet<Function *, 4> New;
      for (Function &Added : make_range(std::next(Last), M.end()))
        if (!Added.isDeclaration())
          New.insert(&Added);
      addNewFunctions(CG, F, New);
      Current = &updateCGAndAnalysisManagerForCGSCCPass(CG, *Current, *N, AM, UR, FAM);
    }
    return Changed ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
  static StringRef name() { return "scoptile"; }
};

// The session for a pass name such as `scoptile<force>` or `print<scops>`, or null.
Session parse(StringRef Name) {
  if (PassBuilder::checkParametrizedPassName(Name, "scoptile"))
    return newSession(Name.drop_front(strlen("scoptile")).drop_while([](char C) { return C == '<'; })
                          .drop_back(Name.ends_with(">")), Optimise);
  int Task = scoptile_task_named(Name.data(), Name.size());
  return Task < 0 ? nullptr : newSession("", Task);
}

// Whether this process is a compiler. One that also links, as rustc does with fat LTO, has shown
// the plugin its crates already, and the standard library is all that the link adds.
std::atomic<bool> Compiles;

} // namespace

extern "C" void scoptile_register_passes(PassBuilder &PB) {
  scoptile_start_logging();
  using Inner = ArrayRef<PassBuilder::PipelineElement>;
  PB.registerPipelineParsingCallback([](StringRef Name, ModulePassManager &PM, Inner) {
    Session State = parse(Name);
    if (State)
      PM.addPass(OnModule{{}, State, Explicit});
    return State != nullptr;
  });
  PB.registerPipelineParsingCallback([](StringRef Name, FunctionPassManager &PM, Inner) {
    Session State = parse(Name);
    if (State)
      PM.addPass(OnFunction{{}, State});
    return State != nullptr;
  });

  // The points of one pipeline share a session. It is made late because hosts may parse the
  // command line after they load the plugin.
  auto Shared = std::make_shared<Session>();
  auto session = [Shared] { return *Shared ? *Shared : *Shared = newSession("", Optimise); };
  PB.registerPipelineEarlySimplificationEPCallback(
      [=](ModulePassManager &PM, OptimizationLevel Level, auto...) {
        if (optimisesForSpeed(Level))
          PM.addPass(BeginPass{{}, session()});
      });
  PB.registerCGSCCOptimizerLateEPCallback([=](CGSCCPassManager &PM, OptimizationLevel Level) {
    if (optimisesForSpeed(Level))
      PM.addPass(OnCallGraph{{}, session()});
  });
  PB.registerOptimizerEarlyEPCallback([=](ModulePassManager &PM, OptimizationLevel Level, auto...) {
    if (optimisesForSpeed(Level))
      PM.addPass(OnModule{{}, session(), AfterInlining});
    else
      PM.addPass(StayOff{{}, session(), Level});
  });

  PB.registerVectorizerStartEPCallback(
      [](FunctionPassManager &PM, OptimizationLevel) { PM.addPass(KeepTinyLoopsScalar{}); });
  PB.registerPipelineStartEPCallback([](ModulePassManager &, OptimizationLevel) { Compiles = true; });
  PB.registerOptimizerLastEPCallback(
      [](ModulePassManager &PM, OptimizationLevel Level, auto... Phase) {
        if (optimisesForSpeed(Level) && mayPrecedeFullLink(Phase...))
          PM.addPass(MarkForLink{});
        if (optimisesForSpeed(Level) && !mayPrecedeLink(Phase...)) {
          PM.addPass(JoinComdats{});
          PM.addPass(createModuleToFunctionPassAdaptor(RevealMasks{}));
        }
        PM.addPass(createModuleToFunctionPassAdaptor(FillSpareLanes{}));
      });
  PB.registerFullLinkTimeOptimizationLastEPCallback([](ModulePassManager &PM, OptimizationLevel) {
    PM.addPass(createModuleToFunctionPassAdaptor(FillSpareLanes{}));
  });
  PB.registerFullLinkTimeOptimizationEarlyEPCallback(
      [=, &PB](ModulePassManager &PM, OptimizationLevel Level) {
        if (Compiles)
          return;
        FunctionPassManager Simplify;
        if (optimisesForSpeed(Level))
          Simplify = PB.buildFunctionSimplificationPipeline(Level, ThinOrFullLTOPhase::None);
        PM.addPass(OnLinkedModule{{}, session(), Level, std::move(Simplify)});
      });
}

extern "C" bool scoptile_run_pipeline(Function *F, FunctionAnalysisManager *FAM, const char *Text) {
  FunctionPassManager PM;
  if (errorToBool(PassBuilder().parsePassPipeline(PM, Text)))
    return false;
  PM.run(*F, *FAM);
  return true;
}

// For callers without a host: the analyses that a pass manager would provide.
struct OwnManagers {
  PassBuilder PB;
  LoopAnalysisManager LAM;
  FunctionAnalysisManager FAM;
  CGSCCAnalysisManager CGAM;
  ModuleAnalysisManager MAM;
  explicit OwnManagers(TargetMachine *Target) : PB(Target) {
    PB.registerModuleAnalyses(MAM);
    PB.registerCGSCCAnalyses(CGAM);
    PB.registerFunctionAnalyses(FAM);
    PB.registerLoopAnalyses(LAM);
    PB.crossRegisterProxies(LAM, FAM, CGAM, MAM);
  }
};

extern "C" OwnManagers *scoptile_managers_new(TargetMachine *Target, FunctionAnalysisManager **FAM) {
  auto *Managers = new OwnManagers(Target);
  *FAM = &Managers->FAM;
  return Managers;
}

extern "C" void scoptile_managers_free(OwnManagers *Managers) { delete Managers; }
