#include "judge/changes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "judge/slips.h"
#include "tensor/formats.h"

namespace roundoff {
namespace {

constexpr double kProbe = 0x1p-9;  // far above float's rounding, and small enough to act linearly

constexpr int64_t kLargestChunk = 64;
constexpr int64_t kLargestTile = 256;

std::string gain_text(double amount) {
  return fmt::format("{:.3g}% too {}", std::abs(100 * amount), amount > 0 ? "large" : "small");
}

/// The terms of the sum that a mean or a variance divides.
double terms_below(const Plan& plan, int id) {
  while (plan.node(id).kind != Primitive::reduce && !plan.node(id).operands.empty())
    id = plan.node(id).operands[0];
  return plan.node(id).operands.empty()
             ? 1
             : static_cast<double>(plan.node(plan.node(id).operands[0]).shape.back());
}

template <class T>
class Catalogue {
 public:
  Catalogue(const Reference& reference, const Executor<T>& base, const Sample& sample, const Column& exact,
            double budget)
      : reference_(reference),
        plan_(reference.plan()),
        base_(base),
        sample_(sample),
        exact_(exact),
        budget_(budget) {}

  std::vector<Change> all() {
    of_the_store();
    const std::vector<int> live = reference_.live_nodes();
    for (const int id : live) of_statistics(id);
    of_formulas();
    int sums = 0;
    for (const int id : live) sums += of_sum(id) ? 1 : 0;
    if (sums > 1) of_last_term(Fault::kEverySum, "every sum");
    of_half_sums(live);
    for (const int id : live) of_constant(id, true);
    of_the_output();
    of_tails(live);
    for (const int id : live) of_constant(id, false);
    return std::move(changes_);
  }

 private:
  std::string where(int id) const { return name_of_call(reference_.problem(), plan_.node(id).call); }

  bool afford(bool reruns_earlier_regions) {
    const Region& last = plan_.last();
    const double cost = last.cost_of(sample_.count(), std::ssize(sample_.ranges())) +
                        (reruns_earlier_regions ? plan_.earlier_cost : 0);
    if (cost > budget_) return false;
    budget_ -= cost;
    return true;
  }

  template <class Describe>
  void at(int id, Fault::Kind kind, double probe, Describe describe, double fixed = 1) {
    const auto& steps = plan_.last().steps;
    const auto step = std::ranges::find(steps, id, &Step::node);
    if (!afford(step == steps.end() || step->loads)) return;
    const auto values = [&plan = plan_, &base = base_, &sample = sample_, id, kind, fixed](double amount) {
      const Run run{
          .pass = Pass::values, .conditions = base.run().conditions, .fault = {id, kind, amount * fixed}};
      return sample.evaluate(Executor<T>(plan, run, &base)).values;
    };
    changes_.push_back({values, probe, describe});
    // There is no negative count of lanes, and no negative eps beyond the doubt of a fit.
    if (kind == Fault::Kind::zero_terms) changes_.back().least = 0;
    if (kind == Fault::Kind::shift) changes_.back().least = -2 * plan_.node(id).parameter;
  }

  template <class Function>
  Column mapped(Function function) const {
    Column values = exact_;
    std::transform(values.begin(), values.begin() + sample_.count(), values.begin(), function);
    return values;
  }

  void of_the_store() {
    const Store& store = reference_.store();
    const auto fixed = [&](Column values, const char* text) {
      changes_.push_back(
          {[values = std::move(values)](double) { return values; }, 0, [=](double) { return text; }});
    };
    fixed(mapped([&](double v) { return v == 0 ? v : v - std::copysign(store.ulp(v, 0) / 2, v); }),
          "the store truncates instead of rounding to nearest");
    const double highest = format(store.dtype).highest;
    if (std::ranges::none_of(exact_, [=](double v) { return std::abs(v) > highest; })) return;
    fixed(mapped([=](double v) { return std::clamp(v, -highest, highest); }),
          "the store saturates instead of overflowing");
  }

