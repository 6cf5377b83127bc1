"""Runs the nodes of a graph, a subgraph or a function."""

import inspect
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from roundoff._builder import Tensor
from roundoff._core import Error, Unsupported
from roundoff._onnx import (  # noqa: F401 (each fills the table)
    attention,
    control,
    elementwise,
    fused,
    fused_quantized,
    indexing,
    layers,
    products,
    quantized,
    recurrent,
    reductions,
    resize,
    shapes,
    windows,
)
from roundoff._onnx.converters import CONVERTERS, Node

_OLDEST_OPSET = 7  # before it, broadcasting had other rules
_MAX_DEPTH = 64
_RANDOM = ("Bernoulli", "Multinomial", "Random")

_signature = cache(inspect.signature)


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def opsets_of(proto: Any) -> dict[str, int]:
    return {_domain(opset.domain): opset.version for opset in proto.opset_import}


def _dense(sparse: Any) -> Tensor:
    values, indices = numpy_helper.to_array(sparse.values), numpy_helper.to_array(sparse.indices)
    dense = np.zeros(tuple(sparse.dims), values.dtype)
    dense[np.unravel_index(indices, dense.shape) if indices.ndim == 1 else tuple(indices.T)] = values
    return Tensor(dense)


def _type_of(value: Any) -> Any:
    if isinstance(value, list):
        return onnx.helper.make_sequence_type_proto(_type_of(value[0] if value else None))
    if value is None:
        return onnx.TypeProto()
    return onnx.helper.make_tensor_type_proto(
        onnx.helper.np_dtype_to_tensor_dtype(np.dtype(value.format)), value.shape
    )


@dataclass(frozen=True)
class Scope:
    opsets: dict[str, int]
    functions: dict[tuple[str, str, str], Any]
    values: ChainMap[str, Any] = field(default_factory=ChainMap)
    attributes: Mapping[str, Any] = field(
        default_factory=dict
    )  # of the function call that this is the body of
    depth: int = 0

    def run(self, graph: Any, inputs: dict[str, Any]) -> list[Any]:
        stored = {tensor.name: Tensor(numpy_helper.to_array(tensor)) for tensor in graph.initializer}
        stored |= {sparse.values.name: _dense(sparse) for sparse in graph.sparse_initializer}
        inner = replace(self, values=self.values.new_child(stored | inputs))
        return inner._results(graph.node, [output.name for output in graph.output])

    def _results(self, nodes: Any, outputs: list[str]) -> list[Any]:
        for node in nodes:
            try:
                made = self._convert(node, [self._value(name) if name else None for name in node.input])
                made = made if isinstance(made, tuple) else (made,)
                if any(node.output[len(made) :]):
                    raise Unsupported(f"only the first {len(made)} of its outputs have an error rule")
            except Error as error:
                name = f" '{node.name}'" if node.name else ""
                raise type(error)(f"the {node.op_type} node{name}: {error}") from None
            self.values.update(zip(node.output, made, strict=False))
        return [self._value(name) for name in outputs]

    def _value(self, name: str) -> Any:
        if name not in self.values:
            raise Error(f"'{name}' is used before any node makes it")
        return self.values[name]

    def _convert(self, node: Any, inputs: list[Any]) -> Any:
        domain = _domain(node.domain)
        opset = self.opsets.get(domain, 1)
        if not domain and opset < _OLDEST_OPSET:
            raise Unsupported(
                f"opset {opset} is older than {_OLDEST_OPSET}: upgrade it with onnx.version_converter"
            )
        given = self._given_attributes(node)
        if function := self.functions.get((node.domain, node.op_type, node.overload)):
            return self._call(function, inputs, given)
        op = f"{domain}.{node.op_type}" if domain else node.op_type
        if op.startswith(_RANDOM):
            raise Unsupported("it is random: draw the numbers outside the model and make them an input")
        if converter := CONVERTERS.get(op):
            made = self._apply(converter, Node(node.op_type, opset, node.output), inputs, given)
            if made is not NotImplemented:
                return made
        return self._expand(node, op, opset, inputs, given)

    def _given_attributes(self, node: Any) -> dict[str, Any]:
        found = {
            a.name: self.attributes.get(a.ref_attr_name) if a.ref_attr_name else a for a in node.attribute
        }
        return {name: attribute for name, attribute in found.items() if attribute is not None}

    def _apply(
        self, converter: Callable[..., Any], node: Node, inputs: list[Any], given: dict[str, Any]
    ) -> Any:
        signature = _signature(converter)
        keywords = {name: self._decoded(attribute) for name, attribute in given.items()}
        if "node" in signature.parameters:
            keywords["node"] = node
        while inputs and inputs[-1] is None:
            inputs = inputs[:-1]
        try:
            signature.bind(*inputs, **keywords)
        except TypeError as error:
            raise Unsupported(f"this form has no error rule: {error}") from None
        try:
            return converter(*inputs, **keywords)
        except Error:
            raise
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            # Converters take for granted what the standard requires of ranks, lengths and types.
            shapes = [list(x.shape) for x in inputs if isinstance(x, Tensor)]
            raise Error(f"its attributes {list(given)} or shapes {shapes} are not valid: {error}") from error

    def _decoded(self, attribute: Any) -> Any:
        value = onnx.helper.get_attribute_value(attribute)
        if attribute.type == attribute.GRAPH:
            names = [declared.name for declared in value.input]
            return lambda *inputs: self.run(value, dict(zip(names, inputs, strict=False)))
        if attribute.type == attribute.TENSOR:
            return Tensor(numpy_helper.to_array(value))
        if attribute.type == attribute.SPARSE_TENSOR:
            return _dense(value)
        if attribute.type == attribute.STRINGS:
            return [text.decode() for text in value]
        return value.decode() if attribute.type == attribute.STRING else value

    def _call(self, function: Any, inputs: list[Any], given: dict[str, Any]) -> tuple[Any, ...]:
        if self.depth == _MAX_DEPTH:
            raise Error(f"functions are nested more than {_MAX_DEPTH} deep")
        values = dict.fromkeys(function.input) | dict(zip(function.input, inputs, strict=False))
        attributes = {default.name: default for default in function.attribute_proto} | given
        body = Scope(
            self.opsets | opsets_of(function), self.functions, ChainMap(values), attributes, self.depth + 1
        )
        body._results(function.node, [])
        return tuple(body.values.get(name) for name in function.output)

    def _expand(self, node: Any, op: str, opset: int, inputs: list[Any], given: dict[str, Any]) -> Any:
        """The operator as the standard writes it in terms of others."""
        if onnx.defs.has(op, opset, ""):
            schema = onnx.defs.get_schema(op, opset, "")
            defaults = {
                name: a.default_value for name, a in schema.attributes.items() if a.default_value.name
            }
            if schema.has_function:
                return self._call(schema.function_body, inputs, defaults | given)
            if schema.has_context_dependent_function:
                resolved = onnx.helper.make_node(op, node.input, node.output)
                for name, attribute in given.items():
                    resolved.attribute.append(attribute)
                    resolved.attribute[-1].name = name
                body = schema.get_context_dependent_function_with_opset_version(
                    max(schema.context_dependent_function_opset_versions),
                    resolved.SerializeToString(),
                    [_type_of(value).SerializeToString() for value in inputs],
                )
                if body:
                    return self._call(onnx.FunctionProto.FromString(body), inputs, defaults | given)
        raise Unsupported(
            f"the operator {op} has no error rule: judge the parts before and after it "
            "(onnx.utils.extract_model), or state the computation in PyTorch or with roundoff.ops"
        )
