"""Matrix products."""

from collections.abc import Sequence
from math import prod

from roundoff._builder import Tensor, call
from roundoff._core import Error
from roundoff._onnx.converters import CONVERTERS, converts

CONVERTERS.update(MatMul=lambda a, b: a @ b)


def transposed(x: Tensor, wanted: int) -> Tensor:
    return x.mT if wanted and x.ndim > 1 else x


@converts("Gemm")
def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    a, b = transposed(a, transA), transposed(b, transB)
    shape = (*a.shape[:-1], b.shape[-1])
    rows = _as_rows(a)
    addend = 0 if c is None or beta == 0 else _as_rows(c.expand(shape))
    return call("addmm", addend, rows, b, 0 if c is None else beta, alpha).reshape(shape)


def _as_rows(x: Tensor) -> Tensor:
    return x.reshape(prod(x.shape[:-1]), x.shape[-1])


class _Labelled:
    """An operand of an einsum, with a letter for each axis."""

    def __init__(self, x: Tensor, letters: Sequence[str]) -> None:
        self.x, self.letters = x, list(letters)
        for letter in dict.fromkeys(letters):
            while self.letters.count(letter) > 1:
                first, second = [i for i, other in enumerate(self.letters) if other == letter][:2]
                self.x = self.x.diagonal(0, first, second)
                self.letters = [other for i, other in enumerate(self.letters) if i not in (first, second)] + [
                    letter
                ]

    def keeping(self, wanted: set[str]) -> "_Labelled":
        summed = [i for i, letter in enumerate(self.letters) if letter not in wanted]
        x = self.x.sum(summed, dtype=self.x.dtype) if summed else self.x
        return _Labelled(x, [letter for letter in self.letters if letter in wanted])

    def sizes(self, letters: list[str]) -> list[int]:
        return [self.x.shape[self.letters.index(letter)] for letter in letters]

    def ordered(self, letters: list[str]) -> Tensor:
        return self.x.permute([self.letters.index(letter) for letter in letters])

    def times(self, other: "_Labelled", wanted: set[str]) -> "_Labelled":
        a, b = self.keeping(wanted | {*other.letters}), other.keeping(wanted | {*self.letters})
        batch = [letter for letter in a.letters if letter in b.letters and letter in wanted]
        summed = [letter for letter in a.letters if letter not in wanted]
        rows = [letter for letter in a.letters if letter not in b.letters]
        columns = [letter for letter in b.letters if letter not in a.letters]
        terms = prod(a.sizes(summed))
        left = a.ordered(batch + rows + summed).reshape(*a.sizes(batch), prod(a.sizes(rows)), terms)
        right = b.ordered(batch + summed + columns).reshape(*b.sizes(batch), terms, prod(b.sizes(columns)))
        y = left @ right if summed else left * right
        return _Labelled(
            y.reshape([*y.shape[:-2], *a.sizes(rows), *b.sizes(columns)]), batch + rows + columns
        )


def _letters(term: str, rank: int) -> list[str]:
    """The axes that '...' stands for are numbered from the right, as they broadcast."""
    before, dots, after = term.partition("...")
    hidden = rank - len(before) - len(after)
    if hidden < 0 or (hidden and not dots):
        raise Error(f"'{term}' does not label {rank} axes")
    return [*before, *(f"...{i}" for i in reversed(range(hidden))), *after]


@converts("Einsum")
def einsum(*inputs: Tensor, equation: str) -> Tensor:
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(inputs):
        raise Error(f"'{equation}' has {len(terms)} operands, but got {len(inputs)}")
    operands = [_Labelled(x, _letters(term, x.ndim)) for term, x in zip(terms, inputs, strict=True)]
    if not arrow:
        right = "..." + "".join(
            sorted(letter for letter in left if letter.isalpha() and left.count(letter) == 1)
        )
    hidden = {letter for operand in operands for letter in operand.letters if len(letter) > 1}
    output = _letters(right, len(right.replace("...", "")) + (len(hidden) if "..." in right else 0))
    result, *rest = operands
    while rest:
        operand, *rest = rest
        result = result.times(operand, {*output, *(letter for later in rest for letter in later.letters)})
    return result.keeping({*output}).ordered(output)
