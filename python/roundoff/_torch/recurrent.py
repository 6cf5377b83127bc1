"""Recurrent layers and cells, step by step. PyTorch would hand them whole to oneDNN or cuDNN."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

State = tuple[Tensor, ...]
# A cell takes the input's and the state's products, with their biases, and the state.
Cell = Callable[[Tensor, Tensor, State], State]


def _lstm(of_input: Tensor, of_state: Tensor, state: State) -> State:
    entry, forget, candidate, output = (of_input + of_state).chunk(4, -1)
    memory = forget.sigmoid() * state[1] + entry.sigmoid() * candidate.tanh()
    return output.sigmoid() * memory.tanh(), memory


def _gru(of_input: Tensor, of_state: Tensor, state: State) -> State:
    inputs, states = of_input.chunk(3, -1), of_state.chunk(3, -1)
    reset, update = ((inputs[gate] + states[gate]).sigmoid() for gate in (0, 1))
    candidate = (inputs[2] + reset * states[2]).tanh()
    return ((state[0] - candidate) * update + candidate,)


def _plain(activation: Callable[[Tensor], Tensor]) -> Cell:
    return lambda of_input, of_state, _: (activation(of_input + of_state),)


_LAYERS: dict[Any, Cell] = {
    torch.lstm: _lstm,
    torch.gru: _gru,
    torch.rnn_tanh: _plain(torch.tanh),
    torch.rnn_relu: _plain(torch.relu),
}
CELLS = _LAYERS | {torch.lstm_cell: _lstm, torch.gru_cell: _gru}


def run(func: Any, *args: Any, **kwargs: Any) -> Any:
    is_packed = func in _LAYERS and len(args) == 9 and not isinstance(args[3], bool)
    if kwargs or is_packed:
        return func(*args, **kwargs)
    x, start, *rest = args
    state = (start,) if isinstance(start, Tensor) else tuple(start)
    if func in _LAYERS:
        return _layers(CELLS[func], x, state, *rest)
    state = CELLS[func](F.linear(x, *rest[0::2]), F.linear(state[0], *rest[1::2]), state)
    return state[0] if len(state) == 1 else state


def _layers(
    cell: Cell,
    x: Tensor,
    start: State,
    parameters: Sequence[Tensor],
    has_biases: bool,
    layers: int,
    dropout: float,
    training: bool,
    bidirectional: bool,
    batch_first: bool,
) -> State:
    directions = 2 if bidirectional else 1
    each = len(parameters) // (layers * directions)
    x = x.transpose(0, 1) if batch_first else x
    ends = []
    for layer in range(layers):
        x = F.dropout(x, dropout, training) if layer else x
        halves = []
        for backwards in range(directions):
            index = layer * directions + backwards
            own = parameters[index * each : (index + 1) * each]
            pairs = own[: 4 if has_biases else 2]
            order = -1 if backwards else 1
            state, outputs = tuple(part[index] for part in start), []
            for of_input in F.linear(x, *pairs[0::2]).unbind()[::order]:
                state = cell(of_input, F.linear(state[0], *pairs[1::2]), state)
                if len(own) > len(pairs):
                    state = F.linear(state[0], own[-1]), state[1]
                outputs.append(state[0])
            halves.append(torch.stack(outputs[::order]))
            ends.append(state)
        x = torch.cat(halves, -1)
    return (x.transpose(0, 1) if batch_first else x, *map(torch.stack, zip(*ends, strict=True)))
