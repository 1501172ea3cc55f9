#pragma once

#include "core/jobshop/search/budget.hpp"
#include "core/jobshop/search/tabu/graph.hpp"

namespace forestep::jobshop {

// Tabu search for the makespan. Each iteration takes one critical path, and estimates from heads
// and tails, in constant time each, the moves within its blocks and onto other machines.
class Tabu {
 public:
  explicit Tabu(const TickShop& ticks);

  // The best solution met on the way from `start`, until the budget ends or `bound` is reached.
  // `thrift` is how much a move is charged for the priced machine time that it adds.
  Solution improve(const Solution& start, double thrift, double bound, const Budget& budget,
                   Random random);

 private:
  struct Move {
    int node = 0, option = 0, before_slot = 0;
  };

  void trace_critical_path();
  template <bool kChangeovers>
  void offer_moves();
  template <bool kChangeovers>
  void offer_other_machines(int node);
  template <bool kChangeovers, int kWay>
  void offer_slides(int from_slot, int last_slot);
  template <int kWay>
  void offer_slides_to_end(int first_slot, int last_slot);
  void offer(Move move, Tick estimate, Tick score);
  bool is_tabu(const Move& move) const;
  void make(const Move& move);
  std::size_t arc(int before, int after) const;

  const TickShop& ticks_;
  Graph graph_;
  Random random_{0};
  std::vector<int> path_, cursor_;
  // The iteration at which each stops being tabu; a node, for any change of machine.
  std::vector<int> option_free_at_, node_free_at_, arc_free_at_;
  int iteration_ = 0;
  float thrift_ = 0;
  Tick record_ = 0;
  Move chosen_, fallback_;
  Tick chosen_score_ = 0;
  int ties_ = 0, refused_ = 0;
};

}  // namespace forestep::jobshop
