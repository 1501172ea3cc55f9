#include "core/jobshop/genetic.hpp"

#include <numeric>

#include "core/error.hpp"
#include "core/jobshop/decoder.hpp"
#include "core/jobshop/parallel.hpp"
#include "core/jobshop/random.hpp"

namespace forestep::jobshop {
namespace {

struct Genome {
  std::vector<std::int32_t> sequence, options;
  double value = kNever;
  double finish = 0;  // Breaks ties: the sum of the orders' ends.

  bool operator<(const Genome& other) const {
    return value < other.value || (value == other.value && finish < other.finish);
  }
};

// Makes and scores one genome at a time.
class Breeder {
 public:
  Breeder(const Shop& shop, const GeneticSettings& settings)
      : shop_(shop),
        settings_(settings),
        decoder_(shop),
        kept_(shop.orders()),
        filler_(shop.operations() + 1) {}

  // Machines go to the least loaded option, with a random emphasis on short durations.
  void found(Genome& genome, Random random) {
    genome.sequence = shop_.order_of;
    random.shuffle(genome.sequence);
    genome.options.resize(shop_.operations());
    std::vector<double> load = shop_.ready;
    const double emphasis = 1 + 20 * random.uniform() * random.uniform();
    std::vector<std::int32_t> next = shop_.first_operation;
    for (const int order : genome.sequence) {
      const int op = next[order]++;
      const auto cost = [&](int at) {
        return load[shop_.option_machine[at]] + emphasis * shop_.option_duration[at];
      };
      int best = shop_.first_option[op];
      for (int at = best + 1; at < shop_.first_option[op + 1]; ++at) {
        if (cost(at) < cost(best)) best = at;
      }
      genome.options[op] = best;
      load[shop_.option_machine[best]] += shop_.option_duration[best];
    }
    if (shop_.objective == Objective::tardiness && random.chance(0.5)) {
      std::vector<double> urgency(shop_.orders());
      for (int order = 0; order < shop_.orders(); ++order) {
        const double share = random.uniform() / (1 + shop_.weight[order]);
        urgency[order] =
            shop_.release[order] + (share + 1e-3) * (shop_.due[order] - shop_.release[order]);
      }
      std::stable_sort(genome.sequence.begin(), genome.sequence.end(),
                       [&](int a, int b) { return urgency[a] < urgency[b]; });
    }
    score(genome);
  }

  void breed(Genome& child, const Genome& mother, const Genome& father, Random random) {
    child = mother;
    const bool crossed = random.chance(settings_.crossover);
    if (crossed) cross(child, father, random);
    if (!crossed || random.chance(settings_.mutation)) mutate(child, random);
    score(child);
  }

  const Plan& score(Genome& genome) {
    genome.value = decoder_.decode(genome.sequence, genome.options);
    genome.finish = 0;
    for (int order = 0; order < shop_.orders(); ++order) {
      genome.finish += decoder_.plan().end[shop_.first_operation[order + 1] - 1];
    }
    return decoder_.plan();
  }

 private:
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
  const GeneticSettings& settings_;
  Decoder decoder_;
  std::vector<int> kept_, filler_;
};

}  // namespace

Plan evolve(const Shop& shop, const GeneticSettings& settings, const Budget& budget) {
  const int size = settings.population;
  if (size < 2 || static_cast<double>(size) * shop.operations() > 2e8) {
    fail("population must be at least 2, and at most 200,000,000 over the number of operations.");
  }
  // A thread is worth starting for about 10,000 operations.
  const int threads = std::clamp(size * shop.operations() / 10'000, 1, settings.threads);
  std::vector<Breeder> breeders(threads, Breeder(shop, settings));
  std::vector<Genome> parents(size), children(size);
  Random random(settings.seed);
  std::uint64_t seed = random.next();
  parallel_for(size, threads, [&](int index, int thread) {
    if (index == 0 || !budget.expired())
      breeders[thread].found(parents[index], Random(seed + index));
  });

  // A child replaces only its own mother, and parents are neighbours on a ring. Good genes then
  // spread slowly, which keeps the population diverse through a long run.
  for (double generation = 0; budget.spent(generation) < 1; ++generation) {
    budget.report(budget.spent(generation));
    seed = random.next();
    parallel_for(size, threads, [&](int index, int thread) {
      children[index].value = kNever;
      if (budget.expired()) return;
      Random own(seed + index);
      const auto neighbour = [&]() -> const Genome& {
        const int step = 1 + own.below(std::max(1, size / 20));
        return parents[(index + (own.chance(0.5) ? step : size - step)) % size];
      };
      const Genome &one = neighbour(), &other = neighbour();
      breeders[thread].breed(children[index], parents[index], std::min(one, other), own);
    });
    for (int index = 0; index < size; ++index) {
      if (!(parents[index] < children[index])) std::swap(parents[index], children[index]);
    }
  }
  return breeders[0].score(*std::min_element(parents.begin(), parents.end()));
}

}  // namespace forestep::jobshop
