#include "core/jobshop/search/annealing/moves/selector.hpp"

namespace forestep::jobshop {
namespace {

// A move's chance stays within this factor of its first one, since rare successes may matter most.
constexpr double kLeeway = 2;
constexpr double kMemory = 0.9;

}  // namespace

Selector::Selector(const Shop& shop, const Previous& previous) {
  for (const auto& [name, move] : Move::all()) {
    if (const double share = move->share(shop, previous); share > 0)
      records_.push_back({move, share});
  }
  learn();
}

bool Selector::try_move(Attempt& attempt, double temperature) {
  Timeline& line = attempt.line;
  Record& record = records_[wheel_[attempt.random.below(wheel_.size())]];
  const std::int64_t began = line.work;
  line.work += 5;
  const bool kept = record.move->propose(attempt) && line.settle(attempt.limit);
  if (kept) {
    record.reward += 0.05 + std::min(std::abs(line.last_change) / temperature, 3.0);
  } else {
    line.take_back();
  }
  record.work += static_cast<double>(line.work - began);
  return kept;
}

void Selector::learn() {
  double reward = 0, work = 0, total = 0;
  for (const Record& record : records_) reward += record.reward, work += record.work;
  for (Record& record : records_) {
    const double usual = reward * record.work / (work + 1);
    total += record.chance =
        record.share * std::clamp((record.reward + 3) / (usual + 3), 1 / kLeeway, kLeeway);
    record.reward *= kMemory;
    record.work *= kMemory;
  }
  std::size_t slot = 0;
  double filled = 0;
  for (std::size_t at = 0; at < records_.size(); ++at) {
    filled +=
        records_[at].chance / total * static_cast<double>(wheel_.size() - records_.size()) + 1;
    for (; slot < wheel_.size() && static_cast<double>(slot) < filled; ++slot)
      wheel_[slot] = static_cast<std::uint8_t>(at);
  }
}

}  // namespace forestep::jobshop
