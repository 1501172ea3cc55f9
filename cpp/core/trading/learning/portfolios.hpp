#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/trading/broker.hpp"

namespace forestep::learning {

// Independent accounts in one market, each given target weights step by step. The orders are those
// of a strategy's `weights`, so a backtest of the same targets ends the same.
class Portfolios {
 public:
  // Each has a value per account, or a row with one for each symbol.
  struct Standing {
    std::int64_t* steps;
    double *equity, *weights;
    double* profits;  // since the account was opened, after costs
  };

  Portfolios(const trading::Market& market, std::int64_t count);
  Portfolios(const Portfolios&) = delete;

  std::int64_t size() const { return std::ssize(seats_); }
  std::int64_t symbols() const { return std::ssize(market_.instruments); }

  // Opens these accounts afresh, each at the close of its step.
  void open(std::span<const std::int64_t> accounts, std::span<const std::int64_t> steps);
  // Sends each moving account's row of targets, where NaN leaves a symbol alone, and takes a step.
  void step(std::span<const double> targets, std::span<const bool> moving);
  void write(const Standing& out) const;

 private:
  struct Seat {
    trading::Broker broker;
    std::vector<double> realised;
  };

  template <class Work>
  void spread(std::int64_t count, const Work& work) const;

  const trading::Market& market_;
  std::vector<Seat> seats_;
};

}  // namespace forestep::learning
