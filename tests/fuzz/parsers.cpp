// Each parser of ours on the same bytes. One may refuse them with an Error, and must do nothing worse.

#include <fstream>

#include "io/paths.h"
#include "report/documents.h"
#include "roundoff/io.h"
#include "runner/expectations.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace roundoff;
  static const io::TemporaryFolder folder;
  const std::string path = folder.path / "input";
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  std::ofstream(path, std::ios::binary) << text;
  const auto attempt = [](auto parse) {
    try {
      parse();
    } catch (const Error&) {
      return;
    }
  };
  attempt([&] { load_npy(path, DType::bfloat16); });
  attempt([&] { load_case(path); });
  attempt([&] { parse_graph(text); });
  attempt([&] { runner::Expectations(path, {{}, false}); });
  attempt([&] {
    const report::Results results = report::read_shards({&path, 1});
    for (const auto make : {report::junit_xml, report::markdown, report::html_page}) make(results);
  });
  return 0;
}
