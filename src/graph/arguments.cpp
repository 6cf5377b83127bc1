#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "graph/operators.h"
#include "roundoff/error.h"

namespace roundoff {

const Argument* Arguments::find(std::string_view name) const {
  const auto found = std::ranges::find(call_.arguments, name, &Keywords::value_type::first);
  return found == call_.arguments.end() ? nullptr : &found->second;
}

void Arguments::reject(std::string_view name, std::string_view expected) const {
  constexpr std::array<std::string_view, std::variant_size_v<Argument>> kKinds{
      "nothing", "a bool",   "an integer",         "a number",          "text",
      "a dtype", "a tensor", "a list of integers", "a list of numbers", "a list of tensors"};
  const Argument* given = find(name);
  throw Error(
      fmt::format("expected {} for '{}', got {}", expected, name, kKinds[given ? given->index() : 0]));
}

bool Arguments::is_tensor(std::string_view name) const { return std::get_if<Value>(find(name)) != nullptr; }
bool Arguments::is_text(std::string_view name) const {
  return std::get_if<std::string>(find(name)) != nullptr;
}

Expr Arguments::tensor(std::string_view name) const {
  const Argument* given = find(name);
  if (const auto* value = std::get_if<Value>(given))
    return {program_, nodes_[static_cast<size_t>(value->id())]};
  if (std::get_if<bool>(given)) return scalar(program_, number(name), DType::boolean);
  if (std::get_if<int64_t>(given)) return scalar(program_, number(name), DType::int64);
  if (std::get_if<double>(given)) return scalar(program_, number(name), DType::float32);
  reject(name, "a tensor");
}

std::optional<Expr> Arguments::optional_tensor(std::string_view name) const {
  return has(name) ? std::optional(tensor(name)) : std::nullopt;
}

std::vector<Expr> Arguments::tensors(std::string_view name) const {
  const auto* values = std::get_if<std::vector<Value>>(find(name));
  if (!values || values->empty()) reject(name, "a list of tensors");
  std::vector<Expr> tensors;
  for (const Value value : *values) tensors.emplace_back(program_, nodes_[static_cast<size_t>(value.id())]);
  return tensors;
}

double Arguments::number(std::string_view name, std::optional<double> fallback) const {
  const Argument* given = find(name);
  if (!given && fallback) return *fallback;
  if (const auto* value = std::get_if<double>(given)) return *value;
  if (const auto* value = std::get_if<int64_t>(given)) return static_cast<double>(*value);
  if (const auto* value = std::get_if<bool>(given)) return *value ? 1 : 0;
  reject(name, "a number");
}

int64_t Arguments::integer(std::string_view name, std::optional<int64_t> fallback) const {
  // Beyond any size, and small enough that sums of a few arguments cannot overflow. "To the end" survives.
  constexpr int64_t kHuge = int64_t{1} << 60;
  const Argument* given = find(name);
  if (!given && fallback) return *fallback;
  if (const auto* value = std::get_if<int64_t>(given)) return std::clamp(*value, -kHuge, kHuge);
  reject(name, "an integer");
}

bool Arguments::flag(std::string_view name, bool fallback) const {
  return number(name, fallback ? 1 : 0) != 0;
}

Shape Arguments::integers(std::string_view name) const {
  const Argument* given = find(name);
  if (!given) return {};
  if (const auto* value = std::get_if<int64_t>(given)) return {*value};
  if (const auto* values = std::get_if<Shape>(given)) return *values;
  reject(name, "a list of integers");
}

Shape Arguments::per_axis(std::string_view name, int64_t count, std::optional<int64_t> fallback) const {
  constexpr int64_t kLimit = int64_t{1} << 30;  // so that the product of two cannot overflow
  Shape values = integers(name);
  if (values.empty() && fallback) values = {*fallback};
  if (values.size() == 1) values = Shape(static_cast<size_t>(count), values[0]);
  if (std::ssize(values) != count ||
      std::ranges::any_of(values, [](int64_t v) { return v < 0 || v > kLimit; })) {
    throw Error(fmt::format("expected 1 or {} integers from 0 to 2^30 for '{}', got {}", count, name,
                            to_string(integers(name))));
  }
  return values;
}

std::vector<double> Arguments::numbers(std::string_view name) const {
  if (const auto* values = std::get_if<std::vector<double>>(find(name))) return *values;
  const Shape whole = integers(name);
  return {whole.begin(), whole.end()};
}

std::string_view Arguments::text(std::string_view name, std::string_view fallback) const {
  if (!has(name)) return fallback;
  if (const auto* value = std::get_if<std::string>(find(name))) return *value;
  reject(name, "text");
}

DType Arguments::dtype(std::string_view name, std::optional<DType> fallback) const {
  if (!has(name) && fallback) return *fallback;
  if (const auto* value = std::get_if<DType>(find(name))) return *value;
  if (is_text(name)) return parse_dtype(text(name, ""));
  reject(name, "a dtype");
}

}  // namespace roundoff
