#include "core/trading/sweeps/trials.hpp"

#include <algorithm>

namespace forestep::trading {

namespace {

// The prices and the indicators of so many bars stay in a core's own cache while this many trials
// pass over them.
constexpr int kLegBars = CurveMeter::kBestPiece;
constexpr std::size_t kMostAbreast = 128;

}  // namespace

// Fills the registers for these bars. False if a cross among them needs earlier bars too.
bool Trials::work_out(std::size_t trial, std::size_t first, std::size_t end) {
  for (Register& one : registers) {
    if (one.given) {
      one.series = (*one.given)[trial].part(first, end);
      continue;
    }
    const Series &left = registers[one.left].series, &right = registers[one.right].series;
    one.series = one.workspace.apply(one.operation, left, right);
    if (first && one.operation == Operation::crossover && rises_from_level(left, right))
      return false;
  }
  return true;
}

// The trial's rules, whose signals hold for the bars from `first` to before `end`.
void Trials::prepare(std::size_t trial, std::size_t first, std::size_t end,
                     std::vector<Rules>& rules) {
  std::size_t earlier = 1;
  while (!work_out(trial, first - std::min(earlier, first), end)) earlier *= 8;
  first -= std::min(earlier, first);
  rules.clear();
  for (const SymbolRules& symbol : symbols) {
    Rules& own = rules.emplace_back(symbol.rules[trial]);
    const auto tie = [&](Signal& signal, int place) {
      if (place < 0) return;
      const Series& series = registers.at(place).series;
      if (!series.flags || series.size != std::min(end, symbol.bars) - first) {
        fail("A signal needs a flag for each bar.");
      }
      signal = {series.flags, static_cast<int>(first)};
    };
    tie(own.enter, symbol.enter);
    tie(own.exit, symbol.exit);
    tie(own.enter_short, symbol.enter_short);
    tie(own.exit_short, symbol.exit_short);
  }
}

// Takes some trials through one symbol's bars side by side, a leg at a time.
void Trials::run_abreast(const Market& market, const CurveMeter& meter,
                         std::span<const std::size_t> trials, const Finish& finish) {
  std::vector<double> equity(CurveMeter::kBestPiece);
  std::vector<CurveMeter> meters(trials.size(), meter);
  std::vector<std::optional<Broker>> brokers;
  for (CurveMeter& own : meters) brokers.emplace_back(std::in_place, market, equity, &own);
  Script script;
  for (int first = market.first_step, end; first < market.steps(); first = end) {
    end = first + std::min(kLegBars, market.steps() - first);
    for (std::size_t lane = 0; lane < trials.size(); ++lane) {
      if (!brokers[lane]) continue;
      try {
        prepare(trials[lane], first, end, script.rules);
        script.play(*brokers[lane], end);
        brokers[lane]->measure();
        if (end == market.steps()) finish(trials[lane], 0, *brokers[lane], meters[lane]);
      } catch (const InputError&) {
        brokers[lane].reset();
      }
    }
  }
}

void Trials::run(std::span<const Market* const> markets, std::span<CurveMeter> meters,
                 std::span<const bool> due, const Finish& finish) {
  std::vector<std::size_t> trials;
  for (std::size_t trial = 0; trial < due.size(); ++trial) {
    if (due[trial]) trials.push_back(trial);
  }
  if (markets.size() == 1 && symbols.size() == 1) {
    for (std::span rest(trials); !rest.empty();) {
      const std::size_t count = std::min(rest.size(), kMostAbreast);
      run_abreast(*markets[0], meters[0], rest.first(count), finish);
      rest = rest.subspan(count);
    }
    return;
  }

  std::vector<double> equity(CurveMeter::kBestPiece);
  std::vector<Broker> brokers;
  brokers.reserve(markets.size());
  for (std::size_t place = 0; place < markets.size(); ++place) {
    brokers.emplace_back(*markets[place], equity, &meters[place]);
  }
  std::vector<Rules> rules;
  Script script;
  for (const std::size_t trial : trials) {
    try {
      prepare(trial, 0, kNoBar, rules);
      for (std::size_t place = 0; place < markets.size(); ++place) {
        brokers[place].reset(markets[place]->first_step);
        script.rules = rules;
        script.play(brokers[place], markets[place]->steps());
        brokers[place].measure();
        finish(trial, place, brokers[place], meters[place]);
      }
    } catch (const InputError&) {
      script = {};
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
