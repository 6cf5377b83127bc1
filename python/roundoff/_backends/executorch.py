"""ExecuTorch: export, lowering, and then its Python runtime or an executor_runner."""

import operator
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower

from roundoff._backends.base import Backend, Kernel, Program
from roundoff._backends.exported import dense, exported
from roundoff._core import Error, Unsupported

# The runtime's errors 0x10 and 0x14 are NotSupported and OperatorMissing.
_REFUSALS = re.compile(
    r"Missing out variants|not in Core ATen|Aten Canonical|mismatched dtypes|Unhandled dtype|not implemented for"
    r"|(error|status):? 0x:?1[04]\b",
    re.IGNORECASE,
)


def _partitioners(delegate: str) -> list[Any]:
    if delegate == "xnnpack":
        from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

        return [XnnpackPartitioner()]
    if delegate == "metal":
        from executorch.backends.apple.metal.metal_backend import MetalBackend
        from executorch.backends.apple.metal.metal_partitioner import MetalPartitioner

        return [MetalPartitioner([MetalBackend.generate_method_name_compile_spec("forward")])]
    return []


class ExecuTorch(Backend):
    arrays = "torch"

    def __init__(self, delegate: str, runner: str | None = None) -> None:
        self._delegate = delegate or "portable"
        self.name, self.version = f"executorch:{self._delegate}", version("executorch")
        if self._delegate not in ("portable", "xnnpack", "metal"):
            raise Error(f"unknown delegate '{delegate}': expected portable, xnnpack or metal")
        if self._delegate == "metal" and not torch.backends.mps.is_available():
            raise Error("it needs a Mac with an Apple GPU, and there pip install 'roundoff[executorch]'")
        self._runner = runner and shutil.which(runner)
        if runner and not self._runner:
            raise Error(f"{runner} is not a program: build executor_runner from ExecuTorch's source")
        _partitioners(self._delegate)
        if not runner:
            from executorch.runtime import Runtime

            self._runtime = Runtime.get()
            wanted = f"{self._delegate.capitalize()}Backend"
            if self._delegate != "portable" and not self._runtime.backend_registry.is_available(wanted):
                raise Error(
                    f"its Python runtime lacks {wanted}: give an executor_runner that has it with --runner"
                )

    def is_refusal(self, error: Exception) -> bool:
        return bool(_REFUSALS.search(str(error)))

    def compile(self, program: Program, inputs: Sequence[Any]) -> Kernel:
        graph, pick = exported(program, inputs)
        program.stage("lower")
        edge = to_edge_transform_and_lower(
            graph,
            partitioner=_partitioners(self._delegate),
            compile_config=EdgeCompileConfig(_check_ir_validity=False),
        )
        targets = [node.target for node in edge.exported_program().graph.nodes if node.op == "call_function"]
        names = list(dict.fromkeys(target.__name__ for target in targets if target is not operator.getitem))
        program.implementation = " ".join(names).replace("executorch_call_delegate", self._delegate)
        outside = [name for name in names if name != "executorch_call_delegate"]
        if self._delegate != "portable" and (outside or not names):
            program.fallback = f"not delegated to {self._delegate}: {', '.join(outside) or 'anything'}"
        path = program.artifact(".pte")
        path.write_bytes(edge.to_executorch().buffer)
        program.stage("load")
        run = self._through_runner(program, path) if self._runner else self._loaded(program, path)
        return lambda *inputs: run(dense(pick(*inputs)))

    def _loaded(self, program: Program, path: Path) -> Kernel:
        # A method serves one thread at a time, so each takes a loaded one and puts it back.
        data = path.read_bytes()
        idle = [self._runtime.load_program(data).load_method("forward")]
        lock = threading.Lock()
        program.stage("run")

        def run(inputs: Sequence[Any]) -> Any:
            with lock:
                method = idle.pop() if idle else self._runtime.load_program(data).load_method("forward")
            outputs = method.execute(inputs)
            idle.append(method)
            return outputs

        return run

    def _through_runner(self, program: Program, path: Path) -> Kernel:
        def run(inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
            with tempfile.TemporaryDirectory(dir=path.parent) as name:
                folder = Path(name)
                for index, x in enumerate(inputs):
                    x.reshape(-1).view(torch.uint8).numpy().tofile(folder / f"{index}.in")
                files = ",".join(f"{index}.in" for index in range(len(inputs)))
                command = [
                    os.path.abspath(str(self._runner)),
                    f"--model_path={path}",
                    f"--inputs={files}",
                    "--output_file=out",
                ]
                done = subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
                log = done.stderr.decode(errors="replace")
                print(log, end="", file=sys.stderr, flush=True)
                if done.returncode != 0:
                    _fail_as_runner(program, done.returncode, log)
                return [
                    _read(folder / f"out-{index}.bin", value) for index, value in enumerate(program.outputs)
                ]

        return run


def _fail_as_runner(program: Program, status: int, log: str) -> None:
    program.stage("load" if re.search("Loading of method|Failed to parse", log) else "run")
    last_line = log.strip().rpartition("\n")[2]
    if _REFUSALS.search(log):
        raise Unsupported(last_line)
    if status < 0 and "assert failed" not in log:  # it also aborts over errors that the runtime returned
        signal.raise_signal(-status)
    raise Error(f"the runner failed with status {status}: {last_line}")


def _read(path: Path, value: Any) -> torch.Tensor:
    tensor = torch.empty(value.shape, dtype=getattr(torch, value.dtype))
    if not path.is_file() or path.stat().st_size != tensor.nbytes:
        raise Error(f"the runner did not write {tensor.nbytes} bytes to {path.name}")
    tensor.view(-1).view(torch.uint8).numpy()[:] = memoryview(path.read_bytes())
    return tensor
