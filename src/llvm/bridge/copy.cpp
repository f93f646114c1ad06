// A private copy of a function, in a module of its own so that dropping it leaves no trace.

#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/ValueMapper.h"

using namespace llvm;

namespace {

struct PrivateCopy final : ValueMaterializer {
  Function &Original;
  Module Scratch;
  Function *Copy;
  ValueToValueMapTy Map;
  // Each stand-in, with the global it stands for.
  SmallVector<std::pair<GlobalValue *, GlobalValue *>> StandIns;

  explicit PrivateCopy(Function &F) : Original(F), Scratch("scoptile", F.getContext()) {
    Scratch.setDataLayout(F.getParent()->getDataLayout());
    Scratch.setTargetTriple(F.getParent()->getTargetTriple());
    Copy = Function::Create(F.getFunctionType(), GlobalValue::ExternalLinkage, F.getAddressSpace(),
                            F.getName() + ".copy", &Scratch);
    Copy->setAttributes(F.getAttributes());
    Copy->setCallingConv(F.getCallingConv());
    Copy->setSubprogram(F.getSubprogram());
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
    if (!Real)
      return nullptr;
    auto Linkage = Real->hasExternalWeakLinkage() ? GlobalValue::ExternalWeakLinkage
                                                  : GlobalValue::ExternalLinkage;
    GlobalValue *StandIn = standInFor(*Real, Linkage);
    StandIn->setUnnamedAddr(Real->getUnnamedAddr());
    StandIn->setThreadLocalMode(Real->getThreadLocalMode());
    StandIns.emplace_back(StandIn, Real);
    return StandIn;
  }

  GlobalValue *standInFor(GlobalValue &Real, GlobalValue::LinkageTypes Linkage) {
    if (auto *Variable = dyn_cast<GlobalVariable>(&Real)) {
      // Tables of plain data still fold.
      bool Folds = Variable->isConstant() && Variable->hasDefinitiveInitializer() &&
                   isa<ConstantData>(Variable->getInitializer());
      auto *StandIn = new GlobalVariable(
          Scratch, Real.getValueType(), Variable->isConstant(),
          Folds ? GlobalValue::AvailableExternallyLinkage : Linkage,
          Folds ? Variable->getInitializer() : nullptr, Real.getName(), nullptr,
          Real.getThreadLocalMode(), Real.getAddressSpace());
      StandIn->setAlignment(Variable->getAlign());
      return StandIn;
    }
    if (auto *Signature = dyn_cast<FunctionType>(Real.getValueType())) {
      auto *StandIn = Function::Create(Signature, Linkage, Real.getAddressSpace(), Real.getName(), &Scratch);
      if (auto *Callee = dyn_cast_or_null<Function>(Real.getAliaseeObject())) {
        StandIn->setAttributes(Callee->getAttributes());
        StandIn->setCallingConv(Callee->getCallingConv());
      }
      return StandIn;
    }
    // An alias of data. As a declaration it would count as an object of its own; an interposable
    // alias may be anything.
    auto *Target = new GlobalVariable(Scratch, Real.getValueType(), false, Linkage, nullptr, "", nullptr,
                                      Real.getThreadLocalMode(), Real.getAddressSpace());
    return GlobalAlias::create(GlobalValue::WeakAnyLinkage, Real.getName(), Target);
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
    for (auto [StandIn, Global] : StandIns) {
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
      }
  }

  static bool isNew(GlobalValue &Added, Module &Real) {
    if (!Added.isDeclaration())
      return true;
    if (GlobalValue *Existing = Real.getNamedValue(Added.getName()))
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
void scoptile_copy_keep(void *Copy) { static_cast<PrivateCopy *>(Copy)->keep(); }
void scoptile_copy_free(void *Copy) { delete static_cast<PrivateCopy *>(Copy); }
}
