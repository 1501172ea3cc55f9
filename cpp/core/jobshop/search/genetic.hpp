#pragma once

#include "core/jobshop/goals.hpp"
#include "core/jobshop/search/budget.hpp"

namespace forestep::jobshop {

struct GeneticSettings {
  int population;
  double crossover, mutation;
  std::uint64_t seed;
  int threads;
};

// A genetic algorithm on (sequence, options) pairs. The budget's iterations are generations.
Plan evolve(const Shop& shop, const Previous& previous, const GeneticSettings& settings,
            const Budget& budget);

}  // namespace forestep::jobshop
