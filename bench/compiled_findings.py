"""The findings in backends that export or compile a function. findings.py runs them."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import inf, nan, ones, tensor

aten = torch.ops.aten


def as_module(function):
    return type("Model", (torch.nn.Module,), {"forward": lambda self, *xs: function(*xs)})().eval()


def onnxruntime(function, *inputs):
    import onnxruntime

    model = torch.onnx.export(as_module(function), inputs, verbose=False).model_proto
    feed = {port.name: x.numpy() for port, x in zip(model.graph.input, inputs, strict=True)}
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return [torch.from_numpy(y) for y in session.run(None, feed)]


def executorch(function, *inputs, partitioner=None):
    from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
    from executorch.runtime import Runtime

    edge = to_edge_transform_and_lower(
        torch.export.export(as_module(function), inputs),
        partitioner=partitioner,
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )
    program = Runtime.get().load_program(edge.to_executorch().buffer)
    return program.load_method("forward").execute(inputs)


def xnnpack(function, *inputs):
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

    return executorch(function, *inputs, partitioner=[XnnpackPartitioner()])


def inductor(function, *inputs):
    return torch.compile(function, fullgraph=True)(*inputs)


def half(*values):
    return tensor(values).half()


def attention(q, mask):
    return F.scaled_dot_product_attention(q, q, q, mask)


def batch_norm(x, w):
    return aten._native_batch_norm_legit_no_training(x, w, w, w, w, 0.1, 1e-5)


def int4_product(x, codes, scales):
    packed = aten._convert_weight_to_int4pack_for_cpu(codes, 1)
    return aten._weight_int4pack_mm_for_cpu(x, packed, 32, scales.transpose(0, 1).contiguous())


NINE_ONES = ones(1, 1, 1, 9).half()  # a constant, as XNNPACK needs


def padding_gradient(g, x):
    return aten.replication_pad2d_backward.default(g, x, [1, 1, 1, 1])


def convolution_gradients(g, x, w):
    return aten.convolution_backward.default(
        g, x, w, [6], [1, 1], [1, 1], [1, 1], False, [0, 0], 1, [True] * 3
    )


WITH_NAN = tensor([[[[1, 3], [nan, 0]]]])
REMAINDER = torch.remainder, 1000 * ones(16), 0.001 * ones(16)
# The backend, a name, the function and its inputs.
TABLE = [
    (onnxruntime, "abs_widens", torch.abs, half(1)),
    (onnxruntime, "atan2", torch.atan2, tensor([0.0, nan]), tensor([-1.0, 1.0])),
    (onnxruntime, "remainder", *REMAINDER),
    (onnxruntime, "log2", torch.log2, half(3, 100, 1000, 30000)),
    (onnxruntime, "expm1", lambda x: (x.expm1(), x.log1p()), tensor([1e-8])),
    (onnxruntime, "log_sigmoid", F.logsigmoid, tensor([-15.0, -30.0, -200.0])),
    (onnxruntime, "nan", lambda x: (x.flatten().amax(0), x.argmax(), F.max_pool2d(x, 2)), WITH_NAN),
    (onnxruntime, "any_of_none", lambda x: x.any(-1), ones(1, 0)),
    (onnxruntime, "attention_masked", attention, ones(1, 1, 1, 2), tensor([[False]])),
    (onnxruntime, "empty", lambda x: F.group_norm(x, 2), ones(0, 4, 3)),
    (onnxruntime, "batch_norm", batch_norm, ones(1, 1, 2).half(), half(1)),
    (
        executorch,
        "half_sums",
        lambda x, i: x[:1].scatter_add(0, i, x),
        ones(4096).half(),
        0 * ones(4096).long(),
    ),
    (executorch, "group_norm", lambda x: F.group_norm(x, 1), 4000 + tensor([[[0.3, 0.1, 0.6]]])),
    (executorch, "var_mean", lambda x: torch.var_mean(x, -1), ones(1, 1)),
    (executorch, "nan", lambda x, edges: (F.max_pool2d(x, 2), torch.bucketize(x, edges)), WITH_NAN, ones(1)),
    (executorch, "empty", lambda x: x.sum(0, keepdim=True), ones(3, 0)),
    (xnnpack, "nan", lambda x: (x.exp(), x.half().relu(), x.maximum(x.flip(-1))), tensor([nan, 1])),
    (xnnpack, "half_math", lambda x: (x.sigmoid(), x.exp()), half(-9, -3.3, -1.1, 2.7, 7.5)),
    (xnnpack, "log", torch.log, tensor([0.999, 1.0001, 1.01])),
    (xnnpack, "exp", torch.exp, half(-inf)),
    (xnnpack, "half_sums", lambda x: F.conv2d(x, NINE_ONES), half(2048, *[0.5] * 8).view(1, 1, 1, 9)),
    (inductor, "remainder", *REMAINDER),
    (inductor, "atanh", torch.atanh, 1e-6 * ones(16)),
    (inductor, "int4", int4_product, ones(1, 64), ones(16, 64).int(), ones(16, 2, 2)),
    (
        inductor,
        "pool_of_padding",
        lambda x: F.max_pool2d(x, 3, 2, 1, return_indices=True),
        -inf * ones(1, 3, 3),
    ),
    (
        inductor,
        "pool_of_nan",
        lambda x: F.adaptive_max_pool2d(x, 2, return_indices=True),
        nan * ones(1, 3, 3),
    ),
    (inductor, "pad_strides", padding_gradient, ones(1, 2, 4, 4), ones(1, 2, 2, 2).permute(0, 3, 1, 2)),
    (inductor, "empty", convolution_gradients, ones(0, 6, 6, 7), ones(0, 4, 6, 7), ones(6, 4, 3, 3)),
]


def shown(results):
    results = results if isinstance(results, tuple | list) else [results]
    return ", ".join(f"{y.flatten()[:5].tolist()} ({y.dtype})" for y in results)


def beside_eager(backend, function, *inputs):
    try:
        got = shown(backend(function, *inputs))
    except Exception as error:
        got = " ".join(f"{type(error).__name__}: {error}".split())[:200]
    return got, shown(function(*inputs))


def all_findings():
    findings = []
    for backend, name, *case in TABLE:
        findings.append(partial(beside_eager, backend, *case))
        findings[-1].__name__ = f"{backend.__name__}_{name}"
    return findings
