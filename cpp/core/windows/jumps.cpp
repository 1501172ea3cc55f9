#include "core/windows/jumps.hpp"

#include <algorithm>
#include <cmath>

namespace forestep::windows {
namespace {

constexpr double kJump = 8;  // In mean absolute surprises: over six standard deviations.
constexpr std::int64_t kLeastSeen = 8, kMemory = 200;
// Where more than one row in this many is a jump, jumps are the series' nature and are left alone.
constexpr std::int64_t kRarity = 150;

double median(double a, double b, double c) {
  return std::max(std::min(a, b), std::min(std::max(a, b), c));
}

// The change that the last three seasons suggest for row t.
double usual_change(std::span<const double> values, std::int64_t t, std::int64_t season) {
  if (season < 2 || t <= season) return 0;
  const auto back = [&](int count) {
    const std::int64_t row = t - count * season;
    return row > 0 ? values[row] - values[row - 1] : 0.0;
  };
  return t <= 2 * season ? back(1) : median(back(1), back(2), back(3));
}

// Whether a change like `jump` came at about the same point of an earlier season.
bool recurs(std::span<const double> values, std::int64_t t, std::span<const std::int64_t> seasons,
            double jump) {
  for (const std::int64_t season : seasons) {
    const std::int64_t slack = season > 300 ? 2 : season > 50 && season < 54;  // A year's drift.
    for (std::int64_t row = t - season - slack; row <= t - season + slack; ++row) {
      if (row > 0 && (values[row] - values[row - 1]) / jump > 0.5) return true;
    }
  }
  return false;
}

}  // namespace

void find_jumps(std::span<const double> values, std::span<const bool> explained,
                std::span<const std::int64_t> seasons, double* smooth, double* level,
                std::int8_t* jumps) {
  const std::int64_t count = std::ssize(values), season = seasons.empty() ? 1 : seasons[0];
  double moved = 0, usual = 0, pending = 0;
  std::int64_t seen = 0, outliers = 0, shifts = 0, large = 0;
  for (std::int64_t t = 0; t < count; ++t) {
    jumps[t] = kNoJump;
    const double expected = t ? smooth[t - 1] + usual_change(values, t, season) : values[0];
    if (pending != 0) {
      const bool stays = (values[t] - moved - expected) / pending > 0.5;
      jumps[t - 1] = stays ? kShift : kOutlier;
      ++(stays ? shifts : outliers);
      if (stays) moved += pending;
      pending = 0;
    }
    const double surprise = values[t] - moved - expected;
    // A first estimate of the usual size is rough, so a jump must exceed it by more.
    const bool jumped =
        seen >= kLeastSeen && usual > 0 && std::abs(surprise) > kJump * usual * (1 + 4.0 / seen);
    large += jumped;
    // A season's usual move that fails to come is a surprise too, but no jump.
    const bool moves = jumped && (values[t] - values[t - 1]) / surprise > 0.5;
    if (moves && large <= 3 + t / kRarity && !explained[t] && !explained[t - 1] &&
        !recurs(values, t, seasons, surprise)) {
      pending = surprise;
    }
    smooth[t] = values[t] - moved - pending;
    // Until the next value tells, a jump is taken for the kind that this series has had more of.
    level[t] = moved + (shifts > outliers ? pending : 0);
    if (pending != 0) jumps[t] = shifts > outliers ? kShift : kOutlier;
    if (t > season) {
      const double size = jumped ? kJump * usual / 2 : std::abs(surprise);
      usual += (size - usual) / static_cast<double>(std::min(++seen, kMemory));
    }
  }
}

}  // namespace forestep::windows
