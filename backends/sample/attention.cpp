// Attention with a running softmax over blocks of keys, as in FlashAttention.

#include <algorithm>
#include <cmath>
#include <span>

#include "call.h"

namespace sample {
namespace {

using C = const Call&;

constexpr size_t kKeyBlock = 128;

/// Adds the rows of `values` to `out`, weighted by the softmax of `scores`.
void add_weighted(C c, std::span<const float> scores, const float* values, std::span<float> out) {
  float top = -INFINITY;
  float total = 0;
  for (size_t begin = 0; begin < scores.size(); begin += kKeyBlock) {
    const auto block = scores.subspan(begin, std::min(kKeyBlock, scores.size() - begin));
    if (std::ranges::all_of(block, [](float score) { return score == -INFINITY; })) continue;
    const float new_top = std::max(top, *std::ranges::max_element(block));
    const float rescale = std::exp(top - new_top);
    top = new_top;
    total *= rescale;
    for (float& x : out) x *= c.fault == "output-not-rescaled" ? 1 : rescale;
    for (size_t key = begin; key < begin + block.size(); ++key) {
      const float weight = std::exp(scores[key] - top);
      total += weight;
      for (size_t i = 0; i < out.size(); ++i) out[i] += weight * values[key * out.size() + i];
    }
  }
  if (total == 0 && c.fault != "masked-row-is-nan") return;
  for (float& x : out) x /= total;
}

Results attention(C c) {
  const Array& q = c.tensor("query");
  const Array& k = c.tensor("key");
  const Array& v = c.tensor("value");
  if (q.rank() != 4 || k.rank() != 4 || v.rank() != 4 || k.size(0) != q.size(0) || v.size(0) != q.size(0) ||
      v.size(1) != k.size(1) || q.size(1) < k.size(1))
    throw Unsupported("attention needs [batch, heads, tokens, features] with one batch size");
  const int64_t heads = q.size(1);
  const int64_t queries = q.size(2);
  const int64_t keys = k.size(2);
  const int64_t size = q.size(3);
  const int64_t features = c.fault == "head-size-128" ? std::min<int64_t>(size, 128) : size;
  const float scale = c.real("scale", 1 / std::sqrt(static_cast<double>(size)));
  const bool is_masked = c.has("attn_mask") && !(c.fault == "one-query-unmasked" && queries == 1);
  const Array mask = is_masked ? c.spread("attn_mask", {q.size(0), heads, queries, keys}) : Array({});
  const bool is_additive = is_masked && c.dtype("attn_mask") != "bool";
  const int64_t ahead = c.integer("is_causal") == 0 ? keys : c.fault == "one-future-key" ? 1 : 0;
  implementation = "flash attention";

  Array y(c.shape());
  std::vector<float> scores;
  for (int64_t row = 0; row < q.size(0) * heads * queries; ++row) {
    const int64_t head = row / queries % heads;
    const int64_t shared = c.fault == "heads-interleaved" ? head % k.size(1) : head / (heads / k.size(1));
    const int64_t first_key = (row / queries / heads * k.size(1) + shared) * keys;
    scores.clear();
    for (int64_t key = 0; key < std::min(keys, row % queries + ahead + 1); ++key) {
      const float score = dot(q.data() + row * size, k.data() + (first_key + key) * size, features) * scale;
      const float entry = is_masked ? mask.data()[row * keys + key] : 1;
      scores.push_back(is_additive ? score + entry : entry != 0 ? score : -INFINITY);
    }
    add_weighted(c, scores, v.data() + first_key * v.size(3),
                 {y.data() + row * v.size(3), static_cast<size_t>(v.size(3))});
  }
  return y;
}

}  // namespace

Kernels attention_kernels() { return {{"scaled_dot_product_attention sdpa", attention}}; }

}  // namespace sample
