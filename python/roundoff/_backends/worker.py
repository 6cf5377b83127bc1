"""The worker's side of docs/protocol.md, for a Backend: `python -m roundoff._backends.worker BACKEND`."""

import ctypes
import gc
import importlib
import json
import mmap
import os
import runpy
import sys
import threading
import time
import traceback
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from roundoff import _arrays, _nests
from roundoff._backends.base import Backend, Kernel, Program, Value
from roundoff._core import Error, Unsupported
from roundoff._slots import Lender, Slot

PROTOCOL = 1
REQUESTS, REPLIES, MEMORY = 3, 4, 5
KEPT_PROGRAMS = 32

# The module and class of each, which is also the name of its extra.
FRAMEWORKS = {
    "torch": ("eager", "Eager"),
    "inductor": ("inductor", "Inductor"),
    "executorch": ("executorch", "ExecuTorch"),
    "onnxruntime": ("onnxruntime", "OnnxRuntime"),
    "mlx": ("mlx", "Mlx"),
}

Message = dict[str, Any]


def load(specification: str, options: dict[str, str]) -> Backend:
    family, _, target = specification.partition(":")
    if family in FRAMEWORKS:
        # PyTorch reads it on import. Without it a missing MPS kernel would look merely unsupported.
        os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")
        # Between calls the cores are the judge's.
        os.environ.setdefault("OMP_WAIT_POLICY", "passive")
        module, name = FRAMEWORKS[family]
        try:
            backend: Backend = getattr(importlib.import_module(f"roundoff._backends.{module}"), name)(
                target, **options
            )
        except ImportError as error:
            raise Error(f"{error}. Install it with: pip install 'roundoff[{family}]'") from None
        return backend
    source, _, name = specification.rpartition(":")
    sys.path.insert(0, str(Path(source).resolve().parent if source.endswith(".py") else Path.cwd()))
    names = (
        runpy.run_path(source, run_name="roundoff_backend")
        if source.endswith(".py")
        else vars(importlib.import_module(source))
    )
    if not (isinstance(names.get(name), type) and issubclass(names[name], Backend)):
        raise Error(f"{source} has no subclass of roundoff.Backend named {name}")
    own: Backend = names[name](**options)
    return own


def hello(backend: Backend) -> Message:
    def listed(names: Any) -> list[str] | None:
        return None if names is None else names.split() if isinstance(names, str) else list(names)

    process = ctypes.CDLL(None)
    return {
        "protocol": PROTOCOL,
        "name": backend.name or type(backend).__name__,
        "version": backend.version,
        "operators": listed(backend.operators),
        "dtypes": listed(backend.dtypes),
        "precision": backend.precision,
        "sanitizer": "thread"
        if hasattr(process, "__tsan_init")
        else "address"
        if hasattr(process, "__asan_init")
        else None,
        # Asked last: importing an extension module can switch it on.
        "gil": getattr(sys, "_is_gil_enabled", lambda: True)(),
    }


class Copy:
    """One thread's arrays, in the shared memory or on the backend's device."""

    def __init__(self, program: Program, request: Message, memory: Any, like: Any) -> None:
        def slot(value: Value, place: Message) -> Slot:
            storage = memory[place["storage"] : place["storage"] + place["bytes"]]
            return Slot(
                place["storage"], storage, value.dtype, value.shape, tuple(place["strides"]), place["offset"]
            )

        slots = map(slot, program.inputs + program.outputs, request["inputs"] + request["outputs"])
        self._lender = Lender()
        arrays = self._lender.lend((one, like) for one in slots)
        self.inputs, self.outputs = arrays[: len(program.inputs)], arrays[len(program.inputs) :]

    def finish(self, returned: Any) -> None:
        results = [
            leaf
            for _, leaf in _nests.leaves(returned)
            if _arrays.is_array(leaf) or isinstance(leaf, np.generic)
        ]
        if returned is not None and len(results) != len(self.outputs):
            raise Error(f"there are {len(results)} outputs, but the computation gives {len(self.outputs)}")
        for index, (output, result) in enumerate(zip(self.outputs, results, strict=False)):
            got, wanted = (f"{_arrays.dtype_name(array)} {list(array.shape)}" for array in (result, output))
            if got != wanted:
                raise Error(f"output {index} is {got}, but the computation gives {wanted}")
            if _arrays.is_torch_tensor(output) != _arrays.is_torch_tensor(result):
                raise Error(f"output {index} is a {type(result).__name__}: see the backend's `arrays`")
            output[...] = _arrays.as_numpy(result)
        self._lender.take_back()


