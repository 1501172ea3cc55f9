#include <algorithm>

#include "core/dispatch.hpp"
#include "core/indicators/indicators.hpp"

namespace forestep::indicators {

void crossover(const double* first, const double* second, bool* crossed, std::size_t size) {
  constexpr std::size_t kPiece = 512;
  if (size == 0) return;
  crossed[0] = false;
  dispatched([=]() FORESTEP_LAMBDA {
    for (std::size_t start = 1; start < size; start += kPiece) {
      const std::size_t stop = std::min(start + kPiece, size);
      std::int64_t after_ties = 0;
      for (std::size_t bar = start; bar < stop; ++bar) {
        const bool above = first[bar] > second[bar];
        crossed[bar] = above & (first[bar - 1] <= second[bar - 1]);
        after_ties += first[bar - 1] == second[bar - 1];
      }
      // Ties are rare, and only there does the side that `first` came from need looking up.
      for (std::size_t bar = start; after_ties && bar < stop; ++bar) {
        if (!crossed[bar]) continue;
        std::size_t before = bar - 1;
        while (before > 0 && first[before] == second[before]) --before;
        crossed[bar] = !(first[before] > second[before]);
      }
    }
  });
}

}  // namespace forestep::indicators
