#include "core/trading/learning/accounts.hpp"

#include "core/error.hpp"

namespace forestep::learning {

namespace {

template <class T>
void prefetch(const T* object) {
  for (std::size_t at = 0; at < sizeof(T); at += 64)
    __builtin_prefetch(reinterpret_cast<const char*>(object) + at, /*for writing=*/1);
}

}  // namespace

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

void Accounts::check(std::span<const std::int64_t> actions) const {
  if (std::ssize(actions) != size())
    fail(size(), " action(s) are needed, not ", actions.size(), ".");
  for (const std::int64_t action : actions) {
    if (action < 0 || action >= kActions)
      fail("An action is 0 (buy), 1 (sell) or 2 (flat), not ", action, ".");
  }
}

// Accounts that hold the same and do the same go in a row, so that branches are predictable.
void Accounts::arrange(std::span<const std::int64_t> actions, std::int64_t first, std::int64_t stop,
                       std::int64_t* order) const {
  std::int64_t groups[kActions * 3][kStretch];
  int sizes[kActions * 3] = {};
  for (std::int64_t account = first; account < stop; ++account) {
    const trading::Book& book = seats_[account].broker.books().front();
    const std::int64_t group = actions[account] * 3 + trading::sign(book.position.qty) + 1;
    groups[group][sizes[group]++] = account;
  }
  for (int group = 0; group < kActions * 3; ++group)
    order = std::copy_n(groups[group], sizes[group], order);
}

void Accounts::fetch(std::int64_t account) const {
  const trading::Broker& broker = seats_[account].broker;
  const trading::Book& book = broker.books().front();
  prefetch(&broker);
  prefetch(&book);
  if (book.orders.capacity()) prefetch(book.orders.data());
  if (broker.ledger().fills.capacity()) prefetch(broker.ledger().fills.data());
  if (broker.ledger().trades.capacity()) prefetch(broker.ledger().trades.data());
}

Accounts::Standing Accounts::step(std::int64_t account, std::int64_t action) {
  auto& [broker, has_seen_a_bar] = seats_[account];
  const trading::Book& book = broker.books().front();
  if (has_seen_a_bar) rules_[action].decide(broker, book);
  broker.step();
  has_seen_a_bar = true;
  // Nothing reads these records, which would grow with the episode.
  trading::Ledger& ledger = broker.ledger();
  ledger.clear_records();
  return {book.bar, static_cast<std::int8_t>(trading::sign(book.position.qty)),
          ledger.account.equity()};
}

}  // namespace forestep::learning
