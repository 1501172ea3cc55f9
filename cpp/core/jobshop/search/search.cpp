#include "core/jobshop/search/search.hpp"

#include <cmath>
#include <memory>

#include "core/jobshop/bounds/bounds.hpp"
#include "core/jobshop/bounds/tardiness.hpp"
#include "core/jobshop/dispatch/rules.hpp"
#include "core/jobshop/frontier.hpp"
#include "core/jobshop/search/aims.hpp"
#include "core/jobshop/search/annealing/windows.hpp"
#include "core/jobshop/search/elite.hpp"
#include "core/jobshop/search/starts/beam.hpp"
#include "core/jobshop/search/starts/builder.hpp"
#include "core/jobshop/search/starts/targets.hpp"
#include "core/jobshop/search/tabu/tabu.hpp"
#include "core/tasks.hpp"

namespace forestep::jobshop {
namespace {

// A counted budget is split the same way on every computer, however many threads share the lanes.
constexpr int kCountedLanes = 4;
constexpr double kTabuThrift = 0.5;
constexpr double kTopPrice = 1.5;
// No tabu search relieves the bottleneck there, so the annealer must be paid to do it.
constexpr double kTopPriceWithWorkers = 4;
// A run takes this many times the geometric mean of the iterations and the operations.
constexpr double kTabuRun = 0.5;
constexpr double kAnnealingRun = 2;
constexpr double kEliteSize = 0.7;  // Over the square root of the number of runs.
// As shares of the usual heat.
constexpr double kHeatAfterRelinking = 0.7;
constexpr double kLastHeat = 0.1;

constexpr double kLargeShop = 600;  // In operations.
// The shares of the budget for its starts, and of its annealing for the windows.
constexpr double kBeamShare = 0.1;
constexpr double kBuilderShare = 0.06;
constexpr double kTargetShare = 0.1;
constexpr double kWindowShare = 0.88;

// The goals after the objective, each with the share of the budget that is kept for it.
constexpr std::pair<Goal, double> kLesserGoals[]{{Goal::rush, 0.05},
                                                 {Goal::moves, 0.05},
                                                 {Goal::changeover, 0.04},
                                                 {Goal::makespan, 0.015},
                                                 {Goal::flow, 0.005}};

// An engine per lane, made by the lane's own thread when it is first needed.
template <class Engine>
class PerLane {
 public:
  explicit PerLane(int lanes) : engines_(lanes) {}

  template <class... Arguments>
  Engine& operator()(int lane, const Arguments&... arguments) {
    if (!engines_[lane]) engines_[lane] = std::make_unique<Engine>(arguments...);
    return *engines_[lane];
  }

 private:
  std::vector<std::unique_ptr<Engine>> engines_;
};

class Search {
 public:
  Search(const Shop& shop, const Previous& previous, const Budget& budget, std::uint64_t seed,
         int threads)
      : shop_(shop),
        previous_(previous),
        judge_(shop, previous),
        budget_(budget),
        bounds_(lower_bounds(shop)),
        lanes_(budget.counted() ? kCountedLanes : static_cast<int>(usable_threads(threads))),
        threads_(threads),
        random_(seed),
        builders_(lanes_),
        annealers_(lanes_) {
    // Machines that are free at the bound's prices are still not to be wasted. A few bottlenecks
    // among many machines are so dear there that no move could afford their slower options.
    const bool manned = shop.has_workers && shop.objective == Objective::makespan;
    for (double& price : bounds_.prices)
      price = std::min(price + 0.2 * (1 - price), manned ? kTopPriceWithWorkers : kTopPrice);
  }

  SearchResult run();

 private:
  void start_from_previous();
  void start_from_rules();
  void start_large_shop();
  void raise_tardiness_bound();
  void pursue_objective(const Budget& budget);
  void pursue_lesser_goals();
  void shorten_makespan(const Budget& budget);
  void anneal(const Budget& budget);
  void refine(Goal goal, double heat, const Budget& budget);

  Builder& builder(int lane) { return builders_(lane, judge_, bounds_.prices); }
  Annealer& annealer(int lane) { return annealers_(lane, judge_, bounds_.prices); }
  void offer(Solution solution) {
    if (solution < best_) best_ = std::move(solution);
  }
  bool is_open(Goal goal) const {
    return !is_met(goal, best_.goals, bounds_.least) && !budget_.expired();
  }
  bool exists(Goal goal) const;
  bool uses_tabu() const {
    return shop_.objective == Objective::makespan && TickShop::suits(shop_) &&
           !previous_.is_priced();
  }
  Plan best_plan() const { return earliest_plan(shop_, best_.sequence, best_.options); }
  // What a round of the relaxation takes, in iterations.
  double relaxation_cost() const {
    return 2 + 2.0 * static_cast<double>(shop_.option_machine.size()) / shop_.operations();
  }
  template <class Work>
  std::vector<Solution> on_each_lane(const Work& work) {
    std::vector<Solution> found(lanes_);
    const std::uint64_t seed = random_.next();
    each_task(lanes_, threads_, [&](int lane) { found[lane] = work(lane, Random(seed + lane)); });
    return found;
  }
  double effort(const Budget& budget) const;
  Budget next_stage(double share, double most_iterations = kNever);
  EliteSearch plan_elite(double runs, int least_rounds, double breadth);

