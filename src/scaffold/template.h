#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

// The language of the files in templates/. `@NAME@` is replaced by a word. A directive has a line to itself:
//   @if A B@ ... @else@ ... @end@    the first part if any of these facts holds
//   @include PATH@                   another template
//   @set NAME TEXT@                  defines a word
namespace roundoff::scaffold {

struct Vocabulary {
  /// One of several lines is indented as the line that names it. A line of only empty words is dropped.
  std::map<std::string, std::string, std::less<>> words;
  std::set<std::string, std::less<>> facts;
};

/// The text of an embedded file, by its path in the repository.
std::string_view embedded_text(std::string_view path);

/// `path` is under templates/. Words that it sets are added to `vocabulary`.
std::string expand(std::string_view path, Vocabulary& vocabulary);

}  // namespace roundoff::scaffold
