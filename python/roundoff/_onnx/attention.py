"""Attention and rotary embeddings: the standard's, and those of ONNX Runtime."""

from math import inf
from typing import Any

from roundoff._builder import Tensor, call, results
from roundoff._core import Unsupported
from roundoff._onnx.converters import Node, along, converts, ints
from roundoff._onnx.shapes import pad_axis


def _heads(x: Tensor, count: int) -> Tensor:
    """[batch, heads, positions, features], from [batch, positions, heads * features] if it is not already."""
    return x if x.ndim == 4 else x.reshape(*x.shape[:2], count, -1).transpose(1, 2)


def _merged(x: Tensor) -> Tensor:
    return x.transpose(1, 2).reshape(x.shape[0], x.shape[2], -1)


def _require_defaults(given: dict[str, Any], **defaults: Any) -> None:
    for name, value in given.items():
        if name not in defaults or defaults[name] != value:
            raise Unsupported(f"{name}={value} has no error rule")


@converts("Attention")
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    *cache: Tensor | None,
    is_causal: int = 0,
    scale: float | None = None,
    q_num_heads: int = 0,
    kv_num_heads: int = 0,
    node: Node,
    **rarer: Any,
) -> Any:
    defaults = {"softcap": 0, "qk_matmul_output_mode": 0, "left_window_size": -1, "right_window_size": -1}
    is_plain = not cache and not any(node.outputs[1:]) and rarer.items() <= defaults.items()
    if not is_plain or (mask is not None and (is_causal or mask.shape[-1] != key.shape[-2])):
        return NotImplemented  # the standard spells these out
    heads = _heads(query, q_num_heads), _heads(key, kv_num_heads), _heads(value, kv_num_heads)
    y = call("sdpa", *heads, mask, 0, is_causal, scale, True)
    return y if query.ndim == 4 else _merged(y)


def _rotated(x: Tensor, positions: Tensor, cos: Tensor, sin: Tensor, interleaved: int) -> Tensor:
    """Turns the first features of each head. `positions` are [batch, positions]."""
    half = cos.shape[-1]
    cos, sin = cos[positions].unsqueeze(1), sin[positions].unsqueeze(1)
    a, b = (
        (x[..., : 2 * half : 2], x[..., 1 : 2 * half : 2])
        if interleaved
        else (x[..., :half], x[..., half : 2 * half])
    )
    turned = call("stack", [a * cos - b * sin, a * sin + b * cos], -1 if interleaved else -2)
    return call("cat", [turned.reshape(*x.shape[:-1], -1), x[..., 2 * half :]], -1)