class Server:
    def __init__(self, backend: Backend, scratch: Path, send: Any) -> None:
        self._backend = backend
        self._scratch = scratch
        self._send = send
        self._memory = np.empty(0, np.uint8)
        self._compiled: OrderedDict[object, tuple[Program, Kernel | Message]] = OrderedDict()
        self._like: Any = np.empty(0)
        if backend.arrays == "torch":
            import torch

            self._like = torch.empty(0, device=backend.device)

    def answer(self, request: Message) -> Message:
        if request["memory"] != len(self._memory):
            self._memory = np.frombuffer(mmap.mmap(MEMORY, request["memory"]), np.uint8)
        places = request["inputs"] if self._backend.compiles_strides else []
        key = (
            request["program"],
            str([(place["strides"], place["offset"], place["storage"]) for place in places]),
        )
        program, kernel = self._compiled.pop(key, None) or (Program(request, self._scratch, self._send), None)
        if kernel is not None and program.progress:
            self._send(program.progress)
        copies: list[Copy] = []
        try:
            if self._backend.arrays == "numpy" and any(
                "float8" in v["dtype"] or v["dtype"] == "bfloat16" for v in request["values"]
            ):
                import ml_dtypes  # noqa: F401 (it teaches NumPy these names)
            copies = [
                Copy(program, request, self._memory[thread * request["period"] :], self._like)
                for thread in range(request["threads"])
            ]
            if kernel is None:
                kernel = self._backend.compile(program, copies[0].inputs)
            reply = kernel if isinstance(kernel, dict) else self._run(program, kernel, copies)
        except Exception as error:
            reply = self._failure(error, program, copies)
        # What did not compile is not tried again.
        self._compiled[key] = program, reply if kernel is None else kernel
        if len(self._compiled) > KEPT_PROGRAMS:
            dropped, _ = self._compiled.popitem(last=False)[1]
            if "artifact" in dropped.progress and not self._backend.compiles_strides:
                (self._scratch / dropped.progress["artifact"]).unlink(missing_ok=True)
        return reply | {"implementation": program.implementation, "fallback": program.fallback}

    def _run(self, program: Program, kernel: Kernel, copies: Sequence[Copy]) -> Message:
        barrier = threading.Barrier(len(copies)) if len(copies) > 1 else None

        def run(copy: Copy) -> float:
            if barrier:
                barrier.wait()
            start = time.perf_counter()
            returned = self._backend.call(program, kernel, copy.inputs, copy.outputs)
            seconds = time.perf_counter() - start
            copy.finish(returned)
            return seconds

        live = self._backend.live_objects()
        if barrier:
            with ThreadPoolExecutor(len(copies)) as threads:
                seconds = max(threads.map(run, copies))
        else:
            seconds = run(copies[0])
        return {"status": "ran", "seconds": seconds, "live": [live, self._backend.live_objects()]}

    def _failure(self, error: Exception, program: Program, copies: Sequence[Copy]) -> Message:
        if isinstance(error, Unsupported) or (
            copies and self._backend.is_refusal(error, program, copies[0].inputs)
        ):
            return {"status": "unsupported", "message": described(error)}
        if not isinstance(error, Error):
            traceback.print_exception(error, limit=-8, chain=False)
        return {"status": "failed", "message": described(error)}


def described(error: BaseException) -> str:
    text = str(error).strip() if isinstance(error, Error) else f"{type(error).__name__}: {error}".strip()
    return text[:2000].encode(errors="replace").decode()


def main(specification: str) -> None:
    for file in (REQUESTS, REPLIES, MEMORY):
        os.set_inheritable(file, False)
    with open(REQUESTS, "rb") as requests, open(REPLIES, "wb") as replies:

        def send(message: Message) -> None:
            sys.stdout.flush()  # what the backend printed belongs to this case
            replies.write(json.dumps(message).encode() + b"\n")
            replies.flush()

        greeting = json.loads(requests.readline())
        try:
            backend = load(specification, greeting["options"])
            server = Server(backend, Path(greeting["scratch"]), send)
            gc.freeze()  # a framework is millions of objects, which need not be searched again and again
            send(hello(backend))
        except Exception as error:
            send({"error": described(error)})
            return
        for line in requests:
            send(server.answer(json.loads(line)))


if __name__ == "__main__":
    main(sys.argv[1])
