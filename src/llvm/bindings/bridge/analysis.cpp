// LLVM's analyses, which its C API lacks. Nothing here changes the IR.

#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"

// Inline functions of AAResults need one of these tables, and each LLVM lacks the other. That would
// stop the load before the plugin can say that the version is wrong.
asm(".weak _ZTVN4llvm21SimpleCaptureAnalysisE, _ZTVN4llvm17SimpleCaptureInfoE");

using namespace llvm;
using FAM = FunctionAnalysisManager;

namespace {

// The caller frees the copy with LLVMDisposeMessage.
char *owned(const std::string &Text) { return strdup(Text.c_str()); }

// Numbered as `ScevKind` in analyses.rs, since LLVM's own numbers differ between versions.
int kindOf(const SCEV *S) {
  static constexpr SCEVTypes Kinds[] = {
      scConstant, scTruncate, scZeroExtend, scSignExtend, scAddExpr,  scMulExpr,
      scUDivExpr, scAddRecExpr, scUMaxExpr, scSMaxExpr,   scUMinExpr, scSMinExpr,
      scSequentialUMinExpr, scPtrToInt, scUnknown, scVScale};
  return find(Kinds, S->getSCEVType()) - std::begin(Kinds);
}

// What debug information says of a value: that it is a variable's value, or its address.
struct Naming {
  DIVariable *Variable;
  bool IsAddress, IsWhole;
  // The number of inlined calls that the variable is inside.
  unsigned Depth;
};

std::vector<Naming> namingsOf(Value *V) {
  std::vector<Naming> Found;
  if (auto *Global = dyn_cast<GlobalVariable>(V)) {
    SmallVector<DIGlobalVariableExpression *> All;
    Global->getDebugInfo(All);
    for (auto *Each : All)
      Found.push_back({Each->getVariable(), true, true, 0});
  }
  // A constant's records are those of the whole context, other modules' included.
  auto *Local = isa<Constant>(V) ? nullptr : LocalAsMetadata::getIfExists(V);
  if (!Local)
    return Found;
  // `reverse` would not keep a temporary alive.
  auto Records = Local->getAllDbgVariableRecordUsers();
  for (DbgVariableRecord *Record : reverse(Records)) {
    DIExpression *How = Record->getExpression();
    if (How->isComplex() && !How->isDeref())
      continue;
    bool IsAddress = Record->isDbgDeclare() || How->isDeref() ||
                     (Record->isDbgAssign() && Record->getAddress() == V);
    Found.push_back({Record->getVariable(), IsAddress, !How->isFragment(), 0});
    for (DILocation *At = Record->getDebugLoc().get(); At && (At = At->getInlinedAt());)
      Found.back().Depth++;
  }
  return Found;
}

// `this` is declared in no file, and belongs to that of its function.
DIFile *fileOf(DIVariable *Variable) {
  return Variable->getFile() || !Variable->getScope() ? Variable->getFile() : Variable->getScope()->getFile();
}

// One line of the answers that debug_info.rs reads.
std::string describe(unsigned Depth, bool IsWhole, const Twine &Name, DIFile *File) {
  StringRef Path = File ? File->getFilename() : "";
  StringRef Folder = File && !Path.starts_with("/") ? File->getDirectory() : "";
  return (Twine(Depth) + "\t" + Twine(int(IsWhole)) + "\t" + Name + "\t" + Folder +
          (Folder.empty() ? "" : "/") + Path + "\n").str();
}

DIType *withoutAliases(DIType *Ty) {
  using namespace dwarf;
  while (Ty && is_contained({DW_TAG_typedef, DW_TAG_const_type, DW_TAG_volatile_type, DW_TAG_restrict_type},
                            Ty->getTag()))
    Ty = cast<DIDerivedType>(Ty)->getBaseType();
  return Ty;
}

// Describes each object that holds bit `Offset` of a variable, from the innermost member out.
std::string describeMembers(unsigned Depth, const std::string &Name, DIFile *File, DIType *Ty, uint64_t Offset) {
  auto *Composite = dyn_cast_or_null<DICompositeType>(withoutAliases(Ty));
  std::string Lines;
  for (DINode *Node : Composite ? Composite->getElements() : DINodeArray()) {
    auto *Member = dyn_cast_or_null<DIDerivedType>(Node);
    // rustc's members have no line, and so no file.
    if (Member && Member->getTag() == dwarf::DW_TAG_member && Member->getLine() &&
        !Member->getName().empty() && Offset - Member->getOffsetInBits() < Member->getSizeInBits())
      Lines += describeMembers(Depth, Name + "." + Member->getName().str(), Member->getFile(),
                               Member->getBaseType(), Offset - Member->getOffsetInBits());
  }
  return Lines + describe(Depth, !Composite && Offset == 0, Name, File);
}

// The variable that holds byte `Offset` of the stand-in for a global, which becomes an offset in that variable. A
// Fortran common block has several, and each procedure may divide it in its own way.
DIVariable *globalAround(GlobalVariable &StandIn, int64_t &Offset, DISubprogram *Procedure) {
  SmallVector<MDNode *> Nodes;
  StandIn.getMetadata("scoptile.variables", Nodes);
  DIVariable *Found = nullptr;
  std::pair<bool, int64_t> Best;
  for (MDNode *Node : Nodes) {
    auto *Each = dyn_cast<DIGlobalVariableExpression>(Node);
    int64_t Start = 0;
    if (!Each || !Each->getExpression()->extractIfOffset(Start) || Start > std::max<int64_t>(Offset, 0))
      continue;
    auto *Block = dyn_cast_or_null<DICommonBlock>(Each->getVariable()->getScope());
    std::pair Rank(Block && Block->getScope() == Procedure, Start);
    if (!Found || Rank > Best)
      Found = Each->getVariable(), Best = Rank;
  }
  Offset -= Best.second;
  return Found;
}

// Like `describeMembers`, for the members alone, where a line counts as whole if it is or holds an array.
// Returns whether one does.
bool describeArrays(unsigned Depth, const std::string &Name, DIType *Ty, uint64_t Offset, bool IsFortran,
                    std::string &Lines) {
  auto *Composite = dyn_cast_or_null<DICompositeType>(withoutAliases(Ty));
  if (!Composite || Composite->getTag() == dwarf::DW_TAG_array_type)
    return Composite != nullptr;
  for (DINode *Node : Composite->getElements()) {
    auto *Member = dyn_cast_or_null<DIDerivedType>(Node);
    // flang's members have no line either, but are never a library's.
    if (!Member || Member->getTag() != dwarf::DW_TAG_member || !(Member->getLine() || IsFortran) ||
        Member->getName().empty() || Offset - Member->getOffsetInBits() >= Member->getSizeInBits())
      continue;
    std::string Path = Name + (IsFortran ? "%" : ".") + Member->getName().str();
    bool IsArray =
        describeArrays(Depth, Path, Member->getBaseType(), Offset - Member->getOffsetInBits(), IsFortran, Lines);
    Lines += describe(Depth, IsArray, Path, Member->getFile());
    return IsArray;
  }
  return false;
}

} // namespace

