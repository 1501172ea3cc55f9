#include "core/jobshop/search/annealing/moves/move.hpp"

namespace forestep::jobshop {

Move::Move(std::string_view name, Share share, Propose propose) : share(share), propose(propose) {
  registry()[name] = this;
}

std::map<std::string_view, const Move*>& Move::registry() {
  static std::map<std::string_view, const Move*> moves;
  return moves;
}

int Attempt::pick_option(int op) {
  const Shop& shop = line.shop;
  const int first = shop.first_option[line[op].operation];
  const int others = shop.first_option[line[op].operation + 1] - first - 1;
  if (others == 0) return first;
  int best = -1;
  for (int draws = 1 + random.below(1 + std::min(others / 2, 12)); draws > 0; --draws) {
    int option = first + random.below(others);
    option += option >= line[op].option;
    if (best < 0 || shop.option_duration[option] < shop.option_duration[best]) best = option;
  }
  return best;
}

int Attempt::option_on(int op, int machine) {
  const Shop& shop = line.shop;
  const int operation = line[op].operation;
  if (!shop.has_workers) return shop.option(operation, machine);
  int best = -1;
  double least = kNever;
  for (int at = shop.first_option[operation]; at < shop.first_option[operation + 1]; ++at) {
    if (shop.option_machine[at] != machine) continue;
    const bool same = shop.option_worker[at] == shop.option_worker[line[op].option];
    const double duration = shop.option_duration[at] * (same ? 1 : 1 + 0.2 * random.uniform());
    if (duration < least) least = duration, best = at;
  }
  return best;
}

}  // namespace forestep::jobshop
