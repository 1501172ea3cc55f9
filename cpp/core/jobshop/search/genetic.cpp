#include "core/jobshop/search/genetic.hpp"

#include "core/error.hpp"
#include "core/jobshop/decoding/decoder.hpp"
#include "core/jobshop/frontier.hpp"
#include "core/random.hpp"
#include "core/tasks.hpp"

namespace forestep::jobshop {
namespace {

struct Genome {
  std::vector<std::int32_t> sequence, options;
  Goals goals = Goals::worst();

  bool operator<(const Genome& other) const { return goals < other.goals; }
};

// Makes and scores one genome at a time.
class Breeder {
 public:
  Breeder(const Judge& judge, const GeneticSettings& settings)
      : shop_(judge.shop),
        judge_(judge),
        settings_(settings),
        decoder_(shop_, Decoder::kShortReach),
        steps_(shop_),
        kept_(shop_.orders()),
        filler_(shop_.operations() + 1) {}

  // Half of the founders have a random sequence and balanced machines. The others take the orders
  // roughly by urgency, each operation on the machine that finishes it first. Both kinds put a
  // random emphasis on short durations.
  void found(Genome& genome, Random random) {
    genome.sequence = shop_.order_of;
    genome.options.resize(shop_.operations());
    const bool timed = random.chance(0.5);
    timed ? sort_by_urgency(genome.sequence, random) : random.shuffle(genome.sequence);
    const double chance = random.uniform(), emphasis = (timed ? 4 : 20) * chance * chance;
    std::vector<double> load = shop_.ready;
    decoder_.clear();
    for (const int op : steps_(genome.sequence)) {
      const bool books = timed && !decoder_.keeps_pin(op);
      double least = kNever;
      for (int at = shop_.first_option[op]; at < shop_.first_option[op + 1]; ++at) {
        const double duration = shop_.option_duration[at];
        const double end =
            books ? decoder_.fit(op, at).span.end : load[shop_.option_machine[at]] + duration;
        if (end + emphasis * duration < least)
          least = end + emphasis * duration, genome.options[op] = at;
      }
      const int best = genome.options[op];
      load[shop_.option_machine[best]] += shop_.option_duration[best];
      if (books) decoder_.book(op, best, decoder_.fit(op, best));
    }
    score(genome);
  }

  // The previous plan's order and machines, as far as it has the operations.
  void inherit(Genome& genome) {
    const Previous& previous = judge_.previous;
    std::vector<double> keys = previous.start;
    for (int op = 0; op < shop_.operations(); ++op) {
      if (const int option = previous.option(shop_, op); option >= 0) genome.options[op] = option;
      if (previous.machine[op] < 0) keys[op] = shop_.rush[shop_.order_of[op]] ? 0 : kNever;
    }
    genome.sequence = sequence_by(shop_, std::move(keys));
    for (auto& step : genome.sequence) step = shop_.order_of[step];
    score(genome);
  }

  void breed(Genome& child, const Genome& mother, const Genome& father, Random random) {
    child = mother;
    const bool crossed = random.chance(settings_.crossover);
    if (crossed) cross(child, father, random);
    if (!crossed || random.chance(settings_.mutation)) mutate(child, random);
    score(child, mother.goals);
  }

  const Plan& score(Genome& genome, const Goals& rival = Goals::worst()) {
    const Plan& plan = decoder_.decode(steps_(genome.sequence), genome.options);
    // Changeovers and moves take the order on each machine, so they are counted only for a child
    // that has a chance.
    genome.goals = timing_goals(shop_, plan);
    const bool queues_count = !shop_.changeovers.empty() || judge_.previous.matters;
    if (queues_count && !rival.beats_on_times(genome.goals)) genome.goals = judge_(plan);
    return plan;
  }

 private:
  // An order's operations are spread between its release and its due time, or over its own work.
  void sort_by_urgency(std::vector<std::int32_t>& sequence, Random& random) const {
    std::vector<std::pair<double, std::int32_t>> keyed;
    const double noise = random.uniform();
    for (int order = 0; order < shop_.orders(); ++order) {
      const int first = shop_.first_operation[order],
                steps = shop_.first_operation[order + 1] - first;
      double window = 0;
      for (int op = first; op < first + steps; ++op)
        window += 2 * shop_.option_duration[shop_.first_option[op]];
      if (shop_.objective == Objective::tardiness && shop_.due[order] != kNever) {
        window =
            std::max(0.0, shop_.due[order] - shop_.release[order]) * 2 / (1 + shop_.weight[order]);
      }
      window = std::min(window, std::max(0.0, shop_.deadline[order] - shop_.release[order]) / 2);
      window *= 1 + noise * (random.uniform() - 0.5);
      for (int step = 1; step <= steps; ++step)
        keyed.emplace_back(shop_.release[order] + window * step / steps, order);
    }
    std::sort(keyed.begin(), keyed.end());
    for (std::size_t at = 0; at < keyed.size(); ++at) sequence[at] = keyed[at].second;
  }

