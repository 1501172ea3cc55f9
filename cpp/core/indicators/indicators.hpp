#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/error.hpp"

// TA-Lib's definitions and warm-up. A value depends on no later bar, to the last bit.
// NaN and infinity are gaps: leading ones are skipped, and a later one makes NaN of every value
// whose window holds it, or of all that follow where the indicator never forgets.
namespace forestep::indicators {

// Inputs and outputs of `size` bars each, in TA-Lib's order. Outputs overlap nothing.
template <std::size_t In, std::size_t Out>
struct Columns {
  std::array<const double*, In> in;
  std::array<double*, Out> out;
  std::size_t size;

  Columns slice(std::size_t start, std::size_t stop) const {
    Columns part{in, out, stop - start};
    for (auto& column : part.in) column += start;
    for (auto& column : part.out) column += start;
    return part;
  }
};

inline constexpr std::int64_t kLongestPeriod = 10'000'000;

// A count of bars that is known to be in range.
class Period {
 public:
  explicit Period(std::int64_t bars) : bars_(static_cast<std::size_t>(bars)) {
    if (bars < 1 || bars > kLongestPeriod) fail("A period must be from 1 to ", kLongestPeriod, ".");
  }
  operator std::size_t() const { return bars_; }

 private:
  std::size_t bars_;
};

// windowed.cpp
void sma(Columns<1, 1> columns, Period period);
void wma(Columns<1, 1> columns, Period period);
void sum(Columns<1, 1> columns, Period period);
void var(Columns<1, 1> columns, Period period);
void stddev(Columns<1, 1> columns, Period period, double deviations);
void bbands(Columns<1, 3> columns, Period period, double deviations_up, double deviations_down);
void rolling_max(Columns<1, 1> columns, Period period);
void rolling_min(Columns<1, 1> columns, Period period);
void midpoint(Columns<1, 1> columns, Period period);
void midprice(Columns<2, 1> columns, Period period);
void willr(Columns<3, 1> columns, Period period);
void stoch(Columns<3, 2> columns, Period fast_k, Period slow_k, Period slow_d);
void mfi(Columns<4, 1> columns, Period period);
// The one kernel whose cost grows with the period. It calls `poll` now and then, which may throw.
void cci(Columns<3, 1> columns, Period period, void (*poll)());

// sequential.cpp
void ema(Columns<1, 1> columns, Period period);
void dema(Columns<1, 1> columns, Period period);
void tema(Columns<1, 1> columns, Period period);
void macd(Columns<1, 3> columns, Period fast, Period slow, Period signal);
void rsi(Columns<1, 1> columns, Period period);
void trange(Columns<3, 1> columns);
void atr(Columns<3, 1> columns, Period period);
void natr(Columns<3, 1> columns, Period period);
void adx(Columns<3, 1> columns, Period period);
void plus_di(Columns<3, 1> columns, Period period);
void minus_di(Columns<3, 1> columns, Period period);
void mom(Columns<1, 1> columns, Period period);
void roc(Columns<1, 1> columns, Period period);
void rocp(Columns<1, 1> columns, Period period);
void rocr(Columns<1, 1> columns, Period period);
void obv(Columns<2, 1> columns);

// True for every series with a gap, and for one whose sum overflows.
bool may_have_gap(const double* values, std::size_t size);

// crosses.cpp. True where `first` comes above `second`, unless it only touched it from above.
void crossover(const double* first, const double* second, bool* crossed, std::size_t size);

}  // namespace forestep::indicators
