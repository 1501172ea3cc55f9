#include "bindings/jobshop.hpp"
#include "core/jobshop/dispatch/rules.hpp"

namespace forestep::bindings {
namespace {

using namespace jobshop;

py::tuple by_rule(const Shop& shop, std::string_view name, bool online, std::uint64_t seed,
                  double lookahead, double lead) {
  Plan plan;
  {
    py::gil_scoped_release released;
    plan = dispatch_by_rule(shop, rule_named(name), {online, seed, lookahead, lead});
  }
  return to_python(std::move(plan));
}

}  // namespace

void bind_dispatch(py::module_ module) { module.def("by_rule", &by_rule); }

}  // namespace forestep::bindings
