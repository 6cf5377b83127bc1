// libFuzzer on every format that roundoff parses. usage: roundoff_fuzzer [FLAGS] CORPUS_FOLDER

#include <algorithm>
#include <filesystem>

#include "bad_input.h"
#include "io/file.h"
#include "roundoff/check.h"

namespace {

const std::vector<std::string>& seeds() {
  static const std::vector<std::string> all = roundoff::sound_inputs();
  return all;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-non-const-parameter): libFuzzer's interface
extern "C" {

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

int LLVMFuzzerInitialize(int* argc, char*** argv) {
  roundoff::set_thread_count(1);
  const std::filesystem::path corpus = (*argv)[*argc - 1];
  if (!is_directory(corpus) || !is_empty(corpus)) return 0;
  for (size_t i = 0; i < seeds().size(); ++i)
    roundoff::io::write_file(corpus / std::to_string(i), seeds()[i]);
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  if (seed % 4 == 0) return LLVMFuzzerMutate(data, size, capacity);
  const std::string changed =
      roundoff::spoiled({data, data + size}, seeds()[seed / 4 % seeds().size()], seed);
  return static_cast<size_t>(std::copy_n(changed.begin(), std::min(changed.size(), capacity), data) - data);
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  roundoff::opens({reinterpret_cast<const char*>(data), size});
  return 0;
}
}
// NOLINTEND(readability-identifier-naming,readability-non-const-parameter)
