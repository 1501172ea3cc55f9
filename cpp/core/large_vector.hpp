#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace forestep {

// Asks for huge pages, as numpy does: faulting in small ones costs more than filling them.
inline void ask_for_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#ifdef __linux__
  constexpr std::uintptr_t kPage = 4096, kWorthwhile = 4 << 20;
  if (bytes < kWorthwhile) return;
  const auto first_page = (reinterpret_cast<std::uintptr_t>(memory) + kPage - 1) & ~(kPage - 1);
  madvise(reinterpret_cast<void*>(first_page), bytes - kPage, MADV_HUGEPAGE);
#endif
}

template <class T>
struct HugePageAllocator : std::allocator<T> {
  T* allocate(std::size_t count) {
    T* memory = std::allocator<T>::allocate(count);
    ask_for_huge_pages(memory, count * sizeof(T));
    return memory;
  }
};

template <class T>
using LargeVector = std::vector<T, HugePageAllocator<T>>;

}  // namespace forestep
