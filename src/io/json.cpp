#include "io/json.h"

#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <utility>

#include "roundoff/error.h"

namespace roundoff::io {
namespace {

constexpr int kDeepestNesting = 32;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The parser's own callback could do this, but it makes parsing quadratic in the length of a list.
void limit_nesting(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\\') ++i;
    } else if (c == '[' || c == '{') {
      if (++depth > kDeepestNesting) throw Error(fmt::format("JSON nested deeper than {}", kDeepestNesting));
    } else if ((c == ']' || c == '}') && depth > 0) {
      --depth;
    }
  }
}

void expect_type(bool is_right, std::string_view expected, const Json& json) {
  if (!is_right) throw Error(fmt::format("expected {}, got {:.60}", expected, dump(json)));
}

}  // namespace

Json parse_json(std::string_view text) {
  limit_nesting(text);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();  // "[json.exception.ID] CAUSE"
    throw Error(fmt::format("invalid JSON: {}", message.substr(message.find(' ') + 1)));
  }
}

std::string dump(const Json& json) {
  return json.dump(/*indent=*/-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

const Json& member(const Json& object, const std::string& key) {
  if (!as_object(object).contains(key)) throw Error(fmt::format("'{}' is missing", key));
  return object[key];
}

std::string optional_text(const Json& object, const std::string& key) {
  return as_object(object).contains(key) && !object[key].is_null() ? as_string(object[key]) : "";
}

const Json::object_t& as_object(const Json& json) {
  expect_type(json.is_object(), "an object", json);
  return json.get_ref<const Json::object_t&>();
}

const Json::array_t& as_array(const Json& json) {
  expect_type(json.is_array(), "a list", json);
  return json.get_ref<const Json::array_t&>();
}

const std::string& as_string(const Json& json) {
  expect_type(json.is_string(), "a string", json);
  return json.get_ref<const std::string&>();
}

bool as_bool(const Json& json) {
  expect_type(json.is_boolean(), "true or false", json);
  return json.get<bool>();
}

int64_t as_integer(const Json& json) {
  const bool too_large = json.is_number_unsigned() && !std::in_range<int64_t>(json.get<uint64_t>());
  expect_type(json.is_number_integer() && !too_large, "a 64-bit integer", json);
  return json.get<int64_t>();
}

std::vector<int64_t> as_integers(const Json& json) {
  std::vector<int64_t> integers;
  for (const Json& item : as_array(json)) integers.push_back(as_integer(item));
  return integers;
}

Json from_double(double number) {
  if (std::isnan(number)) return "nan";
  if (std::isinf(number)) return number > 0 ? "inf" : "-inf";
  return number;
}

double as_double(const Json& json) {
  if (json == "nan") return std::numeric_limits<double>::quiet_NaN();
  if (json == "inf") return kInfinity;
  if (json == "-inf") return -kInfinity;
  expect_type(json.is_number(), "a number", json);
  return json.get<double>();
}

}  // namespace roundoff::io
