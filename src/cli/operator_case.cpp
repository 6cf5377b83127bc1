#include "cli/operator_case.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "cli/tensor_files.h"

namespace roundoff::cli {
namespace {

template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

template <typename Number>
std::optional<std::vector<Number>> parse_numbers(const std::vector<std::string>& items) {
  std::vector<Number> numbers;
  for (const std::string& item : items) {
    const std::optional<Number> number = parse_number<Number>(item);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

/// The items of "2,2", "2," or "[2, 2]".
std::vector<std::string> list_items(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  std::vector<std::string> items;
  while (!text.empty()) {
    const size_t comma = std::min(text.find(','), text.size());
    items.emplace_back(text.substr(0, comma));
    text.remove_prefix(std::min(text.find_first_not_of(' ', comma + 1), text.size()));
  }
  return items;
}

/// Turns the text of arguments into their values. Tensors become inputs of the case.
class ArgumentParser {
 public:
  ArgumentParser(Case& target, std::optional<DType> raw_dtype) : case_(target), raw_dtype_(raw_dtype) {}

  Value tensor(const std::string& file) {
    const TensorView& view = case_.inputs.emplace_back(load_tensor(file, raw_dtype_));
    return case_.graph.input(view.dtype, view.shape);
  }

  Argument argument(const std::string& text) {
    if (text == "none" || text == "None") return {};
    if (text == "true" || text == "True") return true;
    if (text == "false" || text == "False") return false;
    if (text.starts_with('[') || text.find(',') != std::string::npos) return list(list_items(text));
    if (const auto integer = parse_number<int64_t>(text)) return *integer;
    if (const auto real = parse_number<double>(text)) return *real;
    if (names_a_tensor(text)) return tensor(text);
    return text;
  }

 private:
  Argument list(const std::vector<std::string>& items) {
    if (const auto integers = parse_numbers<int64_t>(items)) return *integers;
    if (const auto reals = parse_numbers<double>(items)) return *reals;
    if (!std::ranges::all_of(items, names_a_tensor)) {
      throw Error(fmt::format("'{}' is neither a list of numbers nor one of tensors", fmt::join(items, ",")));
    }
    std::vector<Value> values;
    values.reserve(items.size());
    for (const std::string& item : items) values.push_back(tensor(item));
    return values;
  }

  Case& case_;
  std::optional<DType> raw_dtype_;
};

std::string describe(const OperatorSignature& signature) {
  return fmt::format("{}({})", signature.name, fmt::join(signature.parameters, ", "));
}

std::map<std::string, std::string, std::less<>> parse_assignments(const std::vector<std::string>& assignments,
                                                                  const OperatorSignature& signature) {
  std::map<std::string, std::string, std::less<>> texts;
  for (const std::string& assignment : assignments) {
    const size_t equals = assignment.find('=');
    if (equals == std::string::npos) throw Error(fmt::format("--arg {}: expected NAME=VALUE", assignment));
    const std::string parameter = assignment.substr(0, equals);
    if (std::ranges::count(signature.parameters, parameter) == 0) {
      throw Error(fmt::format("--arg {}: no such parameter in {}", parameter, describe(signature)));
    }
    if (!texts.emplace(parameter, assignment.substr(equals + 1)).second) {
      throw Error(fmt::format("--arg {}: given twice", parameter));
    }
  }
  return texts;
}

}  // namespace

Case operator_case(const std::string& op, const std::vector<std::string>& files,
                   const std::vector<std::string>& assignments, size_t output_count,
                   std::optional<DType> raw_dtype) {
  const OperatorSignature signature = operator_signature(op);
  const auto assigned = parse_assignments(assignments, signature);

  Case built;
  ArgumentParser parser(built, raw_dtype);
  Keywords keywords;
  auto file = files.begin();
  for (const std::string_view parameter : signature.parameters) {
    if (const auto text = assigned.find(parameter); text != assigned.end()) {
      keywords.emplace_back(parameter, parser.argument(text->second));
    } else if (file != files.end()) {
      keywords.emplace_back(parameter, parser.tensor(*file++));
    }
  }
  if (file != files.end())
    throw Error(fmt::format("{}: one input too many for {}", *file, describe(signature)));

  const std::vector<Value> results = built.graph.call(op, {}, keywords);
  if (output_count > results.size()) {
    throw Error(
        fmt::format("got --actual {} times, but {} has {} result(s)", output_count, op, results.size()));
  }
  for (size_t i = 0; i < output_count; ++i) built.graph.output(results[i]);
  return built;
}

}  // namespace roundoff::cli
