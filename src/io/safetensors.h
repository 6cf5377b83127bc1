#pragma once

#include <map>
#include <string>

#include "io/file.h"

namespace roundoff::io {

/// Validates the header on opening, and reads tensors on request. Its errors do not name the file.
class SafetensorsReader {
 public:
  explicit SafetensorsReader(const std::filesystem::path& path);

  const std::map<std::string, std::string>& metadata() const { return metadata_; }
  size_t size() const { return entries_.size(); }
  bool contains(const std::string& name) const { return entries_.contains(name); }
  Tensor read(const std::string& name);

 private:
  struct Entry {
    std::string dtype;  // parsed by `read`: one of a type that we lack does not hide the file's other tensors
    Shape shape;
    uint64_t begin = 0;
    uint64_t end = 0;
  };

  void require_entries_to_tile_the_data() const;

  InputFile file_;
  uint64_t data_start_ = 0;
  std::map<std::string, Entry> entries_;
  std::map<std::string, std::string> metadata_;
};

}  // namespace roundoff::io
