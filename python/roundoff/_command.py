"""Where the roundoff command is."""

import shutil
import sysconfig


def command() -> str:
    """That of this environment, even if it is not activated."""
    return shutil.which("roundoff", path=sysconfig.get_path("scripts")) or "roundoff"
