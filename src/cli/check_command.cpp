#include "cli/check_command.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/operator_case.h"
#include "cli/tensor_files.h"
#include "cli/terminal.h"
#include "io/file.h"
#include "io/json.h"
#include "io/text.h"
#include "report/watch.h"
#include "roundoff/io.h"

namespace roundoff::cli {
namespace {

Views views_of(const std::vector<Tensor>& tensors) { return {tensors.begin(), tensors.end()}; }

class CheckCommand {
 public:
  explicit CheckCommand(const CheckArguments& arguments)
      : arguments_(arguments),
        sources_(arguments.op ? std::vector{arguments.actual.front()} : arguments.files) {
    if (sources_.empty()) throw Error("expected case files, or --op with its inputs (see --help)");
    if (arguments.precision) precision_ = parse_precision(*arguments.precision);
    if (arguments.dtype) raw_dtype_ = parse_dtype(*arguments.dtype);
    if (sources_.size() > 1 && (arguments.save || !arguments.actual.empty() || !arguments.baseline.empty())) {
      throw Error("--actual, --baseline and --save take one case file, or --op with its inputs");
    }
  }

  Status run() const {
    Status status = Status::passed;
    for (const std::string& source : sources_) {
      try {
        status = std::max(status, print(source, judge(source)));
      } catch (const Error& error) {  // the other cases still get their verdicts
        print_error(error.what());
        if (arguments_.json) print_line(io::dump({{"file", source}, {"error", error.what()}}));
        status = Status::bad_input;
      }
    }
    return status;
  }

 private:
  Case load(const std::string& source) const {
    if (!arguments_.op && names_a_tensor(source)) {
      throw Error(fmt::format("{}: a tensor, not a case file; name the operator with --op", source));
    }
    Case loaded = arguments_.op
                      ? operator_case(*arguments_.op, arguments_.files, arguments_.operator_arguments,
                                      arguments_.actual.size(), raw_dtype_)
                      : load_case(source);
    if (!arguments_.actual.empty()) loaded.actual = load_tensors(arguments_.actual, raw_dtype_);
    if (!arguments_.baseline.empty()) loaded.baseline = load_tensors(arguments_.baseline, raw_dtype_);
    loaded.precision = precision_.value_or(loaded.precision);
    require_raw_dtype_to_apply(loaded);
    return loaded;
  }

  // Otherwise bfloat16 values that were saved as float32 would be judged as float32, without a word.
  void require_raw_dtype_to_apply(const Case& loaded) const {
    const auto has_it = [&](const TensorView& tensor) { return tensor.dtype == raw_dtype_; };
    if (raw_dtype_ && std::ranges::none_of(loaded.inputs, has_it) &&
        std::ranges::none_of(loaded.actual, has_it)) {
      throw Error(
          fmt::format("no tensor holds {}: --dtype names raw bits, and converts nothing", name(*raw_dtype_)));
    }
  }

  Verdict judge(const std::string& source) const {
    const Case loaded = load(source);
    const report::Watch watch;
    Verdict verdict = io::naming_errors(source, [&] { return loaded.check(); });
    if (arguments_.save) {
      save_case(*arguments_.save, loaded.graph, views_of(loaded.inputs), views_of(loaded.actual),
                {.precision = loaded.precision, .baseline = views_of(loaded.baseline)});
    }
    return verdict;
  }

  Status print(const std::string& source, const Verdict& verdict) const {
    const bool refused_as_weak = verdict.passed && verdict.weak && !arguments_.allow_weak;
    if (arguments_.json) {
      io::Json record = io::parse_json(to_json(verdict));
      record["file"] = source;
      print_line(io::dump(record));
    } else {
      if (sources_.size() > 1) print_line(fmt::format("== {}", io::printable(source)));
      print_line(verdict.explain());
      if (refused_as_weak) print_line("A weak pass counts as a finding without --allow-weak.");
    }
    return verdict.passed && !refused_as_weak ? Status::passed : Status::finding;
  }

  const CheckArguments& arguments_;
  std::vector<std::string> sources_;  // the file that stands for each case in messages
  std::optional<Precision> precision_;
  std::optional<DType> raw_dtype_;
};

}  // namespace

Status run_check(const CheckArguments& arguments) {
  set_thread_count(arguments.threads);
  return CheckCommand(arguments).run();
}

}  // namespace roundoff::cli
