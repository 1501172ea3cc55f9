#pragma once

#include "core/jobshop/search/annealing/timeline.hpp"

namespace forestep::jobshop {

// What a move works with.
struct Trial {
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
struct Move {
  double (*share)(const Shop&, const Previous&);  // How often it is tried at first; 0 is never.
  bool (*propose)(Trial&);
};

// Each has a file. To add one, name it here and in the list in selector.cpp.
extern const Move kSlide, kReassign, kExchange, kShiftOrder, kPutBack;
extern const Move kShiftBlock, kSwapBlocks, kTransferBlock, kShortcut;

inline bool is_flexible(const Shop& shop) {
  return std::ssize(shop.option_machine) > shop.operations();
}

}  // namespace forestep::jobshop
