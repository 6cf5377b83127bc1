// Each is one branch in the kernels, found by its name. A backend of your own needs none of them.

#include "sample.h"

namespace sample {

std::span<const roundoff_fault> faults() {
  // clang-format off
  static constexpr roundoff_fault kFaults[] = {
      {"strides-ignored", "add", "inputs are read as if contiguous"},
      {"inner-stride-ignored", "add", "the last axis is read with a stride of 1"},
      {"row-stride-ignored", "add", "rows are taken to follow each other without a gap"},
      {"broadcast-ignored", "add", "an expanded input is read as if contiguous"},
      {"pointer-aligned-down", "add", "loads start at the 16-byte boundary before the data"},
      {"offsets-in-uint16", "add", "offsets wrap at 2^16"},
      {"offsets-in-int32", "add", "offsets wrap at 2^31; only the large tier shows it"},
      {"output-strides-ignored", "add", "the output is written as if contiguous"},
      {"tail-unwritten", "add", "elements after the last whole vector are not stored"},
      {"zeros-unwritten", "relu", "the output is taken to start as zeros"},
      {"output-times-zero", "mm", "the output's old content is multiplied by 0 and added"},
      {"output-cleared-first", "add", "the output is cleared before the inputs are read, which spoils in-place calls"},
      {"scratch-in-input", "softmax", "the first input is used as scratch space"},
      {"overrun", "add", "the last vector is stored whole, past the end"},
      {"truncating-store", "mul", "bfloat16 results are truncated"},
      {"saturating-store", "exp", "float16 results stop at 65504"},
      {"subnormals-flushed", "mul", "float16 subnormals become zero"},

      {"alpha-ignored", "add", "add and sub ignore alpha"},
      {"gelu-tanh-form", "gelu", "the tanh approximation stands in for erf"},
      {"relu-drops-nan", "relu", "fmax turns NaN into 0"},
      {"tanh-overflows", "tanh", "a quotient of exponentials gives NaN for large arguments"},
      {"softplus-overflows", "softplus", "there is no threshold"},
      {"short-log2e", "exp", "exp(x) is exp2(1.4427 x)"},
      {"halves-round-away", "round", "ties round away from zero"},
      {"remainder-is-fmod", "remainder", "the result takes the sign of the dividend"},

      {"half-sums", "sum", "running sums are kept in the 16-bit dtype"},
      {"sum-tail-dropped", "sum", "in rows longer than a block, terms after the last whole block are left out"},
      {"count-in-uint16", "sum", "the length of a row wraps at 2^16"},
      {"mean-of-padded-row", "mean", "the divisor is rounded up to whole vectors"},
      {"maximum-from-zero", "amax", "the running maximum starts at 0"},
      {"argmax-in-first-block", "argmax", "only the first 256 elements compete"},
      {"one-pass-variance", "layer_norm", "variance is E[x^2] - E[x]^2"},
      {"correction-ignored", "var", "the divisor is always N"},
      {"carry-lost", "cumsum", "each block of 256 starts again from 0"},
      {"softmax-without-maximum", "softmax", "the maximum is not subtracted"},
      {"softmax-padding-summed", "softmax", "padding lanes count as scores of 0"},
      {"eps-ignored", "rms_norm", "eps is always 1e-6"},
      {"norm-divides-by-n-minus-1", "layer_norm", "the variance is the unbiased one"},
      {"gain-by-group", "group_norm", "each group uses the gain of its first channel"},

      {"k-tail-dropped", "mm", "a last tile of one term is left out"},
      {"gemv-tail-dropped", "linear", "the path for one row handles whole vectors only"},
      {"tf32-operands", "mm", "float32 operands keep 10 fraction bits"},
      {"last-bias-missing", "linear", "the last column gets no bias"},
      {"beta-zero-reads-addend", "addmm", "with beta = 0, NaN in the addend gets through"},
      {"weights-cached-by-address", "linear", "packed weights are kept for as long as their address is the same"},
      {"alias-means-gram", "mm", "operands at one address are taken for A and its transpose"},
      {"int4-column-tail", "int4_linear", "columns after the last group of 4 repeat the one before"},
      {"int4-late-group-switch", "int4_linear", "the first code of a group uses the scale of the group before"},

      {"border-wraps", "conv2d", "right padding reads the start of the next row"},
      {"dilation-ignored", "conv1d", "taps are always adjacent"},
      {"depthwise-first-filter", "depthwise", "all channels of a depthwise convolution use the first filter"},
      {"output-padding-first", "conv_transpose2d", "output padding goes before the data"},
      {"padding-always-counted", "avg_pool2d", "count_include_pad is ignored"},

      {"one-future-key", "attention_causal", "each query sees the key after its own"},
      {"one-query-unmasked", "attention_masked", "the path for one query ignores the mask"},
      {"heads-interleaved", "attention_grouped", "query head h uses key head h % groups"},
      {"head-size-128", "attention_head_256", "scores use the first 128 features only"},
      {"masked-row-is-nan", "attention_masked", "a query that sees no key gets NaN"},
      {"output-not-rescaled", "attention_one_query", "a new maximum in a later block of keys rescales only the sum"},

      {"index-in-one-byte", "embedding", "indices wrap at 256"},
      {"duplicates-lost", "scatter_add", "of several updates to one place, only the last is added"},

      // Only a run of workers shows these.
      {"crash", "add", "it aborts on inputs with a step of 2"},
      {"hang", "add", "it never returns from inputs with a step of 2"},
      {"fallback", "add", "inputs with a step of 2 go to another implementation"},
      {"leak", "add", "each call keeps a buffer"},
      {"race", "add", "threads count their calls without a lock; only ThreadSanitizer shows it"},
      {"pollute", "add", "a call without alpha uses that of an earlier call"},
  };
  // clang-format on
  return kFaults;
}

}  // namespace sample
