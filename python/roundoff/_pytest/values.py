"""The values that a recorded tensor had, computed again if it is gone or was overwritten."""

from typing import Any

import torch

from roundoff._pytest.findings import CannotFollow
from roundoff._pytest.history import Content, Step, View, ancestry


class _Available:
    def __init__(self, recovered: dict[Content, torch.UntypedStorage]) -> None:
        self._recovered = recovered

    def __contains__(self, content: Any) -> bool:
        return content in self._recovered or content.storage() is not None


class Values:
    def __init__(self) -> None:
        self._recovered: dict[Content, torch.UntypedStorage] = {}

    def storage(self, content: Content) -> torch.UntypedStorage:
        for source in ancestry([content], stops=_Available(self._recovered)):
            if source in self._recovered:
                continue
            if (storage := source.storage()) is not None:
                self._recovered[source] = storage
            elif source.step and source.step.is_repeatable:
                self._repeat(source.step)
            else:
                raise CannotFollow("an input is gone: it was too large to keep, or from an earlier test")
        return self._recovered[content]

    def tensor(self, view: View) -> torch.Tensor:
        return view.on(self.storage(view.content))

    def _repeat(self, step: Step) -> None:
        read = {view.content for view in step.reads}
        changed = {
            before.content: self._recovered[before.content].clone()  # type: ignore[no-untyped-call]
            if before.content in read
            else _blank(before)
            for before, _ in step.writes
        }

        def tensor(view: View) -> torch.Tensor:
            if view.content in changed:
                return view.on(changed[view.content])
            return view.on(self._recovered[view.content] if view.content in read else _blank(view))

        args, kwargs = step.arguments(tensor)
        made = step.operator(*args, **kwargs)
        for before, after in step.writes:
            self._recovered[after] = changed[before.content]
        for view, result in zip(
            step.results, made if isinstance(made, tuple | list) else [made], strict=False
        ):
            if view:
                self._recovered[view.content] = result.untyped_storage()


def _blank(view: View) -> torch.UntypedStorage:
    return torch.zeros(view.layout().extent(), dtype=view.dtype, device=view.content.device).untyped_storage()
