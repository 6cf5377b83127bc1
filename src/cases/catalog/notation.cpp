#include "cases/catalog/notation.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "tensor/formats.h"

namespace roundoff::cases {
namespace {

using Kind = Domain::Kind;

constexpr double kAnyIndex = 0x1p40;  // the axis that it indexes sets the real limit

struct Role {
  std::string_view name;
  Domain domain;
  std::optional<DType> dtype = {};
};

const Role& role_named(std::string_view name) {
  static const std::vector<Role> roles{
      {"", {}},
      {"weight", {}},
      {"float32", {}, DType::float32},
      {"float8", {}, DType::float8_e4m3fn},
      {"sorted", {.sorted = true}},
      {"probability", {.kind = Kind::interval, .low = 0, .high = 1}},
      {"int8", {.kind = Kind::integer, .low = -128, .high = 127}, DType::int8},
      {"offsets",
       {.kind = Kind::integer, .high = kAnyIndex, .bound = Domain::Bound::below_size, .sorted = true},
       DType::int64},
      {"gain", {.centre = 1, .spread = 0.25}},
      {"small", {.spread = 0x1p-6}},
      {"positive", {.kind = Kind::positive, .centre = 1}},
      {"scale", {.kind = Kind::positive, .centre = 0x1p-5, .spread = 0x1p-7}},
      {"unit", {.kind = Kind::interval, .low = -1, .high = 1}},
      {"above_one", {.kind = Kind::interval, .low = 1, .high = 16}},
      {"mask", {.kind = Kind::mask}, DType::boolean},
      {"integer", {.kind = Kind::integer, .low = -1000, .high = 1000}, DType::int32},
      {"shift", {.kind = Kind::integer, .high = 15}, DType::int32},
      {"codes", {.kind = Kind::integer, .high = 15}, DType::uint8},
      {"index", {.kind = Kind::integer, .high = kAnyIndex, .bound = Domain::Bound::below_size}, DType::int64},
      {"distinct",
       {.kind = Kind::integer, .high = kAnyIndex, .bound = Domain::Bound::below_size, .distinct = true},
       DType::int64},
  };
  const auto role = std::ranges::find(roles, name, &Role::name);
  if (role == roles.end()) throw Error(fmt::format("unknown kind of operand '{}'", name));
  return *role;
}

/// Reads text from left to right.
class Reader {
 public:
  explicit Reader(std::string_view text) : rest_(text) {}

  bool at_end() { return skip_spaces().empty(); }
  bool takes(char c) {
    if (!skip_spaces().starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }
  void expect(char c) {
    if (!takes(c)) throw Error(fmt::format("expected '{}' before '{}'", c, rest_));
  }
  std::string_view until(std::string_view stops) {
    const std::string_view word = skip_spaces().substr(0, rest_.find_first_of(stops));
    rest_.remove_prefix(word.size());
    return word;
  }
  std::string_view word() { return until(" ,;=()[]"); }

 private:
  std::string_view skip_spaces() {
    return rest_ = rest_.substr(std::min(rest_.find_first_not_of(' '), rest_.size()));
  }

  std::string_view rest_;
};

/// Builds an entry's program in a graph.
class Interpreter {
 public:
  Interpreter(const Subject& subject, const Shape& sizes, std::string_view op, DType dtype)
      : names_(subject.size_names), sizes_(sizes), op_(op), dtype_(dtype) {
    for (const Operand& operand : subject.operands)
      tensors_.emplace(operand.name, graph_.input(operand.dtype, shape_of(operand, sizes)));
  }

  Graph run(std::string_view program) && {
    const std::vector<std::string_view> statements = split(program, ";");
    for (const std::string_view statement : std::span(statements).first(statements.size() - 1)) {
      Reader reader(statement);
      const std::vector<std::string_view> targets = split(reader.until("="), ", ");
      reader.expect('=');
      const std::vector<Value> values = tensors(reader);
      if (values.size() != targets.size())
        throw Error(fmt::format("'{}' gives {} results", statement, values.size()));
      for (size_t i = 0; i < values.size(); ++i)
        tensors_.insert_or_assign(std::string(targets[i]), values[i]);
    }
    Reader last(statements.back());
    for (const Value output : tensors(last)) graph_.output(output);
    return graph_;
  }

 private:
  std::vector<Value> tensors(Reader& reader) {
    const Argument result = argument(reader);
    if (!reader.at_end()) reader.expect(';');
    return std::holds_alternative<Value>(result) ? std::vector{std::get<Value>(result)}
                                                 : std::get<std::vector<Value>>(result);
  }

  Argument argument(Reader& reader) {
    if (reader.takes('[')) return list(reader);
    const std::string_view word = reader.word();
    return reader.takes('(') ? call(word == "@" ? op_ : word, reader) : atom(word);
  }

  Argument call(std::string_view op, Reader& reader) {
    std::vector<Argument> positional;
    Keywords keywords;
    do {
      Reader ahead = reader;
      const std::string_view name = ahead.word();
      if (ahead.takes('=')) {
        keywords.emplace_back(name, argument(reader = ahead));
      } else {
        positional.push_back(argument(reader));
      }
    } while (reader.takes(','));
    reader.expect(')');
    const std::vector<Value> results = graph_.call(op, std::move(positional), std::move(keywords));
    return results.size() == 1 ? Argument(results[0]) : Argument(results);
  }

