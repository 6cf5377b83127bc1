"""Is it rounding, or a bug? Judges a kernel's output without a hand-picked tolerance."""

from roundoff._backends.base import Backend, Program
from roundoff._cases import case
from roundoff._compare import Comparison, compare
from roundoff._core import Error, Unsupported, operator_names, set_thread_count
from roundoff._probe import probe
from roundoff._probe_report import ProbeReport
from roundoff._verbs import Expected, Tolerance, assert_correct, check, check_layers, exact, expect
from roundoff._verdict import Kind, Verdict

__all__ = [
    "Backend",
    "Comparison",
    "Error",
    "Expected",
    "Kind",
    "ProbeReport",
    "Program",
    "Tolerance",
    "Unsupported",
    "Verdict",
    "assert_correct",
    "case",
    "check",
    "check_layers",
    "compare",
    "exact",
    "expect",
    "operator_names",
    "probe",
    "set_thread_count",
]
