// A private copy of a function, in a module of its own so that dropping it leaves no trace.

#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/InlineCost.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/ValueMapper.h"

using namespace llvm;

namespace {

// Generated code declares the system's symbols under this prefix, so that it finds no stand-in.
// As `EXTERNAL_PREFIX` in builder.rs.
constexpr StringLiteral ExternalPrefix = "scoptile.external.";

// Without a comdat, the COFF linker refuses a second definition of a `linkonce` symbol.
void shareAmongModules(GlobalObject &Object) {
  if (Object.hasLinkOnceLinkage() && Triple(Object.getParent()->getTargetTriple()).supportsCOMDAT())
    Object.setComdat(Object.getParent()->getOrInsertComdat(Object.getName()));
}

struct PrivateCopy final : ValueMaterializer {
  Function &Original;
  Module Scratch;
  Function *Copy;
  ValueToValueMapTy Map;
  // Each real global that the function uses, with its stand-in.
  MapVector<GlobalValue *, GlobalValue *> StandIns;

  explicit PrivateCopy(Function &F) : Original(F), Scratch("scoptile", F.getContext()) {
    Scratch.setSourceFileName(F.getParent()->getSourceFileName());
    Scratch.setDataLayout(F.getParent()->getDataLayout());
    Scratch.setTargetTriple(F.getParent()->getTargetTriple());
    // Flags say, for example, how wide `wchar_t` is and whether another library may replace a function.
    SmallVector<Module::ModuleFlagEntry> Flags;
    F.getParent()->getModuleFlagsMetadata(Flags);
    for (Module::ModuleFlagEntry Flag : Flags)
      if (isa<MDString>(Flag.Val) || mdconst::hasa<ConstantInt>(Flag.Val))
        Scratch.addModuleFlag(Flag.Behavior, Flag.Key->getString(), Flag.Val);
    Copy = clone(F, Map);
  }

  Function *clone(Function &F, ValueToValueMapTy &Map) {
    auto *Copy = Function::Create(F.getFunctionType(), GlobalValue::ExternalLinkage, F.getAddressSpace(),
                            F.getName() + ".copy", &Scratch);
    Copy->setAttributes(F.getAttributes());
    Copy->setCallingConv(F.getCallingConv());
    Copy->setSubprogram(F.getSubprogram());
    Copy->setMetadata(LLVMContext::MD_prof, F.getMetadata(LLVMContext::MD_prof));
    if (F.hasPersonalityFn())
      Copy->setPersonalityFn(map(F.getPersonalityFn()));
    for (auto [From, To] : zip(F.args(), Copy->args())) {
      To.setName(From.getName());
      Map[&From] = &To;
    }
    for (BasicBlock &Block : F)
      Map[&Block] = CloneBasicBlock(&Block, Map, "", Copy);
    DenseMap<DIAssignID *, DIAssignID *> Assignments;
    for (Instruction &I : instructions(*Copy)) {
      RemapInstruction(&I, Map, RF_NoModuleLevelChanges, nullptr, this);
      RemapDbgRecordRange(&Scratch, I.getDbgRecordRange(), Map,
                          RF_NoModuleLevelChanges | RF_IgnoreMissingLocals, nullptr, this);
      at::remapAssignID(Assignments, I);
    }
    return Copy;
  }

  // A block that lost its terminator has parked its debug records in the context, under its address.
  ~PrivateCopy() {
    for (Function &F : Scratch)
      for (BasicBlock &Block : F)
        if (DbgMarker *Parked = Block.getTrailingDbgRecords()) {
          Parked->eraseFromParent();
          Block.deleteTrailingDbgRecords();
        }
  }

  Constant *map(Constant *C) { return MapValue(C, Map, RF_NoModuleLevelChanges, nullptr, this); }

  Value *materialize(Value *V) override {
    auto *Real = dyn_cast<GlobalValue>(V);
    return Real ? standInFor(*Real) : nullptr;
  }

  // Passes that run on the copy may conclude no more from a stand-in than from the real global.
  GlobalValue *standInFor(GlobalValue &Real) {
    if (GlobalValue *Known = StandIns.lookup(&Real))
      return Known;
    GlobalValue *StandIn;
    if (auto *Variable = dyn_cast<GlobalVariable>(&Real))
      StandIn = variableLike(*Variable);
    else if (auto *Callee = dyn_cast<Function>(&Real))
      StandIn = functionLike(*Callee);
    else
      StandIn = unknownLike(Real);
    StandIn->setUnnamedAddr(Real.getUnnamedAddr());
    StandIn->setThreadLocalMode(Real.getThreadLocalMode());
    StandIn->setDSOLocal(Real.isDSOLocal());
    StandIn->setName(Real.getName());
    return StandIns[&Real] = StandIn;
  }

  // Never a strong definition, since a pass may raise the alignment of one.
  GlobalVariable *variableLike(GlobalVariable &Real) {
    auto Linkage = GlobalValue::ExternalLinkage;
    Constant *Initializer = nullptr;
    if (Real.isConstant() && Real.hasDefinitiveInitializer() && isa<ConstantData>(Real.getInitializer())) {
      // Tables of plain data still fold.
      Linkage = GlobalValue::AvailableExternallyLinkage;
      Initializer = Real.getInitializer();
    } else if (GlobalValue::isInterposableLinkage(Real.getLinkage())) {
      Linkage = Real.getLinkage();
      Initializer = Real.isDeclaration() ? nullptr : Constant::getNullValue(Real.getValueType());
    }
    auto *StandIn = new GlobalVariable(Scratch, Real.getValueType(), Real.isConstant(), Linkage, Initializer,
                                       "", nullptr, Real.getThreadLocalMode(), Real.getAddressSpace());
    StandIn->setAlignment(Real.getAlign());
    StandIn->setMetadata(LLVMContext::MD_absolute_symbol, Real.getMetadata(LLVMContext::MD_absolute_symbol));
    // For `globalAround` in analysis.cpp. As `!dbg`, these would also change what scripts call the variable.
    SmallVector<MDNode *> Variables;
    Real.getMetadata(LLVMContext::MD_dbg, Variables);
    for (MDNode *Variable : Variables)
      StandIn->addMetadata("scoptile.variables", *Variable);
    return StandIn;
  }