extern "C" {

void scoptile_forget(Function *F, FAM *AM) { AM->clear(*F, F->getName()); }

Loop *scoptile_loop_of(BasicBlock *B, FAM *AM) {
  return AM->getResult<LoopAnalysis>(*B->getParent()).getLoopFor(B);
}
Loop *scoptile_loop_parent(Loop *L) { return L->getParentLoop(); }
BasicBlock *scoptile_loop_header(Loop *L) { return L->getHeader(); }
BasicBlock *const *scoptile_loop_blocks(Loop *L, size_t *Count) {
  *Count = L->getNumBlocks();
  return L->getBlocks().data();
}
DILocation *scoptile_loop_location(Loop *L) {
  if (MDNode *ID = L->getLoopID())
    for (const MDOperand &Entry : ID->operands())
      if (auto *At = dyn_cast_or_null<DILocation>(Entry))
        return At;
  return nullptr;
}
bool scoptile_loop_has_tag(Loop *L, const char *Tag) { return getBooleanLoopAttribute(L, Tag); }
bool scoptile_address_is_taken(BasicBlock *B) { return B->hasAddressTaken(); }

bool scoptile_dominates(BasicBlock *A, BasicBlock *B, FAM *AM) {
  return AM->getResult<DominatorTreeAnalysis>(*A->getParent()).dominates(A, B);
}

ScalarEvolution *scoptile_evolution(Function *F, FAM *AM) {
  return &AM->getResult<ScalarEvolutionAnalysis>(*F);
}
const SCEV *scoptile_scev(ScalarEvolution *SE, Value *V, Loop *Scope) {
  return SE->isSCEVable(V->getType()) ? SE->getSCEVAtScope(V, Scope) : nullptr;
}
const SCEV *scoptile_scev_exit_count(ScalarEvolution *SE, Loop *L, BasicBlock *Exiting) {
  const SCEV *Count = SE->getExitCount(L, Exiting);
  return isa<SCEVCouldNotCompute>(Count) ? nullptr : Count;
}
const SCEV *scoptile_scev_counter(ScalarEvolution *SE, Loop *L, Type *Ty) {
  return SE->getAddRecExpr(SE->getZero(Ty), SE->getOne(Ty), L, SCEV::FlagAnyWrap);
}
const SCEV *scoptile_scev_pointer_base(ScalarEvolution *SE, const SCEV *S) {
  return SE->getPointerBase(S);
}
const SCEV *scoptile_scev_pointer_offset(ScalarEvolution *SE, const SCEV *S) {
  return SE->removePointerBase(S);
}
unsigned scoptile_constant_trip_count(ScalarEvolution *SE, Loop *L) {
  return SE->getSmallConstantTripCount(L);
}

unsigned scoptile_max_trip_count(ScalarEvolution *SE, Loop *L) {
  return SE->getSmallConstantMaxTripCount(L);
}

struct ScevParts {
  int Kind;
  unsigned Width, Size;
  bool NoSignedWrap;
  Value *Leaf;
  const Loop *Over;
  const SCEV *const *Operands;
  size_t OperandCount;
};

void scoptile_scev_parts(ScalarEvolution *SE, const SCEV *S, ScevParts *Out) {
  *Out = {kindOf(S), unsigned(SE->getTypeSizeInBits(S->getType())), S->getExpressionSize(),
          false, nullptr, nullptr, S->operands().data(), S->operands().size()};
  if (auto *N = dyn_cast<SCEVNAryExpr>(S))
    Out->NoSignedWrap = N->hasNoSignedWrap();
  if (auto *R = dyn_cast<SCEVAddRecExpr>(S))
    Out->Over = R->getLoop();
  if (auto *C = dyn_cast<SCEVConstant>(S))
    Out->Leaf = C->getValue();
  if (auto *U = dyn_cast<SCEVUnknown>(S))
    Out->Leaf = U->getValue();
}

void scoptile_scev_signed_range(ScalarEvolution *SE, const SCEV *S, Value **Least, Value **Most) {
  ConstantRange Range = SE->getSignedRange(S);
  *Least = ConstantInt::get(SE->getContext(), Range.getSignedMin());
  *Most = ConstantInt::get(SE->getContext(), Range.getSignedMax());
}

char *scoptile_scev_text(const SCEV *S) {
  std::string Text;
  raw_string_ostream(Text) << *S;
  return owned(Text);
}

// False if the constant needs more than 128 bits.
bool scoptile_constant_words(ConstantInt *C, uint64_t Words[2]) {
  APInt Wide = C->getValue().sextOrTrunc(128);
  Words[0] = Wide.getRawData()[0], Words[1] = Wide.getRawData()[1];
  return C->getValue().isSignedIntN(128);
}

Value *scoptile_case_value(SwitchInst *Switch, unsigned Index) {
  return (Switch->case_begin() + Index)->getCaseValue();
}

bool scoptile_objects_may_alias(Function *F, FAM *AM, Value *A, Value *B) {
  return !AM->getResult<AAManager>(*F).isNoAlias(MemoryLocation::getBeforeOrAfter(A),
                                                 MemoryLocation::getBeforeOrAfter(B));
}
bool scoptile_may_clobber(Instruction *Writer, LoadInst *Load, FAM *AM) {
  auto &Aliases = AM->getResult<AAManager>(*Load->getFunction());
  return isModSet(Aliases.getModRefInfo(Writer, MemoryLocation::get(Load)));
}
Value *scoptile_underlying_object(Value *Pointer) { return getUnderlyingObject(Pointer); }
bool scoptile_is_identified_object(Value *Object) { return isIdentifiedObject(Object); }

bool scoptile_is_speculatable(Instruction *I) { return isSafeToSpeculativelyExecute(I); }
bool scoptile_touches_memory(Instruction *I) { return I->mayReadOrWriteMemory(); }
bool scoptile_may_write(Instruction *I) { return I->mayWriteToMemory(); }
bool scoptile_always_continues(Instruction *I) { return I->willReturn() && !I->mayThrow(); }
bool scoptile_is_convergent(CallBase *Call) { return Call->isConvergent() || Call->cannotDuplicate(); }
bool scoptile_has_vector_form(CallBase *Call) { return isTriviallyVectorizable(Call->getIntrinsicID()); }
bool scoptile_stays_scalar(CallBase *Call, unsigned Argument) {
#if LLVM_VERSION_MAJOR >= 20
  return isVectorIntrinsicWithScalarOpAtArg(Call->getIntrinsicID(), Argument, nullptr);
#else
  return isVectorIntrinsicWithScalarOpAtArg(Call->getIntrinsicID(), Argument);
#endif
}
// A function that the program defines itself may do anything, whatever its name.
bool scoptile_is_library_call(CallBase *Call, FAM *AM) {
  LibFunc Which;
  auto &Library = AM->getResult<TargetLibraryAnalysis>(*Call->getFunction());
  return Library.getLibFunc(*Call, Which) && Library.has(Which) &&
         Call->getCalledFunction()->isDeclarationForLinker();
}

// Whether the pointer may have been computed from a global's address, without going through memory
// or a call.
bool scoptile_may_derive_from_global(Value *Pointer) {
  SmallVector<const Value *> Objects;
  getUnderlyingObjects(Pointer, Objects, nullptr, 0);
  return any_of(Objects, [](const Value *Object) {
    return isa<IntrinsicInst>(Object) ||
           !isa<Argument, AllocaInst, LoadInst, CallBase, ConstantPointerNull, UndefValue>(Object);
  });
}

uint64_t scoptile_local_bytes(AllocaInst *Local) {
  auto Size = Local->getAllocationSize(Local->getDataLayout());
  return Size ? Size->getKnownMinValue() : 0;
}

char *scoptile_demangle(const char *Name) { return owned(demangle(Name)); }

char *scoptile_operand_text(Value *V) {
  std::string Text;
  raw_string_ostream Stream(Text);
  V->printAsOperand(Stream, false);
  return owned(Text);
}

char *scoptile_variables_holding(Value *V) {
  std::string Lines;
  for (Naming Each : namingsOf(V))
    Lines += describe(Each.Depth, Each.IsWhole, Each.Variable->getName(), fileOf(Each.Variable));
  return owned(Lines);
}

// For a load: the variables and members that it reads.
char *scoptile_variables_loaded(Value *V) {
  auto *Load = dyn_cast<LoadInst>(V);
  if (!Load)
    return owned("");
  int64_t Offset = 0;
  Value *Object = GetPointerBaseWithConstantOffset(Load->getPointerOperand(), Offset, Load->getDataLayout());
  std::string Lines;
  for (Naming Each : namingsOf(Object)) {
    DIType *Ty = withoutAliases(Each.Variable->getType());
    if (!Each.IsAddress) {
      auto *Pointer = dyn_cast_or_null<DIDerivedType>(Ty);
      Ty = Pointer ? withoutAliases(Pointer->getBaseType()) : nullptr;
    }
    if (Each.IsWhole && (Each.IsAddress || isa_and_nonnull<DICompositeType>(Ty)))
      Lines += describeMembers(Each.Depth, Each.Variable->getName().str(), fileOf(Each.Variable), Ty, 8 * uint64_t(Offset));
  }
  return owned(Lines);
}

// Calls `Found` for each record before `I` that gives a value to one of the function's own variables.
void scoptile_debug_values(Instruction *I, void *List,
                           void (*Found)(void *List, const char *Name, Value *Assigned)) {
  for (DbgVariableRecord &Record : filterDbgVars(I->getDbgRecordRange())) {
    DILocalVariable *Variable = Record.getVariable();
    if (Record.isDbgValue() && !Record.isKillLocation() && !Record.getExpression()->startsWithDeref() &&
        Record.getNumVariableLocationOps() && !Variable->isArtificial() && !Record.getDebugLoc().getInlinedAt())
      Found(List, Variable->getName().str().c_str(), Record.getVariableLocationOp(0));
  }
}

// The members and variables that hold the byte at `Offset` from `Pointer`, from the innermost out.
char *scoptile_variables_around(Value *Pointer, int64_t Offset, Function *F, bool IsFortran) {
  int64_t Stripped = 0;
  Value *Object = GetPointerBaseWithConstantOffset(Pointer, Stripped, F->getDataLayout());
  Offset += Stripped;
  std::vector<Naming> Namings = namingsOf(Object);
  if (auto *Global = dyn_cast<GlobalVariable>(Object))
    if (DIVariable *Variable = globalAround(*Global, Offset, F->getSubprogram()))
      Namings = {{Variable, true, true, 0}};
  std::string Lines;
  for (Naming Each : Namings) {
    DIType *Ty = withoutAliases(Each.Variable->getType());
    if (!Each.IsAddress) {
      auto *Pointer = dyn_cast_or_null<DIDerivedType>(Ty);
      Ty = Pointer ? Pointer->getBaseType() : nullptr;
    }
    std::string Name = Each.Variable->getName().str();
    if (Each.IsWhole)
      describeArrays(Each.Depth, Name, Ty, 8 * uint64_t(Offset), IsFortran, Lines);
    Lines += describe(Each.Depth, true, Name, fileOf(Each.Variable));
  }
  return owned(Lines);
}

// The name of the type by which alias analysis knows a load or a store, or nothing.
char *scoptile_accessed_type(Instruction *Access) {
  MDNode *Tag = Access->getMetadata(LLVMContext::MD_tbaa);
  auto *Ty = Tag && Tag->getNumOperands() > 1 ? dyn_cast_or_null<MDNode>(Tag->getOperand(1)) : nullptr;
  auto *Name = Ty && Ty->getNumOperands() > 0 ? dyn_cast_or_null<MDString>(Ty->getOperand(0)) : nullptr;
  return owned(Name ? Name->getString().str() : "");
}

bool scoptile_declares(Function *F, const char *Name) {
  return F->getSubprogram() && any_of(F->getSubprogram()->getRetainedNodes(), [&](DINode *Node) {
           auto *Variable = dyn_cast<DILocalVariable>(Node);
           return Variable && Variable->getName() == Name;
         });
}

bool scoptile_remarks_wanted(Function *F) {
  return OptimizationRemarkEmitter::allowExtraAnalysis(*F, "scoptile");
}

// `Kind` is numbered as `RemarkKind` in diagnostics.rs.
void scoptile_remark(Function *F, int Kind, const char *Name, DILocation *At, const char *Text) {
  DiagnosticLocation Where = At ? DiagnosticLocation(DebugLoc(At)) : DiagnosticLocation(F->getSubprogram());
  BasicBlock *Region = &F->getEntryBlock();
  OptimizationRemarkEmitter Emitter(F);
  if (Kind == 0)
    Emitter.emit(OptimizationRemark("scoptile", Name, Where, Region) << Text);
  else if (Kind == 1)
    Emitter.emit(OptimizationRemarkMissed("scoptile", Name, Where, Region) << Text);
  else
    Emitter.emit(OptimizationRemarkAnalysis("scoptile", Name, Where, Region) << Text);
}

Value *scoptile_strip_constant_offsets(Value *Pointer, Module *M, int64_t *Bytes) {
  const DataLayout &Layout = M->getDataLayout();
  APInt Offset(Layout.getIndexTypeSizeInBits(Pointer->getType()), 0);
  Value *Base = Pointer->stripAndAccumulateConstantOffsets(Layout, Offset, /*AllowNonInbounds=*/true);
  *Bytes = Offset.getSExtValue();
  return Base;
}

// LLVM warns in this way of a pragma that it could not obey.
void scoptile_warning(Function *F, const char *Text) {
  F->getContext().diagnose(DiagnosticInfoOptimizationFailure(*F, F->getSubprogram(), Text));
}

void scoptile_error(Module *M, const char *Text) { M->getContext().emitError(Text); }
}