  Argument list(Reader& reader) {
    std::vector<Value> values;
    std::vector<int64_t> integers;
    std::vector<double> numbers;
    do {
      const Argument item = argument(reader);
      if (const auto* value = std::get_if<Value>(&item)) values.push_back(*value);
      if (const auto* integer = std::get_if<int64_t>(&item)) integers.push_back(*integer);
      if (const auto* number = std::get_if<double>(&item)) numbers.push_back(*number);
    } while (reader.takes(','));
    reader.expect(']');
    return !values.empty() ? Argument(values) : !numbers.empty() ? Argument(numbers) : Argument(integers);
  }

  Argument atom(std::string_view word) {
    if (word == "$") return dtype_;
    if (word == "none") return {};
    if (word == "true" || word == "false") return word == "true";
    if (word.starts_with('\'')) return std::string(word.substr(1, word.size() - 2));
    if (const auto tensor = tensors_.find(word); tensor != tensors_.end()) return tensor->second;
    if (word.ends_with("inf") || word.find('.') != std::string_view::npos ||
        word.find("e-") != std::string_view::npos)
      return parse_real(word);
    const bool is_negative = word.starts_with('-');
    const Extent extent = parse_extent(word.substr(is_negative ? 1 : 0), names_);
    const auto size = names_.size() == sizes_.size() ? extent.at(sizes_) : std::nullopt;
    if (!size) throw Error(fmt::format("'{}' has no whole value", word));
    return is_negative ? -*size : *size;
  }

  static double parse_real(std::string_view word) {
    double number = 0;
    if (std::from_chars(word.data(), word.data() + word.size(), number).ptr != word.data() + word.size())
      throw Error(fmt::format("'{}' is no number", word));
    return number;
  }

  std::vector<std::string> names_;
  const Shape& sizes_;
  std::string_view op_;
  DType dtype_;
  Graph graph_;
  std::map<std::string, Value, std::less<>> tensors_;
};

std::vector<SizeSet> parse_size_sets(std::string_view text, std::vector<std::string>& names) {
  std::vector<SizeSet> sets;
  for (const std::string_view part : split(text, ";")) {
    SizeSet set = sets.empty() ? SizeSet{} : SizeSet{sets.front().sizes, Tier::standard};
    for (const std::string_view word : split(part)) {
      if (word == "large") {
        set.tier = Tier::large;
        continue;
      }
      const std::vector<std::string_view> sides = split(word, "=");
      const size_t name = parse_extent(sides.front(), names).names.at(0);
      set.sizes.resize(names.size());
      set.sizes[name] = parse_extent(sides.back(), names).times;
    }
    sets.push_back(set);
  }
  return sets.empty() ? std::vector{SizeSet{}} : sets;
}

Subject parse_operands(std::string_view text, DType dtype, std::vector<std::string> names,
                       const Shape& sizes) {
  Subject subject;
  for (Reader reader(text); !reader.at_end();) {
    Operand& operand = subject.operands.emplace_back(Operand{std::string(reader.word()), dtype, {}});
    reader.expect('[');
    for (const std::string_view axis : split(reader.until("]")))
      operand.extents.push_back(parse_extent(axis, names));
    reader.expect(']');
    if (names.size() != sizes.size()) throw Error(fmt::format("the size '{}' has no value", names.back()));
    const Role& role = role_named(reader.takes(':') ? reader.word() : "");
    operand.domain = role.domain;
    operand.dtype = role.dtype.value_or(dtype);
    if (role.name == "weight") {  // as initialised, so that each layer keeps the size of its input
      const Shape shape = shape_of(operand, sizes);
      operand.domain.spread =
          1 / std::sqrt(static_cast<double>(element_count({shape.begin() + 1, shape.end()})));
    }
  }
  subject.size_names = std::move(names);
  return subject;
}

}  // namespace

Family parse_entry(const Entry& entry, std::string_view op, DType dtype) {
  std::vector<std::string> names;
  Family family;
  for (SizeSet& set : parse_size_sets(entry.sizes, names)) {
    Subject subject = parse_operands(entry.operands, dtype, names, set.sizes);
    subject.state = [subject, program = entry.program, op, dtype](const Shape& sizes,
                                                                  const std::vector<Tensor>& operands) {
      return Statement{Interpreter(subject, sizes, op, dtype).run(program),
                       {operands.begin(), operands.end()}};
    };
    set.subject = std::make_shared<Subject>(std::move(subject));
    family.push_back(std::move(set));
  }
  return family;
}

bool has_floating_parts(const Entry& entry) {
  const Family family = parse_entry(entry, "", DType::float32);
  const auto is_real = [](const Operand& operand) { return is_floating(operand.dtype); };
  return entry.program.find('$') != std::string_view::npos ||
         std::ranges::any_of(family.front().subject->operands, is_real);
}

}  // namespace roundoff::cases
