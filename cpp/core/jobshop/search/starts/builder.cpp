#include "core/jobshop/search/starts/builder.hpp"

#include "core/jobshop/bounds/bounds.hpp"
#include "core/jobshop/frontier.hpp"

namespace forestep::jobshop {
namespace {

// From `least` to `least` times 2 to the `doublings`, about evenly on a log scale.
double spread(double least, int doublings, Random& random) {
  const double power = 1 << random.below(doublings);
  return least * power * (1 + random.uniform());
}

}  // namespace

Builder::Builder(const Judge& judge, std::span<const double> prices)
    : judge_(judge),
      shop_(judge.shop),
      prices_(prices),
      decoder_(shop_, Decoder::kShortReach),
      work_left_(least_tails(shop_)) {
  for (int op = 0; op < shop_.operations(); ++op) work_left_[op] += shop_.shortest_duration(op);
  const double total = mean_shortest_duration(shop_) * shop_.operations();
  std::vector<double> weights = shop_.weight;
  std::ranges::nth_element(weights, weights.begin() + weights.size() / 2);
  usual_weight_ = weights[weights.size() / 2];
  mean_work_ = total / shop_.orders();
  horizon_ = total / shop_.machines() + mean_work_;
}

Solution Builder::book(std::vector<double> keys, Thrift thrift,
                       std::span<const std::int32_t> options) {
  decoder_.clear(options);
  double left = shop_.operations();
  for (const int op : sequence_by(shop_, std::move(keys))) {
    const double rate = thrift.fades ? thrift.rate * left-- / shop_.operations() : thrift.rate;
    if (decoder_.keeps_pin(op)) continue;
    int first = shop_.first_option[op], last = shop_.first_option[op + 1];
    if (!options.empty() && options[op] >= 0) first = options[op], last = first + 1;
    int best = first;
    Decoder::Fit best_fit{};
    double least = kNever;
    for (int at = first; at < last; ++at) {
      const double price = rate * prices_[shop_.option_machine[at]];
      if ((1 + price) * shop_.option_duration[at] >= least) continue;
      const Decoder::Fit fit = decoder_.fit(op, at);
      const double cost = fit.span.end + price * (shop_.option_duration[at] + fit.changeover);
      if (cost < least) least = cost, best = at, best_fit = fit;
    }
    decoder_.book(op, best, best_fit);
  }
  return to_solution(judge_, decoder_.finish());
}

Builder::Recipe Builder::random_recipe(Random& random) const {
  const double noise =
      mean_work_ * spread(1.0 / 64, shop_.objective == Objective::makespan ? 10 : 6, random);
  Recipe recipe{spread(0.25, 4, random),
                random.uniform(),
                spread(1.0 / 128, 9, random),
                {spread(0.5, 7, random)},
                random.chance(0.7),
                random.chance(0.5),
                {}};
  for (int order = 0; order < shop_.orders(); ++order)
    recipe.offsets.push_back(noise * random.uniform());
  return recipe;
}

// The makespan of a large shop is mostly its load. All orders then advance together, and the more
// work a machine has left, the more it pays to wait for the cheapest one.
Builder::Recipe Builder::large_shop_recipe(Random& random) const {
  Recipe recipe = random_recipe(random);
  if (shop_.objective != Objective::makespan) return recipe;
  recipe.thrift = {spread(1, 3, random) * horizon_ / mean_work_, true};
  for (double& offset : recipe.offsets) offset = mean_work_ / 32 * random.uniform();
  if (!shop_.changeovers.empty() && random.chance(0.75)) recipe.batching = spread(0.25, 3, random);
  return recipe;
}

// Cuts the keys' range into stretches, and within each puts one family after another.
void Builder::batch_families(std::vector<double>& keys, double share) const {
  const auto [lowest, highest] = std::ranges::minmax(keys);
  const double stretch = share * (highest - lowest);
  for (int op = 0; stretch > 0 && op < shop_.operations(); ++op) {
    const double place = (keys[op] - lowest) / stretch, whole = std::floor(place);
    keys[op] = lowest + stretch * (whole + (shop_.family[op] + place - whole) / shop_.families);
  }
}

Solution Builder::follow(const Recipe& recipe) {
  std::vector<double> keys(shop_.operations());
  const double per_work = shop_.objective == Objective::tardiness ? recipe.pace : 1;
  for (int order = 0; order < shop_.orders(); ++order) {
    const int first = shop_.first_operation[order];
    double key = shop_.release[order] + recipe.offsets[order];
    if (shop_.objective == Objective::tardiness) {
      const double burden = work_left_[first] * usual_weight_,
                   merit = shop_.weight[order] * mean_work_;
      key += recipe.by_due * std::min(shop_.due[order] - shop_.release[order], 1e3 * horizon_) +
             recipe.by_value * horizon_ * burden / (burden + merit + 1e-300) +
             recipe.pace * work_left_[first] * (1 - recipe.by_due);
    }
    for (int op = first; op < shop_.first_operation[order + 1]; ++op)
      keys[op] = key - per_work * work_left_[op];
  }
  if (recipe.batching > 0) batch_families(keys, recipe.batching);
  // An order is as urgent as those that need it.
  for (auto op = shop_.topological.rbegin(); !shop_.needs.empty() && op != shop_.topological.rend();
       ++op) {
    for (const int next : shop_.successors(*op)) keys[*op] = std::min(keys[*op], keys[next]);
  }
  if (recipe.pins_first) put_bound_work_first(shop_, keys, recipe.deadlines_first);
  return book(std::move(keys), recipe.thrift, {});
}

Solution Builder::build(Random& random) { return follow(random_recipe(random)); }

// Late orders move up by their lateness for their weight, and early ones move back a little.
void Builder::hurry_late_orders(Recipe& recipe, const Solution& solution, Random& random) const {
  const Plan plan = earliest_plan(shop_, solution.sequence, solution.options);
  const double rate = spread(1.0 / 32, 4, random), share = spread(1.0 / 16, 4, random);
  for (int order = 0; order < shop_.orders(); ++order) {
    const double end = shop_.order_end(order, plan.end), span = end - shop_.release[order];
    if (end > shop_.deadline[order])
      recipe.offsets[order] -= 2 * (end - shop_.deadline[order]) + mean_work_;
    if (!random.chance(share)) continue;
    const double late =
        std::clamp(end - (shop_.objective == Objective::makespan ? 0.9 * solution.goals.makespan
                                                                 : shop_.due[order]),
                   -span, span);
    const double weight = 2 * shop_.weight[order] / (shop_.weight[order] + usual_weight_ + 1e-300);
    recipe.offsets[order] -= rate * late * (late > 0 ? weight * weight - 0.5 : 1);
  }
}

Solution Builder::tune(const Budget& budget, Random random) {
  Recipe best_recipe{};
  Solution best;
  const double cost = 10 + 5.0 * static_cast<double>(shop_.option_machine.size()) /
                               shop_.operations();  // In iterations.
  for (double built = 0, spent; (spent = budget.spent(built * cost)) < 1; ++built) {
    Recipe recipe = best_recipe;
    const auto vary = [&](double& value) {
      value *= random.chance(0.5) ? 1 : 0.55 + random.uniform();
    };
    if (built == 0 || (spent < 0.25 && built < 30)) {
      recipe = large_shop_recipe(random);
    } else if (random.chance(0.5)) {
      for (double* value :
           {&recipe.pace, &recipe.by_due, &recipe.by_value, &recipe.thrift.rate, &recipe.batching})
        vary(*value);
    } else {
      hurry_late_orders(recipe, best, random);
    }
    if (Solution next = follow(recipe); next < best)
      best = std::move(next), best_recipe = std::move(recipe);
  }
  return best;
}

Solution Builder::extend(double urgency, Random& random) {
  const Previous& previous = judge_.previous;
  std::vector<std::int32_t> options(shop_.operations());
  std::vector<double> keys = previous.start;
  const double last = *std::max_element(keys.begin(), keys.end());
  for (int order = 0; order < shop_.orders(); ++order) {
    const int first = shop_.first_operation[order];
    const double delay =
        shop_.rush[order] && urgency > 0
            ? 0
            : (1 - urgency) * (urgency > 0 ? random.uniform() * horizon_ : last + 1);
    for (int op = first; op < shop_.first_operation[order + 1]; ++op) {
      options[op] = previous.option(shop_, op);
      if (previous.machine[op] >= 0) continue;
      keys[op] =
          shop_.release[order] + delay + (1 - urgency) * 2 * (work_left_[first] - work_left_[op]);
    }
  }
  return book(std::move(keys), {random.uniform()}, options);
}

}  // namespace forestep::jobshop
