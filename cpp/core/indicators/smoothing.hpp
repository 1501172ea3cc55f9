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

 private:
  Vec once_, twice_, four_times_, terms_{}, pairs_{}, sums_{};
};

// An exponential average, held as how far it lags behind its input. The lag of a constant is
// exactly zero, and after a move it fades without changing sign, so averages never cross falsely.
class Lag {
 public:
  FORESTEP_INLINE Lag(double decay, double start) : decay_(splat(decay)), sum_(decay, start) {}

  // The input less its average, given the input's changes from bar to bar.
  FORESTEP_INLINE Vec after(Vec changes) { return sum_.add(decay_ * changes); }
  FORESTEP_INLINE bool faded() const { return sum_.size() < kFaded; }
  FORESTEP_INLINE void clear() { sum_.scale(0); }

 private:
  Vec decay_;
  DecayingSum sum_;
};

// The changes from bar to bar of a series that is never stored.
class Changes {
 public:
  FORESTEP_INLINE explicit Changes(double start) : before_(splat(start)) {}

  FORESTEP_INLINE Row<2> beside(Vec values) {
    const Vec changes = values - one_back(before_, values);
    before_ = values;
    return {values, changes};
  }

 private:
  Vec before_;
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
