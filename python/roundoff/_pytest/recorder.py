"""Notes each operator that runs. Every passing test pays for this, so it does no more than that."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch._C._dynamo import eval_frame
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from roundoff._pytest.history import Content, Log, Origin, Step, View, is_repeatable

_HISTORY = "_roundoff_content"
_PLAIN = (torch.Tensor, torch.nn.Parameter)
# These use their first argument's shape, and not its values.
_BLIND = ("copy_", "fill_", "zero_")


class _Plan:
    """How to record an operator, read once from its schema."""

    def __init__(self, operator: Any) -> None:
        self.operator = operator
        self.run = operator
        self.is_skipped = True
        if not isinstance(operator, torch._ops.OpOverload):
            return  # such as torch.cond: its results count as made outside
        schema = operator._schema
        name = schema.name.partition("::")[2]
        is_aten = operator.namespace == "aten"
        if type(operator) is torch._ops.OpOverload:
            self.run = operator._op
        self.written = [
            a.name if a.kwarg_only else index
            for index, a in enumerate(schema.arguments)
            if a.alias_info and a.alias_info.is_write
        ]
        is_random = torch.Tag.nondeterministic_seeded in operator.tags
        is_blind = is_aten and (
            name in _BLIND
            or name.endswith("_like")
            or name.startswith("new_")
            or (is_random and name.endswith("_"))
        )
        self.unread = {0} if is_blind else {a.name for a in schema.arguments if a.is_out}
        self.is_random = is_random
        self.is_repeatable = is_repeatable(operator)
        self.gives_number = name == "_local_scalar_dense"
        self.is_copy = is_aten and name == "copy_"
        self.is_skipped = operator.is_view or torch.Tag.inplace_view in operator.tags


def hidden_from_compiler(function: Callable[..., Any]) -> None:
    """As `torch.compiler.disable`, which takes a second to import and time on every call."""
    skip = eval_frame._FrameAction.SKIP
    eval_frame.set_code_exec_strategy(function.__code__, eval_frame._FrameExecStrategy(skip, skip))


class Recorder(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.log = Log()
        self.logs = [self.log]  # with those of the fixtures that are in use
        self._plans: dict[int, _Plan] = {}  # by id: hashing an operator runs Python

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
        content = storage.__dict__.get(_HISTORY)
        if content is None:
            content = self._begin(storage, tensor.dtype, Origin.OUTSIDE, None, keep=True)
        return _view(content, tensor)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        plan = self._plans.get(id(func)) or self._plans.setdefault(id(func), _Plan(func))
        kwargs = kwargs or {}
        if plan.is_skipped:
            return plan.run(*args, **kwargs)
        try:
            step = self._before(plan, args, kwargs)
        except (TypeError, RuntimeError):  # a subclass, or a layout without storage
            step = None
        result = plan.run(*args, **kwargs)
        if step is not None:
            try:
                self._after(plan, step, args, kwargs, result)
            except (TypeError, RuntimeError):
                pass
        return result

    def _before(self, plan: _Plan, args: Any, kwargs: dict[str, Any]) -> Step:
        reads: list[View] = []
        unread = plan.unread
        step = Step(
            plan.operator,
            [self._noted(x, [] if place in unread else reads) for place, x in enumerate(args)],
            {name: self._noted(x, [] if name in unread else reads) for name, x in kwargs.items()},
            reads,
        )
        for tensor in _written(plan, args, kwargs) if plan.written else ():
            self._rescue(tensor.untyped_storage())
        return step

    def _noted(self, argument: Any, reads: list[View]) -> Any:
        if isinstance(argument, torch.Tensor):
            view = self.view_of(argument)
            reads.append(view)
            return view
        if type(argument) is list:
            return [self._noted(item, reads) for item in argument]
        return argument

    def _rescue(self, storage: torch.UntypedStorage) -> None:
        """Copies a content that is about to be overwritten, if nothing else could bring it back."""
        content = storage.__dict__[_HISTORY]
        if content.is_kept and content.storage() is storage:
            with _disable_current_modes():  # type: ignore[no-untyped-call]
                content.move_to(copy := storage.clone())  # type: ignore[no-untyped-call]
            self.log.keep(content, copy)

    def _after(self, plan: _Plan, step: Step, args: Any, kwargs: dict[str, Any], result: Any) -> None:
        if len(self.log.contents) > Log.MOST_CONTENTS:
            self.log.forget()
        if plan.written:
            for tensor in _written(plan, args, kwargs):
                self._note_write(plan, step, tensor)
        elif plan.gives_number and isinstance(result, float):
            step.reads[0].content.note_read_out()
        for tensor in result if isinstance(result, tuple | list) else (result,):
            view = None
            if type(tensor) in _PLAIN and _HISTORY not in (storage := tensor.untyped_storage()).__dict__:
                view = _view(self._made(plan, step, storage, tensor.dtype), tensor)
            step.results.append(view)

    def _note_write(self, plan: _Plan, step: Step, tensor: torch.Tensor) -> None:
        storage = tensor.untyped_storage()
        before = self.view_of(tensor)  # taken now, as `out=` may have resized it
        if before.content.step is step:
            return
        if before.content.storage() is storage:
            before.content.move_to(None)
        if tensor.nbytes < storage.nbytes():
            step.reads.append(before)
        elif plan.is_copy and _copies_bytes(step.reads[0], before):
            storage.__dict__[_HISTORY] = step.reads[0].content
            return
        step.writes.append((before, self._made(plan, step, storage, tensor.dtype)))

    def _made(self, plan: _Plan, step: Step, storage: torch.UntypedStorage, dtype: torch.dtype) -> Content:
        if plan.is_random and not step.reads:
            return self._begin(storage, dtype, Origin.RANDOM, None, keep=True)
        return self._begin(storage, dtype, Origin.COMPUTED, step, keep=not plan.is_repeatable)

    def _begin(
        self, storage: torch.UntypedStorage, dtype: torch.dtype, origin: Origin, step: Step | None, keep: bool
    ) -> Content:
        content = storage.__dict__[_HISTORY] = Content(storage, dtype, origin, step)
        self.log.contents.append(content)
        if keep:
            self.log.keep(content, storage)
        return content


hidden_from_compiler(Recorder.__torch_dispatch__)


def _view(content: Content, tensor: Any) -> View:
    return View(content, tensor.shape, tensor.stride(), tensor.storage_offset(), tensor.dtype, tensor.device)


def _written(plan: _Plan, args: Any, kwargs: dict[str, Any]) -> list[torch.Tensor]:
    tensors = []
    for place in plan.written:
        given = [kwargs.get(place)] if isinstance(place, str) else args[place : place + 1]
        for argument in given:
            tensors += argument if isinstance(argument, list) else [argument]
    return [tensor for tensor in tensors if tensor is not None]


def _copies_bytes(source: View, target: View) -> bool:
    """Whether this is the copy of a whole storage, which `copy.deepcopy` makes."""
    return (
        source.dtype == torch.uint8 != source.content.dtype
        and source[1:] == target[1:]
        and (source.stride, source.offset) == ((1,), 0)
    )
