#pragma once

#include "core/jobshop/search/annealing/annealer.hpp"

namespace forestep::jobshop {

// The goals in their order. The search gives each a stage, in which those before it are walls.
enum class Goal { promises, objective, rush, moves, changeover, makespan, flow };

// Whether `goals` is as low on this goal as any plan can be.
bool is_met(Goal goal, const Goals& goals, const Goals& least);

// What the annealer needs to improve `solution` on one goal.
Aim aim_for(Goal goal, const Judge& judge, const Solution& solution, const Goals& least);

}  // namespace forestep::jobshop
