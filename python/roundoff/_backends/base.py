"""What a backend in Python gets, and what it must provide."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

Kernel = Callable[..., Any]


@dataclass(frozen=True)
class Value:
    """An input of a program, or one result of a call."""

    id: int
    dtype: str
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Call:
    """An operator with ATen's name and arguments. Tensors are values, and dtypes are names."""

    op: str
    arguments: dict[str, Any]
    results: tuple[Value, ...]


def substituted(argument: Any, arrays: Mapping[int, Any]) -> Any:
    if isinstance(argument, Value):
        return arrays[argument.id]
    return [substituted(item, arrays) for item in argument] if isinstance(argument, list) else argument


class Program:
    """A case's computation, and what the backend has to say about it."""

    def __init__(
        self, request: Mapping[str, Any], scratch: Path, announce: Callable[[dict[str, str]], None]
    ) -> None:
        values = [
            Value(id, value["dtype"], tuple(value["shape"])) for id, value in enumerate(request["values"])
        ]

        def argument(typed: dict[str, Any]) -> Any:
            ((kind, content),) = typed.items()
            if kind in ("value", "float"):
                return values[content] if kind == "value" else float(content)
            return (
                [argument({kind[:-1]: item}) for item in content] if kind in ("values", "floats") else content
            )

        calls = [
            Call(
                call["op"],
                {name: argument(typed) for name, typed in call["arguments"].items()},
                tuple(values[id] for id in call["results"]),
            )
            for call in request["graph"]["calls"]
        ]
        self.inputs = [call.results[0] for call in calls if call.op == "input"]
        self.calls = [call for call in calls if call.op != "input"]
        self.outputs = [values[id] for id in request["graph"]["outputs"]]
        self.origin: Mapping[str, Any] | None = request["origin"]
        self.implementation = ""  # which kernels run
        self.fallback = ""  # what runs in place of the kernels under test, if anything does
        self.progress: dict[str, str] = {}
        self._stem: Path = scratch / request["program"]
        self._announce = announce

    def evaluate(self, apply: Callable[[Call, dict[str, Any]], Any], inputs: Sequence[Any]) -> list[Any]:
        """The outputs, if `apply(call, arguments)` gives the result or results of each call."""
        return self._walk(
            lambda call, arrays: apply(
                call, {name: substituted(item, arrays) for name, item in call.arguments.items()}
            ),
            inputs,
        )

    def _walk(self, apply: Callable[[Call, dict[int, Any]], Any], inputs: Sequence[Any]) -> list[Any]:
        """`apply` gets the arrays so far, by their values' numbers."""
        arrays = {value.id: array for value, array in zip(self.inputs, inputs, strict=True)}
        for call in self.calls:
            made = apply(call, arrays)
            made = made if isinstance(made, tuple | list) else [made]
            arrays.update((value.id, array) for value, array in zip(call.results, made, strict=False))
        return [arrays[value.id] for value in self.outputs]

    def module(self, device: str = "cpu") -> tuple[Any, Callable[..., tuple[Any, ...]]]:
        """A PyTorch module, and a function that picks its arguments from the program's inputs.

        For a user's own case it is the user's module, which holds its own weights.
        """
        from roundoff._backends.modules import module_of

        return module_of(self, device, {})

    def stage(self, name: str) -> None:
        """Says what happens next. A failure, a crash or a timeout is reported with it."""
        self._tell(stage=name)

    def artifact(self, suffix: str) -> Path:
        """A place for a file, which is kept if a case fails."""
        path = self._stem.with_suffix(suffix)
        self._tell(artifact=path.name)
        return path

    def _tell(self, **news: str) -> None:
        self.progress |= news
        self._announce(news)


class Backend:
    """Subclass it for `roundoff run --backend FILE.py:CLASS`. Each `--option` goes to the constructor."""

    name = ""  # by default the class's
    version = ""
    operators: Collection[str] | None = None  # None: any, and `compile` raises Unsupported for the others
    dtypes: Collection[str] | None = None
    precision = "default"
    arrays: Literal["numpy", "torch"] = "numpy"
    device = "cpu"  # of PyTorch tensors
    compiles_strides = False  # whether a kernel serves only inputs that lie as those given to `compile`

    def compile(self, program: Program, inputs: Sequence[Any]) -> Kernel:
        """A callable from the inputs to the output or outputs. It is kept for further cases."""
        raise NotImplementedError(f"{type(self).__name__} must define compile")

    def call(self, program: Program, kernel: Kernel, inputs: Sequence[Any], outputs: Sequence[Any]) -> Any:
        """Runs the kernel to its end. Override it to write into `outputs`, and then return None."""
        return kernel(*inputs)

    def is_refusal(self, error: Exception, program: Program, inputs: Sequence[Any]) -> bool:
        """Whether the error means `unsupported`, as roundoff.Unsupported always does."""
        return False

    def live_objects(self) -> int:
        """How many buffers, handles or bytes it holds. A count that grows with every call is a leak."""
        return 0
