// LLVM's utilities for changing IR, which its C API lacks.

#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/DIBuilder.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/EHPersonalities.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/LoopUtils.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"
#include "llvm/Transforms/Utils/SSAUpdater.h"
#include "llvm/Transforms/Utils/ScalarEvolutionExpander.h"
#include "llvm/Transforms/Utils/UnrollLoop.h"

using namespace llvm;

static SCEVExpander expanderFor(ScalarEvolution &SE) {
#if LLVM_VERSION_MAJOR >= 22
  return SCEVExpander(SE, "scoptile", false);
#else
  return SCEVExpander(SE, SE.getDataLayout(), "scoptile", false);
#endif
}

extern "C" {

Value *scoptile_scev_expand(ScalarEvolution *SE, const SCEV *S, Instruction *Before) {
  return expanderFor(*SE).expandCodeFor(S, S->getType(), Before);
}

bool scoptile_scev_is_ready(ScalarEvolution *SE, const SCEV *S, Loop *L, Instruction *Before) {
  return SE->isLoopInvariant(S, L) && expanderFor(*SE).isSafeToExpandAt(S, Before);
}

// Copies the loop's blocks, in their order. The copy of `Exiting` stays in the loop, and the other
// exits lead where the original's do.
void scoptile_copy_blocks(Loop *L, BasicBlock *Exiting, FunctionAnalysisManager *AM, BasicBlock **Copies) {
  Function &F = *L->getHeader()->getParent();
  formLCSSARecursively(*L, AM->getResult<DominatorTreeAnalysis>(F), &AM->getResult<LoopAnalysis>(F), nullptr);
  ValueToValueMapTy Map;
  for (auto [Index, Block] : enumerate(L->blocks()))
    Map[Block] = Copies[Index] = CloneBasicBlock(Block, Map, ".row", &F);
  remapInstructionsInBlocks(ArrayRef(Copies, L->getNumBlocks()), Map);
  for (auto [Index, Block] : enumerate(L->blocks()))
    for (BasicBlock *Next : successors(Block)) {
      if (Block == Exiting && L->contains(Next)) {
        Copies[Index]->getTerminator()->eraseFromParent();
        IRBuilder<>(Copies[Index]).CreateBr(cast<BasicBlock>(Map[Next]));
      }
      if (Block != Exiting && !L->contains(Next))
        for (PHINode &Phi : Next->phis()) {
          Value *Old = Phi.getIncomingValueForBlock(Block), *New = Map.lookup(Old);
          Phi.addIncoming(New ? New : Old, Copies[Index]);
        }
    }
}

bool scoptile_unroll_fully(Loop *L, unsigned Count, FunctionAnalysisManager *AM) {
  Function &F = *L->getHeader()->getParent();
  auto &Loops = AM->getResult<LoopAnalysis>(F);
  auto &Dominators = AM->getResult<DominatorTreeAnalysis>(F);
  auto &Evolution = AM->getResult<ScalarEvolutionAnalysis>(F);
  formLCSSARecursively(*L->getOutermostLoop(), Dominators, &Loops, &Evolution);
  UnrollLoopOptions Options{};
  Options.Count = Count;
  return UnrollLoop(L, Options, &Loops, &Evolution, &Dominators,
                    &AM->getResult<AssumptionAnalysis>(F), &AM->getResult<TargetIRAnalysis>(F),
                    nullptr, true) != LoopUnrollResult::Unmodified;
}

void scoptile_tag_loop(Loop *L, const char *Tag, unsigned Number) {
  addStringMetadataToLoop(L, Tag, Number);
}

void scoptile_untag_loop(Loop *L, const char *Tag) {
  L->setLoopID(makePostTransformationMetadata(L->getHeader()->getContext(), L->getLoopID(), {Tag}, {}));
}

BasicBlock *scoptile_split_before(Instruction *I) {
  return I->getParent()->splitBasicBlock(I, "scoptile.split");
}

// Gives each use of `Old` either `Old` or one of `New`, by the path taken.
void scoptile_merge_definitions(Instruction *Old, Instruction *const *New, unsigned Count) {
  SSAUpdater Updater;
  Updater.Initialize(Old->getType(), Old->getName());
  Updater.AddAvailableValue(Old->getParent(), Old);
  for (Instruction *Each : ArrayRef(New, Count))
    Updater.AddAvailableValue(Each->getParent(), Each);
  for (Use *U : to_vector(make_pointer_range(Old->uses()))) {
    auto *User = cast<Instruction>(U->getUser());
    if (User->getParent() != Old->getParent() || isa<PHINode>(User))
      Updater.RewriteUse(*U);
  }
  Updater.UpdateDebugValues(Old);
}

// `Model` with other operands and its flags, on vectors if `Lanes` is not 0.
Instruction *scoptile_build_like(IRBuilder<> *Builder, Instruction *Model, Value **Operands,
                                 unsigned Count, unsigned Lanes, bool KeepPromises) {
  Type *Result = Lanes ? FixedVectorType::get(Model->getType(), Lanes) : Model->getType();
  Instruction *Made;
  if (auto *Call = dyn_cast<CallInst>(Model); Call && Lanes) {
    Made = Builder->CreateIntrinsic(Result, Call->getIntrinsicID(), ArrayRef(Operands, Count));
    Made->copyIRFlags(Model);
  } else {
    Made = Model->clone();
    Made->mutateType(Result);
    for (unsigned Index = 0; Index < Count; Index++)
      Made->setOperand(Index, Operands[Index]);
    Made->dropUnknownNonDebugMetadata({LLVMContext::MD_fpmath});
    Made->setMetadata(LLVMContext::MD_DIAssignID, nullptr);
    Made->setDebugLoc(DebugLoc());
    Builder->Insert(Made);
  }
  // It may now run where its result is not used.
  if (auto *Call = dyn_cast<CallInst>(Made)) {
    Call->dropUBImplyingAttrsAndUnknownMetadata({LLVMContext::MD_fpmath});
    Call->setTailCallKind(CallInst::TCK_None);
  }
  if (!KeepPromises)
    Made->dropPoisonGeneratingAnnotations();
  return Made;
}

Value *scoptile_build_masked_load(IRBuilder<> *Builder, Type *Ty, Value *Address, unsigned Alignment, Value *Mask) {
  return Builder->CreateMaskedLoad(Ty, Address, Align(Alignment), Mask, Constant::getNullValue(Ty));
}
Value *scoptile_build_masked_store(IRBuilder<> *Builder, Value *Stored, Value *Address, unsigned Alignment, Value *Mask) {
  return Builder->CreateMaskedStore(Stored, Address, Align(Alignment), Mask);
}

MDNode *scoptile_distinct_node(LLVMContext *Context, Metadata **Operands, unsigned Count, bool NamesItself) {
  SmallVector<Metadata *> All(NamesItself, nullptr);
  All.append(Operands, Operands + Count);
  MDNode *Node = MDNode::getDistinct(*Context, All);
  if (NamesItself)
    Node->replaceOperandWith(0, Node);
  return Node;
}

// Gives `New` a subprogram, and moves the locations it took from `Source` there.
void scoptile_adopt_locations(Function *New, Function *Source, unsigned Line) {
  DISubprogram *Old = Source->getSubprogram();
  if (!Old)
    return;
  DIBuilder Builder(*New->getParent(), false, Old->getUnit());
  DISubprogram *Own = Builder.createFunction(
      Old->getUnit(), New->getName(), New->getName(), Old->getFile(), Line,
      Builder.createSubroutineType(Builder.getOrCreateTypeArray({})), Line, DINode::FlagZero,
      DISubprogram::SPFlagDefinition | DISubprogram::SPFlagOptimized | DISubprogram::SPFlagLocalToUnit);
  New->setSubprogram(Own);
  DenseMap<const MDNode *, MDNode *> Cache;
  for (Instruction &I : instructions(*New))
    I.setDebugLoc(I.getDebugLoc()
                      ? DebugLoc::replaceInlinedAtSubprogram(I.getDebugLoc(), *Own, New->getContext(), Cache)
                      : DebugLoc(DILocation::get(New->getContext(), Line, 0, Own)));
  Builder.finalizeSubprogram(Own);
}

// Where an ABI wants a C `int` extended to a whole register, as on RISC-V and SystemZ, the caller
// has to say so. Every `int` that generated code passes is the same signed or unsigned.
void scoptile_extend_ints(CallInst *Call) {
  Triple Target(Call->getModule()->getTargetTriple());
  auto Extension = TargetLibraryInfo::getExtAttrForI32Param(Target);
  for (Use &Argument : Call->args())
    if (Argument->getType()->isIntegerTy(32) && Extension != Attribute::None)
      Call->addParamAttr(Call->getArgOperandNo(&Argument), Extension);
}

// In a Windows `catch` or clean-up, the back end deletes a call that does not name its funclet.
void scoptile_join_funclet(CallInst *Call) {
  Function &F = *Call->getFunction();
  if (!F.hasPersonalityFn() || !isScopedEHPersonality(classifyEHPersonality(F.getPersonalityFn())))
    return;
  ColorVector Funclets = colorEHFunclets(F).lookup(Call->getParent());
  Value *Pad = Funclets.empty() ? nullptr : &*Funclets.front()->getFirstNonPHIIt();
  if (!isa_and_nonnull<FuncletPadInst>(Pad))
    return;
  CallBase *Joined = CallBase::addOperandBundle(Call, LLVMContext::OB_funclet, OperandBundleDef("funclet", Pad),
                                                Call->getIterator());
  Call->replaceAllUsesWith(Joined);
  Call->eraseFromParent();
}

// The linker drops a comdat as a whole, so a helper may join one only if nothing outside calls it.
void scoptile_join_callers_comdat(Function *Helper) {
  SmallPtrSet<Comdat *, 2> Groups;
  SmallVector<User *> Users(Helper->users());
  while (!Users.empty())
    if (User *Next = Users.pop_back_val(); auto *I = dyn_cast<Instruction>(Next))
      Groups.insert(I->getFunction()->getComdat());
    else if (isa<GlobalValue>(Next))
      return;
    else
      append_range(Users, Next->users());
  if (Groups.size() == 1)
    Helper->setComdat(*Groups.begin());
}

// LLVM 19 cannot say that a function looks at an address and yet keeps no pointer.
void scoptile_keeps_no_pointer(Function *F, unsigned Index, bool OnlyReads) {
#if LLVM_VERSION_MAJOR >= 21
  F->addParamAttr(Index, Attribute::getWithCaptureInfo(F->getContext(), CaptureInfo(CaptureComponents::Address)));
#endif
  if (OnlyReads)
    F->addParamAttr(Index, Attribute::ReadOnly);
}

void scoptile_run_at_exit(Function *F) { appendToGlobalDtors(*F->getParent(), F, 65535); }
}
