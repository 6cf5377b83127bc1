#include "roundoff/picture.h"

#include <algorithm>

#include "judge/evidence.h"
#include "judge/replicas.h"
#include "model/parallel.h"

namespace roundoff {
namespace {

void add_shares(Picture::Histogram& shares, const Evidence& evidence, double weight) {
  for (size_t bin = 0; bin < shares.size() && evidence.examined > 0; ++bin)
    shares[bin] +=
        weight * static_cast<double>(evidence.histogram[bin]) / static_cast<double>(evidence.examined);
}

}  // namespace

Picture picture_of(const Verdict& verdict, const TensorView& view, const Graph& graph, const Views& inputs) {
  const FlushSubnormals keep_subnormals(false);
  const Value output = graph.outputs().at(static_cast<size_t>(verdict.output));
  if (view.shape != output.shape() || view.dtype != output.dtype())
    throw Error("expected the output that the verdict is about");
  Picture picture{.shape = view.shape, .cells = {}};
  const int64_t count = element_count(view.shape);
  if (count == 0) return picture;
  const Problem problem(graph, {output}, inputs);
  const Reference reference(problem, 0, {verdict.precision});
  const Ensemble ensemble(reference, representative_sample(reference));

  add_shares(picture.observed, verdict.evidence, 1);
  for (const Column& replica : ensemble.outputs()) {
    std::vector<Pair> pairs;
    for (size_t i = 0; i < static_cast<size_t>(ensemble.sample().count()); ++i)
      pairs.push_back({ensemble.exact()[i], replica[i]});
    add_shares(picture.predicted, evidence_of(reference.store(), pairs),
               1 / static_cast<double>(ensemble.outputs().size()));
  }

  const int64_t width = view.shape.empty() ? 1 : view.shape.back();
  picture.rows = std::min(count / width, Picture::kMostRows);
  picture.columns = std::min(width, Picture::kMostColumns);
  picture.cells.resize(static_cast<size_t>(picture.rows * picture.columns));
  const Strided actual(view);
  const double sigmas = sigmas_for(reference);
  const auto paint = [&](const Sample& part, const Column& exact, const Column& variances, double factor) {
    const Column values = part.load(actual);
    size_t i = 0;
    for (const Range range : part.ranges()) {
      for (int64_t element = range.begin; element < range.end; ++element, ++i) {
        const int64_t row = element / width * picture.rows / (count / width);
        double& cell = picture.cells[static_cast<size_t>(row * picture.columns +
                                                         element % width * picture.columns / width)];
        cell = std::max(cell, reference.store().share(exact[i], variances[i] * factor, values[i], sigmas));
      }
    }
  };
  if (ensemble.sample().count() == count) {
    paint(ensemble.sample(), ensemble.exact(), ensemble.variances(), 1);
    return picture;
  }
  for (const Sample& part : Sample::in_parts(reference.plan())) {
    const Exact exact = part.evaluate(reference.precise());
    paint(part, exact.values, exact.variances, ensemble.shortfall());
  }
  return picture;
}

}  // namespace roundoff
