#pragma once

#include <string_view>

#include "core/jobshop/shop.hpp"

namespace forestep::jobshop {

// Reads FJSPLIB text: `jobs machines [mean options]`, then for each job its number of operations,
// and for each operation a count and as many `machine duration` pairs. Machines count from 1, or
// from 0 in a file that uses machine 0.
Shop parse_fjsplib(std::string_view text);

}  // namespace forestep::jobshop
