// Every operator that has an error rule, family by family.

#include "cases/catalog/entries.h"

namespace roundoff::cases {
namespace {

constexpr std::string_view kPlane = "m=5 n=19";
constexpr std::string_view kPlanes = "m=5 n=19; m=3 n=1025";
constexpr std::string_view kRows =
    "m=5 n=19; m=3 n=257; m=2 n=4097; m=1 n=69633; m=300 n=3; large m=4 n=4000001";
constexpr std::string_view kShortRows = "m=5 n=19; m=3 n=257; m=300 n=3";
constexpr std::string_view kBox = "b=2 m=3 n=5";
constexpr std::string_view kProduct =
    "m=5 k=19 n=7; m=33 k=65 n=17; m=1 k=263 n=129; m=129 k=8 n=1; m=2 k=4097 n=3; "
    "m=1 k=69633 n=2; large m=2049 k=2049 n=2049";
constexpr std::string_view kBatches = "b=2 m=5 k=19 n=7; b=1; b=3 m=17 k=129 n=33";
constexpr std::string_view kLine = "b=2 c=4 o=6 w=13; c=33 w=257; b=1 c=1 o=1 w=69633";
constexpr std::string_view kImage = "b=2 c=4 o=6 h=6 w=7; c=18 h=17 w=33; c=2 o=2 h=5 w=5";
constexpr std::string_view kVolume = "b=1 c=2 o=3 d=4 h=5 w=6; c=17";
constexpr std::string_view kPooled = "b=2 c=3 d=2 h=5 w=7; c=5 h=17 w=33";
constexpr std::string_view kChannels = "b=2 c=6 h=3 w=5; c=18 h=17 w=33";
constexpr std::string_view kLookup = "n=11 v=7 d=5; n=65 v=300; n=4097 v=69633 d=1";

// clang-format off
constexpr Entry kEntries[] = {
    // Elementwise
    {"add sub rsub mul div | true_divide", "X[m n] Y[m n]", "@(X, Y)", "m=5 n=19; m=3 n=1025; m=1 n=69633; large m=4097 n=4097"},
    {"add.alpha sub.alpha", "X[m n] Y[m n]", "@(X, Y, alpha=-1.75)", kPlane},
    {"add.broadcast mul.broadcast", "X[m 1 n] Y[k 1]", "@(X, Y)", "m=3 n=19 k=4"},
    {"add.scalar mul.scalar div.scalar", "X[m n]", "@(X, 0.3)", kPlane},
    {"add.0d", "X[] Y[]", "@(X, Y)", ""},
    {"div.floor", "X[m n] Y[m n]:positive", "@(X, Y, rounding_mode='floor')", kPlane},
    {"maximum minimum fmax fmin fmod remainder floor_divide atan2 hypot copysign", "X[m n] Y[m n]", "@(X, Y)", kPlane},
    {"pow", "X[m n]:positive Y[m n]", "@(X, Y)", kPlane},
    {"pow.cube", "X[m n]", "@(X, 3)", kPlane},
    {"exp tanh sigmoid", "X[m n]", "@(X)", kPlanes},
    {"square neg abs sign floor ceil trunc round reciprocal exp2 expm1 erf erfc sin cos tan atan sinh cosh asinh "
     "nan_to_num", "X[m n]", "@(X)", kPlane},
    {"log log2 log10 log1p sqrt rsqrt lgamma", "X[m n]:positive", "@(X)", kPlane},
    {"asin acos atanh", "X[m n]:unit", "@(X)", kPlane},
    {"acosh", "X[m n]:above_one", "@(X)", kPlane},
    {"clamp | clip", "X[m n]", "@(X, -0.5, 1.25)", kPlane},
    {"clamp_min clamp_max", "X[m n]", "@(X, 0.25)", kPlane},
    {"addcmul addcdiv", "X[m n] Y[m n] Z[m n]", "@(X, Y, Z, value=0.75)", kPlane},
    {"eq ne lt le gt ge logical_and logical_or logical_xor", "X[m n] Y[m n]", "@(X, Y)", kPlane},
    {"isnan isinf signbit logical_not", "X[m n]", "@(X)", kPlane},
    {"bitwise_and bitwise_or bitwise_xor", "X[m n]:integer Y[m n]:integer", "@(X, Y)", kPlane},
    {"bitwise_left_shift bitwise_right_shift | __lshift__ __rshift__", "X[m n]:integer Y[m n]:shift", "@(X, Y)", kPlane},
    {"bitwise_not", "X[m n]:integer", "@(X)", kPlane},
    {"where", "C[m n]:mask X[m n] Y[n]", "@(C, X, Y)", kPlane},
    {"masked_fill", "X[m n] C[m n]:mask", "@(X, C, -inf)", kPlane},
    {"to.widen | _to_copy", "X[m n]", "@(X, dtype='float32')", kPlane},
    {"to.narrow", "X[m n]:float32", "@(X, dtype=$)", kPlane},
    {"type_as copy", "X[m n] Y[m n]:float32", "@(X, Y)", kPlane},

    // Activations
    {"relu gelu silu", "X[m n]", "@(X)", kPlanes},
    {"relu6 hardtanh leaky_relu elu selu mish softplus log_sigmoid hardsigmoid hardswish", "X[m n]", "@(X)", kPlane},
    {"gelu.tanh", "X[m n]", "@(X, approximate='tanh')", kPlanes},
    {"celu", "X[m n]", "@(X, 1.5)", kPlane},
    {"softplus.beta", "X[m n]", "@(X, 2, 10)", kPlane},
    {"_prelu_kernel", "X[m n] W[n]", "@(X, W)", kPlane},
    {"binary_cross_entropy_with_logits", "X[m n] Y[m n]:probability", "@(X, Y, reduction=0)", kPlane},
    {"tanh_backward", "G[m n] Y[m n]:unit", "@(G, Y)", kPlane},
    {"glu", "X[m 2*n]", "@(X, -1)", kPlane},
    {"dropout | feature_dropout alpha_dropout feature_alpha_dropout", "X[m n]", "@(X, 0.5, false)", kPlane},

    // Creation. Memory that is left empty has no value until it is filled.
    {"zeros ones", "", "@([m, n], $)", kPlane},
    {"full", "", "@([m, n], 0.3, $)", kPlane},
    {"| empty empty_strided empty_permuted", "", "fill(@([m, n], $), 0.3)", kPlane},
    {"zeros_like ones_like | zero", "X[m n]", "@(X)", kPlane},
    {"| empty_like", "X[m n]", "fill(@(X), 0.3)", kPlane},
    {"| new_zeros new_ones", "X[m]", "@(X, [m, n])", kPlane},
    {"| new_empty new_empty_strided", "X[m]", "fill(@(X, [m, n]), 0.3)", kPlane},
    {"| new_full", "X[m]", "@(X, [m, n], 0.3)", kPlane},
    {"fill | full_like", "X[m n]", "@(X, 0.3)", kPlane},
    {"scalar_tensor", "", "@(0.3, $)", ""},
    {"arange", "", "@(2, n+2, 0.5, $)", "n=19; n=4097"},
    {"linspace logspace", "", "@(-1.5, 2, n, dtype=$)", "n=19; n=4097"},
    {"tril triu", "X[b m n]", "@(X, 1)", kBox},

    // Views
    {"clone | alias contiguous detach lift_fresh lift_fresh_copy", "X[b m n]", "@(X)", kBox},
    {"reshape | view _unsafe_view", "X[b m n]", "@(X, [b*m, n])", kBox},
    {"permute", "X[b m n]", "@(X, [2, 0, 1])", "b=2 m=3 n=5; b=33 m=65 n=17"},
    {"transpose", "X[b m n]", "@(X, 0, 2)", kBox},
    {"t", "X[m n]", "@(X)", kPlanes},
    {"expand", "X[m 1]", "@(X, [b, m, n])", kBox},
    {"squeeze", "X[m 1 n]", "@(X, 1)", kPlane},
    {"unsqueeze", "X[m n]", "@(X, 1)", kPlane},
    {"slice", "X[m n]", "@(X, 1, 2, -1, 3)", kPlanes},
    {"select", "X[b m n]", "@(X, 1, -1)", kBox},
    {"split | unsafe_split", "X[m n]", "@(X, 8, 1)", kPlane},
    {"split_with_sizes", "X[m n+3]", "@(X, [2, n, 1], 1)", kPlane},
    {"unbind", "X[m 3 n]", "@(X, 1)", kPlane},
    {"as_strided", "X[m n]", "@(X, [n, m], [1, n], 0)", kPlane},
    {"diagonal", "X[m n]", "@(X, 1)", kPlane},
    {"unfold", "X[m n]", "@(X, 1, 4, 3)", kPlane},
    {"flip", "X[b m n]", "@(X, [0, 2])", kBox},
    {"repeat", "X[m n]", "@(X, [2, 1, 3])", kPlane},
    {"cat", "X[m n] Y[m 3]", "@([X, Y, X], 1)", kPlanes},
    {"stack", "X[m n] Y[m n]", "@([X, Y], 1)", kPlane},
    {"constant_pad_nd", "X[m n]", "@(X, [2, -1, 0, 3], 0.5)", kPlane},

    // Reductions
    {"sum mean amax argmax logsumexp var linalg_vector_norm", "X[m n]", "@(X, dim=-1)", kRows},
    {"amin argmin max min std var_mean std_mean any all", "X[m n]", "@(X, dim=-1)", kShortRows},
    {"sum.columns mean.columns amax.columns", "X[m n]", "@(X, dim=0, keepdim=true)", "m=19 n=5; m=4097"},
    {"sum.axes var.axes", "X[b m n]", "@(X, dim=[0, 2])", kBox},
    {"sum.all mean.all", "X[m n]", "@(X)", kPlanes},
    {"var.biased", "X[m n]", "@(X, dim=-1, correction=0)", kPlane},
    {"linalg_vector_norm.l1", "X[m n]", "@(X, 1, dim=-1)", kPlane},
    {"prod cumprod", "X[m n]:gain", "@(X, -1)", kPlane},
    {"softmax log_softmax cumsum", "X[m n]", "@(X, -1)", kRows},
    {"softmax.columns cumsum.columns", "X[m n]", "@(X, 0)", "m=19 n=5; m=1025"},
    {"_safe_softmax | _softmax _log_softmax", "X[m n]", "@(X, -1)", kPlane},
    {"sort", "X[m n]", "@(X, -1)", kPlanes},
    {"topk kthvalue", "X[m n]", "@(X, 3)", kPlanes},
    {"median cummax cummin", "X[m n]", "@(X, -1)", kPlane},
    {"searchsorted", "S[m k]:sorted X[m n]", "@(S, X)", "m=3 k=9 n=19; k=257"},
    {"bucketize", "X[m n] S[k]:sorted", "@(X, S, right=true)", "m=3 k=9 n=19; k=257"},
    {"_cdist_forward", "X[m k] Y[n k]", "@(X, Y, 2)", "m=5 k=19 n=7; k=257"},
    {"_pdist_forward", "X[m n]", "@(X, 2)", kPlane},

    // Products
    {"mm", "X[m k] Y[k n]", "@(X, Y)", kProduct},
    {"mm.square", "X[n n] Y[n n]", "@(X, Y)", "n=9; n=65"},
    {"matmul", "X[b 1 m k] Y[3 k n]", "@(X, Y)", kBatches},
    {"bmm", "X[b m k] Y[b k n]", "@(X, Y)", kBatches},
    {"mv", "X[m k] Y[k]", "@(X, Y)", "m=5 k=19; m=129 k=1025"},
    {"dot", "X[k] Y[k]", "@(X, Y)", "k=19; k=4097; k=69633"},
    {"addmm", "B[n] X[m k] Y[k n]", "@(B, X, Y, beta=0.5, alpha=-1.5)", kProduct},
    {"addmm.beta0", "B[m n] X[m k] Y[k n]", "@(B, X, Y, beta=0)", "m=5 k=19 n=7"},
    {"addmv", "B[m] X[m k] Y[k]", "@(B, X, Y)", "m=5 k=19; m=129 k=1025"},
    {"baddbmm addbmm", "B[m n] X[b m k] Y[b k n]", "@(B, X, Y, beta=2)", kBatches},
    {"linear", "X[m k] W[n k]:weight B[n]", "@(X, W, B)", kProduct},

    // Quantised
    {"quantize", "X[m n] S[m]:scale", "@(X, S, axis=0)", kPlane},
    {"quantize.float8", "X[m n] S[]:scale", "@(X, S, format='float8_e4m3fn')", kPlane},
    {"dequantize", "Q[m 32*n]:int8 S[m n]:scale", "@(Q, S)", "m=5 n=3"},
    {"mx_quantize nvfp4_quantize", "X[m 32*n]", "@(X)", "m=5 n=3"},
    {"fake_quantize_per_tensor_affine | fake_quantize_per_tensor_affine_cachemask", "X[m n]", "@(X, 0.0625, 3, -32, 31)", kPlane},
    {"| _fake_quantize_per_tensor_affine_cachemask_tensor_qparams", "X[m n] S[]:scale Z[]:shift", "@(X, S, Z, true, -32, 31)", kPlane},
    {"fake_quantize_per_channel_affine | fake_quantize_per_channel_affine_cachemask", "X[m n] S[m]:scale Z[m]:shift",
     "@(X, S, Z, 0, -32, 31)", kPlane},
    {"pack", "Q[m 2*n]:codes", "@(Q, 'uint4')", kPlane},
    {"unpack", "Q[m n]:int8", "@(Q, 'int4')", kPlane},
    {"bitcast", "Q[m 4*n]:int8", "@(Q, 'int32')", kPlane},
    {"_int_mm", "P[m k]:int8 Q[k n]:int8", "@(P, Q)", "m=5 k=19 n=7; m=33 k=1025 n=17"},
    {"_weight_int8pack_mm quantized_linear", "X[m k] Q[n k]:int8 S[n]:scale", "@(X, Q, S)", "m=5 k=19 n=7; m=1 k=1025 n=17"},
    {"_scaled_mm", "X[m k]:float8 Y[k n]:float8 S[]:float32 T[]:float32", "@(X, Y, S, T, out_dtype=$)", "m=5 k=32 n=16; k=1040"},
    {"| _scaled_mm_v2", "X[m k]:float8 Y[k n]:float8 S[]:float32 T[]:float32",
     "@(X, Y, [S], [0], [0], [T], [0], [0], out_dtype=$)", "m=5 k=32 n=16"},
    {"int4_linear", "X[m k] Q[n k]:codes S[n k/32]:scale Z[n k/32]:small", "@(X, Q, S, Z)", "m=3 k=64 n=5; m=17 k=288 n=33"},

    // Convolutions
    {"conv1d", "X[b c w] W[o c 3]:weight B[o]", "@(X, W, B, padding=1)", kLine},
    {"conv1d.dilated", "X[b c w] W[o c 4]:weight", "@(X, W, padding='same', dilation=3)", kLine},
    {"conv2d | convolution", "X[b c h w] W[o c 3 3]:weight B[o]", "@(X, W, B, padding=1)",
     "b=2 c=4 o=6 h=6 w=7; c=18 h=17 w=33; c=1 o=1; large b=1 c=64 o=64 h=257 w=257"},
    {"conv2d.strided", "X[b c h w] W[o c 3 2]:weight", "@(X, W, stride=[2, 3], padding=[0, 2])", kImage},
    {"conv2d.grouped", "X[b c h w] W[o c/2 3 3]:weight", "@(X, W, groups=2)", kImage},
    {"conv2d.pointwise", "X[b c h w] W[o c 1 1]:weight", "@(X, W)", kImage},
    {"conv3d", "X[b c d h w] W[o c 2 3 3]:weight", "@(X, W, padding=1)", kVolume},
    {"conv_transpose1d", "X[b c w] W[c o 4]:weight B[o]", "@(X, W, B, stride=2, padding=1)", kLine},
    {"conv_transpose2d", "X[b c h w] W[c o/2 3 3]:weight", "@(X, W, stride=2, padding=1, output_padding=1, groups=2)", kImage},
    {"conv_transpose3d", "X[b c d h w] W[c o 3 3 3]:weight", "@(X, W, stride=[1, 2, 1], dilation=[1, 1, 2])", kVolume},

    {"convolution_backward", "G[b o h w] X[b c h w] W[o c 3 3]:weight", "@(G, X, W, padding=1)", kImage},

    // Pooling
    {"avg_pool1d", "X[b c w]", "@(X, 3, 2, 1, true)", kPooled},
    {"avg_pool2d", "X[b c h w]", "@(X, 3, 2, 1, true)", kPooled},
    {"avg_pool2d.inside", "X[b c h w]", "@(X, 3, 2, 1, count_include_pad=false)", kPooled},
    {"avg_pool3d max_pool3d | max_pool3d_with_indices", "X[b c d h w]", "@(X, 2)", kPooled},
    {"max_pool1d | max_pool1d_with_indices", "X[b c w]", "@(X, 3, 2, 1, 2)", kPooled},
    {"max_pool2d max_pool2d_with_indices", "X[b c h w]", "@(X, 3, 2, 1, ceil_mode=true)", kPooled},
    {"adaptive_avg_pool1d adaptive_max_pool1d", "X[b c w]", "@(X, 3)", kPooled},
    {"adaptive_avg_pool2d adaptive_max_pool2d | _adaptive_avg_pool2d", "X[b c h w]", "@(X, [2, 3])", kPooled},
    {"adaptive_avg_pool3d adaptive_max_pool3d | _adaptive_avg_pool3d", "X[b c d h w]", "@(X, [1, 2, 3])", kPooled},
    {"avg_pool2d_backward", "G[b c h w] X[b c 2*h 2*w]", "@(G, X, 3, 2, 1)", kPooled},
    {"| avg_pool3d_backward", "G[b c d h w] X[b c 2*d 2*h 2*w]", "@(G, X, 2)", kPooled},
    {"_adaptive_avg_pool2d_backward", "G[b c 2 3] X[b c h w]", "@(G, X)", kPooled},
    {"| _adaptive_avg_pool3d_backward", "G[b c 1 2 3] X[b c d h w]", "@(G, X)", kPooled},
    {"max_pool2d_with_indices_backward", "G[b c h w] X[b c 2*h 2*w]",
     "Y, I = max_pool2d_with_indices(X, 3, 2, 1); @(G, X, 3, 2, 1, indices=I)", kPooled},
    {"| max_pool3d_with_indices_backward", "G[b c d h w] X[b c 2*d 2*h 2*w]",
     "Y, I = max_pool3d_with_indices(X, 2); @(G, X, 2, indices=I)", kPooled},
    {"| adaptive_max_pool2d_backward", "G[b c 2 3] X[b c h w]", "Y, I = adaptive_max_pool2d(X, [2, 3]); @(G, X, I)", kPooled},
    {"| adaptive_max_pool3d_backward", "G[b c 1 2 3] X[b c d h w]", "Y, I = adaptive_max_pool3d(X, [1, 2, 3]); @(G, X, I)", kPooled},

    // Resampling and padding
    {"upsample_nearest1d upsample_linear1d | _upsample_nearest_exact1d", "X[b c w]", "@(X, [2*w+3])", kPooled},
    {"upsample_nearest2d upsample_bilinear2d upsample_bicubic2d _upsample_bilinear2d_aa | _upsample_nearest_exact2d "
     "_upsample_bicubic2d_aa", "X[b c h w]", "@(X, [3, 2*w+3])", kPooled},
    {"upsample_bilinear2d.corners", "X[b c h w]", "@(X, [2*h, 2*w], true)", kPooled},
    {"upsample_nearest3d upsample_trilinear3d | _upsample_nearest_exact3d", "X[b c d h w]", "@(X, [2*d, 3, w+2])", kPooled},
    {"| upsample_nearest1d_backward upsample_linear1d_backward _upsample_nearest_exact1d_backward", "G[b c 2*w+3]",
     "@(G, [2*w+3], [b, c, w])", kPooled},
    {"upsample_nearest2d_backward upsample_bilinear2d_backward | upsample_bicubic2d_backward "
     "_upsample_nearest_exact2d_backward _upsample_bilinear2d_aa_backward _upsample_bicubic2d_aa_backward",
     "G[b c 3 2*w+3]", "@(G, [3, 2*w+3], [b, c, h, w])", kPooled},
    {"| upsample_nearest3d_backward upsample_trilinear3d_backward _upsample_nearest_exact3d_backward", "G[b c 2*d 3 w+2]",
     "@(G, [2*d, 3, w+2], [b, c, d, h, w])", kPooled},
    {"grid_sampler_2d | grid_sampler", "X[b c h w] G[b 3 4 2]:unit", "@(X, G, 0, 0, false)", kPooled},
    {"grid_sampler_3d", "X[b c d h w] G[b 2 3 4 3]:unit", "@(X, G, 0, 1, true)", kPooled},
    {"reflection_pad1d replication_pad1d", "X[b c w]", "@(X, [2, 1])", kPooled},
    {"reflection_pad2d replication_pad2d", "X[b c h w]", "@(X, [2, 1, 0, 3])", kPooled},
    {"reflection_pad3d replication_pad3d", "X[b c d h w]", "@(X, [2, 1, 0, 3, 1, 1])", kPooled},
    {"| reflection_pad1d_backward replication_pad1d_backward", "G[b c w+3] X[b c w]", "@(G, X, [2, 1])", kPooled},
    {"reflection_pad2d_backward replication_pad2d_backward", "G[b c h+3 w+3] X[b c h w]", "@(G, X, [2, 1, 0, 3])", kPooled},
    {"| reflection_pad3d_backward replication_pad3d_backward", "G[b c d+2 h+3 w+3] X[b c d h w]",
     "@(G, X, [2, 1, 0, 3, 1, 1])", kPooled},

    // Norms
    {"layer_norm | native_layer_norm", "X[m n] G[n]:gain B[n]", "@(X, [n], G, B)", kRows},
    {"layer_norm.plain", "X[b m n]", "@(X, [m, n])", kBox},
    {"rms_norm", "X[m n] G[n]:gain", "@(X, [n], G, 1e-5)", kRows},
    {"group_norm", "X[b c h w] G[c]:gain B[c]", "@(X, 3, G, B)", kChannels},
    {"| native_group_norm", "X[b c h w] G[c]:gain B[c]", "@(X, G, B, b, c, h*w, 3, 1e-5)", kChannels},
    {"batch_norm | _native_batch_norm_legit_no_training", "X[b c h w] G[c]:gain B[c] M[c] V[c]:positive", "@(X, G, B, M, V, false)", kChannels},
    {"batch_norm.training | native_batch_norm _native_batch_norm_legit", "X[b c h w] G[c]:gain B[c]", "@(X, G, B, training=true)", kChannels},

    // Attention. The modules have its other forms.
    {"scaled_dot_product_attention | sdpa", "Q[b h l d] K[b h s d] V[b h s e]", "@(Q, K, V, scale=0.2)",
     "b=2 h=2 l=3 s=9 d=8 e=5; l=33 s=129 d=24; b=1 h=1 l=2 s=69633 d=4"},

    {"sdpa_backward", "G[b h l d] Q[b h l d] K[b h s d] V[b h s d]", "@(G, Q, K, V)", "b=1 h=2 l=3 s=9 d=8; l=33 s=129"},

    // Indexing
    {"embedding", "W[v d] I[2 n]:index", "@(W, I)", kLookup},
    {"index_select", "X[d v] I[n]:index", "@(X, 1, I)", kLookup},
    {"gather", "X[d v] I[d n]:index", "@(X, 1, I)", kLookup},
    {"index | _unsafe_index", "X[v d] I[n]:index", "@(X, [I])", kLookup},
    {"index_put | _unsafe_index_put", "X[v d] I[n]:index Y[n d]", "@(X, [I], Y, true)", "n=11 v=7 d=5; n=1025"},
    {"scatter", "X[d n+4] I[d n]:distinct Y[d n]", "@(X, 1, I, Y)", "n=11 d=5"},
    {"scatter_add", "X[d v] I[d n]:index Y[d n]", "@(X, 1, I, Y)", "n=11 v=7 d=5; n=1025"},
    {"scatter_reduce", "X[d v] I[d n]:index Y[d n]", "@(X, 1, I, Y, 'amax')", "n=11 v=7 d=5"},
    {"index_reduce", "X[v d] I[n]:index Y[n d]", "@(X, 0, I, Y, 'mean')", "n=11 v=7 d=5"},
    {"put", "X[v d] I[n]:index Y[n]", "@(X, I, Y, true)", "n=11 v=7 d=5"},
    {"masked_scatter", "X[m n] C[m n]:mask Y[m n]", "@(X, C, Y)", kPlane},
    {"_embedding_bag | _embedding_bag_forward_only", "W[v d] I[n]:index O[4]:offsets", "Y, A, B, C = @(W, I, O); Y", "n=11 v=7 d=5; n=1025"},
    {"as_strided_scatter", "X[m 2*n] Y[m n]", "@(X, Y, [m, n], [2*n, 2], 1)", kPlane},
};
// clang-format on

}  // namespace

std::span<const Entry> operator_entries() { return kEntries; }

}  // namespace roundoff::cases
