// The counts that `-fprofile-use` has put into the IR.

#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/ProfileSummary.h"

using namespace llvm;

extern "C" {

bool scoptile_has_profile_counts(Function *F) { return F->hasProfileData(); }

uint64_t scoptile_profile_count(BasicBlock *Block, FunctionAnalysisManager *AM) {
  return AM->getResult<BlockFrequencyAnalysis>(*Block->getParent()).getBlockProfileCount(Block).value_or(0);
}

// A hundred such blocks together have half a percent of all counts. A partial profile says nothing of what it lacks.
bool scoptile_is_cold_count(Module *M, uint64_t Count) {
  Metadata *Stored = M->getProfileSummary(false);
  std::unique_ptr<ProfileSummary> Summary(Stored ? ProfileSummary::getFromMD(Stored) : nullptr);
  return Summary && !Summary->isPartialProfile() && Count < Summary->getTotalCount() / 20000;
}
}
