#include "model/rules.h"

#include <algorithm>
#include <cmath>

#include "tensor/formats.h"

namespace roundoff {
namespace {

constexpr int kTf32Precision = 11;
constexpr int kHopperPrecision = 14;

/// A bound is taken as three standard deviations, so that an element may reach twice the bound.
void add_math_error(OwnError& to, const FunctionError& error, double u) {
  to.relative += square(error.ulps * 2 * u / 3);
  to.absolute += square(error.absolute * u / 3);
  to.argument += error.argument_roundings * square(kRounding * u);
}

void add_function(Rule& rule, Function function, Precision precision) {
  const FunctionInfo& row = info(function);
  const double u = unit(rule.working.precision) * std::sqrt(rule.inflation);
  add_math_error(rule.math, row.error, u);
  if (has(precision, Precision::fast_math)) add_math_error(rule.math, row.fast_math, u);
  // Half functions are specified to an ulp or two. At 1.5, the sixth of the variance that all arguments share
  // is that of one rounded constant, such as the ln 2 in log(x) / ln 2.
  if (has(precision, Precision::half_math) && (row.is_transcendental() || function == Function::sqrt))
    add_math_error(rule.math, {.ulps = 1.5, .absolute = row.error.absolute > 0 ? 1.0 : 0},
                   unit(rule.step.precision));
  rule.own = rule.math;
  rule.own.relative += row.error.steps * square(kRounding * unit(rule.step.precision));
  rule.own.absolute += row.error.steps_near_one * square(rule.step.deviation);
}

void add_tensor_cores(Rule& rule, const Node& node, Precision precision) {
  if (node.dtype == DType::float64) return;
  if (has(precision, Precision::tensor_core)) {
    rule.truncated_precision = format(DType::float32).precision;
    rule.truncated_block = 16;
  }
  if (has(precision, Precision::hopper_fp8)) {
    rule.truncated_precision = kHopperPrecision;
    rule.truncated_block = 32;
  }
}

void add_tf32(Rule& rule, const Program& program, const Node& node, Precision precision) {
  const bool products = node.kind == Primitive::contract;
  if (!has(precision, products ? Precision::tf32 | Precision::tf32_sums : Precision::tf32_sums) ||
      node.fold != Fold::sum ||
      program.nodes[static_cast<size_t>(node.operands[0])].dtype != DType::float32) {
    return;
  }
  const int factors = products ? 2 : 1;
  rule.operand_precision = kTf32Precision;
  rule.operand_variance += factors * square(kRounding * unit(kTf32Precision));
  rule.gain_variance += square(factors * kTruncationLoss * unit(kTf32Precision));  // if they are truncated
}

bool rounds_result(const Program& program, const Node& node) {
  const auto operand_dtype = [&] { return program.nodes[static_cast<size_t>(node.operands[0])].dtype; };
  switch (node.kind) {
    case Primitive::map:
      if (node.function == Function::copy)
        return node.dtype == operand_dtype() || !holds(node.dtype, operand_dtype());
      return info(node.function).behaviour == Behaviour::smooth || node.function == Function::remainder;
    case Primitive::reduce:
    case Primitive::scan:
    case Primitive::scatter:
      return node.fold == Fold::sum || node.fold == Fold::product;
    case Primitive::constant:
      return node.number != round_to(node.dtype, node.number) && !std::isnan(node.number);
    case Primitive::table:
    case Primitive::softmax:
    case Primitive::contract:
      return true;
    default:
      return false;
  }
}

}  // namespace

Grid grid_of(DType dtype, Precision precision) {
  const Format& f = format(dtype);
  const double deviation = 2 * f.unit_roundoff() / std::sqrt(12.0);
  const bool may_flush = f.may_flush || (dtype == DType::float16 && has(precision, Precision::flush_float16));
  return {.dtype = dtype,
          .precision = f.precision,
          .deviation = deviation,
          .relative = kRounding * f.unit_roundoff(),
          .least_variance = square(f.min_normal() * (may_flush ? 1.0 / 3 : deviation)),
          .min_normal = f.min_normal(),
          .may_flush = may_flush};
}

void flush_subnormals(const Grid& grid, double* x, int64_t count) {
  if (!grid.may_flush) return;
  const double least = grid.min_normal;
  std::replace_if(x, x + count, [=](double v) { return std::abs(v) < least; }, 0.0);
}

Rule rule_for(const Program& program, const Node& node, const Conditions& conditions, bool stored,
              DType arithmetic) {
  Rule rule;
  if (!is_floating(node.dtype) || node.unrounded || !rounds_result(program, node)) return rule;
  const Precision precision = conditions.precision;
  const DType working = promote(node.dtype, DType::float32);
  const bool is_cast = node.kind == Primitive::map && node.function == Function::copy &&
                       program.nodes[static_cast<size_t>(node.operands[0])].dtype != node.dtype;
  const bool is_operand = node.kind == Primitive::constant && !conditions.wide_constants;
  const bool narrow =
      is_16_bit_float(node.dtype) && (is_cast || is_operand || !has(precision, Precision::fused));

  rule.inflation = holds(working, arithmetic) ? 2 : 1;
  rule.working = grid_of(working, precision);
  rule.working.deviation *= std::sqrt(rule.inflation);
  rule.step = narrow ? grid_of(node.dtype, precision) : rule.working;
  if (!stored) {
    rule.result = rule.step;
  } else if (node.dtype != working || rule.inflation > 1) {
    rule.result = rule.working;
  }

  const bool sums =
      node.kind != Primitive::map && node.kind != Primitive::constant && node.kind != Primitive::table;
  const bool narrow_range =
      conditions.overflow == Overflow::everywhere || (conditions.overflow == Overflow::elementwise && !sums);
  if (conditions.overflow != Overflow::never)
    rule.highest = format(narrow_range ? node.dtype : working).highest;

  if (node.kind == Primitive::map) add_function(rule, node.function, precision);
  if (node.kind == Primitive::softmax) add_function(rule, Function::exp, precision);
  if (sums) {
    const bool half = has(precision, Precision::half_sums) && is_16_bit_float(node.dtype);
    rule.sum_precision = format(half ? node.dtype : working).precision;
    if (half) rule.inflation = 1;
    if (half) rule.sum_least_variance = grid_of(node.dtype, precision).least_variance;
    if (half) rule.sum_chunk = conditions.sum_chunk;
    add_tf32(rule, program, node, precision);
  }
  if (node.kind == Primitive::contract) {
    add_tensor_cores(rule, node, precision);
    if (node.scale && *node.scale != 0) {
      rule.operand_variance +=
          square(kRounding * unit(rule.step.precision));  // an operand may be scaled first
      rule.gain_variance += square(constant_error(*node.scale, rule.step) / *node.scale);
    }
  }
  return rule;
}

double constant_error(double number, const Grid& grid) {
  if (grid.precision == 0) return 0;
  const double error = round_to(grid.dtype, number) - number;
  return std::isfinite(error) ? error : 0;
}

}  // namespace roundoff
