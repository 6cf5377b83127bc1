"""Which argument of an assertion is the reference, going by the names in the suite's source."""

import ast
import linecache
import re
from itertools import islice
from types import FrameType

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_REFERENCE = {"ref", "refs", "reference", "expected", "golden", "gold", "want", "baseline", "eager"}


class CallSite:
    """The call that a frame is making now."""

    def __init__(self, frame: FrameType) -> None:
        self._code = frame.f_code
        self._instruction = frame.f_lasti // 2

    def named_reference(self) -> str | None:
        """The one of `actual` and `expected` whose argument is called something like `ref`."""
        call = self._parsed()
        if call is None:
            return None
        given = dict(zip(("actual", "expected"), call.args, strict=False))
        given |= {word.arg: word.value for word in call.keywords if word.arg in ("actual", "expected")}
        named = [name for name, argument in given.items() if _names_a_reference(argument)]
        return named[0] if len(named) == 1 else None

    def _parsed(self) -> ast.Call | None:
        _, last_line, _, last_column = next(islice(self._code.co_positions(), self._instruction, None))
        try:
            tree = ast.parse("".join(linecache.getlines(self._code.co_filename)))
        except (SyntaxError, ValueError):
            return None
        calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
        return next((c for c in calls if (c.end_lineno, c.end_col_offset) == (last_line, last_column)), None)


def _names_a_reference(argument: ast.expr) -> bool:
    # A call is named by its function, and not by what that is given: kernel(x_ref) is no reference.
    names = []
    while isinstance(argument, ast.Call | ast.Subscript | ast.Attribute):
        if isinstance(argument, ast.Attribute):
            names.append(argument.attr)
        argument = argument.func if isinstance(argument, ast.Call) else argument.value
    if isinstance(argument, ast.Name):
        names.append(argument.id)
    return any(word.lower() in _REFERENCE for name in names for word in _WORDS.findall(name))
