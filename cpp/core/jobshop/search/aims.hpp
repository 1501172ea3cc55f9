#pragma once

#include "core/jobshop/search/annealing/annealer.hpp"

namespace forestep::jobshop {

// The goals in their order. The search gives each a stage, in which those before it are walls.
enum class Goal { promises, objective, rush, moves, changeover, makespan, flow };

// Whether `goals` is as low on this goal as any plan can be.
bool is_met(Goal goal, const Goals& goals, const Goals& least);

// What the annealer needs to improve `solution` on one goal.
Aim aim_for(Goal goal, const Judge& judge, const Solution& solution, const Goals& least);

// How often a run may double its heat. Where work just misses the end of a shift it waits for the
// whole night, and the way from one good plan to another leads over such steps.
int heat_doublings(const Shop& shop);

}  // namespace forestep::jobshop
