"""RNN, GRU and LSTM, unrolled."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from roundoff._builder import Tensor, call, results
from roundoff._onnx.converters import Node, chosen, converts

Activation = Callable[[Tensor], Tensor]
_DEFAULT_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}


class Cell(NamedTuple):
    """One direction's step. `x` has been through its linear layer, and the first state is the output."""

    weight: Tensor
    bias: Tensor
    peepholes: Tensor | None
    activations: list[Activation]
    linear_before_reset: int

    def rnn(self, x: Tensor, hidden: Tensor) -> list[Tensor]:
        return [self.activations[0](x + hidden.linear(self.weight, self.bias))]

    def gru(self, x: Tensor, hidden: Tensor) -> list[Tensor]:
        gate, squash = self.activations
        n = 2 * hidden.shape[-1]
        update, reset = _parts(gate(x[:, :n] + hidden.linear(self.weight[:n], self.bias[:n])), 2)
        if self.linear_before_reset:
            recalled = reset * hidden.linear(self.weight[n:], self.bias[n:])
        else:
            recalled = (reset * hidden).linear(self.weight[n:], self.bias[n:])
        return [(1 - update) * squash(x[:, n:] + recalled) + update * hidden]

    def lstm(self, x: Tensor, hidden: Tensor, cell: Tensor) -> list[Tensor]:
        gate, squash_in, squash_out = self.activations

        def opened(total: Tensor, index: int, seen: Tensor) -> Tensor:
            return gate(total if self.peepholes is None else total + _parts(self.peepholes, 3)[index] * seen)

        write, read, forget, news = _parts(x + hidden.linear(self.weight, self.bias), 4)
        cell = opened(forget, 2, cell) * cell + opened(write, 0, cell) * squash_in(news)
        return [opened(read, 1, cell) * squash_out(cell), cell]


def _parts(x: Tensor, count: int) -> list[Tensor]:
    return results("split", x, x.shape[-1] // count, -1)


def _activation(name: str) -> Activation:
    op = chosen("the activation", name, {"Sigmoid": "sigmoid", "Tanh": "tanh", "Relu": "relu"})
    return lambda x: call(op, x)


@converts("RNN", "GRU", "LSTM")
def recurrent(
    x: Tensor,
    weights: Tensor,
    recurrences: Tensor,
    biases: Tensor | None = None,
    lengths: Tensor | None = None,
    first_hidden: Tensor | None = None,
    first_cell: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    hidden_size: int = 0,
    direction: str = "forward",
    layout: int = 0,
    activations: Sequence[str] = (),
    linear_before_reset: int = 0,
    input_forget: int = 0,
    node: Node,
) -> Any:
    if input_forget:
        return NotImplemented

    def time_first(t: Tensor) -> Tensor:
        return t.transpose(0, 1) if layout else t

    x = time_first(x)
    ways = chosen("direction", direction, {"forward": [1], "reverse": [-1], "bidirectional": [1, -1]})
    count = len(_DEFAULT_ACTIVATIONS[node.op])
    functions = [*map(_activation, activations or _DEFAULT_ACTIVATIONS[node.op] * len(ways))]
    zeros = call("zeros", [len(ways), x.shape[1], recurrences.shape[-1]], x.dtype)
    given = [first_hidden, first_cell] if node.op == "LSTM" else [first_hidden]
    firsts = [zeros if first is None else time_first(first) for first in given]
    biases = call("zeros", [len(ways), 2 * weights.shape[1]], x.dtype) if biases is None else biases

    sequences, lasts = [], []
    for i, way in enumerate(ways):
        input_bias, hidden_bias = _parts(biases[i], 2)
        own = functions[i * count : (i + 1) * count]
        cell = Cell(
            recurrences[i], hidden_bias, None if peepholes is None else peepholes[i], own, linear_before_reset
        )
        projected, state, outputs = x.linear(weights[i], input_bias), [first[i] for first in firsts], []
        for time in range(len(x))[::way]:
            new = getattr(cell, node.op.lower())(projected[time], *state)
            outputs.append(new[0])
            if lengths is not None:
                running = (lengths > time)[:, None]
                outputs[-1] = call("where", running, new[0], 0)
                new = [
                    call("where", running, after, before) for after, before in zip(new, state, strict=True)
                ]
            state = new
        sequences.append(call("stack", outputs[::way]))
        lasts.append(state)
    y = call("stack", sequences, 1)
    finals = (time_first(call("stack", states)) for states in zip(*lasts, strict=True))
    return y.permute(2, 0, 1, 3) if layout else y, *finals
