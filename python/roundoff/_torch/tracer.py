"""Turns each operator that PyTorch dispatches into calls on the graph."""

from functools import partial
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode

from roundoff import _arrays
from roundoff._core import Unsupported, Value
from roundoff._torch.modules import NARROW
from roundoff._torch.schemas import Schema, schema_of
from roundoff._torch.tensors import Layout, Tensors, Traced

aten = torch.ops.aten
_is_alias_of = torch._C._is_alias_of  # type: ignore[attr-defined]

_CASTS = ("to", "_to_copy")
_INDEXERS = ("index", "_unsafe_index", "index_put", "_unsafe_index_put")
# These give a truth value, or positions whose count depends on the data.
_BY_VALUES = (
    aten.nonzero.default,
    aten.nonzero_static.default,
    aten.repeat_interleave.Tensor,
    aten.equal.default,
)
_ASSERTIONS = (aten._assert_async.default, aten._assert_async.msg, aten._assert_tensor_metadata.default)
_TYPED_BY_DEFAULT = (
    "zeros",
    "ones",
    "empty",
    "empty_strided",
    "full",
    "arange",
    "linspace",
    "logspace",
    "scalar_tensor",
)


class Tracer(TorchDispatchMode):
    def __init__(self, tensors: Tensors) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._tensors = tensors
        self._decomposing: list[Any] = []
        self._items: dict[float, Value] = {}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping it imports it, which takes over a second

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        schema = schema_of(func)
        kwargs = kwargs or {}
        if schema.changes_layout:
            return self._change_layout(schema, args, kwargs)
        if schema.is_in_place or schema.outs:
            return self._mutate(func, schema, args, kwargs)
        return self._apply(func, schema, args, kwargs)

    def _apply(self, func: Any, schema: Schema, args: Any, kwargs: dict[str, Any]) -> Any:
        if func is aten._local_scalar_dense.default:
            return self._item(args[0])
        if func in _BY_VALUES:
            return self._by_values(func, args, kwargs)
        if func in _ASSERTIONS:
            return None
        if func is aten.masked_select.default:
            with self:
                values, mask = torch.broadcast_tensors(*args)  # type: ignore[no-untyped-call]
                return values.reshape(-1)[mask.reshape(-1)]
        if not schema.is_known:
            return self._decompose(func, args, kwargs, None)
        try:
            return self._record(func, schema, args, kwargs)
        except Unsupported as refusal:
            return self._decompose(func, args, kwargs, refusal)

    def _by_values(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        exact = [self._tensors.evaluated(x) if isinstance(x, torch.Tensor) else x for x in args]
        if func is aten.repeat_interleave.Tensor:
            exact[0] = exact[0].to(args[0].dtype)
        made = func(*exact, **kwargs)
        return self._tensors.stand_in(made.to(args[0].device)) if isinstance(made, torch.Tensor) else made

    def _record(self, func: Any, schema: Schema, args: Any, kwargs: dict[str, Any]) -> Any:
        keywords = schema.keywords(args, kwargs)
        first = next(iter(args), None)
        first = first[0] if isinstance(first, list) and first else first
        device = kwargs.get("device") or next((a for a in args if isinstance(a, torch.device)), None)
        device = device or (first.device if isinstance(first, torch.Tensor) else torch.device("cpu"))
        if schema.name in _CASTS and self._is_wider_only_here(first, keywords.get("dtype")):
            return first
        if schema.name in _INDEXERS:
            keywords |= self._integer_indices(keywords["indices"])
        if schema.name == "as_strided":
            return self._as_strided(first, keywords)

        converted = {name: self._argument(name, argument) for name, argument in keywords.items()}
        values = self._tensors.graph.call(schema.name, [], converted)
        if schema.name in _TYPED_BY_DEFAULT and "dtype" not in keywords and values[0].dtype == "float32":
            converted["dtype"] = self._argument("dtype", torch.get_default_dtype())
            values = self._tensors.graph.call(schema.name, [], converted)
        results = self._views(func, schema, args, kwargs, values) if schema.may_alias else None
        results = results or [self._tensors.fresh(value, device) for value in values]
        return results if schema.returns_list else results[0] if len(results) == 1 else tuple(results)

    def _argument(self, name: str, argument: Any) -> Any:
        if isinstance(argument, torch.Tensor):
            return self._tensors.read(argument)
        if isinstance(argument, torch.dtype):
            return _arrays.name_of_dtype(argument)
        if name == "output_mask":
            return None  # results that nothing uses cost nothing
        if isinstance(argument, list):
            return [self._argument(name, item) for item in argument]
        if isinstance(argument, float) and name == "other":
            return self._items.get(argument, argument)
        return argument

    def _is_wider_only_here(self, tensor: Any, dtype: torch.dtype | None) -> bool:
        """PyTorch's decompositions compute in float32, but a kernel may keep the operator's own dtype."""
        by_table = any(func in decomposition_table for func in self._decomposing)
        return by_table and dtype == torch.float32 and tensor.dtype in NARROW

    def _views(
        self, func: Any, schema: Schema, args: Any, kwargs: dict[str, Any], values: list[Value]
    ) -> list[Traced]:
        """The results as views of the first argument, or nothing if they are copies."""
        base = self._tensors.stand_in(args[0])
        layout = Layout.of(base)
        if schema.name == "contiguous":
            return []  # PyTorch dispatches it only to make a copy
        if schema.name in ("to", "lift_fresh", "detach", "alias"):
            copies = kwargs.get("copy") or dict(zip(schema.parameters, args, strict=False)).get("copy")
            moves = any(isinstance(a, torch.device) and a != base.device for a in (*args, *kwargs.values()))
            same = getattr(torch, values[0].dtype) == base.dtype and not copies and not moves
            layouts = [layout] if same else []
        else:
            twin = torch.empty(layout.extent(), device="meta").as_strided(*layout)
            try:
                made = func(twin, *args[1:], **kwargs)
            except RuntimeError:
                return []  # a view that only the strides of PyTorch's own results allow
            made = made if schema.returns_list else [made]
            layouts = [Layout.of(view) for view in made if _is_alias_of(view, twin)]
        pairs = zip(layouts, values, strict=False)
        return [
            self._tensors.view(base.memory, layout, base.dtype, base.device, value) for layout, value in pairs
        ]

    def _as_strided(self, tensor: Any, keywords: dict[str, Any]) -> Traced:
        base = self._tensors.stand_in(tensor)
        offset = keywords.get("storage_offset", base.storage_offset())
        layout = Layout(torch.Size(keywords["size"]), tuple(keywords["stride"]), offset)
        if not base.memory.layout.covers(layout):
            raise Unsupported("as_strided reaches memory outside the tensor that fn was given")
        return self._tensors.view(base.memory, layout, base.dtype, base.device, None)

    def _integer_indices(self, indices: list[torch.Tensor | None]) -> dict[str, Any]:
        """Indices without gaps or masks, and the axis of each."""
        spread: list[torch.Tensor | None] = []
        for index in indices:
            is_mask = index is not None and index.dtype in (torch.bool, torch.uint8)
            spread += (
                self._tensors.evaluated(index).nonzero().unbind(1)
                if index is not None and is_mask
                else [index]
            )
        dims = [dim for dim, index in enumerate(spread) if index is not None]
        return {"indices": [spread[dim] for dim in dims], "dims": dims}

    def _item(self, tensor: torch.Tensor) -> bool | int | float:
        exact = self._tensors.evaluated(tensor)
        if not tensor.is_floating_point() or exact.to(tensor.dtype).item() == exact.item():
            return exact.to(tensor.dtype).item()
        # No constant has these digits, so arithmetic with this number can take the tensor, with its error.
        self._items[exact.item()] = self._tensors.call("reshape", self._tensors.read(tensor), [])
        return exact.item()

    def _mutate(self, func: Any, schema: Schema, args: Any, kwargs: dict[str, Any]) -> Any:
        targets = [kwargs[name] for name in schema.outs] or [args[0]]
        rest = {name: value for name, value in kwargs.items() if name not in schema.outs}
        functional = getattr(getattr(torch.ops, func.namespace), schema.name, None)
        if functional is None or torch.Tag.nondeterministic_seeded in func.tags:
            return self._decompose(func, args, kwargs, None)
        with self:
            made = functional(*args, **rest)
        for target, result in zip(targets, made if len(targets) > 1 else [made], strict=True):
            self._tensors.write(target, self._tensors.read(result))
        return targets[0] if len(targets) == 1 else tuple(targets)

    def _change_layout(self, schema: Schema, args: Any, kwargs: dict[str, Any]) -> Any:
        target = args[0]
        if schema.name == "detach":
            return target
        if schema.name == "resize" and list(args[1]) == list(target.shape):
            return target
        if not isinstance(target, Traced) or not schema.is_known:
            raise Unsupported(f"{schema.name}_ changes a tensor's layout in place: use a view instead")
        with self:
            view = getattr(aten, schema.name)(*args, **kwargs)
        with torch._C._DisableTorchDispatch():
            target.as_strided_(*Layout.of(view))
        target.value, target.version = view.value, view.version
        return target

    def _decompose(self, func: Any, args: Any, kwargs: dict[str, Any], refusal: Unsupported | None) -> Any:
        """Traces the operator as PyTorch writes it in terms of others."""
        if self._decomposing.count(func) < 2:
            self._decomposing.append(func)
            try:
                with self:
                    made = func.decompose(*args, **kwargs)
                    way = decomposition_table.get(func) or getattr(func, "impl_aten", None)
                    if func.namespace == "quantized_decomposed":  # their kernels are written in Python
                        way = partial(func._op_dk, torch._C.DispatchKey.CompositeExplicitAutograd)
                    is_random = torch.Tag.nondeterministic_seeded in func.tags
                    if made is NotImplemented and way and not is_random:
                        made = way(*args, **kwargs)
            finally:
                self._decomposing.pop()
            if made is not NotImplemented:
                return made
        raise refusal or Unsupported(self._way_out(func))

    def _way_out(self, func: Any) -> str:
        outer = f" (inside {self._decomposing[0]})" if self._decomposing else ""
        if torch.Tag.nondeterministic_seeded in func.tags:
            return (
                f"the operator {func}{outer} is random: call eval() on the module, "
                "or draw the numbers outside fn and pass them as an input"
            )
        return (
            f"the operator {func}{outer} has no error rule and no decomposition: "
            "state it in fn with plain PyTorch operators"
        )
