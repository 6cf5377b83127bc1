#pragma once

#include <span>
#include <string_view>

// Files that are compiled in by cmake/embed.cmake, so that the command needs nothing beside it.
namespace roundoff::io {

struct EmbeddedFile {
  std::string_view path;
  std::string_view text;
};

/// What the HTML report and a notebook's pictures are made from.
std::span<const EmbeddedFile> page_files();

/// What `roundoff new` writes.
std::span<const EmbeddedFile> project_templates();

}  // namespace roundoff::io
