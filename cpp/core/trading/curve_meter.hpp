#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

namespace forestep::trading {

// Per step, from the simple returns of a curve. They end where it first reaches zero.
struct CurveStatistics {
  double growth;  // the last value over the first
  double mean, deviation, downside;
  double max_drawdown;
  int longest_drawdown;
};

// Measures a curve that comes in pieces, so that nobody need keep all of it. Where the pieces are
// cut changes no bit of the result.
class CurveMeter {
 public:
  // Pieces of this length stay in the nearest cache, and leave least outside the vector loop.
  static constexpr int kBestPiece = 2052;

  // `floor` is the return per step below which a step counts as downside. The values at the
  // `sampled` steps, which must not fall, are kept.
  explicit CurveMeter(double floor, std::span<const std::ptrdiff_t> sampled = {})
      : sampled_(sampled) {
    sums_.floor = floor;
  }

  void restart();
  void add(std::span<const double> piece);

  CurveStatistics statistics() const;
  double last() const { return sums_.last; }
  std::span<const double> samples() const { return samples_; }

  // A fixed number of lanes keeps the order of the sums, and so their bits, the same on every
  // processor.
  static constexpr int kLanes = 4;
  struct Sums {
    std::array<double, kLanes> changes, squares, downside;
    double floor, first, last;
    double peak, trough, deepest;  // `deepest` leaves out the fall from the latest peak
    int steps, returns, peak_step, longest;
    bool ruined;
  };

 private:
  Sums sums_{};
  std::span<const std::ptrdiff_t> sampled_;
  std::vector<double> samples_;
};

}  // namespace forestep::trading
