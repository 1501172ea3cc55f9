#pragma once

#include <cstdint>  // Defines __GLIBC__.

// Compiles a function once per instruction set; glibc's loader picks the best. Such a function must
// not throw, and its helpers must be inlined into it to share its instructions.
#if defined(FORESTEP_DISPATCH) && defined(__GLIBC__)
#define FORESTEP_KERNEL __attribute__((target_clones("avx2", "default")))
#else
#define FORESTEP_KERNEL
#endif

#define FORESTEP_INLINE inline __attribute__((always_inline))
#define FORESTEP_LAMBDA __attribute__((always_inline))

namespace forestep {

#if defined(FORESTEP_DISPATCH)
bool has_avx2();  // With fused multiply-add.

template <class Work>
__attribute__((target("avx2,fma"), noinline)) auto with_avx2(const Work& work) {
  return work();
}
#endif

// The same for templates and code that may throw, with any C library. `work` is a FORESTEP_LAMBDA.
template <class Work>
auto dispatched(const Work& work) {
#if defined(FORESTEP_DISPATCH)
  if (has_avx2()) return with_avx2(work);
#endif
  return work();
}

}  // namespace forestep
