"""Is it rounding, or a bug? Judges a kernel's output without a hand-picked tolerance."""

from roundoff._cases import case
from roundoff._core import Error, Unsupported, operator_names, set_thread_count
from roundoff._probe import probe
from roundoff._probe_report import ProbeReport
from roundoff._verbs import Expected, assert_correct, check, exact, expect
from roundoff._verdict import Kind, Verdict

__all__ = [
    "Error",
    "Expected",
    "Kind",
    "ProbeReport",
    "Unsupported",
    "Verdict",
    "assert_correct",
    "case",
    "check",
    "exact",
    "expect",
    "operator_names",
    "probe",
    "set_thread_count",
]
