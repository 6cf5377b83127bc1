#include "runner/worker.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "io/json.h"
#include "runner/connection.h"
#include "runner/shared_case.h"

namespace roundoff::runner {
namespace {

using cases::Outcome;
using cases::Reply;
using io::Json;

constexpr double kStartSeconds = 300;  // importing a framework from a cold disk
constexpr size_t kKeptOutput = 4000;

std::optional<Facts::Names> names_in(const Json& hello, const char* key) {
  if (hello.value(key, Json()).is_null()) return std::nullopt;
  Facts::Names names;
  for (const Json& name : io::as_array(hello[key])) names.insert(io::as_string(name));
  return names;
}

Facts facts_of(const Json& hello) {
  if (const std::string error = io::optional_text(hello, "error"); !error.empty()) throw Error(error);
  if (const int64_t version = io::as_integer(io::member(hello, "protocol")); version != kProtocolVersion)
    throw Error(fmt::format("it speaks protocol {}, and this release speaks {}", version, kProtocolVersion));
  const std::string precision = io::optional_text(hello, "precision");
  Facts facts{.name = io::as_string(io::member(hello, "name")),
              .version = io::optional_text(hello, "version"),
              .operators = names_in(hello, "operators"),
              .dtypes = names_in(hello, "dtypes"),
              .precision = precision.empty() ? Precision::standard : parse_precision(precision),
              .faults = {},
              .sanitizer = io::optional_text(hello, "sanitizer"),
              .gil = io::as_bool(hello.value("gil", Json(false)))};
  for (const std::string& dtype : facts.dtypes.value_or(Facts::Names())) parse_dtype(dtype);
  const Json faults = hello.value("faults", Json::array());
  for (const Json& fault : io::as_array(faults))
    facts.faults.push_back({io::optional_text(fault, "name"), io::optional_text(fault, "op"),
                            io::optional_text(fault, "description")});
  return facts;
}

/// The first operator or dtype that the backend does not declare, if any.
std::string undeclared(const Facts& facts, const Graph& graph) {
  for (const Call& call : graph.calls()) {
    if (facts.operators && call.op != "input" && !facts.operators->contains(call.op)) return call.op;
    for (const Value result : call.results) {
      if (facts.dtypes && !facts.dtypes->contains(name(result.dtype())))
        return std::string(name(result.dtype()));
    }
  }
  return "";
}

std::string last_part(const std::string& text) {
  return text.substr(text.size() - std::min(text.size(), kKeptOutput));
}

Reply::Status status_of(const std::string& name) {
  if (name == "ran") return Reply::Status::ran;
  if (name == "unsupported") return Reply::Status::refused;
  if (name == "failed") return Reply::Status::failed;
  throw Error(fmt::format("unknown status '{:.40}'", name));
}

}  // namespace

Worker::Worker(Launch launch) : launch_(std::move(launch)) {}
Worker::~Worker() = default;

void Worker::stop() { connection_.reset(); }

void Worker::start() {
  stop();
  const std::vector<std::string> command = launch_.command();
  try {
    auto connection = std::make_unique<Connection>(command);
    connection->send(io::dump({{"protocol", kProtocolVersion},
                               {"inject", launch_.inject ? Json(*launch_.inject) : Json()},
                               {"options", launch_.options},
                               {"scratch", connection->child().scratch().string()}}));
    const std::optional<std::string> hello =
        connection->receive(after(std::max(kStartSeconds, launch_.timeout)));
    const std::string output = last_part(connection->take_output());
    const std::string ending = connection->child().ending().description;
    if (!hello)
      throw Error(fmt::format("its worker {}\n{}", ending.empty() ? "does not answer" : ending, output));
    facts_ = facts_of(io::parse_json(*hello));
    if (launch_.inject && std::ranges::count(facts_.faults, *launch_.inject, &Facts::Fault::name) == 0)
      throw Error(fmt::format("it has no fault '{}': see roundoff list faults", *launch_.inject));
    connection_ = std::move(connection);
    is_broken_ = false;
  } catch (const Error& error) {
    throw CannotStart(fmt::format("the backend {} cannot start: {}", launch_.backend, error.what()));
  }
}

const Facts& Worker::facts() {
  if (!is_running()) start();
  return facts_;
}

void Worker::note(Outcome outcome, const std::string& reason) {
  if (incidents_.outcome) return;
  incidents_.outcome = outcome;
  incidents_.reason = reason;
}

Worker::Answer Worker::give_up(std::optional<Outcome> outcome, const std::string& reason) {
  connection_->child().kill();
  is_broken_ = true;
  if (outcome) note(*outcome, reason);
  return {{.status = Reply::Status::failed, .message = reason}};
}

Worker::Answer Worker::ask(const std::string& request) {
  connection_->send(request);
  const Deadline deadline = after(launch_.timeout);
  std::optional<Answer> answer;
  incidents_.stage.clear();
  try {
    while (!answer) {
      const std::optional<std::string> line = connection_->receive(deadline);
      if (!line) {
        const Child::Ending ending = connection_->child().ending();
        incidents_.signal = ending.signal;
        answer =
            ending.description.empty()
                ? give_up(Outcome::timeout, fmt::format("there was no answer within {:g} s", launch_.timeout))
                : give_up(Outcome::crash, "the worker " + ending.description);
        break;
      }
      const Json message = io::parse_json(*line);
      if (const std::filesystem::path artifact = io::optional_text(message, "artifact");
          artifact.has_filename())
        incidents_.artifact = connection_->child().scratch() / artifact.filename();
      if (message.contains("stage")) incidents_.stage = io::as_string(message["stage"]);
      if (!message.contains("status") && (message.contains("stage") || message.contains("artifact")))
        continue;

      Reply reply{status_of(io::as_string(io::member(message, "status"))),
                  io::optional_text(message, "message"), io::optional_text(message, "implementation")};
      const Shape live = io::as_integers(message.value("live", Json{0, 0}));
      if (live.size() != 2 || std::ranges::min(live) < 0) throw Error("expected two counts for 'live'");
      incidents_.kernel_seconds = io::as_double(message.value("seconds", Json(0)));
      if (incidents_.fallback.empty()) incidents_.fallback = io::optional_text(message, "fallback");
      if (reply.status == Reply::Status::ran) incidents_.stage = reply.message = "";
      if (reply.status != Reply::Status::ran && reply.message.empty())
        reply.message = "the backend gave no reason";
      answer = {std::move(reply), live[1] - live[0]};
    }
  } catch (const Error& error) {
    answer = give_up({}, fmt::format("the worker broke the protocol: {:.200}", error.what()));
  }

  const std::string output = connection_->take_output();
  if (!incidents_.outcome || !output.empty()) incidents_.output = last_part(incidents_.output + output);
  constexpr std::string_view kReport = "WARNING: ThreadSanitizer: ";
  if (const size_t report = output.find(kReport); report != std::string::npos) {
    incidents_.output = output.substr(report, kKeptOutput);
    const size_t summary = output.find("SUMMARY: ", report);
    const size_t start = (summary == std::string::npos ? report : summary) + kReport.find(' ') + 1;
    incidents_.outcome.reset();
    // A process reports each race only once, so the next case gets a new one.
    return give_up(Outcome::race, output.substr(start, output.find('\n', start) - start));
  }
  return *std::move(answer);
}

Reply Worker::call(const cases::CatalogCase& test, const cases::Invocation& invocation) {
  if (incidents_.outcome && is_broken_)
    return {.status = Reply::Status::failed, .message = incidents_.reason};
  if (const std::string missing = undeclared(facts(), invocation.graph); !missing.empty())
    return {.status = Reply::Status::refused,
            .message = fmt::format("{} does not declare {}", facts_.name, missing)};

  const auto shared = std::make_shared<SharedCase>(invocation, launch_.threads);
  const Mapping& memory = connection_->memory(shared->size());
  const std::string request = shared->request(test, memory.size());
  Answer answer;
  // What grows only the first time is a cache.
  bool may_leak = false;
  for (int run = 0; run < launch_.repeat || (run == 1 && may_leak); ++run) {
    shared->copy_to(memory.data());
    answer = ask(request);
    if (answer.reply.status != Reply::Status::ran) return answer.reply;
    shared->keep_results(memory.data());
    may_leak = answer.growth > 0 && (run == 0 || may_leak);
  }
  if (may_leak) note(Outcome::leak, fmt::format("each call leaves {} more live object(s)", answer.growth));
  shared->load_next_result();
  answer.reply.load_next_result = [shared] { return shared->load_next_result(); };
  return answer.reply;
}

}  // namespace roundoff::runner
