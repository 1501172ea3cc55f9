#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/error.hpp"

namespace forestep::trading {

// Brings the rows of a long table together by symbol, each symbol's in their old order. This is a
// counting sort: it counts the rows of each code, and then puts every row straight into its place.
class Grouping {
 public:
  Grouping(std::span<const std::int32_t> codes, std::size_t groups)
      : codes_(codes), starts_(groups + 1) {
    for (const std::int32_t code : codes) {
      if (static_cast<std::size_t>(code) >= groups) fail("There is no group ", code, ".");
      ++starts_[static_cast<std::size_t>(code) + 1];
    }
    for (std::size_t group = 0; group < groups; ++group) starts_[group + 1] += starts_[group];
  }

  // Where each group begins, and then where the last one ends.
  const std::vector<std::int64_t>& starts() const { return starts_; }

  // Times and prices are both eight bytes, so one function moves either.
  void arrange(const std::int64_t* column, std::int64_t* grouped) const {
    std::vector<std::int64_t> next = starts_;
    for (std::size_t row = 0; row < codes_.size(); ++row) {
      grouped[next[static_cast<std::size_t>(codes_[row])]++] = column[row];
    }
  }

 private:
  std::span<const std::int32_t> codes_;
  std::vector<std::int64_t> starts_;
};

}  // namespace forestep::trading
