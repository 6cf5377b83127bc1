#include "scaffold/vocabulary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <vector>

#include "cases/sizes.h"
#include "roundoff/error.h"
#include "roundoff/graph.h"
#include "scaffold/operators.h"

namespace roundoff::scaffold {
namespace {

constexpr std::string_view kTargets[] = {"cpu", "opencl", "cuda", "metal"};

/// A type in a schema, and how each side holds it. In `from_torch`, {0} is the parameter.
struct Type {
  std::string_view in_schema;
  std::string_view in_host;
  std::string_view in_torch;
  std::string_view from_torch;

  bool is_tensor() const { return in_schema.starts_with("Tensor"); }
};

constexpr Type kTypes[] = {
    {"Tensor", "Tensor", "const at::Tensor&", "a.{0} = place({0});"},
    {"Tensor|Scalar", "std::variant<Tensor, double>", "const at::Tensor&", "a.{0} = place({0});"},
    {"Tensor?", "std::optional<Tensor>", "const std::optional<at::Tensor>&",
     "if ({0} && {0}->defined()) a.{0} = place(*{0});"},
    {"Scalar", "double", "const at::Scalar&", "a.{0} = {0}.toDouble();"},
    {"float", "double", "double", "a.{0} = {0};"},
    {"float?", "std::optional<double>", "std::optional<double>", "a.{0} = {0};"},
    {"int", "int64_t", "int64_t", "a.{0} = {0};"},
    {"bool", "bool", "bool", "a.{0} = {0};"},
    {"int[]", "Shape", "at::IntArrayRef", "a.{0} = {0}.vec();"},
    {"int[1]", "Shape", "at::IntArrayRef", "a.{0} = {0}.vec();"},
    {"str", "std::string", "std::string_view", "a.{0} = {0};"},
};

struct Parameter {
  Type type;
  std::string name;
  std::string initializer;  // in C++
};
using Parameters = std::vector<Parameter>;

std::string upper(std::string text) {
  for (char& c : text) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return text;
}

std::string initializer_of(std::string fallback) {
  if (fallback == "None" || fallback == "[]" || fallback == "False") return "{}";
  std::ranges::replace(fallback, '\'', '"');
  return " = " + fallback;
}

Parameters parse_schema(std::string_view schema) {
  Parameters parameters;
  for (const std::string_view text : cases::split(schema, ",")) {
    const std::vector<std::string_view> parts = cases::split(text, " =");
    if (parts.front() == "*") continue;
    const Type* type = std::ranges::find(kTypes, parts.front(), &Type::in_schema);
    if (type == std::end(kTypes)) throw Error(fmt::format("no template takes a {}", parts.front()));
    parameters.push_back(
        {*type, std::string(parts.at(1)), parts.size() > 2 ? initializer_of(std::string(parts[2])) : "{}"});
  }
  return parameters;
}

/// The pattern once for each parameter. {0} is its name.
std::string for_each(const Parameters& parameters, std::string_view pattern, std::string_view separator) {
  std::vector<std::string> texts;
  for (const auto& [type, name, initializer] : parameters) {
    texts.push_back(fmt::format(fmt::runtime(pattern), name, fmt::arg("NAME", upper(name)),
                                fmt::arg("host_type", type.in_host), fmt::arg("torch_type", type.in_torch),
                                fmt::arg("initializer", initializer),
                                fmt::arg("from_torch", fmt::format(fmt::runtime(type.from_torch), name))));
  }
  return fmt::format("{}", fmt::join(texts, separator));
}

template <typename Predicate>
Parameters those(Parameters parameters, Predicate has_type) {
  std::erase_if(parameters, [&](const Parameter& parameter) { return !has_type(parameter.type); });
  return parameters;
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  const size_t at = text.find(from);
  return at == std::string::npos ? text : text.replace(at, from.size(), to);
}

void add_host_words(Vocabulary& vocabulary, const Parameters& parameters) {
  const Parameters numbers = those(parameters, [](const Type& type) { return type.in_host == "double"; });
  vocabulary.words.insert({
      {"argument_fields", for_each(parameters, "{host_type} {0}{initializer};", "\n")},
      {"argument_reads", for_each(parameters, "call.read(\"{0}\", a.{0});", "\n")},
      {"plan_numbers", for_each(numbers, "float {0};", "\n")},
      {"plan_assignments", for_each(numbers, "plan.{0} = static_cast<float>(a.{0});", "\n")},
  });
}

void add_tensor_words(Vocabulary& vocabulary, const Parameters& parameters) {
  const Parameters inputs = those(parameters, [](const Type& type) { return type.is_tensor(); });
  const std::string& global = vocabulary.words.at("global");
  vocabulary.words.insert({
      {"first", inputs.front().name},
      {"FIRST", upper(inputs.front().name)},
      {"input_tensors", for_each(inputs, "a.{0}", ", ")},
      {"operand_names", "OUT, " + for_each(inputs, "{NAME}", ", ")},
      {"buffers", "out, " + for_each(inputs, "{0}", ", ")},
      {"buffer_parameters", global + "T* out, " + for_each(inputs, global + "const T* {0}", ", ")},
      {"buffer_arguments", "buffer(OUT), " + for_each(inputs, "buffer({NAME})", ", ")},
      {"buffer_starts", "out += p->start[OUT];\n" + for_each(inputs, "{0} += p->start[{NAME}];", "\n")},
  });
  for (const Parameter& input : inputs)
    vocabulary.facts.insert(fmt::format("{}:{}", input.name, input.type.in_schema));
  if (inputs.size() < 2) return;
  vocabulary.facts.insert("second");
  vocabulary.words.insert({{"second", inputs[1].name}, {"SECOND", upper(inputs[1].name)}});
}

void add_torch_words(Vocabulary& vocabulary, const Operator& op, const Parameters& parameters) {
  const std::string schema = replaced(std::string(op.schema), "|Scalar", "");
  const std::string typed = for_each(parameters, "{torch_type} {0}", ",\n");
  vocabulary.words.insert({
      {"schema", schema},
      {"out_schema", schema + (schema.find('*') == std::string::npos ? ", *" : "") + ", Tensor(a!) out"},
      {"in_place_schema", replaced(schema, "Tensor", "Tensor(a!)")},
      {"torch_parameters", typed},
      {"torch_in_place_parameters", replaced(typed, "const ", "")},
      {"parameter_names", for_each(parameters, "{0}", ", ")},
      {"torch_conversions", for_each(parameters, "{from_torch}", "\n")},
      {"example", std::string(op.example)},
  });
  if (op.family != "reduction" && op.family != "matmul") vocabulary.facts.insert("in_place");
}

}  // namespace

Vocabulary vocabulary_for(const Request& request) {
  const Operator& op = find_operator(request.like.value_or(request.op));
  // Besides having no cases, any other text might not be a name in C++ or CMake.
  if (std::ranges::count(operator_names(), request.op) == 0)
    throw Error(
        fmt::format("unknown operator '{}': expected the ATen name of one in roundoff list", request.op));
  const std::string_view target = request.target;
  if (std::ranges::count(kTargets, target) == 0)
    throw Error(fmt::format("unknown target '{}': expected one of {}", target, fmt::join(kTargets, ", ")));
  Vocabulary vocabulary;
  vocabulary.words = {{"op", request.op},
                      {"family", std::string(op.family)},
                      {"target", request.target},
                      {"formula", std::string(op.formula)}};
  vocabulary.facts = {fmt::format("like={}", op.name), fmt::format("family={}", op.family),
                      fmt::format("target={}", target)};
  if (request.with_torch) vocabulary.facts.insert("torch");
  if (target != "cpu") vocabulary.facts.insert("staged");
  if (target == "cpu" || target == "cuda") vocabulary.facts.insert("compiled_ahead");
  expand(fmt::format("targets/{}/words.in", target), vocabulary);

  const Parameters parameters = parse_schema(op.schema);
  add_host_words(vocabulary, parameters);
  add_tensor_words(vocabulary, parameters);
  add_torch_words(vocabulary, op, parameters);
  return vocabulary;
}

}  // namespace roundoff::scaffold
