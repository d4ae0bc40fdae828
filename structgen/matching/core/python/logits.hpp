// The part of the module that reads a model's logits.
#pragma once

#include <nanobind/nanobind.h>

namespace structgen {

void define_logits(nanobind::module_& module);

}  // namespace structgen
