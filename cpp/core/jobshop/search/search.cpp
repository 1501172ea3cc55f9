#include "core/jobshop/search/search.hpp"

#include <cmath>
#include <memory>

#include "core/jobshop/bounds/bounds.hpp"
#include "core/jobshop/dispatch/rules.hpp"
#include "core/jobshop/search/annealing/annealer.hpp"
#include "core/jobshop/search/elite.hpp"
#include "core/jobshop/search/starts/builder.hpp"
#include "core/jobshop/search/tabu/tabu.hpp"
#include "core/tasks.hpp"

namespace forestep::jobshop {
namespace {

// A counted budget is split the same way on every computer, however many threads share the lanes.
constexpr int kCountedLanes = 4;
constexpr double kThrift = 0.5, kTopPrice = 1.5;
constexpr double kHeat = 0.65, kHeatAfterRelinking = 0.45;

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
        budget_(budget),
        bounds_(lower_bounds(shop)),
        lanes_(budget.counted() ? kCountedLanes : static_cast<int>(usable_threads(threads))),
        threads_(threads),
        random_(seed),
        builders_(lanes_),
        annealers_(lanes_) {
    // Machines that are free at the bound's prices are still not to be wasted. A few bottlenecks
    // among many machines are so dear there that no move could afford their slower options.
    for (double& price : bounds_.prices) price = std::min(price + 0.2 * (1 - price), kTopPrice);
  }

  SearchResult run();

 private:
  void start_from_previous();
  void start_from_rules();
  void shorten_makespan(const Budget& budget);
  void anneal(const Budget& budget, double unrest);
  void refine(const Solution& start, const Annealer::Settings& settings, const Budget& budget);

  Builder& builder(int lane) { return builders_(lane, shop_, bounds_.prices); }
  Annealer& annealer(int lane) { return annealers_(lane, shop_, previous_); }
  void offer(const Solution& solution);
  double effort(const Budget& budget) const;
  EliteSearch plan_elite(double runs, int least_rounds);

