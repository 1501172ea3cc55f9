#include "core/trading/sweeps/trials.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace forestep::trading {

bool Trials::prepare(std::size_t trial, std::vector<Rules>& rules) {
  for (Register& one : registers) {
    if (!one.given) {
      one.series = one.workspace.apply(one.operation, registers[one.left].series,
                                       registers[one.right].series);
    } else if (const auto& series = (*one.given)[trial]) {
      one.series = *series;
    } else {
      return false;
    }
  }
  rules.clear();
  for (const SymbolRules& symbol : symbols) {
    if (!symbol.rules[trial]) return false;
    Rules& own = rules.emplace_back(*symbol.rules[trial]);
    const auto tie = [&](Signal& signal, int place) {
      if (place < 0) return;
      const Series& series = registers.at(place).series;
      if (!series.flags || series.size != symbol.bars) fail("A signal needs a flag for each bar.");
      signal = {series.flags};
    };
    tie(own.enter, symbol.enter);
    tie(own.exit, symbol.exit);
    tie(own.enter_short, symbol.enter_short);
    tie(own.exit_short, symbol.exit_short);
  }
  return true;
}

void Trials::run(std::span<const Market* const> markets, std::span<CurveMeter> meters,
                 std::span<const bool> due, const Finish& finish) {
  std::vector<double> equity(CurveMeter::kBestPiece);
  std::vector<Broker> brokers;
  brokers.reserve(markets.size());
  for (std::size_t place = 0; place < markets.size(); ++place) {
    brokers.emplace_back(*markets[place], equity, &meters[place]);
  }

  std::vector<Rules> rules;
  Script script;
  for (std::size_t trial = 0; trial < due.size(); ++trial) {
    try {
      if (!due[trial] || !prepare(trial, rules)) continue;
      for (std::size_t place = 0; place < markets.size(); ++place) {
        brokers[place].reset(markets[place]->first_step);
        script.rules = rules;
        script.play(brokers[place], markets[place]->steps());
        brokers[place].measure();
        finish(trial, place, brokers[place], meters[place]);
      }
    } catch (const InputError&) {
      script = {};  // The caller runs such a trial by itself, to learn what went wrong.
    }
  }
}

void sum_blocks(std::span<const double> samples, std::span<const std::ptrdiff_t> steps,
                double floor, std::span<double> sums) {
  const std::size_t blocks = sums.size() / 2, returns = (steps.size() - 1) / blocks;
  bool solvent = true;
  for (std::size_t block = 0; block < blocks; ++block) {
    double sum = 0, squares = 0;
    for (std::size_t at = block * returns; at < (block + 1) * returns; ++at) {
      const double before = samples[at], after = samples[at + 1];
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
