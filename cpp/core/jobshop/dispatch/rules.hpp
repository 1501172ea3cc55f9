#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "core/jobshop/dispatch/floor.hpp"

namespace forestep::jobshop {

enum class Rule { spt, edd, fifo, mwkr, atc, random };
inline constexpr std::array<std::string_view, 6> kRuleNames{"spt",  "edd", "fifo",
                                                            "mwkr", "atc", "random"};

Rule rule_named(std::string_view name);

struct RuleSettings {
  bool online = false;
  std::uint64_t seed = 0;
  double lookahead = 1.5;  // atc: the slack, in mean operations, that divides the index by e.
  double lead = 1.25;      // atc: the time that later operations will take, over their work.
};

// Whenever work can start, the rule picks one of the operations that could, and that operation goes
// to the machine (and the worker) that finishes it first. Takes O(options x log orders).
Plan dispatch_by_rule(const Shop& shop, Rule rule, const RuleSettings& settings = {});

// Completes a plan that a slower dispatcher has no time for, by the usual rule for its objective.
void finish_by_rule(Floor& floor);

}  // namespace forestep::jobshop
