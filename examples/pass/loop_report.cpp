// A pass of your own that asks scoptile's analysis. `opt -passes=loop-report` prints what it learns.

#include "llvm/IR/Function.h"
#include "llvm/Passes/PassBuilder.h"
#if LLVM_VERSION_MAJOR >= 22
#include "llvm/Plugins/PassPlugin.h"
#else
#include "llvm/Passes/PassPlugin.h"
#endif
#include "scoptile.h"

using namespace llvm;

namespace {

StringRef nameOf(const ScoptileArray *Array) { return Array->source_name ? Array->source_name : Array->name; }

std::string operand(ScoptileValue Given) {
  std::string Text = Given ? "" : "?";
  raw_string_ostream Stream(Text);
  if (Given)
    unwrap(Given)->printAsOperand(Stream, false);
  return Text;
}

void printModel(const ScoptileScop &Scop) {
  outs() << "  context " << Scop.context << ", except " << Scop.invalid_context << "\n";
  for (auto *Parameter : ArrayRef(Scop.parameters, Scop.parameter_count))
    outs() << "  parameter " << Parameter->name << " = " << Parameter->expression << ", value "
           << operand(Parameter->value) << "\n";
  for (auto *Assumption : ArrayRef(Scop.assumptions, Scop.assumption_count))
    outs() << "  assumes that " << Assumption->reason << ": " << Assumption->text << "\n";
  for (auto *Array : ArrayRef(Scop.arrays, Scop.array_count)) {
    outs() << "  array " << nameOf(Array);
    for (const char *Size : ArrayRef(Array->sizes, Array->dimension_count))
      outs() << "[" << Size << "]";
    outs() << " of " << Array->element_bytes << " bytes at " << operand(Array->base) << " + " << Array->base_offset;
    for (const char *Other : ArrayRef(Array->may_overlap, Array->may_overlap_count))
      outs() << ", if apart from " << Other;
    outs() << "\n";
  }
  for (auto *Load : ArrayRef(Scop.invariant_loads, Scop.invariant_load_count))
    outs() << "  loads once from " << nameOf(Load->array) << "\n";
  for (auto *Statement : ArrayRef(Scop.statements, Scop.statement_count)) {
    outs() << "  statement " << Statement->domain << " at " << Statement->schedule << "\n";
    for (auto *Access : ArrayRef(Statement->accesses, Statement->access_count)) {
      static const char *Kinds[] = {"reads", "writes", "may write"};
      outs() << "    " << Kinds[Access->kind] << " " << Access->relation << "\n";
      if (Access->instruction)
        outs() << "    " << *unwrap(Access->instruction) << "\n";
    }
  }
}

void printFindings(const ScoptileScop &Scop) {
  if (Scop.error)
    outs() << "  no dependences: " << Scop.error << "\n";
  for (auto *Dependence : ArrayRef(Scop.dependences, Scop.dependence_count)) {
    static const char *Kinds[] = {"RAW", "WAR", "WAW", "reduction"};
    outs() << "  " << Kinds[Dependence->kind] << " on " << nameOf(Dependence->array) << " from line "
           << Dependence->source->line << " to line " << Dependence->sink->line << ": " << Dependence->relation
           << "\n";
  }
  for (auto *Carried : ArrayRef(Scop.parallelism, Scop.parallelism_count)) {
    outs() << "  loop " << operand(Carried->loop->header);
    if (Carried->loop->parent)
      outs() << " in " << operand(Carried->loop->parent->header);
    outs() << (Carried->is_parallel ? " is parallel" : " is not parallel");
    for (auto *Array : ArrayRef(Carried->ordered, Carried->ordered_count))
      outs() << ", orders " << nameOf(Array);
    for (auto *Array : ArrayRef(Carried->reduced, Carried->reduced_count))
      outs() << ", reduces " << nameOf(Array);
    for (auto *Array : ArrayRef(Carried->reused, Carried->reused_count))
      outs() << ", reuses " << nameOf(Array);
    outs() << "\n";
  }
  for (auto *Private : ArrayRef(Scop.private_arrays, Scop.private_array_count))
    outs() << "  " << nameOf(Private->array) << " is private to " << operand(Private->loop->header)
           << "\n    defined " << Private->defined << "\n    used " << Private->used << "\n    live-out "
           << Private->live_out << "\n";
}

struct LoopReport : PassInfoMixin<LoopReport> {
  PreservedAnalyses run(Function &F, FunctionAnalysisManager &) {
    std::unique_ptr<const ScoptileAnalysis, decltype(&scoptile_analysis_free)> Analysis(
        scoptile_analyse(wrap(&F), nullptr), scoptile_analysis_free);
    if (Analysis->error)
      outs() << "not analysed: " << Analysis->error << "\n";
    for (auto *Scop : ArrayRef(Analysis->scops, Analysis->scop_count)) {
      outs() << "SCoP in " << F.getName() << "\n";
      printModel(*Scop);
      printFindings(*Scop);
    }
    for (auto *Rejection : ArrayRef(Analysis->rejections, Analysis->rejection_count))
      outs() << "loop " << operand(Rejection->header) << " in " << F.getName() << " is in no SCoP: "
             << Rejection->message << " [" << Rejection->name << "]\n";
    return PreservedAnalyses::all();
  }
};

bool addPass(StringRef Name, FunctionPassManager &Passes, ArrayRef<PassBuilder::PipelineElement>) {
  if (Name == "loop-report")
    Passes.addPass(LoopReport());
  return Name == "loop-report";
}

} // namespace

extern "C" PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "loop-report", "1",
          [](PassBuilder &Builder) { Builder.registerPipelineParsingCallback(addPass); }};
}
