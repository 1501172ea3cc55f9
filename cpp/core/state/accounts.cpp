#include "core/state/accounts.hpp"

#include "core/error.hpp"

namespace forestep::state {

Accounts::Accounts(const trading::Market& market, std::int64_t count, trading::Sizing sizing,
                   double size)
    : always_(market.steps(), 1) {
  constexpr std::int64_t kMostAccounts = 100'000;
  if (market.instruments.size() != 1) fail("A learning trader takes the bars of one symbol.");
  if (count < 1 || count > kMostAccounts)
    fail("There can be 1 to ", kMostAccounts, " environments, not ", count, ".");
  for (trading::Rules& rules : rules_) {
    rules.sizing = sizing;
    rules.size.constant = size;
  }
  auto& [buy, sell, flat] = rules_;
  buy.enter.flags = sell.enter_short.flags = always_.data();
  flat.exit.flags = flat.exit_short.flags = always_.data();
  seats_.reserve(count);
  for (std::int64_t seat = 0; seat < count; ++seat) seats_.push_back({trading::Broker(market)});
}

void Accounts::reset(std::int64_t account, std::int64_t first_bar) {
  if (account < 0 || account >= size()) fail("There is no account ", account, ".");
  if (first_bar < 0 || first_bar >= std::ssize(always_)) fail("There is no bar ", first_bar, ".");
  seats_[account].broker.reset(static_cast<int>(first_bar));
  seats_[account].has_seen_a_bar = false;
}

void Accounts::step(std::span<const std::int64_t> actions, std::int64_t* bars, std::int8_t* sides,
                    double* equity) {
  for (const std::int64_t action : actions) {
    if (action < 0 || action >= kActions)
      fail("An action is 0 (buy), 1 (sell) or 2 (flat), not ", action, ".");
  }
  const std::int64_t* action = actions.data();
  for (auto& [broker, has_seen_a_bar] : seats_) {
    const trading::Book& book = broker.books().front();
    if (has_seen_a_bar) rules_[*action].decide(broker, book);
    ++action;
    broker.step();
    has_seen_a_bar = true;
    // Nothing reads these records, which would grow with the episode.
    trading::Ledger& ledger = broker.ledger();
    ledger.fills.clear();
    ledger.trades.clear();
    ledger.refusals.clear();
    *bars++ = book.bar;
    *sides++ = static_cast<std::int8_t>(trading::sign(book.position.qty));
    *equity++ = ledger.account.equity();
  }
}

}  // namespace forestep::state
