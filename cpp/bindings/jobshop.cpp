#include "bindings/common.hpp"

namespace forestep::bindings {

void bind_jobshop(py::module_) {}

}  // namespace forestep::bindings
