#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/session.h"
#include "io/text.h"

namespace roundoff::cli {

Status list(RunArguments arguments) {
  if (arguments.name.ends_with(".py"))
    arguments.files.insert(arguments.files.begin(), std::exchange(arguments.name, ""));
  if (arguments.name == "backends") {
    Session session(arguments);
    const runner::Facts& facts = session.lane.facts();
    const auto count = [](const auto& names) { return names ? std::to_string(names->size()) : "any"; };
    print_line(io::printable(fmt::format(
        "{}{}{}: {} operators in {} dtypes, at {} precision", facts.name, facts.version.empty() ? "" : " ",
        facts.version, count(facts.operators), count(facts.dtypes), to_string(facts.precision))));
    print_line("\n--backend takes:");
    for (const runner::BackendForm& form : runner::backend_forms())
      print_line(fmt::format("  {:<38}{}", form.syntax, form.description));
    return Status::passed;
  }
  if (arguments.name == "faults") {
    for (Session session(arguments); const runner::Facts::Fault& fault : session.lane.facts().faults)
      print_line(io::printable(fmt::format("{:<27} {:<20} {}", fault.name, fault.op, fault.description)));
    return Status::passed;
  }
  if (!arguments.name.empty() && arguments.name != "cases")
    throw Error(fmt::format("cannot list '{}': expected cases, backends or faults", arguments.name));
  const Collected collected = collect(arguments, selection_of(arguments));
  std::vector<std::string> names;
  for (const cases::CatalogCase& test : collected.cases) names.push_back(io::printable(test.name));
  if (!names.empty()) print_line(fmt::format("{}", fmt::join(names, "\n")));
  return !collected.errors.empty() ? Status::bad_input : names.empty() ? Status::nothing_ran : Status::passed;
}

}  // namespace roundoff::cli
