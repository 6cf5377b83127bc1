// Codes with a scale for each tensor, channel or group: quantising, dequantising and products.

#include "graph/ops/quantized.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "graph/ops/codes.h"
#include "roundoff/error.h"
#include "tensor/formats.h"
#include "tensor/layout.h"

namespace roundoff {
namespace {

using F = Function;

/// A dtype in which arithmetic is done; that of a float8 scale is not.
DType arithmetic_dtype(Expr scale) {
  return is_floating(scale.dtype()) && !is_8_bit_float(scale.dtype()) ? scale.dtype() : DType::float32;
}

Expr in_arithmetic(Expr x) { return x.node().weak ? x : cast(x, arithmetic_dtype(x)); }

/// `parameter` with its elements repeated along `dim`, so that there is one for each of `size`.
Expr repeated(Expr parameter, int64_t dim, int64_t times, int64_t size) {
  Shape shape = parameter.shape();
  Shape spread = shape;
  spread.insert(spread.begin() + dim + 1, times);
  shape[parameter.axis(dim)] *= times;
  return slice(reshape(expand(unsqueeze(parameter, dim + 1), spread), shape), dim, 0, size);
}

/// A vector of parameters is for the channels along `axis`.
std::optional<Expr> parameter(const Arguments& a, std::string_view name, Expr x,
                              std::optional<int64_t> axis) {
  const auto given = a.optional_tensor(name);
  if (!given || !axis || given->rank() != 1 || given->count() == 1) return given;
  Shape shape(x.shape().size(), 1);
  if (!shape.empty()) shape[x.axis(*axis)] = given->count();
  return reshape(*given, shape);
}

std::optional<int64_t> optional_integer(const Arguments& a, std::string_view name) {
  return a.has(name) ? std::optional(a.integer(name)) : std::nullopt;
}

/// The tensor `name` with the parameters whose names start with `prefix`.
Quantized described(const Arguments& a, std::string_view name, std::optional<int64_t> axis,
                    const std::string& prefix = "") {
  const Expr codes = a.tensor(name);
  return {codes, parameter(a, prefix + "scale", codes, axis).value_or(like(codes, 1)),
          parameter(a, prefix + "zero_point", codes, axis), parameter(a, prefix + "offset", codes, axis),
          optional_integer(a, "block_size")};
}

/// (x - offset) / scale + zero_point, in float32 or better.
Expr unbounded_codes(const Quantized& q, bool whole) {
  Expr x = floating(q.codes);
  if (q.offset) x = by_blocks(F::sub, x, *q.offset, q.block);
  const bool unscaled = q.scale.node().weak && q.scale.node().number == 1;
  if (!unscaled) x = by_blocks(F::div, x, in_arithmetic(q.scale), q.block);
  x = cast(x, promote(x.dtype(), DType::float32));
  const auto shifted = [&](Expr y) {
    return q.zero_point ? by_blocks(F::add, y, cast(*q.zero_point, y.dtype()), q.block) : y;
  };
  if (!whole) return shifted(x);
  // An integer zero point is added after rounding, which matters to ties.
  const bool first = q.zero_point && is_floating(q.zero_point->dtype());
  return first ? map(F::round, {shifted(x)}) : shifted(map(F::round, {x}));
}

Results quantize(const Arguments& a) {
  const CodeFormat codes = code_format(a.text("format", "int8"));
  const bool whole = !is_floating(codes.holder);
  Expr x = unbounded_codes(described(a, "self", optional_integer(a, "axis")), whole);
  if (!a.flag("saturate", true) && !whole && codes.bits == 8) {
    if (codes.holder != DType::float8_e4m3fn) return cast(x, codes.holder);
    const double overflow = codes.highest + ulp(codes.holder, codes.highest) / 2;
    return cast(where(map(F::abs, {x}) > overflow, like(x, NAN), x), codes.holder);
  }
  const double low = a.number("quant_min", codes.lowest);
  const double high = a.number("quant_max", codes.highest);
  if (!(codes.lowest <= low && low <= high && high <= codes.highest) ||
      (whole && (low != std::trunc(low) || high != std::trunc(high)))) {
    throw Error(fmt::format("expected quant_min and quant_max to be codes from {} to {}, got {} and {}",
                            codes.lowest, codes.highest, low, high));
  }
  x = clamp(x, low, high);
  return whole ? as_codes(x, codes) : round_to_codes(x, codes);
}

Results dequantize(const Arguments& a) {
  Quantized q = described(a, "self", optional_integer(a, "axis"));
  if (a.has("global_scale")) q.scale = in_arithmetic(q.scale) * a.tensor("global_scale");
  return q.values(a.dtype("dtype", arithmetic_dtype(q.scale)));
}

Results fake_quantize(const Arguments& a) {
  Quantized q = described(a, "self", optional_integer(a, "axis"));
  const DType dtype = q.codes.dtype();
  q.codes = cast(q.codes, promote(dtype, DType::float32));
  const Expr unbounded = unbounded_codes(q, true);
  q.codes = clamp(unbounded, a.number("quant_min"), a.number("quant_max"));
  Expr y = cast(q.values(q.codes.dtype()), dtype);
  Expr inside = map(F::le, {like(y, a.number("quant_min")), unbounded}, DType::boolean);
  inside = map(F::minimum, {inside, map(F::le, {unbounded, like(y, a.number("quant_max"))}, DType::boolean)});
  if (const auto enabled = a.optional_tensor("fake_quant_enabled")) {
    y = where(reshape(*enabled, {}), y, a.self());
    inside = where(reshape(*enabled, {}), inside, cast(like(y, 1), DType::boolean));
  }
  if (a.op().find("cachemask") == std::string_view::npos) return y;
  return {y, inside};
}

/// The sum over groups of scale * sum(x * code) + (offset - zero_point * scale) * sum(x).
Expr factored_linear(Expr x, const Quantized& weight) {
  const DType dtype = x.dtype();
  const int64_t outputs = weight.codes.size(0);
  const int64_t terms = weight.codes.size(1);
  int64_t groups = 1;
  for (const auto& part : {std::optional(weight.scale), weight.zero_point, weight.offset}) {
    if (part) groups = std::max(groups, part->size(-1));
  }
  const bool are_blocks = weight.block && groups != 1 && groups != terms;
  const int64_t length = are_blocks ? *weight.block : terms / groups;
  const auto grouped = [&](Expr rows, int64_t count) {
    return reshape(pad(reshape(rows, {count, terms}), 1, 0, groups * length - terms, 0),
                   {count, groups, length});
  };
  const auto by_group = [&](Expr part) {
    return by_blocks(F::mul, constant(x.program(), 1, dtype, {outputs, groups}), in_arithmetic(part),
                     weight.block);
  };

  const Expr inputs = unsqueeze(grouped(x, x.count() / terms), 2);
  const Expr sums = contract(inputs, permute(grouped(cast(weight.codes, dtype), outputs), {1, 2, 0}));
  const auto by_output = [](Expr part) { return permute(part, {0, 2, 3, 1}); };  // [M, 1, N, groups]
  const Expr scale = by_group(weight.scale);
  Expr parts = by_output(sums) * scale;
  std::optional<Expr> shift = weight.offset ? std::optional(by_group(*weight.offset)) : std::nullopt;
  if (weight.zero_point) shift = shift.value_or(like(scale, 0)) - by_group(*weight.zero_point) * scale;
  if (shift) parts = parts + by_output(reduce(inputs, Fold::sum)) * *shift;
  Shape shape = x.shape();
  shape.back() = outputs;
  return cast(reshape(reduce(parts, Fold::sum), shape), dtype);
}

/// Floating `x` times a quantised weight [N, K].
Expr weight_only_linear(Expr x, const Quantized& weight, std::optional<Expr> bias, Precision precision) {
  if (!is_floating(x.dtype()) || is_8_bit_float(x.dtype())) {
    throw Error(
        fmt::format("expected an input of 16 bits or more, or an input_scale; got {}", name(x.dtype())));
  }
  const Expr y = linear(x, weight.values(x.dtype()), bias);
  if (has(precision, Precision::factored_scales) && x.count() > 0) {
    return bias ? cast(factored_linear(x, weight) + *bias, x.dtype()) : factored_linear(x, weight);
  }
  // A scale that a whole row shares may as well follow the sum, which is then rounded once more.
  return weight.scale.size(-1) == 1 ? map(F::copy, {y}) : y;
}

Results quantized_linear(const Arguments& a) {
  ranked(a, "codes", 2);
  Quantized weight = described(a, "codes", 0);
  const auto gain = a.optional_tensor("global_scale");
  const auto bias = a.optional_tensor("bias");
  if (a.has("input_scale")) {
    return quantized_product(described(a, "input", -2, "input_"), weight, gain, bias,
                             a.dtype("dtype", DType::float32), a.precision());
  }
  if (gain) weight.scale = in_arithmetic(weight.scale) * *gain;
  const Expr y = weight_only_linear(a.tensor("input"), weight, bias, a.precision());
  return cast(y, a.dtype("dtype", y.dtype()));
}

Results int4_linear(const Arguments& a) {
  const Quantized weight{ranked(a, "codes", 2), ranked(a, "scales", 2), like(a.tensor("codes"), 8),
                         ranked(a, "zeros", 2)};
  const int64_t groups = weight.scale.size(1);
  if (weight.scale.size(0) != weight.codes.size(0) || groups == 0 || weight.codes.size(1) % groups != 0 ||
      weight.offset->shape() != weight.scale.shape()) {
    throw Error(fmt::format(
        "for codes [N, K], expected scales and zeros [N, K / group size]; got {}, {} and {}",
        to_string(weight.codes.shape()), to_string(weight.scale.shape()), to_string(weight.offset->shape())));
  }
  return weight_only_linear(a.tensor("input"), weight, std::nullopt, a.precision());
}

Results bitcast(const Arguments& a) {
  const DType from = a.self().dtype();
  const DType to = a.dtype("dtype");
  if (from == to) return a.self();
  for (const DType dtype : {from, to}) {
    if (dtype == DType::boolean || size_of(dtype) > (is_floating(dtype) ? 1U : 4U)) {
      throw Unsupported(fmt::format("the bits of {} have no error rule", name(dtype)));
    }
  }
  const Expr bytes = pack(a.self(), code_format(name(from)), DType::uint8);
  return unpack(bytes, code_format(name(to)));
}

Results integer_product(const Arguments& a) {
  const auto widened = [&](std::string_view operand) {
    const Expr x = ranked(a, operand, 2);
    if (is_floating(x.dtype()))
      throw Error(fmt::format("expected integers for '{}', got {}", operand, name(x.dtype())));
    return cast(x, DType::int32);
  };
  return contract(widened("self"), widened("mat2"));
}

}  // namespace

Expr by_blocks(Function function, Expr x, Expr parameter, std::optional<int64_t> block) {
  if (parameter.rank() == 0) return map(function, {x, parameter});
  const Shape given = parameter.shape();
  const auto mismatch = [&] {
    return Error(fmt::format("cannot share parameters of shape {} among {}blocks of shape {}{}",
                             to_string(given), block ? "" : "equal ", to_string(x.shape()),
                             block ? fmt::format(" with block_size {}", *block) : ": give block_size"));
  };
  if (parameter.count() == 1) parameter = reshape(parameter, Shape(x.shape().size(), 1));
  if (parameter.rank() > x.rank()) throw mismatch();
  while (parameter.rank() < x.rank()) parameter = unsqueeze(parameter, 0);
  Shape split;
  Shape shared;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t size = x.size(axis);
    int64_t blocks = parameter.size(axis);
    if (blocks != 1 && blocks != size) {
      if (blocks == 0 || (block ? *block < 1 || ceil_div(size, *block) != blocks : size % blocks != 0))
        throw mismatch();
      if (block && blocks * *block != size) {
        parameter = repeated(parameter, axis, *block, size);
        blocks = size;
      }
    }
    split.insert(split.end(), {blocks, blocks == 0 ? 1 : size / blocks});
    shared.insert(shared.end(), {blocks, 1});
  }
  return reshape(map(function, {reshape(x, split), reshape(parameter, shared)}), x.shape());
}