@converts("com.microsoft.RotaryEmbedding")
def rotary_embedding(
    x: Tensor,
    positions: Tensor,
    cos: Tensor,
    sin: Tensor,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    **rarer: Any,
) -> Tensor:
    _require_defaults(rarer, scale=1, is_packed_batching=0)
    heads = _heads(x, num_heads or x.shape[-1] // (2 * cos.shape[-1]))
    if positions.shape == (1,):
        positions = (call("arange", end=heads.shape[2]) + positions)[None]
    half = (rotary_embedding_dim or heads.shape[-1]) // 2
    y = _rotated(heads, positions, cos[:, :half], sin[:, :half], interleaved)
    return y if x.ndim == 4 else _merged(y)


def _visible(queries: int, keys: int, window: int = -1) -> Tensor:
    """The causal mask when the queries are the last of the keys."""
    mask = call("ones", [queries, keys], "bool").tril(keys - queries)
    return mask.triu(keys - queries - window + 1) if window > 0 else mask


@converts("com.microsoft.MultiHeadAttention")
def multi_head_attention(
    query: Tensor,
    key: Tensor | None = None,
    value: Tensor | None = None,
    bias: Tensor | None = None,
    padding: Tensor | None = None,
    score_bias: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    *,
    num_heads: int,
    scale: float = 0,
    unidirectional: int = 0,
    mask_filter_value: float = -10000,
    **rarer: Any,
) -> Any:
    _require_defaults(rarer, do_rotary=0, past_present_share_buffer=0, rotary_embedding_dim=0)
    if (
        key is None
        or value is None
        or (padding is not None and padding.ndim == 1 and len(padding) != len(query))
    ):
        raise Unsupported("packed inputs have no error rule")
    operands = [query, key, value]
    if bias is not None:
        width = query.shape[-1]
        parts = bias[:width], bias[width : 2 * width], bias[2 * width :]
        operands = [x if x.ndim == 4 else x + part for x, part in zip(operands, parts, strict=True)]
    query, key, value = (_heads(x, num_heads) for x in operands)
    if past_key is not None:
        key, value = call("cat", [past_key, key], 2), call("cat", [past_value, value], 2)
    mask = call("zeros", [1, 1], query.dtype) if score_bias is None else score_bias
    if padding is not None:
        kept = call("arange", end=key.shape[2]) < padding[:, None] if padding.ndim == 1 else padding > 0
        mask = call("where", kept.reshape(len(kept), 1, -1, key.shape[2]), mask, mask + mask_filter_value)
    if unidirectional:
        mask = call("where", _visible(query.shape[2], key.shape[2]), mask, -inf)
    return _merged(call("sdpa", query, key, value, mask, scale=scale or None)), key, value


@converts("com.microsoft.Attention")
def projected_attention(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    padding: Tensor | None = None,
    past: Tensor | None = None,
    score_bias: Tensor | None = None,
    *,
    qkv_hidden_sizes: list[int] | None = None,
    node: Node,
    **attributes: Any,
) -> tuple[Tensor, ...]:
    sizes = qkv_hidden_sizes or [weight.shape[1] // 3] * 3
    query, key, value = results("split_with_sizes", x.linear(weight.T, bias), sizes, -1)
    past_key, past_value = (None, None) if past is None else (past[0], past[1])
    y, *present = multi_head_attention(
        query, key, value, None, padding, score_bias, past_key, past_value, **attributes
    )
    return (y, call("stack", present)) if node.wants(1) else (y,)


@converts("com.microsoft.GroupQueryAttention")
def group_query_attention(
    query: Tensor,
    key: Tensor | None,
    value: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    last_positions: Tensor,
    total_length: Tensor,
    cos: Any = None,
    sin: Any = None,
    *,
    num_heads: int,
    kv_num_heads: int,
    scale: float = 0,
    local_window_size: int = -1,
    do_rotary: int = 0,
    rotary_interleaved: int = 0,
    **rarer: Any,
) -> tuple[Tensor, ...]:
    _require_defaults(rarer, softcap=0, smooth_softmax=0, causal=1, qk_output=0, sliding_window_cache=0)
    (total,), length = ints(total_length), query.shape[1]
    if set(ints(last_positions)) != {total - 1}:
        raise Unsupported("the outputs for padding are left open: give sequences of one length")
    if key is None or value is None:
        counts = [num_heads, kv_num_heads, kv_num_heads]
        query, key, value = results("split_with_sizes", _heads(query, sum(counts)), counts, 1)
    query, key, value = _heads(query, num_heads), _heads(key, kv_num_heads), _heads(value, kv_num_heads)
    if do_rotary:
        positions = call("arange", total - length, total)[None]
        query, key = (_rotated(x, positions, cos, sin, rotary_interleaved) for x in (query, key))
    if past_key is not None and past_value is not None:
        seen = slice(total - length)
        key, value = (
            call("cat", [along(past, 2, seen), x], 2) for past, x in ((past_key, key), (past_value, value))
        )
    is_plain = total == length and not 0 < local_window_size < total
    mask = None if is_plain else _visible(length, total, local_window_size)
    y = call("sdpa", query, key, value, mask, 0, is_plain, scale or None, True)
    spare = 0 if past_key is None else max(past_key.shape[2] - total, 0)
    return _merged(y), pad_axis(key, 2, 0, spare), pad_axis(value, 2, 0, spare)
