#pragma once

// Compiles a function once per instruction set; the loader picks the best. Such a function must not
// throw, and its helpers must be inlined into it to share its instructions.
#ifdef FORESTEP_DISPATCH
#define FORESTEP_KERNEL __attribute__((target_clones("avx2", "default")))
#else
#define FORESTEP_KERNEL
#endif

#define FORESTEP_INLINE inline __attribute__((always_inline))
