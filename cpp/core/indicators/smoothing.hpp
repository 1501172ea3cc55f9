#pragma once

#include "core/indicators/vector.hpp"

// First-order recurrences, four bars at a time.
namespace forestep::indicators {

constexpr double ema_decay(double period) { return (period - 1) / (period + 1); }
constexpr double wilder_decay(double period) { return (period - 1) / period; }

// A flat stretch decays towards subnormal numbers, which are slow and lose their digits.
// From this size, the bars between two calls of a stream's `settle` cannot reach them.
inline constexpr double kFaded = 1e-270;

// sum[i] = decay * sum[i - 1] + term[i]. Terms are combined in pairs and then in fours, so that
// each lane waits only for its own value of four bars ago.
class DecayingSum {
 public:
  FORESTEP_INLINE DecayingSum(double decay, double start)
      : once_(splat(decay)), twice_(once_ * once_), four_times_(twice_ * twice_) {
    add(Vec{0, 0, 0, start});
  }

  FORESTEP_INLINE Vec add(Vec terms) {
    const Vec pairs = fused(once_, one_back(terms_, terms), terms);
    const Vec fours = fused(twice_, two_back(pairs_, pairs), pairs);
    terms_ = terms;
    pairs_ = pairs;
    return sums_ = fused(four_times_, sums_, fours);
  }

  FORESTEP_INLINE double size() const { return total(magnitude(sums_)); }

  FORESTEP_INLINE void scale(double factor) {
    terms_ *= factor;
    pairs_ *= factor;
    sums_ *= factor;
  }

 protected:
  Vec once_, twice_, four_times_, terms_{}, pairs_{}, sums_{};
};

// Sums that feed one another are cleared together, once all have faded.
template <class... Sums>
FORESTEP_INLINE void clear_faded(Sums&... sums) {
  if ((... && (sums.size() < kFaded))) (sums.scale(0), ...);
}

// An exponential average, grouped like a DecayingSum. Every group is a weighted mean, so that the
// average of a constant is that constant.
class Average {
 public:
  FORESTEP_INLINE Average(double decay, double start)
      : older_(splat(decay / (1 + decay))),
        older_pair_(splat(decay * decay / (1 + decay * decay))),
        fresh_(splat(1 - decay * decay * decay * decay)),
        kept_(1 - fresh_),
        values_(splat(start)),
        pairs_(values_),
        means_(values_) {}

  FORESTEP_INLINE Vec add(Vec values) {
    const Vec pairs = fused(older_, one_back(values_, values) - values, values);
    const Vec fours = fused(older_pair_, two_back(pairs_, pairs) - pairs, pairs);
    values_ = values;
    pairs_ = pairs;
    return means_ = fused(kept_, means_, fresh_ * fours);
  }

  FORESTEP_INLINE void settle() {
    if (total(magnitude(means_)) < kFaded) values_ = pairs_ = means_ = Vec{};
  }

 private:
  Vec older_, older_pair_, fresh_, kept_, values_, pairs_, means_;
};

// The same, held as how far it lags behind its input. The lag of a constant is exactly zero, and
// after a move it fades without changing sign, so averages of prices never cross falsely.
class Lag : public DecayingSum {
 public:
  using DecayingSum::DecayingSum;

  // The input less its average, given the input's changes from bar to bar.
  FORESTEP_INLINE Vec after(Vec changes) { return add(once_ * changes); }
};

// The plain mean that starts an exponential average. It is exact for a constant.
class Seed {
 public:
  void add(double value) {
    if (count_++ == 0) first_ = value;
    distances_ += value - first_;
    last_ = value;
  }
  double last() const { return last_; }
  double lag() const { return (last_ - first_) - distances_ / count_; }
  double mean() const { return last_ - lag(); }

 private:
  double first_ = 0, last_ = 0, distances_ = 0, count_ = 0;
};

// Wilder's sums of a part of the moves and of all of them, of which only the ratio is used.
class Moves {
 public:
  FORESTEP_INLINE Moves(double decay, std::array<double, 2> start)
      : part_(decay, start[0]), whole_(decay, start[1]) {}

  FORESTEP_INLINE Row<2> add(const Row<2>& moves) {
    return {part_.add(moves[0]), whole_.add(moves[1])};
  }

  // Faded sums are scaled up together: their ratio holds, and any new move still swamps them.
  FORESTEP_INLINE void settle() {
    if (whole_.size() < kFaded) {
      part_.scale(0x1p100);
      whole_.scale(0x1p100);
    }
  }

 private:
  DecayingSum part_, whole_;
};

}  // namespace forestep::indicators
