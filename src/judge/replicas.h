#pragma once

#include <optional>
#include <vector>

#include "judge/quick.h"
#include "judge/sample.h"

namespace roundoff {

/// What a test found.
struct Objection {
  Score score;
  Element worst;
  int64_t beyond = 0;  // elements beyond their allowance, among those examined
  double excess = 0;   // the most by which any test is beyond its limit
};

/// How far one element may be off: chance alone passes this once in 10^4 outputs like this one.
double sigmas_for(const Reference& reference);

/// What right kernels do on a sample: its exact values, and the outputs of the replicas.
class Ensemble {
 public:
  Ensemble(const Reference& reference, Sample sample);

  const Reference& reference() const { return reference_; }
  const Sample& sample() const { return sample_; }
  const Column& exact() const { return exact_.values; }
  /// The model's, raised wherever the replicas show more.
  const Column& variances() const { return exact_.variances; }
  /// The factor by which the model's variances fall short of the replicas' in the mean; 1 or more.
  double shortfall() const { return shortfall_; }
  const std::vector<Column>& outputs() const { return outputs_; }

  struct Outcome {
    std::optional<Objection> objection;
    Element worst;
    double max_signal = 0;
    double visible_gain = 0;
  };
  /// `representative` says that the sample was not picked for its errors, so that it can speak for the whole.
  Outcome test(const Column& actual, bool representative) const;

 private:
  struct Tallied {
    Totals totals;
    std::vector<Score> scores;
  };

  void calibrate();
  Tallied tallied(const Column& output) const;
  Objection test_elements(const Column& actual) const;

  const Reference& reference_;
  Sample sample_;
  Exact exact_;
  std::vector<Column> outputs_;
  double shortfall_ = 1;
  std::vector<Slices::Sums> counts_;
  std::vector<double> limits_;  // of each score's level
};

/// The size of the samples that the slower stages take.
Sample representative_sample(const Reference& reference);

/// The second stage: looks again, in float64 and beside replicas, at what the quick tests doubted.
struct Examination {
  std::optional<Objection> objection;
  std::optional<Ensemble> ensemble;  // on the rows that decided, among them a representative sample
  std::optional<Ensemble::Outcome> outcome;
  bool is_glance = false;  // the sample is small
};
/// With `may_glance`, a small sample settles what is plain.
Examination examine(const Reference& reference, const Strided& actual, const Survey& survey,
                    bool may_glance = true);

}  // namespace roundoff
