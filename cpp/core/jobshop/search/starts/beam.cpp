#include "core/jobshop/search/starts/beam.hpp"

#include <utility>

#include "core/jobshop/bounds/bounds.hpp"

namespace forestep::jobshop {
namespace {

// A machine or an order counts as wasteful from this many mean durations below the bound.
constexpr double kConcern = 8;
constexpr double kTrialWidth = 50;
constexpr double kPassCost = 15;      // Of one play, in iterations of the budget.
constexpr double kMostNumbers = 2e7;  // Of all plays in the beam together.

// The shop at one moment of a play.
struct Play {
  struct Event {
    double time;
    int order, machine;  // Either may be -1.

    bool operator<(const Event& other) const {
      return std::pair(time, order) > std::pair(other.time, other.order);
    }
  };

  double now = 0, waste = 0;
  int started = 0;
  std::vector<Event> events;       // A heap.
  std::vector<double> free, load;  // By machine: its last end, and its work not yet started.
  std::vector<double> ready;       // By order.
  std::vector<int> next;           // By order: its next operation.
  std::vector<int> first, behind;  // The queues: by machine, and by order. Most work left is first.
  std::vector<int> calling;        // Machines that may be able to start something now.
  std::vector<std::uint8_t> choices;  // Wherever there was one: whether the second order was taken.
};

class Beam {
 public:
  Beam(const Shop& shop, double bound)
      : shop_(shop),
        work_left_(least_tails(shop)),
        level_(bound - kConcern * mean_shortest_duration(shop)) {
    for (int op = 0; op < shop.operations(); ++op) work_left_[op] += shop.option_duration[op];
    opening_.free = shop.ready;
    opening_.load.resize(shop.machines());
    opening_.ready = shop.release;
    opening_.next.assign(shop.first_operation.begin(), shop.first_operation.end() - 1);
    opening_.first.assign(shop.machines(), -1);
    opening_.behind.resize(shop.orders());
    for (int op = 0; op < shop.operations(); ++op)
      opening_.load[shop.option_machine[op]] += shop.option_duration[op];
    for (int order = 0; order < shop.orders(); ++order)
      opening_.events.push_back({shop.release[order], order, -1});
    for (int machine = 0; machine < shop.machines(); ++machine)
      opening_.events.push_back({shop.ready[machine], -1, machine});
    std::make_heap(opening_.events.begin(), opening_.events.end());
  }

  // The operations in the order in which the best play starts them; none if the time ran out.
  std::vector<std::int32_t> run(std::size_t width, const Budget& budget) {
    std::vector<Play> plays(4 * width, opening_);
    const int slice = std::max(8, (shop_.orders() + shop_.machines()) / 16);
    std::size_t count = 1;
    for (int until = 0; until < shop_.operations();) {
      if (budget.expired()) return {};
      until = std::min(until + slice, shop_.operations());
      for (std::size_t at = 0; at < count; ++at) {
        // The best plays come first, so they are the ones that still find room to branch.
        while (advance(plays[at], until, nullptr)) {
          if (count < plays.size()) choose(plays[count++] = plays[at], true, nullptr);
          choose(plays[at], false, nullptr);
        }
        plays[at].waste = waste(plays[at]);
      }
      std::stable_sort(plays.begin(), plays.begin() + count,
                       [](const Play& one, const Play& other) { return one.waste < other.waste; });
      count = std::min(count, width);
    }
    const auto makespan = [](const Play& play) { return std::ranges::max(play.free); };
    const Play& best =
        *std::ranges::min_element(plays.begin(), plays.begin() + count, {}, makespan);
    std::vector<std::int32_t> sequence;
    Play again = opening_;
    while (advance(again, shop_.operations(), &sequence))
      choose(again, best.choices[again.choices.size()], &sequence);
    return sequence;
  }

 private:
  // Plays on until so many operations have started, or until there is a choice, and then says so.
  bool advance(Play& play, int until, std::vector<std::int32_t>* sequence) const {
    while (play.started < until) {
      if (play.calling.empty()) {
        take_events(play);
        continue;
      }
      const int machine = play.calling.back(), order = play.first[machine];
      if (order < 0 || play.free[machine] > play.now) {
        play.calling.pop_back();
      } else if (play.behind[order] >= 0) {
        return true;
      } else {
        start(play, play.first[machine], sequence);
      }
    }
    return false;
  }

