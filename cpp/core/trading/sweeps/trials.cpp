#include "core/trading/sweeps/trials.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace forestep::trading {

namespace {

// A long history does not fit in the cache, so several trials take turns on each stretch of it.
constexpr int kStretch = 4096, kMostLanes = 8, kMostLaneSteps = 1 << 20;

int traded_steps(const Market* market) { return market->steps() - market->first_step; }

// What one trial needs while it runs. The memory serves trial after trial.
struct Lane {
  std::size_t trial = 0;
  bool running = false;
  std::vector<Workspace> workspaces;
  std::vector<Series> series;
  std::vector<Rules> rules;
  std::vector<double> equity;
  std::vector<Broker> brokers;  // one for each market
  Script script;

  Lane(std::span<const Market* const> markets, std::size_t registers)
      : workspaces(registers),
        series(registers),
        equity(traded_steps(std::ranges::max(markets, {}, traded_steps))) {
    brokers.reserve(markets.size());
    for (const Market* market : markets) brokers.emplace_back(*market, curve(market));
  }

  std::span<double> curve(const Market* market) {
    return std::span(equity).first(traded_steps(market));
  }

  // A trial that fails is left for the caller to run by itself, which tells what went wrong.
  template <class Work>
  void attempt(Work work) {
    try {
      if (running) work();
    } catch (const InputError&) {
      running = false;
      script = {};
    }
  }

  void prepare(const Trials& trials) {
    for (std::size_t place = 0; place < series.size(); ++place) {
      const Register& one = trials.registers[place];
      series[place] =
          one.given ? (*one.given)[trial]
                    : workspaces[place].apply(one.operation, series[one.left], series[one.right]);
    }
    rules.clear();
    for (const SymbolRules& symbol : trials.symbols) {
      const auto tie = [&](Signal& signal, int place) {
        if (place < 0) return;
        const Series& own = series.at(place);
        if (!own.flags || own.size != symbol.bars) fail("A signal needs a flag for each bar.");
        signal = {own.flags};
      };
      Rules& own = rules.emplace_back(symbol.rules[trial]);
      tie(own.enter, symbol.enter);
      tie(own.exit, symbol.exit);
      tie(own.enter_short, symbol.enter_short);
      tie(own.exit_short, symbol.exit_short);
    }
  }
};

}  // namespace

void Trials::run(std::span<const Market* const> markets, std::span<const bool> due,
                 const Finish& finish) const {
  const int longest = traded_steps(std::ranges::max(markets, {}, traded_steps));
  const int width =
      longest > 4 * kStretch ? std::clamp(kMostLaneSteps / longest, 1, kMostLanes) : 1;
  std::vector<Lane> lanes;
  lanes.reserve(width);
  while (std::ssize(lanes) < width) lanes.emplace_back(markets, registers.size());

  for (std::size_t next = 0; next < due.size();) {
    for (Lane& lane : lanes) {
      lane.trial = next++;
      lane.running = lane.trial < due.size() && due[lane.trial];
      lane.attempt([&] { lane.prepare(*this); });
    }
    for (std::size_t place = 0; place < markets.size(); ++place) {
      const Market* market = markets[place];
      for (Lane& lane : lanes) {
        lane.brokers[place].reset(market->first_step);
        lane.script.rules = lane.rules;
      }
      for (int end = market->first_step; end < market->steps();) {
        end += std::min(kStretch, market->steps() - end);
        for (Lane& lane : lanes) lane.attempt([&] { lane.script.play(lane.brokers[place], end); });
      }
      for (Lane& lane : lanes) {
        if (lane.running) finish(lane.trial, place, lane.brokers[place], lane.curve(market));
      }
    }
  }
}

void sum_blocks(std::span<const double> curve, std::span<const std::ptrdiff_t> steps, double floor,
                std::span<double> sums) {
  const std::size_t blocks = sums.size() / 2, returns = (steps.size() - 1) / blocks;
  bool solvent = true;
  for (std::size_t block = 0; block < blocks; ++block) {
    double sum = 0, squares = 0;
    for (std::size_t at = block * returns; at < (block + 1) * returns; ++at) {
      const double before = curve[steps[at]], after = curve[steps[at + 1]];
      solvent = solvent && before > 0;
      const double excess =
          (solvent ? (after - before) / before : 0) - floor * (steps[at + 1] - steps[at]);
      sum += excess;
      squares += excess * excess;
    }
    sums[block] = sum;
    sums[blocks + block] = squares;
  }
}

}  // namespace forestep::trading