  // Some orders keep their places and machines; the others fill in as the father has them.
  void cross(Genome& child, const Genome& father, Random& random) {
    const double share = 0.5 + 0.45 * random.uniform();
    for (int order = 0; order < shop_.orders(); ++order) {
      if ((kept_[order] = random.chance(share))) continue;
      for (int op = shop_.first_operation[order]; op < shop_.first_operation[order + 1]; ++op) {
        child.options[op] = father.options[op];
      }
    }
    int count = 0;
    for (const int order : father.sequence) {
      filler_[count] = order;
      count += 1 - kept_[order];
    }
    count = 0;
    for (auto& order : child.sequence) {
      const int taken = 1 - kept_[order];
      order += taken * (filler_[count] - order);
      count += taken;
    }
  }

  void mutate(Genome& child, Random& random) {
    do {
      if (random.chance(0.5)) {
        const auto from = child.sequence.begin() + random.below(child.sequence.size());
        const auto to = child.sequence.begin() + random.below(child.sequence.size());
        from < to ? std::rotate(from, from + 1, to + 1) : std::rotate(to, from, from + 1);
      } else {
        const int op = random.below(shop_.operations()), first = shop_.first_option[op];
        const int count = shop_.first_option[op + 1] - first;
        const int one = first + random.below(count), other = first + random.below(count);
        child.options[op] =
            shop_.option_duration[one] <= shop_.option_duration[other] ? one : other;
      }
    } while (random.chance(0.5));
  }

  const Shop& shop_;
  const Judge& judge_;
  const GeneticSettings& settings_;
  Decoder decoder_;
  OrderSteps steps_;
  std::vector<int> kept_, filler_;
};

}  // namespace

Plan evolve(const Shop& shop, const Previous& previous, const GeneticSettings& settings,
            const Budget& budget) {
  const int size = settings.population;
  if (size < 2 || static_cast<double>(size) * shop.operations() > 2e8) {
    fail("population must be at least 2, and at most 200,000,000 over the number of operations.");
  }
  // A thread is worth starting for about 10,000 operations.
  const int threads = std::clamp(size * shop.operations() / 10'000, 1, settings.threads);
  const Judge judge(shop, previous);
  std::vector<Breeder> breeders(threads, Breeder(judge, settings));
  std::vector<Genome> parents(size), children(size);
  const auto each_genome = [&](const auto& work) {
    std::atomic<int> next = 0;
    each_task(threads, threads, [&](int lane) {
      for (int index; (index = next++) < size;) work(index, breeders[lane]);
    });
  };
  Random random(settings.seed);
  std::uint64_t seed = random.next();
  // The last genome and the decoding of the best must fit into the time too.
  const double had = budget.seconds_left();
  breeders[0].found(parents[0], Random(seed));
  if (previous.matters) breeders[0].inherit(parents[0]);
  const double reserve = had == kNever ? 0 : 2 * (had - budget.seconds_left());
  const auto expired = [&] { return budget.expired() || budget.seconds_left() < reserve; };
  each_genome([&](int index, Breeder& breeder) {
    if (index > 0 && !expired()) breeder.found(parents[index], Random(seed + index));
  });

  // A child replaces only its own mother, and parents are neighbours on a ring. Good genes then
  // spread slowly, which keeps the population diverse through a long run.
  for (double generation = 0; budget.spent(generation) < 1 && !expired(); ++generation) {
    budget.report(budget.spent(generation));
    seed = random.next();
    each_genome([&](int index, Breeder& breeder) {
      children[index].goals = Goals::worst();
      if (expired()) return;
      Random own(seed + index);
      const auto neighbour = [&]() -> const Genome& {
        const int step = 1 + own.below(std::max(1, size / 20));
        return parents[(index + (own.chance(0.5) ? step : size - step)) % size];
      };
      const Genome &one = neighbour(), &other = neighbour();
      breeder.breed(children[index], parents[index], std::min(one, other), own);
    });
    for (int index = 0; index < size; ++index) {
      if (!(parents[index] < children[index])) std::swap(parents[index], children[index]);
    }
  }
  return breeders[0].score(*std::min_element(parents.begin(), parents.end()));
}

}  // namespace forestep::jobshop
