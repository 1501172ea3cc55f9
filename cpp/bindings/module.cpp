#include "bindings/common.hpp"

namespace forestep::bindings {

void bind_bars(py::module_ module);

PYBIND11_MODULE(_core, module) {
  module.doc() = "The C++ kernels. Private: use the Python packages that wrap them.";

  py::register_local_exception_translator([](std::exception_ptr raised) {
    try {
      std::rethrow_exception(raised);
    } catch (const InputError& error) {
      py::set_error(py::module_::import("forestep.errors").attr("ForestepError"), error.what());
    }
  });

  bind_network(module.def_submodule("network"));
  bind_indicators(module.def_submodule("indicators"));
  bind_windows(module.def_submodule("windows"));
  bind_bars(module.def_submodule("bars"));
  bind_trading(module.def_submodule("trading"));
  bind_learning(module.def_submodule("learning"));
  bind_jobshop(module.def_submodule("jobshop"));
}

}  // namespace forestep::bindings
