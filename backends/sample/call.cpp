#include "call.h"

#include <algorithm>

namespace sample {

const roundoff_argument* Call::find(std::string_view name) const {
  for (int64_t i = 0; i < call_.argument_count; ++i) {
    if (call_.arguments[i].name == name) return &call_.arguments[i];
  }
  return nullptr;
}

size_t Call::position(std::string_view name, int64_t index) const {
  if (!is_tensor(name)) throw Unsupported(std::string(op) + " needs a tensor for " + std::string(name));
  return static_cast<size_t>(find(name)->integers[index]);
}

Array Call::spread(std::string_view name, const Shape& shape) const {
  if (is_tensor(name)) return expanded(tensor(name), shape);
  Array filled(shape);
  std::ranges::fill(filled.values, real(name, 0));
  return filled;
}

Shape Call::integers(std::string_view name) const {
  const roundoff_argument* argument = find(name);
  return argument && argument->kind == ROUNDOFF_INTEGERS
             ? Shape(argument->integers, argument->integers + argument->count)
             : Shape();
}

}  // namespace sample
