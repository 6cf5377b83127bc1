"""Is it rounding, or a bug? Judges a kernel's output without a hand-picked tolerance."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from roundoff._api import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        # Every pytest run imports this package for its plugin, and must not pay for NumPy and the core.
        if name.startswith("_") and name != "__all__":
            raise AttributeError(f"module 'roundoff' has no attribute '{name}'")
        api = import_module("roundoff._api")
        globals().update({key: getattr(api, key) for key in api.__all__}, __all__=api.__all__)
        if name not in globals():
            raise AttributeError(f"module 'roundoff' has no attribute '{name}'")
        return globals()[name]

    def __dir__() -> list[str]:
        return __getattr__("__all__")