Expr Quantized::values(DType dtype) const {
  // The steps have the result's dtype unless that would lose some of a code or a scale.
  const bool fits = holds(dtype, codes.dtype()) && (scale.node().weak || holds(dtype, scale.dtype()));
  const DType steps = fits && !is_8_bit_float(dtype) ? dtype : promote(dtype, DType::float32);
  Expr x = cast(codes, steps);
  if (zero_point) x = by_blocks(F::sub, x, cast(*zero_point, steps), block);
  x = by_blocks(F::mul, x, cast(scale, steps), block);
  return cast(offset ? by_blocks(F::add, x, *offset, block) : x, dtype);
}

Expr quantized_product(const Quantized& x, const Quantized& weight, std::optional<Expr> gain,
                       std::optional<Expr> bias, DType dtype, Precision precision) {
  // Scaling each operand in float32 errs at least as much as scaling sums of codes does.
  const Expr inputs = x.values(DType::float32);
  Expr y = linear(inputs, weight.values(DType::float32), std::nullopt);
  if (has(precision, Precision::factored_scales) && inputs.count() > 0) y = factored_linear(inputs, weight);
  if (gain) y = by_blocks(F::mul, y, *gain, std::nullopt);
  if (!bias) return cast(y, dtype);
  const bool may_round_first = is_16_bit_float(dtype) && !has(precision, Precision::fused);
  return cast((may_round_first ? cast(y, dtype) : y) + expand(*bias, y.shape()), dtype);
}

