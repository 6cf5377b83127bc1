"""A module against its compiled, quantised or ported twin, layer by layer."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import torch
import torch._dynamo
from torch import nn

from roundoff import _nests
from roundoff._core import Error
from roundoff._torch import modules
from roundoff._verdict import Verdict

Judge = Callable[[Any, nn.Module, tuple[Any, ...], dict[str, Any]], Verdict]


@dataclass(frozen=True)
class LayerVerdict:
    name: str  # as in named_modules(); empty for the whole module
    verdict: Verdict


@dataclass(frozen=True)
class LayerReport:
    """True if every layer that was judged passes; `print` names the first that does not."""

    layers: list[LayerVerdict]  # in the order in which they finished, up to the first that fails
    unjudged: dict[str, str]  # the layers that could not be judged, and why

    @property
    def first_bad(self) -> LayerVerdict | None:
        return next((layer for layer in self.layers if not layer.verdict), None)

    def __bool__(self) -> bool:
        return self.first_bad is None

    def __str__(self) -> str:
        weak = sum(layer.verdict.weak for layer in self.layers)
        passed = f"{sum(bool(layer.verdict) for layer in self.layers)} layers pass" + (
            f", {weak} of them weakly" if weak else ""
        )
        lines = [passed]
        if bad := self.first_bad:
            lines = [f"{passed}; the first that fails is {bad.name or 'the whole module'}", str(bad.verdict)]
        return "\n".join(lines + [f"not judged: {name}: {why}" for name, why in self.unjudged.items()])


def _copied(nest: Any) -> Any:
    return _nests.mapped(lambda leaf: leaf.detach().clone() if torch.is_tensor(leaf) else leaf, nest)


def _pairs(twin: nn.Module, module: nn.Module) -> Iterator[tuple[str, nn.Module, nn.Module]]:
    """The layers that have the same name in both, not counting torch.compile's wrappers."""
    stated = dict(module.named_modules(remove_duplicate=False))
    seen = set()
    for name, layer in twin.named_modules():
        name = ".".join(part for part in name.split(".") if part != "_orig_mod")
        if name in stated and name not in seen:
            seen.add(name)
            yield name, layer, stated[name]


class _Failed(BaseException):
    """Ends the twin's run. No `except Exception` in it may swallow this."""


class _Watcher:
    """Judges each layer as it returns, from a copy of the inputs that it was given."""

    def __init__(self, judge: Judge) -> None:
        self.report = LayerReport([], {})
        self._judge = judge
        self._given: list[Any] = []

    def watch(self, name: str, layer: nn.Module, stated: nn.Module, hooks: ExitStack) -> None:
        # Under torch.compile, these end the graph at each layer, which is then compiled by itself.
        @torch.compiler.disable  # type: ignore[untyped-decorator]
        def before(_: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
            self._given.append(_copied((args, kwargs)))

        @torch.compiler.disable  # type: ignore[untyped-decorator]
        def after(_: nn.Module, args: tuple[Any, ...], output: Any) -> None:
            self._add(name, stated, output, *self._given.pop())

        hooks.enter_context(layer.register_forward_pre_hook(before, with_kwargs=True))
        hooks.enter_context(layer.register_forward_hook(after))

    def _add(self, name: str, stated: nn.Module, output: Any, args: Any, kwargs: dict[str, Any]) -> None:
        try:
            verdict = self._judge(output, stated, args, kwargs)
        except Error as error:
            self.report.unjudged.setdefault(name or "the whole module", str(error))
            return
        self.report.layers.append(LayerVerdict(name, verdict))
        if not verdict:
            raise _Failed


def check_layers(
    twin: nn.Module, module: nn.Module, inputs: tuple[Any, ...], kwargs: Mapping[str, Any], judge: Judge
) -> LayerReport:
    if not isinstance(twin, nn.Module) or not isinstance(module, nn.Module):
        raise Error(f"expected two modules, got a {type(twin).__name__} and a {type(module).__name__}")
    # The twin may be made of the module's own layers, whose hooks must not run while they are traced.
    plain = modules.copy_of(module, lambda tensor: tensor)
    watcher = _Watcher(judge)
    # All layers of a class share its code. Past the usual limit, the rest would run uncompiled.
    limits = torch._dynamo.config.patch(recompile_limit=1 << 16, accumulated_recompile_limit=1 << 16)
    with ExitStack() as hooks, torch.no_grad(), limits:
        for name, layer, stated in _pairs(twin, plain):
            watcher.watch(name, layer, stated, hooks)
        with suppress(_Failed):
            twin(*_copied(inputs), **_copied(dict(kwargs)))
    if not watcher.report.layers:
        raise Error(f"no layer could be judged: {watcher.report.unjudged}")
    return watcher.report
