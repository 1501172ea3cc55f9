#include "core/dispatch.hpp"

#if defined(FORESTEP_DISPATCH)
namespace forestep {
namespace {

struct CpuAnswer {
  unsigned a, b, c, d;
};

CpuAnswer cpuid(unsigned leaf) {
  CpuAnswer out;
  __asm__("cpuid" : "=a"(out.a), "=b"(out.b), "=c"(out.c), "=d"(out.d) : "a"(leaf), "c"(0));
  return out;
}

// Asks the processor itself. `__builtin_cpu_supports` needs a library that clang-cl does not link.
bool probe_avx2() {
  constexpr unsigned kFma = 1u << 12, kXgetbv = 1u << 27, kAvx2 = 1u << 5, kVectorState = 0b110;
  if (cpuid(0).a < 7 || (cpuid(1).c & (kFma | kXgetbv)) != (kFma | kXgetbv)) return false;
  unsigned saved, high;  // The registers that the operating system saves.
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(high) : "c"(0));
  return (saved & kVectorState) == kVectorState && (cpuid(7).b & kAvx2);
}

}  // namespace

bool has_avx2() {
  static const bool found = probe_avx2();
  return found;
}

}  // namespace forestep
#endif
