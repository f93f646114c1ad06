/* scoptile for toolchains in C and C++: its passes, and its analysis for passes of your own. */
#ifndef SCOPTILE_H
#define SCOPTILE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
namespace llvm {
class PassBuilder;
}
typedef llvm::PassBuilder ScoptilePassBuilder;
extern "C" {
#else
typedef struct ScoptilePassBuilder ScoptilePassBuilder;
#endif

/* Adds scoptile to the -O2 and -O3 pipelines that `builder` makes from now on, and teaches it the
 * pass names `scoptile` and `print<scops>` and their kin. Call it once for each builder, which must
 * come from the major version of LLVM that the library was built for. Only the static library has it. */
void scoptile_register_passes(ScoptilePassBuilder *builder);

/* The analysis is a tree of read-only structs, which lives until `scoptile_analysis_free`.
 *
 * - Sets and relations are text in isl's syntax, so any copy of isl can read them.
 * - A list is a count and that many pointers. No pointer is null unless its comment says so.
 * - Later versions may add fields at the end of a struct, so never copy or allocate one. */

/* An `LLVMValueRef` of the analysed function or its module, which `llvm::unwrap` takes. It is null where the
 * model has a value that the function lacks, such as one store that stands for those of two branches. */
typedef struct LLVMOpaqueValue *ScoptileValue;

/* An integer that stays fixed while the SCoP runs. */
typedef struct ScoptileParameter {
  const char *name;       /* In sets: `n`, or `p_0`. */
  const char *expression; /* As ScalarEvolution prints it: `(%N * %M)`. */
  ScoptileValue value;    /* Null unless the expression is one value, read as signed. */
} ScoptileParameter;

/* The model, and all that follows from it, is true only if every assumption holds. */
typedef struct ScoptileAssumption {
  const char *reason;
  const char *fails_for; /* A set of parameters. Null if that is not affine. */
  const char *text;      /* As `print<scops>` shows it. */
  uint32_t line;         /* Here and below, 0 if it is not known. */
} ScoptileAssumption;

/* Memory, or a value that one statement hands to another. */
typedef struct ScoptileArray {
  const char *name;        /* In relations: `MemRef_A`. */
  const char *source_name; /* Null without debug information. */
  ScoptileValue base;      /* Null for a scalar, and for rows behind pointers. */
  int64_t base_offset;     /* Element 0 lies this many bytes from `base`. */
  int64_t element_bytes;
  size_t dimension_count;
  const char *const *sizes; /* For each dimension; `*` if it is not known. */
  /* The model assumes that these arrays lie apart from this one, though the IR does not prove it. */
  size_t may_overlap_count;
  const char *const *may_overlap; /* Their names. */
} ScoptileArray;

typedef struct ScoptileLoop {
  const char *name;
  ScoptileValue header;              /* A basic block. */
  const struct ScoptileLoop *parent; /* Null for an outermost loop of the SCoP. */
  uint32_t line;
} ScoptileLoop;

typedef enum { SCOPTILE_READ, SCOPTILE_MUST_WRITE, SCOPTILE_MAY_WRITE } ScoptileAccessKind;

typedef struct ScoptileAccess {
  ScoptileAccessKind kind;
  const ScoptileArray *array;
  const char *relation;      /* From the statement's instances to the elements that they may touch. */
  ScoptileValue instruction; /* A load, a store or a call. For a scalar, the value. */
} ScoptileAccess;

/* One store, with all that its value is computed from. So a load may belong to several. */
typedef struct ScoptileStatement {
  const char *name;
  const char *domain;
  const char *schedule;     /* The source's order. */
  const ScoptileLoop *loop; /* The innermost around it, or null. */
  uint32_t line;
  size_t access_count;
  const ScoptileAccess *const *accesses;
} ScoptileStatement;

typedef enum {
  SCOPTILE_READ_AFTER_WRITE,
  SCOPTILE_WRITE_AFTER_READ,
  SCOPTILE_WRITE_AFTER_WRITE,
  SCOPTILE_REDUCTION /* From one step to the next. The two may swap, but not run at once. */
} ScoptileDependenceKind;

/* Pairs of instances that touch one element, with no certain write of it in between. */
typedef struct ScoptileDependence {
  ScoptileDependenceKind kind;
  const ScoptileStatement *source, *sink;
  const ScoptileArray *array;
  const char *relation;
} ScoptileDependence;

/* An array of which each iteration of a loop could have its own copy. */
typedef struct ScoptilePrivateArray {
  const ScoptileLoop *loop;
  const ScoptileArray *array;
  const char *defined;  /* From the counters up to the loop's own to what that iteration certainly writes. */
  const char *used;     /* The same for what it may read before it writes it. */
  const char *live_out; /* From the counters around the loop to what a run of it writes that is needed later. */
} ScoptilePrivateArray;

/* The arrays on which a loop carries dependences. If it has none, its iterations may run at once. */
typedef struct ScoptileParallelism {
  const ScoptileLoop *loop;
  size_t ordered_count; /* The iterations must touch these in the source's order. */
  const ScoptileArray *const *ordered;
  size_t reduced_count; /* These are only reduced into. */
  const ScoptileArray *const *reduced;
  size_t reused_count; /* These are private to it. */
  const ScoptileArray *const *reused;
  int is_parallel;
} ScoptileParallelism;

typedef struct ScoptileScop {
  const char *context;         /* The parameters that can occur. */
  const char *invalid_context; /* Those for which an affine assumption fails. */
  size_t parameter_count;
  const ScoptileParameter *const *parameters;
  size_t assumption_count;
  const ScoptileAssumption *const *assumptions;
  size_t array_count;
  const ScoptileArray *const *arrays;
  size_t loop_count; /* Outer loops come before those inside them. */
  const ScoptileLoop *const *loops;
  size_t statement_count; /* In source order. */
  const ScoptileStatement *const *statements;
  /* Loads of bounds and pointers, with no instruction. The model assumes that nothing overwrites them. */
  size_t invariant_load_count;
  const ScoptileAccess *const *invariant_loads;

  /* Null, or why the three lists below could not be computed. They are then empty, which proves nothing. */
  const char *error;
  size_t dependence_count;
  const ScoptileDependence *const *dependences;
  size_t parallelism_count; /* One for each loop. */
  const ScoptileParallelism *const *parallelism;
  size_t private_array_count;
  const ScoptilePrivateArray *const *private_arrays;
} ScoptileScop;

/* A loop that is in no SCoP. */
typedef struct ScoptileRejection {
  ScoptileValue header;
  const char *name; /* Such as `Call`. */
  const char *message;
  uint32_t line;
} ScoptileRejection;

typedef struct ScoptileAnalysis {
  const char *error; /* Null, or why the function was not analysed. The lists are then empty. */
  size_t scop_count;
  const ScoptileScop *const *scops;
  size_t rejection_count;
  const ScoptileRejection *const *rejections;
} ScoptileAnalysis;

/* Analyses a function, and does not change it. `options` is null or a list such as "budget=1000000". The result
 * is never null: bad arguments set its `error`. No other thread may use the function's context meanwhile. */
const ScoptileAnalysis *scoptile_analyse(ScoptileValue function, const char *options);

/* Frees an analysis and all that it points to. It may outlive its function. Null is ignored. */
void scoptile_analysis_free(const ScoptileAnalysis *analysis);

#ifdef __cplusplus
}
#endif

#endif