Operators quantized_operators() {
  using A = const Arguments&;
  Operators all{
      {"quantize", "self scale zero_point offset format axis block_size quant_min quant_max saturate",
       quantize},
      {"dequantize", "self scale zero_point offset axis block_size global_scale dtype", dequantize},
      {"quantized_linear",
       "input codes scale zero_point offset bias input_scale input_zero_point global_scale block_size dtype",
       quantized_linear},
      {"int4_linear", "input codes scales zeros", int4_linear},
      {"unpack", "self format high_first",
       [](A a) -> Results {
         return unpack(a.self(), code_format(a.text("format", "")), a.flag("high_first"));
       }},
      {"pack", "self format dtype high_first",
       [](A a) -> Results {
         return pack(a.self(), code_format(a.text("format", name(a.self().dtype()))),
                     a.dtype("dtype", DType::uint8), a.flag("high_first"));
       }},
      {"bitcast", "self dtype", bitcast},

      {"_int_mm", "self mat2", integer_product},
      {"_weight_int8pack_mm", "self mat2 scales",
       [](A a) -> Results {
         return weight_only_linear(a.self(), {ranked(a, "mat2", 2), unsqueeze(ranked(a, "scales", 1), 1)},
                                   std::nullopt, a.precision());
       }},
      {"fake_quantize_per_tensor_affine fake_quantize_per_tensor_affine_cachemask",
       "self scale zero_point quant_min quant_max", fake_quantize},
      {"_fake_quantize_per_tensor_affine_cachemask_tensor_qparams",
       "self scale zero_point fake_quant_enabled quant_min quant_max", fake_quantize},
      {"fake_quantize_per_channel_affine fake_quantize_per_channel_affine_cachemask",
       "self scale zero_point axis quant_min quant_max", fake_quantize},
  };
  std::ranges::copy(block_scaled_operators(), std::back_inserter(all));
  return all;
}

}  // namespace roundoff
