#pragma once

#include "core/jobshop/shop.hpp"

namespace forestep::jobshop {

// A caller's rows, each with one value per operation: a sequence of orders, each operation's
// machine and, unless the pointer is null, its worker.
struct GeneRows {
  int count;
  const std::int32_t *sequences, *machines, *workers = nullptr;
};

// Decodes the rows on `threads` threads, checking each. `values` takes every row's objective, and
// `plans` takes its plan or is empty.
void decode_rows(const Shop& shop, const GeneRows& genes, int threads, double* values,
                 std::span<Plan> plans);

}  // namespace forestep::jobshop
