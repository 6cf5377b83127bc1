"""Notes each operator that runs. Every passing test pays for this, so it does no more than that."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from roundoff._pytest.history import Content, Log, Origin, Step, View
from roundoff._pytest.plans import Plan
from roundoff._pytest.transparency import hidden_from_compiler

_HISTORY = "_roundoff_content"
_PLAIN = (torch.Tensor, torch.nn.Parameter)
_NUMBERS = (int, float, bool)  # isinstance(x, Tensor) is slow where it is false


class Recorder(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.log = Log()
        self.logs = [self.log]  # with those of the fixtures that are in use
        self._plans: dict[int, Plan] = {}  # by id: hashing an operator runs Python

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True  # or torch.compile would fall back to eager, and the kernel under test would not run

    @contextmanager
    def apart(self) -> Iterator[Callable[[], None]]:
        """Records into a log of its own, for a fixture that outlives the test. Yields what ends that log."""
        outer, log = self.log, Log()

        def end() -> None:
            log.forget()
            self.logs.remove(log)

        self.log = log
        self.logs.append(log)
        try:
            yield end
        finally:
            self.log = outer

    def view_of(self, tensor: torch.Tensor) -> View:
        if type(tensor) not in _PLAIN:
            raise TypeError(f"a {type(tensor).__name__} may not hold its own values")
        storage = tensor.untyped_storage()
        content = storage.__dict__.get(_HISTORY) or self._begin(storage, tensor, Origin.OUTSIDE, None, True)
        return _view(content, tensor)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        plan = self._plans.get(id(func)) or self._plans.setdefault(id(func), Plan(func))
        kwargs = kwargs or {}
        if plan.is_skipped:
            return plan.run(*args, **kwargs)
        # Recording must never raise into the suite. What is left without a history counts as made outside.
        step, is_noted = Step(func), True
        try:
            self._before(plan, step, args, kwargs)
        except Exception:  # a subclass, or a layout without storage
            is_noted = False
        is_complex = step.reads and step.reads[0].dtype.is_complex
        result = (plan.run_complex if is_complex else plan.run)(*args, **kwargs)
        try:
            if is_noted:
                self._after(plan, step, args, kwargs, result)
        except Exception:
            pass
        return result

    def _before(self, plan: Plan, step: Step, args: Any, kwargs: dict[str, Any]) -> None:
        reads = [] if plan.is_blind else step.reads
        for argument in args:
            step.args.append(self._noted(argument, reads))
            reads = step.reads
        for name, argument in kwargs.items():
            step.kwargs[name] = self._noted(argument, [] if name in plan.outs else step.reads)
        if plan.writes:
            for tensor in plan.written(args, kwargs):
                self._rescue(tensor.untyped_storage())

    def _noted(self, argument: Any, reads: list[View]) -> Any:
        if type(argument) is list:
            return [self._noted(item, reads) for item in argument]
        if type(argument) in _NUMBERS or not isinstance(argument, torch.Tensor):
            return argument
        reads.append(view := self.view_of(argument))
        return view

    def _rescue(self, storage: torch.UntypedStorage) -> None:
        """Copies a content that is about to be overwritten, if nothing else could bring it back."""
        content = storage.__dict__[_HISTORY]
        if content.is_kept and content.storage() is storage:
            with torch._C._DisableTorchDispatch():
                content.move_to(copy := storage.clone())
            self.log.keep(content, copy)

    def _after(self, plan: Plan, step: Step, args: Any, kwargs: dict[str, Any], result: Any) -> None:
        if len(self.log.contents) > Log.MOST_CONTENTS:
            self.log.forget()
        if plan.writes:
            for tensor in plan.written(args, kwargs):
                self._note_write(plan, step, tensor)
        elif plan.gives_number and isinstance(result, float):
            step.reads[0].content.note_read_out()
        for tensor in result if type(result) in (tuple, list) else (result,):
            view = None
            if type(tensor) in _PLAIN and _HISTORY not in (storage := tensor.untyped_storage()).__dict__:
                view = _view(self._made(plan, step, storage, tensor), tensor)
            step.results.append(view)

    def _note_write(self, plan: Plan, step: Step, tensor: torch.Tensor) -> None:
        storage = tensor.untyped_storage()
        before = self.view_of(tensor)  # taken now, as `out=` may have resized it
        if before.content.step is step:
            return
        if before.content.storage() is storage:
            before.content.move_to(None)
        if tensor.nbytes < storage.nbytes():
            step.reads.append(before)
        elif plan.is_copy and step.reads and _copies_bytes(step.reads[0], before):
            storage.__dict__[_HISTORY] = step.reads[0].content
            return
        step.writes.append((before, self._made(plan, step, storage, tensor)))

    def _made(self, plan: Plan, step: Step, storage: torch.UntypedStorage, tensor: torch.Tensor) -> Content:
        if plan.is_random and not step.reads:
            return self._begin(storage, tensor, Origin.RANDOM, None, keep=True)
        return self._begin(storage, tensor, Origin.COMPUTED, step, keep=not plan.is_repeatable)

    def _begin(
        self,
        storage: torch.UntypedStorage,
        tensor: torch.Tensor,
        origin: Origin,
        step: Step | None,
        keep: bool,
    ) -> Content:
        content = storage.__dict__[_HISTORY] = Content(storage, tensor, origin, step)
        self.log.contents.append(content)
        if keep:
            self.log.keep(content, storage)
        return content


hidden_from_compiler(Recorder.__torch_dispatch__)


def _view(content: Content, tensor: torch.Tensor) -> View:
    # A named tuple's own constructor runs Python.
    return tuple.__new__(
        View, (content, tensor.shape, tensor.stride(), tensor.storage_offset(), tensor.dtype)
    )


def _copies_bytes(source: View, target: View) -> bool:
    """Whether this is the copy of a whole storage, which `copy.deepcopy` makes."""
    return (
        source.dtype == torch.uint8 != source.content.dtype
        and source[1:] == target[1:]
        and source.content.device == target.content.device
        and (source.stride, source.offset) == ((1,), 0)
    )
