#include "runner/serve.h"

#include <dlfcn.h>
#include <fcntl.h>

#include <algorithm>
#include <cstdlib>
#include <latch>
#include <thread>

#include "cases/sizes.h"
#include "io/file.h"
#include "io/json.h"
#include "runner/native_backend.h"
#include "runner/protocol.h"

namespace roundoff::runner {
namespace {

using io::Json;

class Messages {
 public:
  Messages() {
    if (!requests_ || !replies_) throw Error("a worker is started by roundoff run, which gives it its pipes");
    for (const int file : {kRequests, kReplies, kMemory}) fcntl(file, F_SETFD, FD_CLOEXEC);
  }
  Messages(const Messages&) = delete;
  Messages& operator=(const Messages&) = delete;
  ~Messages() { std::free(line_); }

  /// Null at the end.
  Json read() { return getline(&line_, &capacity_, requests_.get()) > 0 ? io::parse_json(line_) : Json(); }
  void write(const Json& message) {
    std::fputs((io::dump(message) + '\n').c_str(), replies_.get());
    std::fflush(nullptr);  // what the backend printed belongs to this case
  }

 private:
  io::FileHandle requests_{fdopen(kRequests, "r")};
  io::FileHandle replies_{fdopen(kReplies, "w")};
  char* line_ = nullptr;
  size_t capacity_ = 0;
};

Json hello(const roundoff_backend& backend) {
  Json faults = Json::array();
  for (const roundoff_fault& fault : std::span(backend.faults, static_cast<size_t>(backend.fault_count)))
    faults.push_back({{"name", fault.name}, {"op", fault.op}, {"description", fault.description}});
  const auto words = [](const char* text) { return cases::split(text ? text : ""); };
  return {{"protocol", kProtocolVersion},
          {"name", backend.name},
          {"operators", words(backend.operators)},
          {"dtypes", words(backend.dtypes)},
          {"precision", backend.precision ? backend.precision : "default"},
          {"faults", faults},
          {"sanitizer", dlsym(RTLD_DEFAULT, "__tsan_init")   ? "thread"
                        : dlsym(RTLD_DEFAULT, "__asan_init") ? "address"
                                                             : ""}};
}

Views views_of(const std::vector<Value>& values, const Json& places, const std::byte* copy) {
  Views views;
  for (const Value value : values) {
    const Json& place = places.at(views.size());
    views.emplace_back(copy + io::as_integer(place["storage"]) +
                           io::as_integer(place["offset"]) * static_cast<int64_t>(size_of(value.dtype())),
                       value.dtype(), value.shape(), io::as_integers(place["strides"]));
  }
  return views;
}

Json answer(const NativeBackend& backend, const Json& request, Mapping& memory) {
  memory.resize(request["memory"]);
  const Graph graph = io::as_graph(request["graph"]);
  std::vector<NativeBackend::Answer> answers(request["threads"].get<size_t>());
  std::latch barrier(std::ssize(answers));
  const auto run = [&](size_t thread) {
    const std::byte* copy = memory.data() + thread * request["period"].get<size_t>();
    answers[thread] =
        backend.run(graph, views_of(graph.inputs(), request["inputs"], copy),
                    views_of(graph.outputs(), request["outputs"], copy), [&] { barrier.arrive_and_wait(); });
  };
  const int64_t live = backend.live_objects();
  std::vector<std::thread> others;
  for (size_t thread = 1; thread < answers.size(); ++thread) others.emplace_back(run, thread);
  run(0);
  for (std::thread& other : others) other.join();

  const auto& [reply, fallback, seconds] = *std::ranges::max_element(
      answers, {},
      [](const NativeBackend::Answer& one) { return std::pair(one.reply.status, one.fallback.size()); });
  constexpr std::array kStatuses{"ran", "unsupported", "failed"};
  return {{"status", kStatuses[static_cast<size_t>(reply.status)]},
          {"message", reply.message},
          {"implementation", reply.implementation},
          {"fallback", fallback},
          {"seconds", seconds},
          {"live", {live, backend.live_objects()}}};
}

}  // namespace

void serve(const std::function<const roundoff_backend&()>& load) {
  Messages messages;
  const Json greeting = messages.read();
  std::optional<NativeBackend> backend;
  try {
    if (!io::member(greeting, "options").empty())
      throw Error("a backend with the C interface takes no options");
    const roundoff_backend& description = load();
    const std::string fault = io::optional_text(greeting, "inject");
    backend.emplace(description, fault.empty() ? std::nullopt : std::optional(fault));
    messages.write(hello(description));
  } catch (const Error& error) {
    return messages.write({{"error", error.what()}});
  }
  Mapping memory(kMemory);
  for (Json request = messages.read(); !request.is_null(); request = messages.read())
    messages.write(answer(*backend, request, memory));
}

}  // namespace roundoff::runner
