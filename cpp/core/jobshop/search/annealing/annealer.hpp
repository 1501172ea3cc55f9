#pragma once

#include "core/jobshop/search/annealing/moves/selector.hpp"
#include "core/jobshop/search/budget.hpp"

namespace forestep::jobshop {

// What one run of the annealer is after.
struct Aim {
  Prices prices;
  // What a unit of delay usually costs, from the start of the run to its end. The temperature
  // follows it, so scaling all prices changes nothing.
  std::vector<double> scales{1};
  double heat = 0.65;       // The first temperature, in mean durations of delay.
  double thrift = 0;        // The price of machine time, as a share of that of delay.
  double unrest = 0;        // An extra price for a move, in mean durations; it falls with the heat.
  bool softens = false;     // Whether pins and deadlines may be broken on the way.
  double enough = -kNever;  // The merit at which there is nothing left to gain.
};

// Local search with exact times, for all that the tabu search cannot estimate. It accepts a worse
// plan with a chance that falls as its budget is spent.
class Annealer {
 public:
  Annealer(const Judge& judge, std::span<const double> machine_prices);

  // The best solution met on the way from `start`. An iteration of the budget is about as much work
  // as one of the tabu search.
  Solution improve(const Solution& start, const Aim& aim, const Budget& budget, Random random);

  // Anneals what is loaded into `line`, from the share `from` of the cooling on, and
  // writes the best that it meets into `solution`.
  void run(Solution& solution, const Aim& aim, double from, const Budget& budget, Random random);

  Timeline line;

 private:
  const Judge& judge_;
  Selector selector_;
  std::vector<double> tolerances_;  // Quantiles of the exponential distribution.
};

// The usual weights of the late orders, for `Aim::scales`. Where the weights are alike that is one
// number. Otherwise the run begins with the heavy orders and ends with the light ones, and a few
// extreme weights count for nothing.
std::vector<double> weight_scales(const Shop& shop);

}  // namespace forestep::jobshop