  void take_events(Play& play) const {
    play.now = play.events.front().time;
    while (!play.events.empty() && play.events.front().time <= play.now) {
      std::pop_heap(play.events.begin(), play.events.end());
      const auto [time, order, freed] = play.events.back();
      play.events.pop_back();
      if (freed >= 0) play.calling.push_back(freed);
      if (order < 0 || play.next[order] == shop_.first_operation[order + 1]) continue;
      const int op = play.next[order];
      int* link = &play.first[shop_.option_machine[op]];
      while (*link >= 0 && work_left_[play.next[*link]] >= work_left_[op])
        link = &play.behind[*link];
      play.behind[order] = std::exchange(*link, order);
      play.calling.push_back(shop_.option_machine[op]);
    }
  }

  void choose(Play& play, bool second, std::vector<std::int32_t>* sequence) const {
    int& first = play.first[play.calling.back()];
    play.choices.push_back(second);
    start(play, second ? play.behind[first] : first, sequence);
  }

  // Starts the order that `link` points to, and takes it out of its queue.
  void start(Play& play, int& link, std::vector<std::int32_t>* sequence) const {
    const int order = std::exchange(link, play.behind[link]);
    const int op = play.next[order]++, machine = shop_.option_machine[op];
    play.free[machine] = play.ready[order] = play.now + shop_.option_duration[op];
    play.load[machine] -= shop_.option_duration[op];
    play.events.push_back({play.free[machine], order, machine});
    std::push_heap(play.events.begin(), play.events.end());
    ++play.started;
    if (sequence) sequence->push_back(op);
  }

  // By how much machines and orders would overshoot if none ever waited again, squared.
  double waste(const Play& play) const {
    double total = 0;
    const auto add = [&](double free, double work) {
      const double over =
          std::max(0.0, (work > 0 ? std::max(free, play.now) + work : free) - level_);
      total += over * over;
    };
    for (int machine = 0; machine < shop_.machines(); ++machine)
      add(play.free[machine], play.load[machine]);
    for (int order = 0; order < shop_.orders(); ++order) {
      const int op = play.next[order];
      if (op == shop_.first_operation[order + 1]) {
        add(play.ready[order], 0);
      } else {
        add(std::max(play.ready[order], play.free[shop_.option_machine[op]]), work_left_[op]);
      }
    }
    return total;
  }

  const Shop& shop_;
  std::vector<double> work_left_;  // By operation, its own included.
  double level_;
  Play opening_;
};

}  // namespace

bool suits_beam(const Shop& shop) {
  return shop.objective == Objective::makespan && shop.is_plain() && shop.has_plain_orders() &&
         !shop.is_flexible() && shop.operations() >= 1000 && shop.orders() <= 2 * shop.machines();
}

Solution plan_by_beam(const Judge& judge, double bound, const Budget& budget) {
  const Shop& shop = judge.shop;
  Beam beam(shop, bound);
  Solution best, next{{}, {shop.first_option.begin(), shop.first_option.end() - 1}};
  const double widest =
      kMostNumbers / (16 * (shop.orders() + shop.machines()) + shop.operations() / 4);
  double spent = 0, first_gap = 0;
  for (double width = 2; width <= widest && Goals::exceeds(best.goals.value, bound); width *= 3) {
    // A pass takes about twice as long as all before it, and is of no use unless it ends.
    if (budget.spent(spent) > 0.33) break;
    next.sequence = beam.run(static_cast<std::size_t>(width), budget);
    if (next.sequence.empty()) break;
    best = std::min(best, judged(judge, next));
    // Where width does not close the gap, the shop has no plan without waste to be found.
    const double gap = best.goals.value - bound;
    if (spent == 0) first_gap = gap;
    if (width > kTrialWidth && gap > 0.7 * first_gap) break;
    spent += 3 * kPassCost * width;
  }
  return best;
}

}  // namespace forestep::jobshop
