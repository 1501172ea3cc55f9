#include "core/jobshop/search/elite.hpp"

#include "core/tasks.hpp"

namespace forestep::jobshop {
namespace {

constexpr double kFoundingShare = 0.1;  // Of a founder's run, for building it.

// Solutions from best to worst, with the distance between every two.
class Elite {
 public:
  explicit Elite(const Shop& shop) : shop_(shop) {}

  const Solution& operator[](int place) const { return members_[place]; }
  int size() const { return static_cast<int>(members_.size()); }

  void add(Solution solution) {
    int place = 0;
    while (place < size() && members_[place] < solution) ++place;
    std::vector<int> row;
    for (int other = 0; other < size(); ++other) {
      row.push_back(distance(shop_, solution, members_[other]));
      apart_[other].insert(apart_[other].begin() + place, row.back());
    }
    row.insert(row.begin() + place, 0);
    apart_.insert(apart_.begin() + place, std::move(row));
    members_.insert(members_.begin() + place, std::move(solution));
  }

  // Drops whoever is closest to a better solution, if that is within `room`, or else the worst.
  void drop_one(double room) {
    int dropped = size() - 1;
    for (int place = size() - 1; place > 0; --place) {
      const int nearest = *std::min_element(apart_[place].begin(), apart_[place].begin() + place);
      if (nearest < room) room = nearest, dropped = place;
    }
    members_.erase(members_.begin() + dropped);
    apart_.erase(apart_.begin() + dropped);
    for (auto& row : apart_) row.erase(row.begin() + dropped);
  }

  double mean_distance() const {
    double total = 0;
    for (const auto& row : apart_) {
      for (const int apart : row) total += apart;
    }
    return total / std::max(1, size() * (size() - 1));
  }

 private:
  const Shop& shop_;
  std::vector<Solution> members_;
  std::vector<std::vector<int>> apart_;
};

}  // namespace

Solution EliteSearch::run(const Shop& shop, const Budget& budget, Random& random) const {
  Elite elite(shop);
  std::vector<Solution> results(lanes * batch);
  double first_distance = 0;
  std::atomic<bool> solved = false;
  for (int round = 0; round < rounds; ++round) {
    const double begun = static_cast<double>(round) / rounds, until = (round + 1.0) / rounds;
    if (round > 0 && (budget.expired() || elite[0].goals.reaches(bound))) break;
    const bool founding = round * lanes * batch < size;
    const std::uint64_t seed = random.next();
    const auto make = [&](int index, int lane, const Budget& part) {
      Random own(seed + index);
      if (founding) {
        const Solution founder =
            found(round * lanes * batch + index, lane, part.part(0, kFoundingShare), own);
        return improve(founder, false, lane, part.part(kFoundingShare, 1), own);
      }
      if (elite.size() == 1) return improve(elite[0], false, lane, part, own);
      const int from = std::min(own.below(elite.size()), own.below(elite.size()));
      const int to = (from + 1 + own.below(elite.size() - 1)) % elite.size();
      const double share = 0.5 * (0.5 + 0.5 * own.uniform());
      const Solution child = splicing > 0 && own.chance(splicing)
                                 ? splice(elite[from], elite[to], 1.5 * share, own)
                                 : relink(elite[from], elite[to], share, own);
      return improve(child, true, lane, part, own);
    };
    each_task(lanes, threads, [&](int lane) {
      const Budget part = budget.part(begun, until, lanes).unless(solved);
      for (int run = 0; run < batch; ++run) {
        Solution& result = results[lane * batch + run];
        result = make(lane * batch + run, lane, part.part(1.0 * run / batch, (run + 1.0) / batch));
        if (result.goals.reaches(bound)) solved = true;
      }
    });
    for (Solution& result : results) elite.add(std::move(result));
    if (founding) first_distance = elite.mean_distance();
    // The room that members must keep shrinks to nothing, so the search narrows as it ends.
    while (elite.size() > size) elite.drop_one(1 + 0.5 * first_distance * (1 - until));
    budget.report(until);
  }
  return elite[0];
}

}  // namespace forestep::jobshop
