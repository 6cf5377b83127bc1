"""Is it rounding, or a bug? Judges a kernel's output without a hand-picked tolerance."""

from roundoff._core import Error, Unsupported, operator_names, set_thread_count
from roundoff._verbs import Expected, assert_correct, check, exact, expect
from roundoff._verdict import Kind, Verdict

__all__ = [
    "Error",
    "Expected",
    "Kind",
    "Unsupported",
    "Verdict",
    "assert_correct",
    "check",
    "exact",
    "expect",
    "operator_names",
    "set_thread_count",
]
