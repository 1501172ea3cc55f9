#pragma once

#include <map>
#include <string_view>

#include "core/jobshop/search/annealing/timeline.hpp"

namespace forestep::jobshop {

// What a move works with.
struct Attempt {
  Timeline& line;
  Random random{0};
  double unit = 0;    // One mean duration of delay, at the usual price.
  double margin = 0;  // By how much an estimate may be wrong.
  double limit = 0;   // What this move may add to the cost.

  bool promising(double estimate) const { return estimate < limit + margin; }

  // More often one that a charge waits for.
  int pick_operation() {
    const std::vector<int>& among =
        line.critical.empty() || random.chance(0.3) ? line.queued : line.critical;
    return among[random.below(among.size())];
  }

  // Another option if there is one, more often a short one.
  int pick_option(int op);
  // The operation's option on `machine`, with its present worker if possible; or -1.
  int option_on(int op, int machine);

  // When `op` could start directly after the node `before`.
  double start_after(int op, int before) const {
    return std::max(line.arrival(op), line[before].end);
  }
};

// One kind of change. `propose` makes it with `Timeline::move`, and returns whether it did. The
// annealer then keeps it or takes it back, so a move need not know the shop's rules or its goals.
// A `const Move` at the top level of any file in this folder adds itself to `Move::all`.
class Move {
 public:
  using Share = double (*)(const Shop&, const Previous&);
  using Propose = bool (*)(Attempt&);

  Move(std::string_view name, Share share, Propose propose);
  Move(const Move&) = delete;

  // Sorted by name, so that the order in which files are linked cannot change a seeded run.
  static const std::map<std::string_view, const Move*>& all() { return registry(); }

  const Share share;  // How often it is tried at first; 0 is never.
  const Propose propose;

 private:
  static std::map<std::string_view, const Move*>& registry();
};

}  // namespace forestep::jobshop
