"""PyTorch's own kernels, on any device."""

import warnings
from collections.abc import Sequence
from typing import Any

import torch

from roundoff._backends.aten import Step, aten_step, step_of
from roundoff._backends.base import Backend, Kernel, Program, substituted
from roundoff._core import Error

_FALLBACK = "fall back to run on the CPU"


class OnTorch(Backend):
    """What the backends that take PyTorch tensors share."""

    arrays = "torch"
    version = torch.__version__

    def __init__(self, family: str, device: str) -> None:
        self.name, self.device = f"{family}:{device}", device
        self._runtime = torch.get_device_module(torch.device(device))
        if not self._runtime.is_available():
            raise Error(
                f"this PyTorch has no {device} device: pip install 'roundoff[torch]' on a machine with one"
            )
        if torch.device(device).type == "cuda":
            self.precision = "tensor-core"
        self._running: Program | None = None
        # Otherwise only the first case of an operator would be told of its fallback.
        torch.set_warn_always(True)
        warnings.filterwarnings("always", f"(?s).*{_FALLBACK}")
        self._show_warning, warnings.showwarning = warnings.showwarning, self._note_warning

    def _note_warning(self, message: Any, *rest: Any, **keywords: Any) -> None:
        if self._running and _FALLBACK in str(message):
            self._running.fallback = str(message)
        else:
            self._show_warning(message, *rest, **keywords)

    def call(self, program: Program, kernel: Kernel, inputs: Sequence[Any], outputs: Sequence[Any]) -> Any:
        self._running = program
        results = self._launch(program, kernel, inputs, outputs)
        self._runtime.synchronize()
        return results

    def _launch(self, program: Program, kernel: Kernel, inputs: Sequence[Any], outputs: Sequence[Any]) -> Any:
        return kernel(*inputs)

    def is_refusal(self, error: Exception, program: Program, inputs: Sequence[Any]) -> bool:
        return isinstance(error, NotImplementedError) or cpu_refuses(program, inputs)

    def live_objects(self) -> int:
        return 0 if self.device == "cpu" else torch.accelerator.memory_allocated(self.device)


def _apply(step: Step, arrays: dict[int, Any], **outs: Any) -> Any:
    return step.target(
        *substituted(step.args, arrays),
        **{name: substituted(item, arrays) for name, item in step.kwargs.items()},
        **outs,
    )


def _name(step: Step) -> str:
    return str(step.target) if hasattr(step.target, "_schema") else step.target.__name__.lstrip("_")


class _Calls:
    """A program's operators, without the cost of a module."""

    def __init__(self, program: Program, device: str) -> None:
        self._program = program
        self._steps = {id(call): step_of(call, device) for call in program.calls}
        self.implementation = " ".join(dict.fromkeys(map(_name, self._steps.values())))

    def __call__(self, *inputs: Any) -> list[Any]:
        return self._program._walk(lambda call, arrays: _apply(self._steps[id(call)], arrays), inputs)


def cpu_refuses(program: Program, inputs: Sequence[Any]) -> bool:
    """What PyTorch's CPU operators reject as an argument, nothing that is built on PyTorch need take."""
    try:
        if not program.origin:
            _Calls(program, "cpu")(*(x.cpu() for x in inputs))
    except (RuntimeError, IndexError) as error:
        return "INTERNAL ASSERT" not in str(error)
    return False


class Eager(OnTorch):
    def __init__(self, device: str) -> None:
        super().__init__("torch", device or "cpu")

    def compile(self, program: Program, inputs: Sequence[Any]) -> Kernel:
        if not program.origin:
            return _Calls(program, self.device)
        module, pick = program.module(self.device)
        program.implementation = program.origin["name"]
        return lambda *inputs: module(*pick(*inputs))

    def _launch(self, program: Program, kernel: Kernel, inputs: Sequence[Any], outputs: Sequence[Any]) -> Any:
        """An output that is the first input gets the in-place form, and a strided one the out= form."""
        if not isinstance(kernel, _Calls):
            return kernel(*inputs)
        call, *others = program.calls
        in_place = bool(inputs) and outputs[0] is inputs[0]
        if not others and (in_place or not outputs[0].is_contiguous()) and hasattr(torch.ops.aten, call.op):
            step = aten_step(call.op + "_" * in_place, call.arguments, self.device, with_out=not in_place)
            names = [p.name for p in step.target._schema.arguments if p.is_out] if step else []  # type: ignore[attr-defined]
            if step and call.op != "as_strided_scatter" and (in_place or len(names) == len(outputs)):
                program.implementation = _name(step)
                arrays = {value.id: x for value, x in zip(program.inputs, inputs, strict=True)}
                _apply(step, arrays, **dict(zip(names, outputs, strict=False)))
                return None
        program.implementation = kernel.implementation
        return kernel(*inputs)
