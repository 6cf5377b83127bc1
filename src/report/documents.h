#pragma once

#include <string>

#include "report/results_file.h"
#include "roundoff/picture.h"

// In each, text from a backend or a user stays text.
namespace roundoff::report {

std::string junit_xml(const Results& results);
std::string markdown(const Results& results);
/// One file, which needs no network.
std::string html_page(const Results& results);
/// A verdict with its pictures, for a notebook.
std::string html_fragment(const Verdict& verdict, const Picture& picture);

}  // namespace roundoff::report