  const Shop& shop_;
  const Previous& previous_;
  const Budget& budget_;
  Bounds bounds_;
  int lanes_, threads_;
  Random random_;
  PerLane<Builder> builders_;
  PerLane<Annealer> annealers_;
  Solution best_;
};

// Whatever made a solution, it competes by its exact value and its unrest.
void Search::offer(const Solution& solution) {
  Solution scored = annealer(0).score(solution);
  if (best_.sequence.empty() || scored < best_) best_ = std::move(scored);
}

// About how many iterations a budget holds, for all lanes together.
double Search::effort(const Budget& budget) const {
  if (budget.counted()) return budget.iterations();
  return std::max(0.0, budget.seconds_left()) * lanes_ / (1e-6 + 1.2e-8 * shop_.operations());
}

void Search::start_from_previous() {
  Solution patient = builder(0).extend(previous_, 0, random_);
  offer(patient);
  // Filling gaps may have reordered the old work, so its very own sequence is tried too.
  std::vector<double> keys = previous_.start;
  for (int op = 0; op < shop_.operations(); ++op)
    keys[op] = previous_.machine[op] < 0 ? kNever : keys[op];
  patient.sequence = sequence_by(shop_, std::move(keys));
  offer(patient);
  offer(builder(0).extend(previous_, 1, random_));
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
  std::vector<Plan> plans(rules.size());
  std::vector<double> values(rules.size(), kNever);
  const Budget part = budget_.part(0, 0.5);
  const int threads = shop_.operations() < 1000 ? 1 : threads_;
  each_task(static_cast<int>(rules.size()), threads, [&](int at) {
    if (at > 0 && part.expired()) return;
    plans[at] = dispatch_by_rule(shop_, rules[at].first, rules[at].second);
    values[at] = shop_.value(plans[at].end);
  });
  offer(to_solution(shop_, plans[std::min_element(values.begin(), values.end()) - values.begin()]));
}

// The elite grows with the number of `runs` that the budget allows. Each founder is the best of
// some built solutions; the best solution so far competes for the first place, or in a replan for
// all.
EliteSearch Search::plan_elite(double runs, int least_rounds) {
  EliteSearch elite;
  elite.rounds = static_cast<int>(std::clamp<double>(runs / lanes_, least_rounds, 1e9));
  elite.size = runs < 16 ? 1 : static_cast<int>(std::min(0.7 * std::sqrt(runs), 30.0));
  elite.lanes = lanes_;
  elite.threads = threads_;
  elite.bound = bounds_.value;
  elite.found = [this, alone = elite.size == 1](int founder, int lane, const Budget& budget,
                                                Random& random) {
    Solution chosen = founder == 0 || alone || !previous_.empty() ? best_ : Solution{};
    for (int built = 0;
         built < 200 && !chosen.reaches(bounds_.value) && budget.spent(10.0 * built) < 1; ++built) {
      const bool afresh = previous_.empty() || (!previous_.matters && random.chance(0.5));
      Solution next = afresh ? builder(lane).build(random)
                             : builder(lane).extend(previous_, random.uniform(), random);
      if (next.value < chosen.value) chosen = std::move(next);
    }
    return chosen.sequence.empty() ? best_ : chosen;
  };
  return elite;
}

void Search::shorten_makespan(const Budget& budget) {
  const TickShop ticks(shop_, bounds_.prices);
  PerLane<Tabu> tabus(lanes_);
  const double iterations = effort(budget), size = shop_.operations();
  const double length = std::max(0.5 * std::sqrt(std::min(iterations, 1e9) * size), 10 * size);
  EliteSearch elite = plan_elite(iterations / length, 8);
  // The tabu search does not see closed periods, so its makespans say nothing about the bound.
  if (!shop_.calendars.empty()) elite.bound = 0;
  elite.improve = [&](const Solution& start, bool, int lane, const Budget& part, Random& random) {
    return tabus(lane, ticks).improve(start, kThrift, elite.bound, part, random);
  };
  offer(elite.run(shop_, budget, random_));
}

void Search::anneal(const Budget& budget, double unrest) {
  const double iterations = effort(budget), size = shop_.operations();
  const double length = std::max(2 * std::sqrt(std::min(iterations, 1e9) * size), 100 * size);
  EliteSearch elite = plan_elite(iterations / length, 1);
  if (elite.size == 1) elite.rounds = 1;
  // A run of few moves per operation could not repair what much heat would break.
  const double caution = std::min(1.0, std::sqrt(iterations / lanes_ / 10'000));
  elite.improve = [&](const Solution& start, bool relinked, int lane, const Budget& part,
                      Random& random) {
    const double heat = caution * (relinked ? kHeatAfterRelinking : kHeat);
    return annealer(lane).improve(start, {heat, unrest, bounds_.value}, part, random);
  };
  offer(elite.run(shop_, budget, random_));
}

// One run from `start` on every lane.
void Search::refine(const Solution& start, const Annealer::Settings& settings,
                    const Budget& budget) {
  EliteSearch elite = plan_elite(0, 1);
  elite.bound = settings.bound;
  elite.found = [&](int, int, const Budget&, Random&) { return start; };
  elite.improve = [&](const Solution& from, bool, int lane, const Budget& part, Random& random) {
    return annealer(lane).improve(from, settings, part, random);
  };
  offer(elite.run(shop_, budget, random_));
}

SearchResult Search::run() {
  bool restless = previous_.matters;
  for (int order = 0; order < shop_.orders(); ++order) restless |= shop_.hurries(order);
  // Unrest gets a part of the budget before and after the objective, but little of a long one.
  const double enough = (20'000 + 100.0 * shop_.operations()) * lanes_;
  const auto share = [&](double most, const Budget& of) {
    return std::min(most, enough / (1 + effort(of)));
  };
  const double repaired = previous_.matters ? share(0.15, budget_) : 0;
  const double searched = restless ? 1 - share(0.15, budget_) : 1;
  const auto open = [&] { return !best_.reaches(bounds_.value) && !budget_.expired(); };

  if (!previous_.empty()) start_from_previous();
  // A repair at a high price for every change often does all that can be done.
  if (repaired > 0 && open())
    refine(best_, {.heat = 0.1, .unrest = 0.5, .bound = bounds_.value}, budget_.part(0, repaired));
  if (best_.sequence.empty() || !best_.reaches(bounds_.value)) start_from_rules();

  double shortened = repaired;
  if (shop_.objective == Objective::makespan && previous_.change_cost == 0) {
    shortened = shop_.calendars.empty() ? searched : 0.5;
  }
  if (shortened > repaired && open()) shorten_makespan(budget_.part(repaired, shortened));
  if (shortened < searched && open())
    anneal(budget_.part(shortened, searched), restless ? 0.03 : 0);

  // Changes are taken back: at first even through worse plans, and then only at no cost.
  if (restless && !budget_.expired()) {
    const Budget rest = budget_.part(searched, 1), calm = rest.part(0, share(1, rest));
    refine(best_, {.heat = 0.03, .unrest = 0.1, .bound = -kNever}, calm.part(0, 0.6));
    refine(best_, {.heat = 3e-6, .unrest = 1e-5, .bound = -kNever}, calm.part(0.6, 1));
  }
  return {previous_.matters ? hold_starts(shop_, previous_, best_) : earliest_plan(shop_, best_),
          bounds_.value};
}

}  // namespace

SearchResult search(const Shop& shop, const Previous& previous, const Budget& budget,
                    std::uint64_t seed, int threads) {
  return Search(shop, previous, budget, seed, threads).run();
}

}  // namespace forestep::jobshop
