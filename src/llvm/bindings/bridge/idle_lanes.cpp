// Keeps LLVM's vectorisers from giving a fast version idle lanes that raise exceptions.
//
// A loop of few iterations would become one vector whose last lanes are masked, and hold zeros. It stays
// scalar.
//
// LLVM's vectorisers may also pair two `float` divisions. The back end then divides a
// whole register, whose other lanes hold zeros or leftovers, and raises an exception that the source
// does not. With copies of the real lanes there, it raises only what the real lanes raise:
//
//   fdiv <a0, a1>, <b0, b1>   =>   the low half of fdiv <a0, a1, a0, a1>, <b0, b1, b0, b1>

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

namespace {

constexpr unsigned SmallestRegisterBits = 128;
// LLVM's `TinyTripCountVectorThreshold`. A shorter loop gets masks in place of a scalar remainder.
constexpr unsigned TinyTripCount = 16;

bool isArithmetic(const Instruction &I) {
  if (auto *Call = dyn_cast<IntrinsicInst>(&I))
    return is_contained({Intrinsic::sqrt, Intrinsic::fma, Intrinsic::fmuladd}, Call->getIntrinsicID());
  return is_contained({Instruction::FAdd, Instruction::FSub, Instruction::FMul, Instruction::FDiv},
                      I.getOpcode());
}

// The constant that a value is once its fences are taken away, or null.
Constant *withoutFences(Value *V, const DataLayout &Layout, unsigned Depth = 8) {
  auto *I = dyn_cast<Instruction>(V);
  if (!I || !Depth || isa<PHINode>(I))
    return dyn_cast<Constant>(V);
  if (auto *Call = dyn_cast<CallBase>(I))
    return Call->getIntrinsicID() == Intrinsic::arithmetic_fence ? dyn_cast<Constant>(Call->getArgOperand(0)) : nullptr;
  SmallVector<Constant *> Operands;
  for (Value *Operand : I->operands()) {
    Operands.push_back(withoutFences(Operand, Layout, Depth - 1));
    if (!Operands.back())
      return nullptr;
  }
  return ConstantFoldInstOperands(I, Operands, Layout);
}

} // namespace

// An opaque condition is the real one, xor a fenced zero. That keeps LLVM's passes from undoing the choice of a
// harmless operand. The back end undoes none on vectors, and would narrow and widen each mask for the xor.
extern "C" bool scoptile_reveal_masks(Function *F) {
  bool Changed = false;
  for (Instruction &I : instructions(*F))
    if (I.getOpcode() == Instruction::Xor && I.getType()->isVectorTy() && I.getType()->isIntOrIntVectorTy(1))
      for (Use &Operand : I.operands())
        if (Constant *Known = isa<Instruction>(Operand) ? withoutFences(Operand, F->getDataLayout()) : nullptr) {
          Operand = Known;
          Changed = true;
        }
  return Changed;
}

extern "C" void scoptile_keep_tiny_loops_scalar(LoopInfo *Loops, ScalarEvolution *Evolution) {
  auto computes = [](BasicBlock *Block) { return any_of(*Block, isArithmetic); };
  for (Loop *L : Loops->getLoopsInPreorder()) {
    unsigned Most = Evolution->getSmallConstantMaxTripCount(L);
    bool FillsVectors = isPowerOf2_32(Evolution->getSmallConstantTripCount(L));
    if (L->isInnermost() && Most && Most < TinyTripCount && !FillsVectors && any_of(L->blocks(), computes))
      addStringMetadataToLoop(L, "llvm.loop.isvectorized", 1);
  }
}

extern "C" bool scoptile_fill_spare_lanes(Function *F, const TargetTransformInfo *Target) {
  // From the low half of each widened result to the whole, which its users need not fill again.
  DenseMap<Value *, Value *> Whole;
  for (Instruction &I : make_early_inc_range(instructions(*F))) {
    auto *Narrow = dyn_cast<FixedVectorType>(I.getType());
    if (!Narrow || !isArithmetic(I) || Target->isTypeLegal(Narrow))
      continue;
    unsigned Lanes = Narrow->getNumElements(), AllLanes = SmallestRegisterBits / Narrow->getScalarSizeInBits();
    auto *Wide = FixedVectorType::get(Narrow->getElementType(), AllLanes);
    if (Lanes == 1 || Lanes >= AllLanes || !Target->isTypeLegal(Wide))
      continue;

    IRBuilder<> B(&I);
    B.setFastMathFlags(I.getFastMathFlags());
    auto Repeated = map_to_vector(seq(AllLanes), [&](unsigned Lane) -> int { return Lane % Lanes; });
    auto *Call = dyn_cast<IntrinsicInst>(&I);
    auto Operands = map_to_vector(Call ? Call->args() : I.operands(), [&](Value *Operand) -> Value * {
      if (Value *Known = Whole.lookup(Operand))
        return Known;
      // Without the fence, the back end would see that the copies are unused, and drop them.
      return B.CreateArithmeticFence(B.CreateShuffleVector(Operand, Repeated), Wide);
    });
    Value *Result = Call ? B.CreateIntrinsic(Call->getIntrinsicID(), {Wide}, Operands)
                         : B.CreateNAryOp(I.getOpcode(), Operands);
    Value *Low = B.CreateShuffleVector(Result, createSequentialMask(0, Lanes, 0));
    Whole[Low] = Result;
    I.replaceAllUsesWith(Low);
    I.eraseFromParent();
  }
  return !Whole.empty();
}
