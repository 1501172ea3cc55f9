#include "core/jobshop/search/tabu/tabu.hpp"

#include <bit>
#include <limits>

#include "core/dispatch.hpp"

namespace forestep::jobshop {
namespace {

constexpr int kLongestSlide = 12;  // For the inner operations of a block, with changeovers.

}  // namespace

Tabu::Tabu(const TickShop& ticks)
    : ticks_(ticks),
      graph_(ticks),
      option_free_at_(ticks.options.size()),
      node_free_at_(ticks.nodes),
      arc_free_at_(1 << 14) {}

std::size_t Tabu::arc(int before, int after) const {
  return (before * 0x9e3779b1u + after * 0x85ebca6bu) >> 18;
}

// From the end of the plan back to its start, choosing at random where paths meet.
void Tabu::trace_critical_path() {
  const Graph& g = graph_;
  int node = 0, found = 0;
  for (const int last : g.end_slot) {
    if (g.end_at[last - 1] == g.makespan && g.node_at[last - 1] < ticks_.nodes &&
        random_.below(++found) == 0) {
      node = g.node_at[last - 1];
    }
  }
  path_.clear();
  std::uint64_t coins = random_.next();
  // Most steps stay on the machine, and those need not look the slot up.
  for (int at = g.slot[node]; node < ticks_.nodes && g.duration[node] != 0;) {
    path_.push_back(node);
    const Tick free = g.end_at[at - 1] + (g.changeover_at.empty() ? 0 : g.changeover_at[at]);
    coins = std::rotr(coins, 1);
    const bool stays = free + static_cast<Tick>(coins & 1) > g.end[node - 1];
    const int prior = g.node_at[at - 1], source_slot = g.slot[node - 1];
    node = prior + (node - 1 - prior) * !stays;
    at = at - 1 + (source_slot - at + 1) * !stays;
  }
}

bool Tabu::is_tabu(const Move& move) const {
  const Graph& g = graph_;
  if (move.option != g.option[move.node]) {
    return std::max(option_free_at_[move.option], node_free_at_[move.node]) > iteration_;
  }
  for (int at = g.slot[move.node] + 1; at < move.before_slot; ++at) {
    if (arc_free_at_[arc(g.node_at[at], move.node)] > iteration_) return true;
  }
  for (int at = move.before_slot; at < g.slot[move.node]; ++at) {
    if (arc_free_at_[arc(move.node, g.node_at[at])] > iteration_) return true;
  }
  return false;
}

FORESTEP_INLINE void Tabu::offer(Move move, Tick estimate, Tick score) {
  if (score > chosen_score_) return;
  // Only a slide's estimate is good enough to lift a tabu by promising a record.
  const bool aspires = estimate < record_ && move.option == graph_.option[move.node];
  if (!aspires && is_tabu(move)) {
    if (random_.below(++refused_) == 0) fallback_ = move;
    return;
  }
  if (score < chosen_score_) ties_ = 0;
  chosen_score_ = score;
  if (++ties_ == 1 || random_.below(ties_) == 0) chosen_ = move;
}

void Tabu::make(const Move& move) {
  const Graph& g = graph_;
  const auto tabu_until = [&](std::size_t per_ten_critical) {
    const int least = 2 + static_cast<int>(per_ten_critical * path_.size() / 10);
    return iteration_ + 1 + least + random_.below(least + 1);
  };
  if (move.option != g.option[move.node]) {
    option_free_at_[g.option[move.node]] = tabu_until(3);
    // With many eligible machines, an operation could hop among them for ever without returning.
    node_free_at_[move.node] = iteration_ + 1 + (tabu_until(3) - iteration_) / 2;
  } else {
    const int until = tabu_until(1);
    for (int at = g.slot[move.node] + 1; at < move.before_slot; ++at) {
      arc_free_at_[arc(move.node, g.node_at[at])] = until;
    }
    for (int at = move.before_slot; at < g.slot[move.node]; ++at) {
      arc_free_at_[arc(g.node_at[at], move.node)] = until;
    }
  }
  graph_.move(move.node, move.option, move.before_slot);
}

// On each other machine, the best place between the last operation that must stay before the node
// and the first that must stay after it. No place in that window closes a cycle.
template <bool kChangeovers>
FORESTEP_INLINE void Tabu::offer_other_machines(int node) {
  const Graph& g = graph_;
  const int op = ticks_.operation[node], own = g.option[node], slot = g.slot[node];
  const Tick arrival = g.end[node - 1], rest = g.tail[node + 1];
  const Tick *ends = g.end_at.data(), *tails = g.tail_at.data();
  Tick bridge = ends[slot - 1] + tails[slot + 1], saved = 0;
  if constexpr (kChangeovers) {
    const Tick direct =
        ticks_.changeover(g.machine(node), g.node_at[slot - 1], g.node_at[slot + 1]);
    bridge += direct;
    saved = g.changeover_at[slot] + g.changeover_at[slot + 1] - direct;
  }
  const float own_cost = ticks_.options[own].cost + static_cast<float>(saved);
  for (int at = ticks_.shop.first_option[op], last = ticks_.shop.first_option[op + 1]; at < last;
       ++at) {
    const auto [machine, duration, cost] = ticks_.options[at];
    const auto charge = static_cast<Tick>(std::clamp(thrift_ * (cost - own_cost), -2e8f, 2e8f));
    if (at == own || std::max(arrival + duration + rest, bridge) + charge > chosen_score_) continue;
    int& late = cursor_[machine];  // The first slot that ends after the arrival.
    while (ends[late] <= arrival) ++late;
    int place = late;
    if constexpr (kChangeovers) {
      while (place > ticks_.first_slot[machine] + 1 && tails[place - 1] <= rest) --place;
    }
    Tick best = std::numeric_limits<Tick>::max();
    int best_place = place;
    for (;; ++place) {
      Tick free = ends[place - 1], following = tails[place];
      if constexpr (kChangeovers) {
        free += ticks_.changeover(machine, g.node_at[place - 1], node);
        following += ticks_.changeover(machine, node, g.node_at[place]);
      }
      const Tick through = std::max(arrival, free) + std::max(rest, following);
      best_place = through < best ? place : best_place;
      best = std::min(best, through);
      if (place >= late && tails[place] <= rest) break;
    }
    const Tick estimate = std::max(best + duration, bridge);
    offer({node, at, best_place}, estimate, estimate + charge);
  }
}

// Slides one node along its machine, up to `last_slot`. Going backwards mirrors the graph: heads
// and tails swap roles. The longest path through the nodes passed so far is carried from step to
// step.
template <bool kChangeovers, int kWay>
FORESTEP_INLINE void Tabu::offer_slides(int from_slot, int last_slot) {
  const Graph& g = graph_;
  const Tick *heads = (kWay > 0 ? g.end : g.tail).data(),
             *tails = (kWay > 0 ? g.tail : g.end).data();
  const Tick *heads_at = (kWay > 0 ? g.end_at : g.tail_at).data(),
             *tails_at = (kWay > 0 ? g.tail_at : g.end_at).data();
  const int node = g.node_at[from_slot];
  const auto changeover = [&](int from, int to) {
    if constexpr (!kChangeovers) return 0;
    return ticks_.changeover(g.machine(node), kWay > 0 ? from : to, kWay > 0 ? to : from);
  };
  const int successor = node + kWay;
  const Tick rest = tails[successor], successor_end = heads[successor];
  Tick free = heads_at[from_slot - kWay], longest = 0;
  for (int at = from_slot + kWay, before = g.node_at[from_slot - kWay]; at != last_slot + kWay;
       at += kWay) {
    const int other = g.node_at[at];
    // Only a node that the successor leads to would close a cycle.
    if (other == successor || (tails[other] <= rest - g.duration[successor] &&
                               heads[other - kWay] >= successor_end && g.duration[successor] != 0))
      break;
    free = std::max(free + changeover(before, other), heads[other - kWay]) + g.duration[other];
    longest = std::max(longest, free + tails[other + kWay]);
    const Tick through =
        std::max(free + changeover(other, node), heads[node - kWay]) + g.duration[node] +
        std::max(rest, tails_at[at + kWay] + changeover(node, g.node_at[at + kWay]));
    const Tick estimate = std::max(longest, through);
    offer({node, g.option[node], kWay > 0 ? at + 1 : at}, estimate, estimate);
    before = other;
  }
}

// Moves each inner node of a block beyond its `last_slot`. What the nodes in between do to a start
// time t is a max-plus map, built up from that end: they are done at max(t + work, done), and the
// longest path that leaves them is max(t + onward, longest).
template <int kWay>
FORESTEP_INLINE void Tabu::offer_slides_to_end(int first_slot, int last_slot) {
  const Graph& g = graph_;
  const Tick *heads = (kWay > 0 ? g.end : g.tail).data(),
             *tails = (kWay > 0 ? g.tail : g.end).data();
  const Tick* heads_at = (kWay > 0 ? g.end_at : g.tail_at).data();
  const Tick following = (kWay > 0 ? g.tail_at : g.end_at)[last_slot + kWay];
  const int last = g.node_at[last_slot];
  Tick work = 0, done = 0, onward = 0, longest = 0, latest_arrival = 0;
  for (int at = last_slot - kWay; at != first_slot; at -= kWay) {
    const int passed = g.node_at[at + kWay], node = g.node_at[at], successor = node + kWay;
    work += g.duration[passed];
    onward = g.duration[passed] + std::max(onward, tails[passed + kWay]);
    done = std::max(done, heads[passed - kWay] + work);
    longest = std::max(longest, heads[passed - kWay] + onward);
    latest_arrival = std::max(latest_arrival, heads[passed - kWay]);
    const Tick free = heads_at[at - kWay], rest = tails[successor];
    const Tick through = std::max({free + work, done, heads[node - kWay]}) + g.duration[node] +
                         std::max(rest, following);
    const Tick estimate = std::max({through, longest, free + onward});
    if (estimate > chosen_score_) continue;
    // The successor may itself be in the block, and then its tail is no shorter than the last
    // node's.
    if (g.duration[successor] != 0 && tails[last] <= rest &&
        (g.machine(successor) == g.machine(node) ||
         (tails[last] <= rest - g.duration[successor] && latest_arrival >= heads[successor])))
      continue;
    offer({node, g.option[node], kWay > 0 ? last_slot + 1 : last_slot}, estimate, estimate);
  }
}

template <bool kChangeovers>
void Tabu::offer_moves() {
  const Graph& g = graph_;
  const int length = static_cast<int>(path_.size());
  for (int from = 0, to; from < length; from = to) {
    const int last = g.slot[path_[from]];
    for (to = from + 1; to < length && g.slot[path_[to]] == last - (to - from);) ++to;
    const int first = last - (to - from - 1);
    if (first == last) continue;
    if constexpr (kChangeovers) {
      for (int at = first; at <= last; ++at) {
        offer_slides<true, 1>(at, at == first ? last : std::min(last, at + kLongestSlide));
        offer_slides<true, -1>(at, at == last ? first : std::max(first, at - kLongestSlide));
      }
    } else {
      // Nothing is gained by a new last node in the path's last block, or by a new first node in a
      // block that begins when its machine does.
      const bool new_first = g.end[g.node_at[first] - 1] > g.end_at[first - 1] || to < length;
      const bool new_last = from > 0;
      if (new_first) offer_slides<false, 1>(first, last);
      if (new_last && (last - first > 1 || !new_first)) offer_slides<false, -1>(last, first);
      if (new_first) offer_slides_to_end<-1>(last, first);
      if (new_last) offer_slides_to_end<1>(first, last);
    }
  }
  if (!ticks_.shop.is_flexible()) return;
  cursor_.assign(ticks_.first_slot.begin(), ticks_.first_slot.end());
  for (int& cursor : cursor_) ++cursor;
  for (int at = length - 1; at >= 0; --at) offer_other_machines<kChangeovers>(path_[at]);
}

Solution Tabu::improve(const Solution& start, double thrift, double bound, const Budget& budget,
                       Random random) {
  random_ = random;
  thrift_ = static_cast<float>(thrift);
  for (auto* free_at : {&option_free_at_, &node_free_at_, &arc_free_at_}) {
    std::fill(free_at->begin(), free_at->end(), 0);
  }
  graph_.load(start);
  Solution best = start;
  record_ = graph_.makespan;
  const double goal = (bound - ticks_.origin) * ticks_.per_unit + 0.5;
  const int between_checks = std::max(1, 20'000 / ticks_.nodes);
  const double iterations = std::min(budget.iterations(), 2e9);
  for (iteration_ = 0; iteration_ < iterations && record_ > goal; ++iteration_) {
    if (iteration_ % between_checks == 0 && budget.expired()) break;
    if (iteration_ % 256 == 0) graph_.tidy();
    trace_critical_path();
    chosen_score_ = std::numeric_limits<Tick>::max();
    ties_ = refused_ = 0;
    ticks_.changeovers.empty() ? offer_moves<false>() : offer_moves<true>();
    if (ties_ + refused_ == 0) break;
    make(ties_ ? chosen_ : fallback_);
    if (graph_.makespan <= record_) {
      record_ = graph_.makespan;
      graph_.save(best);
    }
  }
  graph_.load(best);
  graph_.tidy();
  graph_.save(best);
  // Between equal makespans, less machine time leaves more room to improve.
  best.goals = {.value = ticks_.origin + record_ / ticks_.per_unit};
  for (const int option : best.options) best.goals.flow += ticks_.options[option].cost;
  return best;
}

}  // namespace forestep::jobshop