  // A definition stays one, so that it is not taken for the C library's function of that name.
  // Passes on one function never read another's body.
  Function *functionLike(Function &Real) {
    auto *StandIn = Function::Create(Real.getFunctionType(), Real.getLinkage(), Real.getAddressSpace(),
                                     Real.getName(), &Scratch);
    StandIn->setAttributes(Real.getAttributes());
    StandIn->setCallingConv(Real.getCallingConv());
    if (!Real.isDeclaration())
      new UnreachableInst(Real.getContext(), BasicBlock::Create(Real.getContext(), "", StandIn));
    return StandIn;
  }

  // For an alias or an ifunc. Nothing is known of a weak alias: it may name any object or any code.
  GlobalAlias *unknownLike(GlobalValue &Real) {
    auto *Target = new GlobalVariable(Scratch, Type::getInt8Ty(Real.getContext()), false,
                                      GlobalValue::ExternalLinkage, nullptr, "", nullptr,
                                      Real.getThreadLocalMode(), Real.getAddressSpace());
    return GlobalAlias::create(Real.getValueType(), Real.getAddressSpace(), GlobalValue::WeakAnyLinkage, "",
                               Target, &Scratch);
  }

  // Moves the copy's body into the original, and what was added beside it into the real module.
  void keep() {
    Module &Real = *Original.getParent();
    for (BasicBlock &Block : Original)
      Block.dropAllReferences();
    while (!Original.empty())
      Original.begin()->eraseFromParent();
    Original.splice(Original.end(), Copy);
    for (auto [From, To] : zip(Copy->args(), Original.args()))
      From.replaceAllUsesWith(&To);
    Copy->eraseFromParent();
    Map.clear();
    for (auto [Global, StandIn] : StandIns) {
      StandIn->replaceAllUsesWith(Global);
      StandIn->eraseFromParent();
    }
    for (Function &Added : make_early_inc_range(Scratch))
      if (isNew(Added, Real)) {
        Added.removeFromParent();
        Real.getFunctionList().push_back(&Added);
      }
    for (GlobalVariable &Added : make_early_inc_range(Scratch.globals()))
      if (isNew(Added, Real)) {
        Added.removeFromParent();
        Real.insertGlobalVariable(&Added);
        shareAmongModules(Added);
      }
  }

  // Binds what generated code has added to the real module's symbol of that name, if it has one.
  static bool isNew(GlobalValue &Added, Module &Real) {
    if (Added.hasLocalLinkage())
      return true;
    if (Added.getName().starts_with(ExternalPrefix))
      Added.setName(Added.getName().drop_front(ExternalPrefix.size()).str());
    GlobalValue *Existing = Added.use_empty() ? nullptr : Real.getNamedValue(Added.getName());
    // The user's `static` symbol is not the one that is meant, and nothing outside knows its name.
    if (Existing && Existing->hasLocalLinkage())
      Existing->setName(Existing->getName() + ".static");
    else if (Existing)
      Added.replaceAllUsesWith(Existing);
    return !Added.use_empty();
  }
};

} // namespace

extern "C" {

void *scoptile_copy_new(Function *F, Function **Copy) {
  auto *Made = new PrivateCopy(*F);
  *Copy = Made->Copy;
  return Made;
}
Value *scoptile_copy_of(void *Copy, Value *Original) {
  return static_cast<PrivateCopy *>(Copy)->Map.lookup(Original);
}
Function *scoptile_copy_another(void *Copy, Function *F) {
  ValueToValueMapTy Map;
  return static_cast<PrivateCopy *>(Copy)->clone(*F, Map);
}
bool scoptile_can_inline(CallBase *Call, Function *Callee) {
  // The original takes only the body of its copy, so it must have the callee's personality already.
  auto Personality = [](Function *F) { return F->hasPersonalityFn() ? F->getPersonalityFn()->getName() : ""; };
  bool UnwindsAlike = !Callee->hasPersonalityFn() || (Personality(Callee) == "__gxx_personality_v0" &&
                                                      Personality(Call->getFunction()) == Personality(Callee));
  return !Callee->isDeclaration() && !Callee->isInterposable() && !Callee->isVarArg() &&
         UnwindsAlike && !Callee->hasGC() && !Call->isNoInline() && !Call->isMustTailCall() &&
         !Call->hasOperandBundles() && Call->getFunctionType() == Callee->getFunctionType() &&
         Call->getCallingConv() == Callee->getCallingConv() &&
         AttributeFuncs::areInlineCompatible(*Call->getFunction(), *Callee) && isInlineViable(*Callee).isSuccess();
}
void scoptile_inline(CallBase *Call, Function *Clone) {
  Function *Callee = Call->getCalledFunction();
  Call->setCalledFunction(Clone);
  InlineFunctionInfo Info;
  if (!InlineFunction(*Call, Info, true).isSuccess())
    Call->setCalledFunction(Callee);
  Clone->eraseFromParent();
}
void scoptile_copy_keep(void *Copy) { static_cast<PrivateCopy *>(Copy)->keep(); }
void scoptile_copy_free(void *Copy) { delete static_cast<PrivateCopy *>(Copy); }
}