  const Shop& shop_;
  const Previous& previous_;
  const Judge judge_;
  const Budget& budget_;
  Bounds bounds_;
  int lanes_, threads_;
  double spent_ = 0;  // The share of a counted budget that stages have been given.
  Random random_;
  PerLane<Builder> builders_;
  PerLane<Annealer> annealers_;
  Solution best_;
};

// About how many iterations a budget holds, for all lanes together.
double Search::effort(const Budget& budget) const {
  if (budget.counted()) return budget.iterations();
  return std::max(0.0, budget.seconds_left()) * lanes_ / (1e-6 + 1.2e-8 * shop_.operations());
}

// A share of what is left of the budget, but not much more than `most_iterations`.
Budget Search::next_stage(double share, double most_iterations) {
  const double from = budget_.counted() ? spent_ : std::min(budget_.spent(0), 1.0);
  const double left = effort(budget_.part(from, 1));
  spent_ = from + (1 - from) * std::min(share, most_iterations / (left + 1));
  return budget_.part(from, spent_);
}

void Search::start_from_previous() {
  Solution patient = builder(0).extend(0, random_);
  offer(patient);
  // Filling gaps may have reordered the old work, so its very own sequence is tried too.
  std::vector<double> keys = previous_.start;
  for (int op = 0; op < shop_.operations(); ++op)
    keys[op] = previous_.machine[op] < 0 ? kNever : keys[op];
  patient.sequence = sequence_by(shop_, std::move(keys));
  offer(judged(judge_, std::move(patient)));
  offer(builder(0).extend(1, random_));
}

// The most promising rules come first, since a large shop may leave no time for the others.
void Search::start_from_rules() {
  std::vector<std::pair<Rule, RuleSettings>> rules{
      {Rule::atc, {}}, {Rule::mwkr, {}}, {Rule::edd, {}}, {Rule::spt, {}}, {Rule::fifo, {}}};
  if (shop_.objective == Objective::makespan) {
    std::swap(rules[0], rules[1]);
  } else {
    rules.insert(rules.begin() + 1,
                 {{Rule::atc, {.lookahead = 4, .lead = 2.5}}, {Rule::atc, {.lookahead = 16}}});
  }
  std::vector<Solution> found(rules.size());
  const Budget part = budget_.part(0, 0.5);
  const int threads = shop_.operations() < 1000 ? 1 : threads_;
  each_task(static_cast<int>(rules.size()), threads, [&](int at) {
    if (at > 0 && part.expired()) return;
    found[at] = to_solution(
        judge_, honour_pins(shop_, dispatch_by_rule(shop_, rules[at].first, rules[at].second)));
  });
  for (Solution& solution : found) offer(std::move(solution));
  // The rules do not put deadlines first, and the builder often does.
  for (int built = 0; built < 8 && is_open(Goal::promises); ++built)
    offer(builder(0).build(random_));
}

// Local moves cannot make up for a poor start there, and no one way to start suits every shop.
void Search::start_large_shop() {
  if (suits_beam(shop_))
    return offer(plan_by_beam(judge_, bounds_.least.value, next_stage(kBeamShare)));
  if (uses_tabu() && !shop_.is_flexible()) return;
  const Budget stage = next_stage(kBuilderShare);
  for (Solution& solution : on_each_lane([&](int lane, Random random) {
         return builder(lane).tune(stage.part(0, 1, lanes_), random);
       }))
    offer(std::move(solution));
  if (shop_.objective == Objective::tardiness &&
      kTargetShare * effort(budget_) > 150 * relaxation_cost() * lanes_)
    offer(
        plan_to_targets(judge_, best_plan(), next_stage(kTargetShare), lanes_, threads_, random_));
}

void Search::raise_tardiness_bound() {
  const double rounds = std::min(0.02 * effort(budget_) / lanes_ / relaxation_cost(), 100.0);
  if (rounds < 10) return;
  const auto expired = [&] { return budget_.expired(); };
  bounds_.least.value =
      std::max(bounds_.least.value,
               tardiness_bound(shop_, best_plan(), static_cast<int>(rounds), expired).value);
}

// The elite grows with the number of `runs` that the budget allows. Each founder is the best of
// some built solutions; the best solution so far competes for the first place, or in a replan for
// all.
EliteSearch Search::plan_elite(double runs, int least_rounds, double breadth) {
  EliteSearch elite;
  elite.rounds = static_cast<int>(std::clamp<double>(runs / lanes_, least_rounds, 1e9));
  elite.size = runs < 16 ? 1 : static_cast<int>(std::clamp(breadth * std::sqrt(runs), 2.0, 30.0));
  elite.lanes = lanes_;
  elite.threads = threads_;
  elite.bound = bounds_.least;
  elite.found = [this, alone = elite.size == 1](int founder, int lane, const Budget& budget,
                                                Random& random) {
    Solution chosen = founder == 0 || alone || !previous_.empty() ? best_ : Solution{};
    for (int built = 0;
         built < 200 && !chosen.goals.reaches(bounds_.least) && budget.spent(10.0 * built) < 1;
         ++built) {
      const bool afresh = previous_.empty() || (!previous_.matters && random.chance(0.5));
      Solution next =
          afresh ? builder(lane).build(random) : builder(lane).extend(random.uniform(), random);
      if (next < chosen) chosen = std::move(next);
    }
    return chosen.sequence.empty() ? best_ : chosen;
  };
  return elite;
}

void Search::shorten_makespan(const Budget& budget) {
  const TickShop ticks(shop_, bounds_.prices);
  PerLane<Tabu> tabus(lanes_);
  const double iterations = effort(budget), size = shop_.operations();
  const double length = std::max(kTabuRun * std::sqrt(std::min(iterations, 1e9) * size), 10 * size);
  EliteSearch elite = plan_elite(iterations / length, 8, kEliteSize);
  // The tabu search does not see closed periods, so its makespans say nothing about the bound.
  if (!shop_.calendars.empty()) elite.bound.value = 0;
  elite.improve = [&](const Solution& start, bool, int lane, const Budget& part, Random& random) {
    return tabus(lane, ticks).improve(start, kTabuThrift, elite.bound.value, part, random);
  };
  offer(judged(judge_, elite.run(shop_, budget, random_)));
}

void Search::anneal(const Budget& budget) {
  const double iterations = effort(budget), size = shop_.operations();
  Aim aim = aim_for(Goal::objective, judge_, best_, bounds_.least);
  // A run of few moves per operation could not repair what much heat would break.
  aim.heat *= std::min(1.0, std::sqrt(iterations / lanes_ / 10'000));
  if (WindowSearch::suits(shop_)) {
    std::vector<Annealer*> annealers;
    for (int lane = 0; lane < lanes_; ++lane) annealers.push_back(&annealer(lane));
    Timeline whole(shop_, previous_, bounds_.prices);
    offer(WindowSearch{annealers, threads_}.improve(judge_, whole, best_, aim,
                                                    budget.part(0, kWindowShare), random_));
    // Windows cannot carry work far, nor see all that it does to the rest.
    if (is_open(Goal::objective)) refine(Goal::objective, kLastHeat, budget.part(kWindowShare, 1));
    return;
  }
  // With changeovers, or with orders of one step, good plans are made of good stretches. In a small
  // shop, splicing many solutions with a short and cool run for each then beats a few long runs.
  const double root = std::sqrt(std::min(iterations, 1e9) * size),
               usual = std::max(kAnnealingRun * root, 100 * size);
  const bool by_stretches = !shop_.changeovers.empty() || shop_.orders() > 0.6 * size;
  const double length = by_stretches ? std::clamp(size * size / 10, 0.03 * usual, usual) : usual;
  const double patience = length / usual;
  // A tiny shop needs no long runs, but many different ones.
  const bool tiny = size < 50;
  EliteSearch elite =
      plan_elite(iterations / (tiny ? std::min(length, 2 * size * size + 100) : length), 1,
                 0.15 + 0.55 * patience);
  const int doublings = std::max(heat_doublings(shop_), 3 * tiny);
  elite.splicing = by_stretches ? 1 - 0.3 * patience : 0.4;
  elite.batch = static_cast<int>(
      std::clamp(1e5 / (length * size), 1.0, 1 + std::min(5.0, elite.rounds / 50.0)));
  elite.rounds = elite.size == 1 ? 1 : elite.rounds / elite.batch;
  elite.improve = [&](const Solution& start, bool relinked, int lane, const Budget& part,
                      Random& random) {
    Aim own = aim;
    own.heat *= relinked ? kHeatAfterRelinking * (0.25 + 0.75 * patience) : 1;
    if (elite.size > 1 && doublings > 0) own.heat *= 1 << random.below(doublings + 1);
    // Much heat moves everything, and not all of it finds its way back.
    if (previous_.is_priced()) own.heat /= 1 << random.below(4);
    own.softens = (shop_.has_pins || shop_.has_deadlines) && elite.size > 1 && random.chance(0.5);
    return annealer(lane).improve(start, own, part, random);
  };
  offer(elite.run(shop_, budget, random_));
}

// One run from the best solution on every lane, at `heat` times the goal's usual one.
void Search::refine(Goal goal, double heat, const Budget& budget) {
  Aim aim = aim_for(goal, judge_, best_, bounds_.least);
  aim.heat *= heat * std::min(1.0, std::sqrt(effort(budget) / lanes_ / 10'000));
  // A repair, at a high price for every move, often does all that can be done.
  if (goal == Goal::objective && previous_.matters) aim.unrest = 0.5;
  std::vector<Solution> found = on_each_lane([&](int lane, Random random) {
    return annealer(lane).improve(best_, aim, budget.part(0, 1, lanes_), random);
  });
  // Moves were paid for out of the objective. The goals after it may ask for more of them.
  if (goal > Goal::objective && previous_.is_priced()) {
    const auto unpriced = [&](Solution& solution) {
      solution.goals.value =
          shop_.value(earliest_plan(shop_, solution.sequence, solution.options).end);
    };
    unpriced(best_);
    for (Solution& solution : found)
      unpriced(solution), solution.goals.value = std::max(solution.goals.value, best_.goals.value);
  }
  for (Solution& solution : found) offer(std::move(solution));
}

void Search::pursue_objective(const Budget& budget) {
  const double tabu_share = !uses_tabu() ? 0 : shop_.calendars.empty() ? 1 : 0.5;
  if (tabu_share > 0) shorten_makespan(budget.part(0, tabu_share));
  if (tabu_share < 1 && is_open(Goal::objective)) anneal(budget.part(tabu_share, 1));
}

bool Search::exists(Goal goal) const {
  return goal == Goal::rush    ? std::ranges::count(shop_.rush, 1) > 0
         : goal == Goal::moves ? previous_.matters
         : goal == Goal::changeover
             ? !shop_.changeovers.empty()
             : goal != Goal::makespan || shop_.objective != Objective::makespan;
}

// They share all that the objective has left, but a small shop does not need that long.
void Search::pursue_lesser_goals() {
  double shares = 0;
  for (const auto& [goal, share] : kLesserGoals) shares += exists(goal) ? share : 0;
  for (const auto& [goal, share] : kLesserGoals) {
    if (!exists(goal)) continue;
    if (is_open(goal))
      refine(goal, 1,
             next_stage(
                 std::min(1.0, share / shares),
                 40'000 * share * (20 + (goal == Goal::flow ? 0 : shop_.operations())) * lanes_));
    shares -= share;
  }
}

SearchResult Search::run() {
  const double enough = (20'000 + 100.0 * shop_.operations()) * lanes_;
  if (!previous_.empty()) start_from_previous();
  if (previous_.matters && is_open(Goal::promises))
    refine(Goal::promises, 0.2, next_stage(0.1, enough));
  if (previous_.matters && is_open(Goal::objective))
    refine(Goal::objective, 0.15, next_stage(0.15, enough));
  if (best_.sequence.empty() || !best_.goals.reaches(bounds_.least)) start_from_rules();
  if (shop_.operations() >= kLargeShop && !previous_.is_priced() && is_open(Goal::objective))
    start_large_shop();
  if (shop_.objective == Objective::tardiness && is_open(Goal::objective)) raise_tardiness_bound();
  for (double share = 0.02; share < 0.2 && is_open(Goal::promises); share *= 2.5)
    refine(Goal::promises, 1, next_stage(share, 40 * share * enough));

  if (is_open(Goal::objective)) {
    double kept = 0;
    for (const auto& [goal, share] : kLesserGoals) kept += exists(goal) ? share : 0;
    const double began = spent_;
    pursue_objective(next_stage(1 - std::min(kept, 30 * kept * enough / (1 + effort(budget_)))));
    // A stage that ends at its bound has not used its iterations.
    if (!is_open(Goal::objective)) spent_ = began;
  }
  pursue_lesser_goals();
  return {best_plan(), bounds_.least.value};
}

}  // namespace

SearchResult search(const Shop& shop, const Previous& previous, const Budget& budget,
                    std::uint64_t seed, int threads) {
  return Search(shop, previous, budget, seed, threads).run();
}

}  // namespace forestep::jobshop
