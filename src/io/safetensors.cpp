#include "io/safetensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "io/json.h"
#include "roundoff/io.h"

namespace roundoff {
namespace io {
namespace {

constexpr uint64_t kLongestHeader = 100'000'000;  // the format's own limit
constexpr const char* kMetadataKey = "__metadata__";

struct StoredType {
  std::string_view code;
  DType dtype;
};
constexpr auto kStoredTypes = std::to_array<StoredType>({
    {"BOOL", DType::boolean},
    {"U8", DType::uint8},
    {"I8", DType::int8},
    {"U16", DType::uint16},
    {"I16", DType::int16},
    {"U32", DType::uint32},
    {"I32", DType::int32},
    {"I64", DType::int64},
    {"F8_E4M3", DType::float8_e4m3fn},
    {"F8_E4M3FNUZ", DType::float8_e4m3fnuz},
    {"F8_E5M2", DType::float8_e5m2},
    {"F8_E5M2FNUZ", DType::float8_e5m2fnuz},
    {"F8_E8M0", DType::float8_e8m0fnu},
    {"F16", DType::float16},
    {"BF16", DType::bfloat16},
    {"F32", DType::float32},
    {"F64", DType::float64},
});

DType dtype_of(std::string_view code) {
  const auto* type = std::ranges::find(kStoredTypes, code, &StoredType::code);
  if (type == kStoredTypes.end()) throw Error(fmt::format("unsupported dtype '{}'", code));
  return type->dtype;
}

std::string_view code_of(DType dtype) {
  const auto* type = std::ranges::find(kStoredTypes, dtype, &StoredType::dtype);
  if (type == kStoredTypes.end()) throw Error(fmt::format("safetensors cannot hold {}", name(dtype)));
  return type->code;
}

Json read_header(InputFile& file) {
  const uint64_t size = file.read_little_endian(sizeof(uint64_t), "the header's size");
  if (size > kLongestHeader) {
    throw Error(fmt::format("not a safetensors file: its header would take {} bytes, and the limit is {}",
                            size, kLongestHeader));
  }
  const std::string text = file.read_text(size, "the header");
  return naming_errors("header", [&] { return parse_json(text); });
}

void write_header(AtomicFile& file, const Json& header) {
  std::string text = dump(header);
  text.append((8 - text.size() % 8) % 8, ' ');  // aligns the data
  const uint64_t size = text.size();
  if (size > kLongestHeader) {
    throw Error(fmt::format("a header of {} bytes; the limit is {}", size, kLongestHeader));
  }
  file.write(&size, sizeof(size));
  file.write(text.data(), text.size());
}

void write_tensor(AtomicFile& file, const TensorView& view) {
  const uint64_t size = byte_count(view.dtype, view.shape);
  if (view.strides == contiguous_strides(view.shape)) {
    file.write(view.data, size);
  } else {
    file.write(Tensor::copy_of(view).view().data, size);
  }
}

}  // namespace

SafetensorsReader::SafetensorsReader(const std::filesystem::path& path) : file_(path) {
  const Json header = read_header(file_);
  data_start_ = file_.position();
  for (const auto& item : as_object(header)) {
    naming_errors(fmt::format("'{:.200}'", item.first), [&] {
      const auto& [name, entry] = item;
      if (name == kMetadataKey) {
        if (entry.is_null()) return;
        for (const auto& [key, text] : as_object(entry)) metadata_[key] = as_string(text);
        return;
      }
      const std::vector<int64_t> offsets = as_integers(member(entry, "data_offsets"));
      if (offsets.size() != 2 || offsets[0] < 0 || offsets[1] < offsets[0]) {
        throw Error(fmt::format("data_offsets are {}; expected a begin and an end", to_string(offsets)));
      }
      entries_[name] = {as_string(member(entry, "dtype")), as_integers(member(entry, "shape")),
                        static_cast<uint64_t>(offsets[0]), static_cast<uint64_t>(offsets[1])};
    });
  }
  require_entries_to_tile_the_data();
}

// With overlaps, a small file could ask for any amount of memory.
void SafetensorsReader::require_entries_to_tile_the_data() const {
  std::vector<std::pair<uint64_t, uint64_t>> ranges;
  ranges.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) ranges.emplace_back(entry.begin, entry.end);
  std::ranges::sort(ranges);
  uint64_t covered = 0;
  for (const auto& [begin, end] : ranges) {
    if (begin != covered) {
      throw Error(fmt::format("tensors {} at byte {} of the data",
                              begin < covered ? "overlap" : "leave a gap", std::min(begin, covered)));
    }
    covered = end;
  }
  file_.require(covered, "the data");
  if (file_.remaining() > covered) {
    throw Error(fmt::format("{} bytes follow the last tensor", file_.remaining() - covered));
  }
}

Tensor SafetensorsReader::read(const std::string& name) {
  if (!contains(name)) {
    std::string names;
    for (const auto& entry : entries_) names += fmt::format("{}'{}'", names.empty() ? "" : ", ", entry.first);
    throw Error(fmt::format("no tensor '{}'; it holds {}", name, names.empty() ? "none" : names));
  }
  return naming_errors(fmt::format("'{}'", name), [&] {
    const Entry& entry = entries_.at(name);
    const DType dtype = dtype_of(entry.dtype);
    const uint64_t size = byte_count(dtype, entry.shape);
    if (size != entry.end - entry.begin) {
      throw Error(fmt::format("{} {} takes {} bytes, but its data_offsets span {}", entry.dtype,
                              to_string(entry.shape), size, entry.end - entry.begin));
    }
    file_.seek(data_start_ + entry.begin);
    return file_.read_tensor(dtype, entry.shape);
  });
}

}  // namespace io

Tensor load_safetensor(const std::filesystem::path& path, const std::string& name) {
  return io::naming_errors(path.string(), [&] { return io::SafetensorsReader(path).read(name); });
}

void save_safetensors(const std::filesystem::path& path, const std::map<std::string, TensorView>& tensors,
                      const std::map<std::string, std::string>& metadata) {
  io::naming_errors(path.string(), [&] {
    if (tensors.contains(io::kMetadataKey)) throw Error(fmt::format("'{}' is reserved", io::kMetadataKey));
    // The widest elements come first, so that every tensor is aligned for readers that map the file.
    std::multimap<size_t, std::string, std::greater<>> order;
    for (const auto& [name, view] : tensors) order.emplace(size_of(view.dtype), name);

    io::Json header = {{io::kMetadataKey, metadata}};
    uint64_t begin = 0;
    for (const auto& [width, name] : order) {
      const TensorView& view = tensors.at(name);
      const uint64_t end = begin + io::byte_count(view.dtype, view.shape);
      header[name] = {
          {"dtype", io::code_of(view.dtype)}, {"shape", view.shape}, {"data_offsets", {begin, end}}};
      begin = end;
    }

    io::AtomicFile file(path);
    io::write_header(file, header);
    for (const auto& [width, name] : order) io::write_tensor(file, tensors.at(name));
    file.commit();
  });
}

}  // namespace roundoff