  /// Sums too short for 16 bits to show in the size of the error can still show in its bits.
  void of_half_sums(const std::vector<int>& live) {
    if (std::is_same_v<T, float> || has(reference_.conditions().precision, Precision::half_sums)) return;
    int64_t longest = 0;
    for (const int id : live) {
      const Node& node = plan_.node(id);
      if (node.sums() && is_16_bit_float(node.dtype) && !plan_.node(node.operands[0]).shape.empty()) {
        longest = std::max(longest, plan_.node(node.operands[0]).shape.back());
      }
    }
    for (int64_t chunk = 1; chunk < longest && chunk <= kLargestChunk && afford(true); chunk *= 2) {
      changes_.push_back({[&reference = reference_, &sample = sample_, chunk](double) {
                            return with_half_sums(reference, sample, chunk);
                          },
                          0,
                          [chunk](double) {
                            return fmt::format("sums are kept in 16 bits, adding {} at a time",
                                               chunk == 1 ? "one term" : fmt::format("{} terms", chunk));
                          },
                          chunk});
    }
  }

  void of_the_output() {
    const auto moved = [&exact = exact_](double gain, double shift) {
      Column values = exact;
      for (double& v : values) v += v * gain + shift;
      return values;
    };
    changes_.push_back({[=](double amount) { return moved(amount, 0); }, kProbe,
                        [](double amount) { return "every element is " + gain_text(amount); }});
    double largest = 0;
    for (const double v : exact_) largest = std::isfinite(v) ? std::max(largest, std::abs(v)) : largest;
    changes_.push_back(
        {[=](double amount) { return moved(0, amount); }, largest > 0 ? largest * kProbe : 1,
         [](double amount) { return fmt::format("every element is shifted by {:.3g}", amount); }});
  }

  void of_statistics(int id) {
    const Node& node = plan_.node(id);
    if (node.role == Role::variance && node.kind == Primitive::map) {
      const double terms = terms_below(plan_, id);
      const double divisor = 1 / plan_.node(node.operands.back()).number;
      for (const double other : {terms - 1, terms}) {
        // A kernel may hold the count in the tensor's dtype, which may well round it to its neighbour.
        if (!std::isfinite(divisor) || other < 1 || std::abs(other - divisor) < 0.5 ||
            round_to(node.dtype, divisor) == other)
          continue;
        at(
            id, Fault::Kind::gain, 0,
            [op = where(id), less = other < terms](double) {
              return fmt::format("{} divides by {}", op, less ? "N-1, not N" : "N, not N-1");
            },
            divisor / other - 1);
      }
    }
    if (node.role == Role::variance && node.parameter > 0) {
      at(id, Fault::Kind::shift, -node.parameter / 2, [op = where(id), eps = node.parameter](double amount) {
        return fmt::format("{} matches eps={:.2g}, not {:.3g}", op,
                           std::abs(eps + amount) < eps / 100 ? 0 : eps + amount, eps);
      });
    }
    if (node.kind == Primitive::softmax) {
      at(id, Fault::Kind::extra_term, 1.0 / 16, [op = where(id)](double amount) {
        return fmt::format("the softmax denominator in {} is off by {:.3g}{}", op, amount,
                           amount > 0 ? ", as if padding were summed" : "");
      });
      at(id, Fault::Kind::zero_terms, 1, [op = where(id)](double amount) {
        return fmt::format("the softmax in {} also sums {:.2g} lanes of padding that hold 0, not -inf", op,
                           amount);
      });
    }
    if (node.kind == Primitive::contract && node.scale) {
      at(id, Fault::Kind::gain, kProbe, [op = where(id), scale = *node.scale](double amount) {
        return fmt::format("{} matches scale={:.4g}, not {:.4g}", op, scale * (1 + amount), scale);
      });
    }
  }

  int64_t terms_of(int id) const {
    const Node& node = plan_.node(id);
    if (!node.sums() || !is_floating(node.dtype) || plan_.node(node.operands[0]).shape.empty()) return 0;
    return plan_.node(node.operands[0]).shape.back();
  }

  void of_last_term(int id, const std::string& sum) {
    at(id, Fault::Kind::last_term, 0, [=](double) { return "the last term of " + sum + " is missing"; }, -1);
    at(id, Fault::Kind::last_term, 0,
       [=](double) { return "the last term of " + sum + " is counted twice"; });
  }

