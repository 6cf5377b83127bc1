"""ONNX models in place of `fn`, against ONNX's own test cases and ONNX Runtime."""

import re
import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnxruntime import quantization
from support import randn
from torch import nn

import roundoff

RANDOM = np.random.default_rng(0)
# Cases whose stated output is not the operator's exact result.
NOT_EXACT = {
    r"cast(like)?_FLOAT(16)?_to_U?INT[24]": "out of range, which the standard leaves undefined",
    r"averagepool_2d_ceil_last_window_starts_on_pad|gridsample_bicubic$": "given to four digits",
    r"(mish|selu|softplus).*_expanded_ver29": "computed in float32, although the model casts to float64",
    r"averagepool_3d_dilations_large.*pad_is_1_ceil_mode_is_True": "counts taps beyond the padding",
}


def as_arrays(values):
    return [numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else v for v in values]


def test_the_outputs_of_the_standards_node_cases_are_rounding():
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)
    passed, failed = 0, {}
    for case in cases:
        inputs, outputs = map(as_arrays, case.data_sets[0])
        if re.match("|".join(NOT_EXACT), case.name.removeprefix("test_")):
            continue
        try:
            verdict = roundoff.check(outputs, case.model, *inputs)
        except roundoff.Error as error:
            if not isinstance(error, roundoff.Unsupported) and not re.search(
                "uint64|object|random", str(error)
            ):
                failed[case.name] = str(error)
            continue
        passed += bool(verdict) and not verdict.weak
        if not verdict:
            failed[case.name] = verdict.reason
    assert not failed
    assert passed > 0.85 * len(cases)


def run(model, level=onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL, saved="", **inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.optimized_model_filepath = level, str(saved)
    options.log_severity_level = 3
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, options).run(None, inputs)


def assert_runtime_is_right(model, **inputs):
    outputs = run(model, **inputs)
    expected = roundoff.expect(model, inputs)
    expected.assert_correct(outputs)
    assert not expected.check([np.flip(output) for output in outputs])


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(50, 32), nn.Embedding(16, 32)
        self.layer = nn.TransformerEncoderLayer(
            32, 4, 64, activation="gelu", batch_first=True, norm_first=True
        )
        self.norm = nn.RMSNorm(32)

    def forward(self, x):
        length = x.shape[1]
        h = self.words(x) + self.places(torch.arange(length))
        h = self.layer(h, torch.full((length, length), -torch.inf).triu(1), is_causal=True)
        return (self.norm(h) @ self.words.weight.T).log_softmax(-1)


def segmenter():
    return nn.Sequential(
        nn.Conv2d(3, 8, 3, 2, 1),
        nn.BatchNorm2d(8),
        nn.Hardswish(),
        nn.MaxPool2d(3, 2, 1, ceil_mode=True),
        nn.Conv2d(8, 8, 3, padding=1, groups=4, padding_mode="reflect"),
        nn.GroupNorm(2, 8),
        nn.SiLU(),
        nn.Upsample(scale_factor=3, mode="bilinear"),
        nn.ConvTranspose2d(8, 4, 3, 2, 1, 1),
        nn.AvgPool2d(3, 2, 1),
        nn.PixelShuffle(2),
    )


def export(make, example, path, **options):
    with torch.random.fork_rng(), warnings.catch_warnings(action="ignore"):
        torch.manual_seed(0)
        return torch.onnx.export(make().eval(), (example,), path, input_names=["x"], verbose=False, **options)


@pytest.fixture(scope="module")
def decoder(tmp_path_factory):
    path = tmp_path_factory.mktemp("exported") / "decoder.onnx"
    example = torch.zeros(2, 5, dtype=torch.int64)
    return path, export(
        Decoder, example, path, dynamic_shapes=[{0: "batch", 1: "length"}], external_data=True
    )


@pytest.mark.parametrize("shape", [(1, 9), (3, 4)])
def test_an_exported_transformer_with_external_data_and_dynamic_axes(decoder, shape):
    path, program = decoder
    assert path.with_suffix(".onnx.data").stat().st_size > 0
    x = RANDOM.integers(0, 50, shape)
    assert_runtime_is_right(path, x=x)
    for model in (str(path), onnx.load(path), program):
        roundoff.assert_correct(run(path, x=x), model, torch.from_numpy(x))


def test_a_model_that_onnx_runtime_has_fused(decoder, tmp_path):
    x, fused = RANDOM.integers(0, 50, (2, 7)), tmp_path / "fused.onnx"
    run(onnx.load(decoder[0]), onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED, fused, x=x)
    assert "com.microsoft" in {node.domain for node in onnx.load(fused).graph.node}
    assert_runtime_is_right(fused, x=x)


