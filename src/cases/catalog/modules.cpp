// Layers and blocks. The first sizes of each are small; the others are those of real models and real faults.

#include "cases/catalog/entries.h"

namespace roundoff::cases {
namespace {

constexpr std::string_view kInt4 = "X[m k] Q[n k]:codes S[n k/32]:scale Z[n k/32]:small";
constexpr std::string_view kHeads = "Q[b h l d] K[b h s d] V[b h s d]";

// clang-format off
constexpr Entry kEntries[] = {
    {"add", "X[m n] Y[m n]", "add(X, Y)", "m=3 n=10; m=10 n=10; m=127 n=769"},
    {"mm", "X[m k] Y[k n]", "mm(X, Y)", "m=3 k=4 n=5; m=127 k=255 n=101"},
    {"linear", "X[m k] W[n k]:weight", "linear(X, W)", "m=3 k=7 n=5; m=127 k=7 n=101; m=1 k=4096 n=257"},
    {"linear_bias", "X[m k] W[n k]:weight B[n]", "linear(X, W, B)", "m=3 k=7 n=5; m=127 k=7 n=101; m=1 k=4096 n=257"},
    {"int4_linear", kInt4, "int4_linear(X, Q, S, Z)", "m=2 k=64 n=8; m=1 k=640 n=8198; large m=1 k=14336 n=4096"},
    {"int4_linear_narrow", kInt4, "int4_linear(X, Q, S, Z)", "m=1 k=64 n=3; m=1 k=640 n=3; m=1 k=640 n=10; m=5 k=128 n=10"},
    {"int4_linear_deep", kInt4, "int4_linear(X, Q, S, Z)", "m=1 k=96 n=4; m=1 k=14336 n=96"},
    {"int4_linear_concatenated",
     "X[m k] Q[n k]:codes S[n k/32]:scale Z[n k/32]:small R[p k]:codes T[p k/32]:scale U[p k/32]:small",
     "int4_linear(X, cat([Q, R]), cat([S, T]), cat([Z, U]))", "m=2 k=64 n=5 p=3; m=1 k=640 n=640 p=130"},

    {"conv1d_speech", "X[b c w] W[o c 3]:weight B[o]", "conv1d(X, W, B, padding=1)", "b=1 c=5 o=6 w=20; c=80 o=384 w=3000"},
    {"conv1d_strided_gelu", "X[b c w] W[o c 3]:weight B[o]", "gelu(conv1d(X, W, B, stride=2, padding=1))",
     "b=1 c=5 o=6 w=20; c=96 o=96 w=750; large c=384 o=384 w=3000"},
    {"conv1d_depthwise", "X[b c w] W[c 1 31]:weight B[c]", "conv1d(X, W, B, padding=15, groups=c)", "b=1 c=4 w=20; c=256 w=375"},
    {"conv2d_depthwise", "X[b c h w] W[2*c 1 3 3]:weight", "conv2d(X, W, stride=2, padding=1, groups=c)",
     "b=1 c=3 h=7 w=6; c=96 h=57 w=56"},
    {"conv2d_patches", "X[b 3 4*h 4*w] W[o 3 4 4]:weight B[o]", "transpose(reshape(conv2d(X, W, B, stride=4), [b, o, h*w]), 1, 2)",
     "b=1 o=5 h=2 w=3; o=96 h=14 w=14"},
    {"conv_transpose1d", "X[b c w] W[c o 16]:weight B[o]", "conv_transpose1d(X, W, B, stride=8, padding=4)",
     "b=1 c=3 o=2 w=5; c=128 o=64 w=75"},
    {"conv_transpose2d", "X[b c h w] W[c o 4 4]:weight B[o]", "conv_transpose2d(X, W, B, stride=2, padding=1)",
     "b=1 c=3 o=2 h=3 w=4; c=64 o=32 h=16 w=17"},

    {"attention", kHeads, "sdpa(Q, K, V)", "b=1 h=2 l=5 s=9 d=8; b=2 h=4 l=77 s=77 d=64; large h=6 l=1500 s=1500 d=64"},
    {"attention_strided", "X[b l 3 h d]",
     "Q, K, V = unbind(permute(X, [2, 0, 3, 1, 4])); reshape(transpose(sdpa(Q, K, V), 1, 2), [b, l, h*d])",
     "b=1 h=2 l=5 d=8; b=2 h=4 l=65 d=64"},
    {"attention_one_query", "Q[b h 1 d] K[b h s d] V[b h s d]", "sdpa(Q, K, V)", "b=1 h=2 s=9 d=8; h=6 s=1500 d=64"},
    {"attention_masked", "Q[b h l d] K[b h s d] V[b h s d] M[b 1 l s]:mask", "sdpa(Q, K, V, M)",
     "b=2 h=2 l=5 s=9 d=8; l=33 s=257 d=64; l=1 s=448 d=64"},
    {"attention_biased", "Q[b h l d] K[b h s d] V[b h s d] M[h l s]", "sdpa(Q, K, V, M)", "b=2 h=2 l=5 s=9 d=8; l=33 s=257 d=64"},
    {"attention_causal", kHeads, "sdpa(Q, K, V, is_causal=true)", "b=1 h=2 l=7 s=7 d=8; l=129 s=129 d=64; l=17 s=65 d=40"},
    {"attention_grouped", "Q[b 4*h l d] K[b h l d] V[b h l d]", "sdpa(Q, K, V, is_causal=true, enable_gqa=true)",
     "b=1 h=2 l=3 d=8; l=65 d=128"},
    {"attention_head_256", kHeads, "sdpa(Q, K, V)", "b=1 h=1 l=2 s=3 d=256; h=2 l=33 s=130 d=256"},
    {"attention_unfused", kHeads, "matmul(softmax(mul(matmul(Q, transpose(K, -1, -2)), 0.125), -1), V)",
     "b=1 h=2 l=5 s=9 d=8; l=65 s=65 d=64"},

    {"layer_norm", "X[b l d] G[d]:gain B[d]", "layer_norm(X, [d], G, B)", "b=1 l=3 d=24; l=77 d=768"},
    {"rms_norm", "X[b l d] G[d]:gain", "rms_norm(X, [d], G, 1e-6)", "b=1 l=3 d=24; l=17 d=4096"},
    {"rms_norm_in_float32", "X[l d] G[d]:gain",
     "F = to(X, 'float32'); mul(G, to(mul(F, rsqrt(add(mean(pow(F, 2), -1, true), 1e-6))), $))", "l=3 d=24; l=17 d=4096"},
    {"residual_layer_norm", "X[l d] R[l d] G[d]:gain B[d]", "S = add(X, R); [layer_norm(S, [d], G, B), S]", "l=3 d=24; l=33 d=1024"},
    {"group_norm_silu", "X[b 4*c h w] G[4*c]:gain B[4*c]", "silu(group_norm(X, 4, G, B))", "b=1 c=2 h=3 w=4; c=10 h=32 w=32"},
    {"rope", "X[b h l 2*d] C[l 2*d]:unit S[l 2*d]:unit",
     "A, B = split(X, d, -1); add(mul(X, C), mul(cat([neg(B), A], -1), S))", "b=1 h=2 l=3 d=4; h=8 l=65 d=64"},
    {"rope_interleaved", "X[h l d 2] P[l d]:float32",
     "A, B = unbind(to(X, 'float32'), -1); C = cos(P); S = sin(P); "
     "to(stack([sub(mul(A, C), mul(B, S)), add(mul(A, S), mul(B, C))], -1), $)", "h=2 l=3 d=4; h=8 l=65 d=64"},
    {"embedding_norm", "I[l]:index W[v d] P[l d] G[d]:gain", "layer_norm(add(embedding(W, I), P), [d], G)",
     "l=5 v=11 d=16; l=77 v=1000 d=192"},
    {"classifier", "X[b l d] W[n d]:weight B[n]", "log_softmax(linear(mean(X, 1), W, B), -1)", "b=2 l=5 d=16 n=10; l=49 d=512 n=1000"},
    {"mlp", "X[l d] U[4*d d]:weight A[4*d] D[d 4*d]:weight B[d]", "linear(gelu(linear(X, U, A)), D, B)", "l=3 d=8; l=33 d=192"},
    {"gated_mlp", "X[l d] G[f d]:weight U[f d]:weight D[d f]:weight", "linear(mul(silu(linear(X, G)), linear(X, U)), D)",
     "l=3 d=8 f=22; l=17 d=256 f=688"},
    {"conv_norm_activation", "X[b c h w] W[o c 3 3]:weight G[o]:gain B[o] M[o] V[o]:positive",
     "relu(batch_norm(conv2d(X, W, padding=1), G, B, M, V, false))", "b=1 c=3 o=4 h=5 w=6; c=32 o=48 h=28 w=28"},
    {"inverted_residual", "X[b c h w] U[4*c c 1 1]:weight W[4*c 1 3 3]:weight D[c 4*c 1 1]:weight",
     "add(X, conv2d(hardswish(conv2d(relu6(conv2d(X, U)), W, padding=1, groups=4*c)), D))", "b=1 c=2 h=4 w=5; c=24 h=28 w=28"},
    {"transformer_block", "X[l h*d] W[3*h*d h*d]:weight O[h*d h*d]:weight U[f h*d]:weight D[h*d f]:weight",
     "Q, K, V = unbind(permute(reshape(linear(layer_norm(X, [h*d]), W), [1, l, 3, h, d]), [2, 0, 3, 1, 4])); "
     "H = add(X, linear(reshape(transpose(sdpa(Q, K, V), 1, 2), [l, h*d]), O)); "
     "add(H, linear(gelu(linear(layer_norm(H, [h*d]), U)), D))",
     "l=4 h=2 d=8 f=24; l=33 h=4 d=32 f=512; large l=512 h=12 d=64 f=3072"},
    {"decoder_block", "X[l 2*h*d] W[4*h*d 2*h*d]:weight O[2*h*d 2*h*d]:weight U[2*f 2*h*d]:weight D[2*h*d f]:weight",
     "P = transpose(reshape(linear(rms_norm(X, eps=1e-5), W), [1, l, 4*h, d]), 1, 2); "
     "Q, K, V = split_with_sizes(P, [2*h, h, h], 1); "
     "H = add(X, linear(reshape(transpose(sdpa(Q, K, V, is_causal=true, enable_gqa=true), 1, 2), [l, 2*h*d]), O)); "
     "A, B = split(linear(rms_norm(H, eps=1e-5), U), f, -1); add(H, linear(mul(silu(A), B), D))",
     "l=4 h=1 d=8 f=12; l=33 h=2 d=32 f=344"},
};
// clang-format on

}  // namespace

std::span<const Entry> module_entries() { return kEntries; }

}  // namespace roundoff::cases