  bool of_sum(int id) {
    if (terms_of(id) == 0) return false;
    of_last_term(id, fmt::format("the sum in {} (K={})", where(id), terms_of(id)));
    return true;
  }

  void of_tails(const std::vector<int>& live) {
    std::vector<int> sums;
    std::ranges::copy_if(live, std::back_inserter(sums), [&](int id) { return terms_of(id) > 0; });
    for (int64_t tile = 4; tile <= kLargestTile; tile *= 2) {
      // A tile whose tail is that of a smaller one, or a single term, has been tried.
      const auto is_new = [&](int id) { return terms_of(id) > tile && terms_of(id) % tile >= tile / 2; };
      if (std::ranges::none_of(sums, is_new)) continue;
      const std::string what = sums.size() > 1
                                   ? "each sum"
                                   : fmt::format("the sum in {} (K={})", where(sums[0]), terms_of(sums[0]));
      // With one sum, any tile that leaves the same tail may be the kernel's.
      const std::string terms =
          sums.size() > 1 ? fmt::format("the terms after the last whole tile of {}", tile)
                          : fmt::format("the {} terms after the last whole tile", terms_of(sums[0]) % tile);
      at(
          sums.size() > 1 ? Fault::kEverySum : sums[0], Fault::Kind::tail, 0,
          [=](double) { return fmt::format("the tail of {} is missing: {}", what, terms); },
          static_cast<double>(tile));
    }
  }

  void of_constant(int id, bool counts) {
    const Node& node = plan_.node(id);
    if (node.kind != Primitive::constant || !is_floating(node.dtype) || !std::isnormal(node.number) ||
        node.number == 1)
      return;
    const double count = 1 / node.number;
    if (counts != (count > 2 && std::abs(count - std::round(count)) < 1e-9 * count)) return;
    at(id, Fault::Kind::gain, kProbe, [=, op = where(id), number = node.number](double amount) {
      const double other = count / (1 + amount);
      if (counts && std::abs(other - count) > 0.5) {
        return fmt::format("{} divides by {:.0f}, not {:.0f}", op, other, count);
      }
      const int digits = std::abs(amount) < 2e-3 ? 7 : 4;
      return fmt::format("{0} matches the constant {1:.{3}g}, not {2:.{3}g}", op, number * (1 + amount),
                         number, digits);
    });
  }

  void of_formulas() {
    const std::vector<Call>& calls = reference_.problem().calls;
    if (std::ranges::find(calls, "gelu", &Call::op) == calls.end()) return;
    for (const std::string form : {"none", "tanh", "sigmoid"}) {
      if (!afford(true)) return;
      const auto values = [&reference = reference_, &sample = sample_, form](double) {
        Problem other = reference.problem();
        for (Call& call : other.calls) {
          if (call.op == "gelu") call.arguments.emplace(call.arguments.begin(), "approximate", form);
        }
        const Reference changed(other, reference.output(), reference.conditions());
        return sample.evaluate(changed.template quick<T>()).values;
      };
      changes_.push_back({values, 0, [form](double) {
                            return "it computes the " + (form == "none" ? "erf" : form) + " form of GELU";
                          }});
    }
  }

  const Reference& reference_;
  const Plan& plan_;
  const Executor<T>& base_;
  const Sample& sample_;
  const Column& exact_;
  double budget_;
  std::vector<Change> changes_;
};

}  // namespace

Column with_half_sums(const Reference& reference, const Sample& sample, int64_t chunk) {
  const Run run{
      Pass::replica, {Precision::fused | Precision::half_sums, Overflow::never, chunk}, Replica::kSumsOnly};
  return sample.evaluate(Executor<double>(reference.plan(), run, &reference.precise())).values;
}

template <class T>
std::vector<Change> changes_of(const Reference& reference, const Executor<T>& base, const Sample& sample,
                               const Column& exact, double budget) {
  return Catalogue<T>(reference, base, sample, exact, budget).all();
}

template std::vector<Change> changes_of(const Reference&, const Executor<float>&, const Sample&,
                                        const Column&, double);
template std::vector<Change> changes_of(const Reference&, const Executor<double>&, const Sample&,
                                        const Column&, double);

}  // namespace roundoff
