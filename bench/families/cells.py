"""Recurrent cells, for one step and unrolled."""

import torch
from corpus import weight
from torch import Tensor

from families.op import Fn, Inputs, Op
from families.pointwise import sigmoid, tanh
from families.style import Tuned


def project(s: Tuned, x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    return s.step(s.dot(x, w.T) + bias)


def lstm_fn(xs: Tensor, h: Tensor, c: Tensor, *parameters: Tensor) -> Tensor:
    for x in xs.unbind():
        h, c = torch.lstm_cell(x, (h, c), *parameters)
    return torch.stack([h, c])


def lstm(s: Tuned, xs: Tensor, h: Tensor, c: Tensor, *parameters: Tensor) -> Tensor:
    wx, wh, bx, bh = parameters
    if s.fault == "hidden-bias-missing":
        bh = torch.zeros_like(bh)
    for x in xs:
        i, f, g, o = s.step(project(s, x, wx, bx) + project(s, h, wh, bh)).chunk(4, -1)
        if s.fault == "gates-swapped":
            i, f = f, i
        i, f, o = (s.step(sigmoid(s, gate)) for gate in (i, f, o))
        previous, c = c, s.step(s.step(f * c) + s.step(i * s.step(tanh(s, g))))
        h = s.step(o * s.step(tanh(s, previous if s.fault == "stale-cell" else c)))
    return torch.stack([h, c])


def gru_fn(xs: Tensor, h: Tensor, *parameters: Tensor) -> Tensor:
    for x in xs.unbind():
        h = torch.gru_cell(x, h, *parameters)
    return h


def gru(s: Tuned, xs: Tensor, h: Tensor, *parameters: Tensor) -> Tensor:
    wx, wh, bx, bh = parameters
    for x in xs:
        (rx, zx, nx), (rh, zh, nh) = project(s, x, wx, bx).chunk(3, -1), project(s, h, wh, bh).chunk(3, -1)
        r, z = s.step(sigmoid(s, s.step(rx + rh))), s.step(sigmoid(s, s.step(zx + zh)))
        if s.fault == "bias-outside-reset":
            nx, nh = nx + bh.chunk(3)[2], nh - bh.chunk(3)[2]
        if s.fault == "update-inverted":
            z = 1 - z
        n = s.step(tanh(s, s.step(nx + s.step(r * nh))))
        h = s.step(n + s.step(z * s.step(h - n)))
    return h


def cell_op(name: str, steps: int, batch: int, n: int, hidden: int, *faults: str) -> Op:
    fn, kernel, gates, states = (lstm_fn, lstm, 4, 2) if name.startswith("lstm") else (gru_fn, gru, 3, 1)

    def inputs(data: Fn) -> Inputs:
        state = (torch.randn(batch, hidden).tanh() for _ in range(states))
        biases = (torch.randn(gates * hidden) / 4 for _ in range(2))
        return (
            data(steps, batch, n),
            *state,
            weight(gates * hidden, n),
            weight(gates * hidden, hidden),
            *biases,
        )

    return Op(name, fn, kernel, inputs, faults, adds="products", forms=("exp2", "via-exp"))


OPS = [
    cell_op("lstm_cell/one-step", 1, 5, 131, 37, "gates-swapped", "hidden-bias-missing", "pade-form"),
    cell_op("lstm_cell/unrolled", 6, 1, 20, 45, "stale-cell", "input-clamped"),
    cell_op("gru_cell/one-step", 1, 7, 90, 51, "bias-outside-reset", "update-inverted", "short-log2e"),
    cell_op("gru_cell/unrolled", 5, 2, 17, 33, "bias-outside-reset", "hard-form"),
]
