#pragma once

#include "core/jobshop/search/annealing/moves/move.hpp"

namespace forestep::jobshop {

// Chooses among the moves that suit a shop, and learns which of them pay there. A move pays by how
// much its kept attempts change the cost, for the work that all its attempts take.
class Selector {
 public:
  Selector(const Shop& shop, const Previous& previous);

  // Proposes one move, and keeps it if it stays within the attempt's limit.
  bool try_move(Attempt& attempt, double temperature);

  // Shifts the chances towards what has paid lately.
  void learn();

 private:
  struct Record {
    const Move* move;
    double share;  // The first chance.
    double chance = 0, reward = 0, work = 0;
  };

  std::vector<Record> records_;
  std::array<std::uint8_t, 256> wheel_{};  // Each move has as many slots as its chance deserves.
};

}  // namespace forestep::jobshop
