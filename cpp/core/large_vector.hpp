#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace forestep {

// Asks for huge pages, as numpy does: faulting in small ones costs more than filling them.
template <class T>
struct HugePageAllocator : std::allocator<T> {
  T* allocate(std::size_t count) {
    T* memory = std::allocator<T>::allocate(count);
#ifdef __linux__
    constexpr std::uintptr_t kPage = 4096, kWorthwhile = 4 << 20;
    if (count * sizeof(T) >= kWorthwhile) {
      const auto first_page = (reinterpret_cast<std::uintptr_t>(memory) + kPage - 1) & ~(kPage - 1);
      madvise(reinterpret_cast<void*>(first_page), count * sizeof(T) - kPage, MADV_HUGEPAGE);
    }
#endif
    return memory;
  }
};

template <class T>
using LargeVector = std::vector<T, HugePageAllocator<T>>;

}  // namespace forestep
