"""ONNX Runtime, with models from PyTorch's exporter."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
import onnxscript  # noqa: F401 (the exporter needs it, and the backend must not start without)
import torch
from torch.onnx._internal.exporter._registration import ONNXRegistry

from roundoff import _arrays
from roundoff._backends.base import Backend, Kernel, Program
from roundoff._backends.eager import cpu_refuses
from roundoff._backends.exported import dense, exported, remember
from roundoff._core import Error

remember(ONNXRegistry, "from_torchlib")

_NOWHERE = torch.empty(1)  # an empty tensor has a null address, which the binding refuses
_CPU = "CPUExecutionProvider"
_REFUSALS = re.compile(
    "NOT_IMPLEMENTED|^NotImplementedError|No ONNX function found|of operator .* is invalid"
    "|type is not supported"
)


def _causes(error: BaseException | None) -> list[BaseException]:
    return [error, *_causes(error.__cause__)] if error else []


def _bound(tensor: torch.Tensor) -> tuple[Any, ...]:
    element_type = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(_arrays.dtype_name(tensor)))
    return "cpu", 0, element_type, list(tensor.shape), tensor.data_ptr() or _NOWHERE.data_ptr()


class OnnxRuntime(Backend):
    arrays = "torch"
    version = ort.__version__

    def __init__(self, provider: str, **options: str) -> None:
        """The options are the provider's."""
        available = {
            name.removesuffix("ExecutionProvider").lower(): name for name in ort.get_available_providers()
        }
        short = (provider or "cpu").removesuffix("ExecutionProvider").lower()
        if short not in available:
            raise Error(f"this build has only {', '.join(available)}: pip install one with {provider}")
        self.name = f"onnxruntime:{short}"
        self._provider, self._options = available[short], options
        if short in ("cuda", "tensorrt"):
            self.precision = "tensor-core"

    def is_refusal(self, error: Exception, program: Program, inputs: Sequence[Any]) -> bool:
        return bool(_REFUSALS.search(str(error))) or cpu_refuses(program, inputs)

    def compile(self, program: Program, inputs: Sequence[Any]) -> Kernel:
        graph, pick = exported(program, inputs)
        program.stage("lower")
        try:
            converted: Any = torch.onnx.export(graph, verbose=False)
        except torch.onnx.OnnxExporterError as error:  # its own text is only advice
            cause = _causes(error)[-1]
            raise Error(f"{type(cause).__name__}: {cause}") from None
        model = converted.model_proto
        path = program.artifact(".onnx")
        onnx.save(model, path)

        program.stage("load")
        settings = ort.SessionOptions()
        settings.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        providers = [(self._provider, self._options)] + ([] if self._provider == _CPU else [_CPU])
        session = ort.InferenceSession(path, settings, providers, enable_fallback=0)
        placed = [
            (node.op_type, part.ep_name)
            for part in session.get_provider_graph_assignment_info()
            for node in part.get_nodes()
        ]
        program.implementation = " ".join(dict.fromkeys(op for op, _ in placed))
        program.fallback = ", ".join(
            dict.fromkeys(f"{op} ran on {name}" for op, name in placed if name != self._provider)
        )
        program.stage("run")

        def run(*inputs: Any) -> list[torch.Tensor]:
            # By address, since the Python interface takes no bfloat16 arrays.
            arguments = dense(pick(*inputs))
            outputs = [
                torch.empty(value.shape, dtype=getattr(torch, value.dtype)) for value in program.outputs
            ]
            binding = session.io_binding()
            for port, tensor in zip(model.graph.input, arguments, strict=True):
                binding.bind_input(port.name, *_bound(tensor))
            for port, tensor in zip(model.graph.output, outputs, strict=True):
                binding.bind_output(port.name, *_bound(tensor))
            session.run_with_iobinding(binding)
            return outputs

        return run
