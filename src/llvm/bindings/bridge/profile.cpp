// The counts that `-fprofile-use` has put into the IR.

#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/IR/Module.h"

using namespace llvm;

extern "C" {

bool scoptile_has_profile_counts(Function *F) { return F->hasProfileData(); }

uint64_t scoptile_profile_count(BasicBlock *Block, FunctionAnalysisManager *AM) {
  return AM->getResult<BlockFrequencyAnalysis>(*Block->getParent()).getBlockProfileCount(Block).value_or(0);
}

// Cold blocks together have a ten-thousandth of all counts. The cut-off is in parts per million.
bool scoptile_is_cold_count(Module *M, uint64_t Count) {
  ProfileSummaryInfo Summary(*M);
  return Summary.hasProfileSummary() && !Summary.hasPartialSampleProfile() &&
         !Summary.isHotCountNthPercentile(999900, Count);
}
}
