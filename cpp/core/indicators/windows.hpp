#pragma once

#include "core/indicators/vector.hpp"

// The statistics that `slide` computes over a window.
namespace forestep::indicators {

// Turns a weighted sum of distances from an anchor into the mean.
class Anchor {
 public:
  FORESTEP_INLINE explicit Anchor(double weight) : weight_(splat(weight)) {}

  FORESTEP_INLINE void move_to(Vec value) {
    value_ = value;
    // Whole numbers add up exactly, so they are divided last: 3 in 10 is then exactly 0.3.
    const Vec rounded = (value + 0x1.8p52) - 0x1.8p52;
    const Vec whole = only(value == only(magnitude(value) < 0x1p26, rounded), value);
    base_ = value - whole;
    offset_ = whole * weight_;
  }
  FORESTEP_INLINE Vec distance(Vec value) const { return value - value_; }
  FORESTEP_INLINE Vec sum(Vec distances) const { return value_ * weight_ + distances; }
  FORESTEP_INLINE Vec mean(Vec distances) const { return base_ + (distances + offset_) / weight_; }

 private:
  Vec weight_, value_{}, base_{}, offset_{};
};

struct Mean {
  using Part = Vec;
  Anchor anchor;

  FORESTEP_INLINE explicit Mean(double period) : anchor(period) {}
  FORESTEP_INLINE Part begin(const Row<1>& row) {
    anchor.move_to(row[0]);
    return Vec{};
  }
  FORESTEP_INLINE Part older(Part sum, const Row<1>& row) const {
    return sum + anchor.distance(row[0]);
  }
  FORESTEP_INLINE Part newer(Part sum, const Row<1>& row) const { return older(sum, row); }
  FORESTEP_INLINE Vec finish(Part old, Part recent, const Row<1>&) const {
    return anchor.mean(old + recent);
  }
};

struct Sum : Mean {
  using Mean::Mean;
  FORESTEP_INLINE Vec finish(Part old, Part recent, const Row<1>&) const {
    return anchor.sum(old + recent);
  }
};

// Weights rise from 1 on the oldest bar to the period on the newest.
struct WeightedMean {
  struct Part {
    Vec sum, weighted;
  };
  Anchor anchor;
  double period;

  FORESTEP_INLINE explicit WeightedMean(double bars)
      : anchor(bars * (bars + 1) / 2), period(bars) {}
  FORESTEP_INLINE Part begin(const Row<1>& row) {
    anchor.move_to(row[0]);
    return {Vec{}, Vec{}};
  }
  FORESTEP_INLINE Part older(Part part, const Row<1>& row) const {
    const Vec sum = part.sum + anchor.distance(row[0]);
    return {sum, part.weighted + sum};
  }
  FORESTEP_INLINE Part newer(Part part, const Row<1>& row) const {
    const Vec distance = anchor.distance(row[0]);
    return {part.sum + distance, part.weighted + (distance * period - part.sum)};
  }
  FORESTEP_INLINE Vec finish(Part old, Part recent, const Row<1>&) const {
    return anchor.mean(old.weighted + recent.weighted);
  }
};

// Gives `output(mean, variance)`. The mean is that of `Mean`, to the bit.
template <class Output>
struct Spread {
  struct Part {
    Vec sum, squares;
  };
  Anchor anchor;
  double share;
  Output output;

  FORESTEP_INLINE Spread(double period, Output give)
      : anchor(period), share(1 / period), output(give) {}
  FORESTEP_INLINE Part begin(const Row<1>& row) {
    anchor.move_to(row[0]);
    return {Vec{}, Vec{}};
  }
  FORESTEP_INLINE Part older(Part part, const Row<1>& row) const {
    const Vec distance = anchor.distance(row[0]);
    return {part.sum + distance, part.squares + distance * distance};
  }
  FORESTEP_INLINE Part newer(Part part, const Row<1>& row) const { return older(part, row); }
  FORESTEP_INLINE auto finish(Part old, Part recent, const Row<1>&) const {
    const Vec sum = old.sum + recent.sum;
    const Vec shift = sum * share;
    const Vec variance = (old.squares + recent.squares) * share - shift * shift;
    return output(anchor.mean(sum), larger(Vec{}, variance));
  }
};

template <bool Highest>
struct Extreme {
  using Part = Vec;

  FORESTEP_INLINE Part begin(const Row<1>& row) { return row[0]; }
  FORESTEP_INLINE Part older(Part best, const Row<1>& row) const {
    return Highest ? larger(best, row[0]) : smaller(best, row[0]);
  }
  FORESTEP_INLINE Part newer(Part best, const Row<1>& row) const { return older(best, row); }
  FORESTEP_INLINE Vec finish(Part old, Part recent, const Row<1>&) const {
    return older(old, {recent});
  }
};

// As in TA-Lib, prices this close, relative to their size, differ only by rounding.
inline constexpr double kRounding = 1e-14;

FORESTEP_INLINE Vec tolerance(Vec a, Vec b) { return kRounding * (magnitude(a) + magnitude(b)); }

// The highest of the first input, and the lowest of the second or, with only one, of the same.
template <std::size_t In>
struct Range {
  static constexpr std::size_t kLow = In > 1;
  struct Part {
    Vec high, low;
  };

  FORESTEP_INLINE Part begin(const Row<In>& row) { return {row[0], row[kLow]}; }
  FORESTEP_INLINE Part older(Part part, const Row<In>& row) const {
    return {larger(part.high, row[0]), smaller(part.low, row[kLow])};
  }
  FORESTEP_INLINE Part newer(Part part, const Row<In>& row) const { return older(part, row); }
  FORESTEP_INLINE static Part joined(Part old, Part recent) {
    return {larger(old.high, recent.high), smaller(old.low, recent.low)};
  }
};

template <std::size_t In>
struct Middle : Range<In> {
  using Part = typename Range<In>::Part;

  FORESTEP_INLINE Vec finish(Part old, Part recent, const Row<In>&) const {
    const auto [high, low] = this->joined(old, recent);
    return (high + low) * 0.5;
  }
};

// The close's distance from the window's high or low, in percent of its range; 0 with no range.
template <bool FromHigh>
struct PlaceInRange : Range<3> {
  FORESTEP_INLINE Vec finish(Part old, Part recent, const Row<3>& row) const {
    const auto [high, low] = joined(old, recent);
    const Vec place = (row[2] - (FromHigh ? high : low)) / (high - low) * 100;
    return only(magnitude(high - low) > tolerance(high, low), place);
  }
};

// The first input's sum in percent of both inputs' sums; 0 when there is nothing to share.
struct Share {
  using Part = Row<2>;
  double period;
  Row<2> anchor{};

  FORESTEP_INLINE Part begin(const Row<2>& row) {
    anchor = row;
    return {};
  }
  FORESTEP_INLINE Part older(Part sums, const Row<2>& row) const {
    return {sums[0] + (row[0] - anchor[0]), sums[1] + (row[1] - anchor[1])};
  }
  FORESTEP_INLINE Part newer(Part sums, const Row<2>& row) const { return older(sums, row); }
  FORESTEP_INLINE Vec finish(Part old, Part recent, const Row<2>&) const {
    const Vec part = old[0] + recent[0] + anchor[0] * period;
    const Vec whole = part + (old[1] + recent[1] + anchor[1] * period);
    return only(whole > 0, smaller(splat(100), larger(Vec{}, part / whole * 100)));
  }
};

}  // namespace forestep::indicators
