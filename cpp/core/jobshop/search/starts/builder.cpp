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
  const std::vector<double> shortest = shortest_durations(shop_);
  for (int op = 0; op < shop_.operations(); ++op) work_left_[op] += shortest[op];
  const double total = mean_shortest_duration(shop_) * shop_.operations();
  std::vector<double> weights = shop_.weight;
  std::ranges::nth_element(weights, weights.begin() + weights.size() / 2);
  usual_weight_ = weights[weights.size() / 2];
  mean_work_ = total / shop_.orders();
  horizon_ = total / shop_.machines() + mean_work_;
}

Solution Builder::book(std::vector<double> keys, double thrift,
                       std::span<const std::int32_t> options) {
  decoder_.clear(options);
  for (const int op : sequence_by(shop_, std::move(keys))) {
    if (decoder_.keeps_pin(op)) continue;
    int first = shop_.first_option[op], last = shop_.first_option[op + 1];
    if (!options.empty() && options[op] >= 0) first = options[op], last = first + 1;
    int best = first;
    Decoder::Fit best_fit{};
    double least = kNever;
    for (int at = first; at < last; ++at) {
      const double price = thrift * prices_[shop_.option_machine[at]];
      if ((1 + price) * shop_.option_duration[at] >= least) continue;
      const Decoder::Fit fit = decoder_.fit(op, at);
      const double cost = fit.span.end + price * (shop_.option_duration[at] + fit.changeover);
      if (cost < least) least = cost, best = at, best_fit = fit;
    }
    decoder_.book(op, best, best_fit);
  }
  return to_solution(judge_, decoder_.finish());
}

Solution Builder::build(Random& random) {
  std::vector<double> keys(shop_.operations());
  const double noise =
      mean_work_ * spread(1.0 / 64, shop_.objective == Objective::makespan ? 10 : 6, random);
  const double pace = spread(0.25, 4, random), by_due = random.uniform(),
               by_value = horizon_ * spread(1.0 / 128, 9, random);
  for (int order = 0; order < shop_.orders(); ++order) {
    const int first = shop_.first_operation[order];
    double key = shop_.release[order] + noise * random.uniform(), per_work = 1;
    if (shop_.objective == Objective::tardiness) {
      // Sooner for an earlier due time, and for more weight on less work.
      const double burden = work_left_[first] * usual_weight_,
                   merit = shop_.weight[order] * mean_work_;
      key += by_due * std::min(shop_.due[order] - shop_.release[order], 1e3 * horizon_) +
             by_value * burden / (burden + merit + 1e-300) +
             pace * work_left_[first] * (1 - by_due);
      per_work = pace;
    }
    for (int op = first; op < shop_.first_operation[order + 1]; ++op)
      keys[op] = key - per_work * work_left_[op];
  }
  if (random.chance(0.7)) put_bound_work_first(shop_, keys, random.chance(0.7));
  return book(std::move(keys), spread(0.5, 7, random), {});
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
  return book(std::move(keys), random.uniform(), options);
}

}  // namespace forestep::jobshop