def test_missing_external_data_is_named(decoder, tmp_path):
    x, moved = np.zeros((1, 4), np.int64), tmp_path / "moved.onnx"
    moved.write_bytes(decoder[0].read_bytes())
    with pytest.raises(roundoff.Error, match=r"decoder\.onnx\.data"):
        roundoff.expect(moved, x)
    with pytest.raises(roundoff.Error, match="give the model's path"):
        roundoff.expect(onnx.load(decoder[0], load_external_data=False), x)


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (segmenter, (2, 3, 21, 18)),
        (lambda: nn.LSTM(8, 12, 2, bidirectional=True), (6, 3, 8)),
        (lambda: nn.GRU(8, 12, batch_first=True), (3, 6, 8)),
    ],
    ids=["segmenter", "lstm", "gru"],
)
@pytest.mark.parametrize("opset", [11, 17])
def test_models_from_the_torchscript_exporter(make, shape, opset, tmp_path):
    x = randn(*shape, dtype=torch.float32)
    export(make, x, tmp_path / "model.onnx", dynamo=False, opset_version=opset)
    assert_runtime_is_right(tmp_path / "model.onnx", x=x.numpy())


def parsed(text, opset=21, **constants):
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1, "mine": 1]> {text}'
    )
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in constants.items())
    return model


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


X = normal(6, 96)


NETWORK = """m (float[6, 4, 4, 6] x) => (float[6, 24] y) {
    c = Conv<pads=[1, 1, 1, 1]>(x, w, bias)
    s = Sigmoid(c)
    g = Mul(c, s)
    l = LeakyRelu(g)
    r = Add(l, x)
    p = AveragePool<kernel_shape=[2, 2]>(r)
    both = Concat<axis=1>(p, p)
    means = GlobalAveragePool(both)
    flat = Flatten(means)
    h = Gemm<transB=1>(flat, a, offsets)
    y = MatMul(h, b)
}"""


def quantised(model, x, form, path):
    batches = iter([{"x": x}])

    class Calibration:
        def get_next(self):
            return next(batches, None)

    # Without VNNI, 16-bit pairs of full-range products saturate.
    options = {"per_channel": True, "reduce_range": True}
    if form == "dynamic":
        quantization.quantize_dynamic(model, path, **options)
    else:
        quantization.quantize_static(model, path, Calibration(), quantization.QuantFormat[form], **options)
    return path


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_a_quantised_model_is_another_computation(form, tmp_path):
    text = "m (float[6, 96] x) => (float[6, 24] y) { h = MatMul(x, a) r = Relu(h) y = MatMul(r, b) }"
    model = parsed(text, a=normal(96, 48), b=normal(48, 24))
    unquantised = run(model, x=X)
    path = quantised(model, X, form, tmp_path / "quantised.onnx")
    assert_runtime_is_right(path, x=X)
    assert not roundoff.check(unquantised, path, X)


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_a_deep_quantised_model_before_and_after_fusion(form, tmp_path):
    weights = {"w": (4, 4, 3, 3), "bias": (4,), "a": (16, 8), "offsets": (16,), "b": (16, 24)}
    model = parsed(NETWORK, **{name: normal(*shape) / 3 for name, shape in weights.items()})
    x = X.reshape(6, 4, 4, 6)
    path = quantised(model, x, form, tmp_path / "quantised.onnx")
    assert_runtime_is_right(path, x=x)
    run(onnx.load(path), onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED, path, x=x)
    assert_runtime_is_right(path, x=x)


