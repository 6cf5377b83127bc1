#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "graph/operators.h"
#include "roundoff/error.h"
#include "tensor/formats.h"

namespace roundoff {
namespace {

/// [..., heads, rows, columns] as [..., shared, heads / shared, rows, columns].
Expr grouped(Expr x, int64_t shared) {
  if (x.rank() < 3 || x.size(-3) == 1) return x.rank() < 3 ? x : unsqueeze(x, -3);
  if (shared == 0 || x.size(-3) % shared != 0) {
    throw Error(fmt::format("cannot share {} key and value heads among {} heads", shared, x.size(-3)));
  }
  Shape shape = x.shape();
  shape.insert(shape.end() - 3, shared);
  shape.end()[-3] /= shared;
  return reshape(x, shape);
}

Expr mark_causal(Expr x, Causal causal) {
  if (x.node().kind != Primitive::constant) x.node().causal = causal;
  return x;
}

struct Forward {
  Expr query;
  Expr key;
  Expr value;
  Expr mask;
  Expr weights;
  Expr result;
};

/// FlashAttention takes the weights again, as exp(score - logsumexp). The errors of the two then do not
/// cancel.
Expr recomputed_weights(const Forward& f, double scale) {
  if (size_of(f.weights.dtype()) <= 2)
    return f.weights;  // both stay in float32, so that is lost in the store
  // A score of d terms errs by about 0.25 u sqrt(d) of its size or its terms' norm, in each of two
  // evaluations, and logsumexp is rounded. A rounding at 1 has a deviation of 0.58 u. It counts twice,
  // because a rounding's error ends at 1.7 deviations and this one does not.
  const double roundings = 2 * (0.6 * std::sqrt(static_cast<double>(f.query.size(-1))) + 1);
  const Expr keys = transpose(f.key, -1, -2);
  const Expr scores = contract(f.query, keys);
  const Expr squares = scores * scores + contract(f.query * f.query, keys * keys);
  const Expr size =
      map(Function::sqrt, {clamp(squares, 0, format(scores.dtype()).highest)}) * std::abs(scale);
  const Expr errors = reshape(rounding_errors(scores.program(), {roundings}, scores.dtype()), {});
  return with_error(f.weights, f.weights * size * errors);
}

/// By the query, the key, the value and the mask, if it is added.
Results gradients(const Arguments& a, Forward f, double scale) {
  if (has(a.precision(), Precision::flash_backward)) f.weights = recomputed_weights(f, scale);
  const Expr of_result = reshape(a.tensor("grad_output"), f.result.shape());
  const Expr of_weights = contract(of_result, transpose(f.value, -1, -2));
  const Expr terms =
      has(a.precision(), Precision::flash_backward) ? of_result * f.result : of_weights * f.weights;
  const Expr of_scores = f.weights * (of_weights - reduce(terms, Fold::sum));
  const auto like_operand = [&](Expr gradient, Expr operand, std::string_view name) {
    return reshape(cast(sum_to(gradient, operand.shape()), a.tensor(name).dtype()), a.tensor(name).shape());
  };
  Results results{
      like_operand(contract(of_scores, f.key, std::nullopt, scale), f.query, "query"),
      like_operand(contract(transpose(of_scores, -1, -2), f.query, std::nullopt, scale), f.key, "key"),
      like_operand(contract(transpose(f.weights, -1, -2), of_result), f.value, "value")};
  if (a.has("attn_mask") && is_floating(f.mask.dtype()))
    results.push_back(like_operand(of_scores, f.mask, "attn_mask"));
  return results;
}

Results attention(const Arguments& a) {
  Expr query = a.tensor("query");
  Expr key = a.tensor("key");
  Expr value = a.tensor("value");
  auto mask = a.optional_tensor("attn_mask");
  bool causal = a.flag("is_causal");
  const bool backward = a.has("grad_output");
  if (a.number("dropout_p", 0) != 0) {
    throw Error("dropout is random: call eval() on the module first, or pass dropout_p=0");
  }
  if (!is_floating(query.dtype()) || query.rank() < 2 || key.rank() < 2 || value.rank() < 2 ||
      query.size(-1) != key.size(-1) || key.size(-2) != value.size(-2)) {
    throw Error(fmt::format(
        "expected floating query [..., L, E], key [..., S, E] and value [..., S, V], got {}, {} and {}",
        to_string(query.shape()), to_string(key.shape()), to_string(value.shape())));
  }
  const bool sharing =
      a.flag("enable_gqa") && query.rank() > 2 && key.rank() > 2 && key.size(-3) != query.size(-3);
  if (sharing) {
    const int64_t shared = key.size(-3);
    for (Expr* operand : {&query, &key, &value}) *operand = grouped(*operand, shared);
    if (mask) mask = grouped(*mask, shared);
  }

  if (causal && a.number("diagonal", 0) != 0) {
    const Expr last_key = unsqueeze(iota(a.program(), query.size(-2)), 1) + a.number("diagonal");
    mask = map(Function::le, {iota(a.program(), key.size(-2)), last_key}, DType::boolean);
    causal = false;
  }

  const double scale = a.number("scale", 1 / std::sqrt(static_cast<double>(query.size(-1))));
  Expr scores = (causal ? contract : multiply)(query, transpose(key, -1, -2), std::nullopt, scale);
  if (mask && mask->dtype() == DType::boolean) {
    scores = where(*mask, scores, like(scores, -std::numeric_limits<double>::infinity()));
  } else if (mask) {
    scores = cast(scores + *mask, query.dtype());
  } else if (causal) {
    mark_causal(scores, Causal::columns);
  }
  const Expr weights = mark_causal(softmax(scores), causal ? Causal::columns : Causal::no);
  weights.node().zero_if_masked = true;
  const Expr result = mark_causal(contract(weights, value), causal ? Causal::terms : Causal::no);
  if (backward) return gradients(a, {query, key, value, mask.value_or(scores), weights, result}, scale);
  if (!sharing) return result;
  Shape shape = result.shape();
  shape.end()[-4] *= shape.end()[-3];
  shape.erase(shape.end() - 3);
  return reshape(result, shape);
}

}  // namespace

Operators attention_operators() {
  return {
      {"scaled_dot_product_attention sdpa",
       "query key value attn_mask dropout_p is_causal scale enable_gqa diagonal", attention},
      {"sdpa_backward", "grad_output query key value attn_mask dropout_p is_causal scale enable_gqa",
       attention},
  };
}

}  // namespace roundoff
