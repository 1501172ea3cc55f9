#include "core/trading/learning/portfolios.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/stretches.hpp"

namespace forestep::learning {

Portfolios::Portfolios(const trading::Market& market, std::int64_t count) : market_(market) {
  constexpr std::int64_t kMostBooks = 2'000'000;
  const std::int64_t most = std::min<std::int64_t>(kMostBooks / symbols(), 100'000);
  if (count < 1 || count > most)
    fail("There can be 1 to ", most, " environments, not ", count, ".");
  seats_.reserve(count);
  for (std::int64_t seat = 0; seat < count; ++seat)
    seats_.push_back({trading::Broker(market), std::vector<double>(symbols())});
}

template <class Work>
void Portfolios::spread(std::int64_t count, const Work& work) const {
  constexpr std::int64_t kBooksPerStretch = 256, kBooksPerThread = 4'096;
  in_stretches(count, 1 + kBooksPerStretch / symbols(), 1 + kBooksPerThread / symbols(),
               [&](std::int64_t first, std::int64_t stop) {
                 for (; first < stop; ++first) work(first);
               });
}

void Portfolios::open(std::span<const std::int64_t> accounts, std::span<const std::int64_t> steps) {
  if (accounts.size() != steps.size()) fail("Each account needs one first step.");
  for (std::size_t at = 0; at < accounts.size(); ++at) {
    // In rising order no account comes twice, which two threads could then open at once.
    if (accounts[at] <= (at ? accounts[at - 1] : -1) || accounts[at] >= size())
      fail("Accounts are opened in rising order, from 0 to ", size() - 1, ".");
    if (steps[at] < 0 || steps[at] >= market_.steps()) fail("There is no step ", steps[at], ".");
  }
  spread(std::ssize(accounts), [&](std::int64_t at) {
    auto& [broker, realised] = seats_[accounts[at]];
    broker.reset(static_cast<int>(steps[at]));
    broker.step();
    std::ranges::fill(realised, 0);
  });
}

void Portfolios::step(std::span<const double> targets, std::span<const bool> moving) {
  if (std::ssize(targets) != size() * symbols() || std::ssize(moving) != size())
    fail(size(), " rows of ", symbols(), " targets are needed.");
  for (std::int64_t at = 0; at < size(); ++at) {
    if (moving[at] && seats_[at].broker.done()) fail("Account ", at, " has no step left.");
  }
  spread(size(), [&](std::int64_t at) {
    if (!moving[at]) return;
    auto& [broker, realised] = seats_[at];
    for (int symbol = 0; symbol < symbols(); ++symbol) {
      const double target = targets[at * symbols() + symbol];
      if (!std::isnan(target)) broker.set_target(symbol, target, /*is_weight=*/true);
    }
    broker.step();
    for (const trading::Trade& trade : broker.ledger().trades) realised[trade.symbol] += trade.pnl;
    // Nothing else reads these records, which would grow with the episode.
    broker.ledger().clear_records();
  });
}

void Portfolios::write(const Standing& out) const {
  spread(size(), [&](std::int64_t at) {
    const auto& [broker, realised] = seats_[at];
    const double equity = out.equity[at] = broker.ledger().account.equity();
    out.steps[at] = broker.current_step();
    for (const trading::Book& book : broker.books()) {
      const trading::Position& held = book.position;
      const std::int64_t place = at * symbols() + book.symbol;
      const bool open = held.qty != 0;
      out.weights[place] =
          open && equity > 0 ? held.qty * held.point_value * held.mark / equity : 0;
      out.profits[place] = realised[book.symbol] + (open ? held.trade.pnl + held.value : 0);
    }
  });
}

}  // namespace forestep::learning