@pytest.mark.parametrize(("bits", "zero_points"), [(4, None), (4, "packed"), (4, "float"), (8, "packed")])
def test_matmul_nbits(bits, zero_points):
    n, k, blocks = 24, 80, 3
    constants = {
        "b": RANDOM.integers(0, 256, (n, blocks, 4 * bits), np.uint8),
        "s": np.abs(normal(n * blocks)) / 10,
    }
    if zero_points:
        packed = RANDOM.integers(0, 256, n * -(-blocks * bits // 8), np.uint8)
        constants["z"] = packed if zero_points == "packed" else 8 + normal(n * blocks)
    node = f"com.microsoft.MatMulNBits<K={k}, N={n}, bits={bits}, block_size=32>(x, {', '.join(constants)})"
    model = parsed(f"m (float[2, 3, {k}] x) => (float[2, 3, {n}] y) {{ y = {node} }}", **constants)
    assert_runtime_is_right(model, x=normal(2, 3, k))


OPERANDS = {
    "gain": normal(96),
    "filters": normal(3, 3, 4),
    "projection": normal(96, 48) / 10,
    "biases": normal(48),
    "narrow": normal(2, 3, 32),
    "other": normal(2, 3, 32)[::-1],
    "past": normal(2, 2, 4, 16),
    "cos": np.cos(normal(9, 8)),
    "sin": np.sin(normal(9, 8)),
    "places": np.array([[4, 0, 8], [1, 2, 3]]),
    "sizes": np.array([2, 3, 88]),
    "wider": np.array([2, 3, 104]),
    "step": np.array(0.03, np.float32),
    "fine": np.array(1 / 128, np.float32),
    "middle": np.array(100, np.uint8),
    "start": np.array([5]),
    "kept": np.array([[1, 1, 0], [0, 1, 1]], np.int32),
    "lengths": np.array([3, 2], np.int32),
    "bytes": RANDOM.integers(0, 256, (9, 32), np.uint8),
    "nibbles": RANDOM.integers(-8, 8, (9, 64)).astype("int4"),
    "scales": normal(9, 2),
    "zeros": RANDOM.integers(0, 256, (9, 1), np.uint8),
    "lasts3": np.array([2, 2], np.int32),
    "total3": np.array(3, np.int32),
}
HEADS = "num_heads=6, kv_num_heads=2"
NODES = [
    "y = com.microsoft.FastGelu(x, gain)",
    "y = com.microsoft.BiasGelu(x, gain)",
    "y = com.microsoft.QuickGelu<alpha=1.5>(x)",
    "y = com.microsoft.FusedMatMul<transB=1, alpha=0.3>(x, x)",
    "r = Flatten<axis=2>(x) "
    'y = com.microsoft.FusedGemm<activation="LeakyRelu", activation_alpha=0.3>(r, projection)',
    'y = com.microsoft.FusedConv<activation="LeakyRelu", activation_params=[0.3], pads=[2, 0]>(x, filters)',
    "y = com.microsoft.SkipLayerNormalization<epsilon=0.1>(x, x, gain, gain, gain)",
    'n, "", "", s = com.microsoft.SkipSimplifiedLayerNormalization<epsilon=0.1>(x, x, gain) y = Mul(n, s)',
    "y = SimplifiedLayerNormalization<epsilon=0.1>(x, gain)",
    "y = com.microsoft.RotaryEmbedding(x, places, cos, sin)",
    "y = com.microsoft.RotaryEmbedding<interleaved=1, num_heads=3, rotary_embedding_dim=16>"
    "(x, start, cos, sin)",
    "y = com.microsoft.Attention<num_heads=2>(x, projection, biases, kept)",
    "y = com.microsoft.Attention<num_heads=2, unidirectional=1>(x, projection, biases, lengths)",
    "y, k, v = com.microsoft.MultiHeadAttention<num_heads=2, unidirectional=1, scale=0.4>"
    '(narrow, other, narrow, gain, "", "", past, past)',
    f'y, k, v = com.microsoft.GroupQueryAttention<{HEADS}>(x, narrow, other, "", "", lasts3, total3)',
    "y, k, v = com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=2, "
    "do_rotary=1, local_window_size=2>"
    '(x, "", "", "", "", lasts3, total3, cos, sin)',
    "q = QuantizeLinear(x, step, middle) "
    "p = com.microsoft.QLinearSoftmax<opset=13, axis=1>(q, step, middle, fine, middle) "
    "y = DequantizeLinear(p, fine, middle)",
    "y = com.microsoft.GatherBlockQuantized<block_size=32>(bytes, places, scales)",
    "y = com.microsoft.GatherBlockQuantized<block_size=32>(bytes, places, scales, zeros)",
    "y = com.microsoft.GatherBlockQuantized<block_size=32>(nibbles, places, scales)",
    'y = Einsum<equation="abk,acl,k,l->cb">(x, x, gain, gain)',
    "y = AveragePool<kernel_shape=[5], strides=[4], pads=[1, 1], ceil_mode=1, count_include_pad=1>(x)",
    'y = Resize<nearest_mode="ceil">(x, "", "", sizes)',
    'y = Resize<mode="linear">(x, "", "", wider)',
    "y = ConvTranspose<strides=[3], pads=[0, 2], output_padding=[1]>(x, filters)",
    'y = ConvTranspose<strides=[2], auto_pad="SAME_LOWER">(x, filters)',
]


def of_any_shape(nodes, inputs, outputs="y", **constants):
    model = parsed(f"m () => () {{ {nodes} }}", **constants)
    for values, names in ((model.graph.input, inputs), (model.graph.output, outputs)):
        values.extend(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in names)
    return model


@pytest.mark.parametrize("nodes", NODES, ids=lambda nodes: re.findall(r"[A-Z]\w+", nodes)[-1])
def test_operators_and_forms_without_a_node_case(nodes):
    assert_runtime_is_right(of_any_shape(nodes, "x", **OPERANDS), x=X.reshape(2, 3, 96))


@pytest.mark.parametrize(("batch", "length", "capacity"), [(2, 1, 4), (1, 3, 4), (2, 1, 8)])
def test_grouped_attention_with_a_cache(batch, length, capacity):
    node = f"y, k, v = com.microsoft.GroupQueryAttention<{HEADS}, do_rotary=1, rotary_interleaved=1>"
    sizes = {"lasts": np.full(batch, 3 + length, np.int32), "total": np.array(4 + length, np.int32)}
    model = of_any_shape(f"{node}(q, a, b, p, p, lasts, total, cos, sin)", "qabp", "ykv", **OPERANDS, **sizes)
    keys, values = normal(2, batch, length, 32)
    assert_runtime_is_right(
        model, q=normal(batch, length, 96), a=keys, b=values, p=normal(batch, 2, capacity, 16)
    )


TWO_WAY = parsed(
    """m (float[n, 96] a, float[96] b, float gain) => (float[n, 96] sum, float[n, 96] leaky) {
        sum = Add(a, b)
        leaky = mine.Scaled<slope=0.25>(a, gain)
    }
    <domain: "mine", opset_import: ["": 21]>
    Scaled<slope>(x, by) => (y) { r = LeakyRelu<alpha: float = @slope>(x) y = Mul(r, by) }""",
    gain=np.array(2, np.float32),
)


def test_inputs_and_outputs_by_position_or_by_name_and_functions():
    b = X[0]
    outputs = [X + b, np.where(X > 0, X, X / 4) * 2]
    roundoff.assert_correct(outputs, TWO_WAY, X, b)
    roundoff.assert_correct(outputs, TWO_WAY, {"b": b, "a": X})
    roundoff.assert_correct({"leaky": outputs[1], "sum": outputs[0]}, TWO_WAY, X, kwargs={"b": b})
    assert roundoff.check(outputs, TWO_WAY, X, b, kwargs={"gain": 3}).output == 1
    roundoff.assert_correct([outputs[0], outputs[1] * 1.5], TWO_WAY, X, b, kwargs={"gain": 3})
    with pytest.raises(roundoff.Error, match=r"outputs are \['sum', 'leaky'\], but actual has \['sum'\]"):
        roundoff.check({"sum": outputs[0]}, TWO_WAY, X, b)


def single(node, opset=21):
    return parsed(f"m (float[6, 96] x) => (float[6, 96] y) {{ {node} }}", opset)


BAD_CALLS = {
    r"inputs are \['a', 'b'\], but got \['a'\]": (TWO_WAY, X),
    r"but got \['a', 'c'\]": (TWO_WAY, {"a": X, "c": X}),
    r"'a' is float64 \[6, 96\], but the model takes float32 \[n, 96\]": (TWO_WAY, X.astype(np.float64), X[0]),
    r"'b' is float32 \[95\], but the model takes float32 \[96\]": (TWO_WAY, X, X[0, 1:]),
    "the Det node 'd': the operator Det has no error rule": (single("[d] y = Det(x)"), X),
    "mine.Unknown has no error rule": (single("y = mine.Unknown(x)"), X),
    "unexpected keyword argument 'twist'": (single("y = Relu<twist=1>(x)"), X),
    "it is random": (single("y = RandomNormalLike(x)"), X),
    "'z' is used before": (single("y = Relu(z)"), X),
    "version_converter": (single("y = Relu(x)", 6), X),
    "the MatMul node: matmul: cannot multiply": (single("y = MatMul(x, x)"), X),
    r"the DepthToSpace node: .*shapes \[\[6, 96\]\]": (single("y = DepthToSpace<blocksize=2>(x)"), X),
    r"cannot read absent\.onnx": ("absent.onnx", X),
    "is not an ONNX model": (__file__, X),
    "is empty": (helper.make_model(helper.make_graph([], "m", [], [])), X),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_bad_input_is_an_error_that_names_the_cause(message):
    with pytest.raises(roundoff.Error, match=message):
        roundoff.expect(*BAD_CALLS[message])
