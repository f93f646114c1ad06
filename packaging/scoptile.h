/* scoptile as a static library, for toolchains that load no plugins. */
#ifndef SCOPTILE_H
#define SCOPTILE_H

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
 * come from the major version of LLVM that the library was built for. */
void scoptile_register_passes(ScoptilePassBuilder *builder);

#ifdef __cplusplus
}
#endif

#endif
