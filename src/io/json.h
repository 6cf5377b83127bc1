#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// JSON from untrusted files. nlohmann-json's own accessors convert between types without a word; these throw.
namespace roundoff {
class Graph;
}

namespace roundoff::io {

using Json = nlohmann::json;

Json parse_json(std::string_view text);
/// One line of ASCII, so that no text in it can act on a terminal.
std::string dump(const Json& json);

/// Empty if the member is missing or null.
std::string optional_text(const Json& object, const std::string& key);
const Json& member(const Json& object, const std::string& key);
const Json::object_t& as_object(const Json& json);
const Json::array_t& as_array(const Json& json);
const std::string& as_string(const Json& json);
bool as_bool(const Json& json);
int64_t as_integer(const Json& json);
std::vector<int64_t> as_integers(const Json& json);

/// JSON has no infinities and no NaN, so these two spell them as strings.
Json from_double(double number);
double as_double(const Json& json);

Graph as_graph(const Json& json);

}  // namespace roundoff::io
