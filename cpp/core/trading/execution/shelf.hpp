#pragma once

#include <queue>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/trading/order.hpp"

namespace forestep::trading {

// Holds the waiting orders of a symbol that has many, so that a bar costs only as much as the
// orders that it reaches. Orders that affect each other lie in one bundle and come back together.
class Shelf {
 public:
  // Whether only its level or its expiry can make anything happen to an order.
  static bool takes(const Order& order) {
    return !order.at_market() && !order.follows_prices() && !order.has_deadline() &&
           !order.on_close && !order.reduce_only && order.role != Role::closer &&
           order.validity != Validity::ioc;
  }

  void put(Order order) {
    const int bundle = bundle_of(order);
    const auto watch = [&](double level, bool on_rise) {
      if (given(level)) on_rise ? rises_.emplace(level, bundle) : falls_.emplace(-level, bundle);
    };
    watch(order.stop, order.side > 0);
    if (order.limit_is_live()) watch(order.limit, order.side < 0);
    if (order.last_bar != kNoBar) last_bars_.emplace(order.last_bar, bundle);
    if (order.until != kNever) untils_.emplace(order.until, bundle);
    if (order.role == Role::bracket) with_exits_.push_back(bundle);
    if (order.role == Role::entry) entries_[order.id] = bundle;
    bundles_[bundle].push_back(std::move(order));
    ++size_;
  }

  int size() const { return size_; }
  bool holds_entry(int id) const { return entries_.contains(id); }
  void list_entries(std::vector<int>& ids) const {
    for (const auto& [id, bundle] : entries_) ids.push_back(id);
  }

  // Each `fetch` moves orders back to the end of `orders`.
  void fetch(int id, std::vector<Order>& orders) {
    if (const auto entry = entries_.find(id); entry != entries_.end()) take(entry->second, orders);
    take(id, orders);
  }
  void fetch_entries(std::vector<Order>& orders) {
    while (!entries_.empty()) take(entries_.begin()->second, orders);
  }
  void fetch_all(std::vector<Order>& orders) {
    while (!bundles_.empty()) take(bundles_.begin()->first, orders);
  }
  // Those that a bar reaches or outlasts, and the partners of those already in `orders`.
  void fetch_for_bar(const Instrument& bars, int bar, std::vector<Order>& orders) {
    take_up_to(rises_, bars.high[bar], orders);
    take_up_to(falls_, -bars.low[bar], orders);
    take_up_to(last_bars_, bar - 1, orders);
    if (!untils_.empty()) take_up_to(untils_, bars.local_time[bar] - 1, orders);
    for (std::size_t index = 0; index < orders.size(); ++index) {
      take(bundle_of(orders[index]), orders);
      take(orders[index].id, orders);
    }
  }

  void drop_exits() {
    for (const int bundle : std::exchange(with_exits_, {})) {
      if (const auto found = bundles_.find(bundle); found != bundles_.end()) {
        size_ -= static_cast<int>(std::erase_if(
            found->second, [](const Order& order) { return order.role == Role::bracket; }));
      }
    }
  }

 private:
  // Lowest first. An item may name a bundle that has gone already, which does no harm.
  template <class Key>
  using Heap =
      std::priority_queue<std::pair<Key, int>, std::vector<std::pair<Key, int>>, std::greater<>>;

  static int bundle_of(const Order& order) { return order.group ? order.group : order.id; }

  void take(int bundle, std::vector<Order>& orders) {
    auto node = bundles_.extract(bundle);
    if (!node) return;
    for (Order& order : node.mapped()) {
      if (order.role == Role::entry) entries_.erase(order.id);
      orders.push_back(std::move(order));
      --size_;
    }
  }

  template <class Key>
  void take_up_to(Heap<Key>& heap, Key highest, std::vector<Order>& orders) {
    for (; !heap.empty() && heap.top().first <= highest; heap.pop())
      take(heap.top().second, orders);
  }

  std::unordered_map<int, std::vector<Order>> bundles_;
  std::unordered_map<int, int> entries_;  // the bundle of each entry's id
  std::vector<int> with_exits_;
  Heap<double> rises_, falls_;
  Heap<int> last_bars_;
  Heap<Time> untils_;
  int size_ = 0;
};

}  // namespace forestep::trading
