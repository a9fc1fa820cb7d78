"""The decorator that compiles a function with numba and caches the machine code per user."""

import functools
import hashlib
import logging
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import platformdirs
from numba.core import event

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from imu_skeleton_tracking\.([\w.]+) import", re.MULTILINE)
# NaN marks what is unknown, so the fast-math flags that assume finite values stay off. Even so,
# `isfinite` of a sum or product is folded to true: in a kernel, test with `isnan` or `< inf`.
_FAST_MATH = {"contract", "reassoc", "arcp", "nsz"}


class _CompilationListener(event.Listener):
    """Logs why the first run is slow. Code that comes from the cache raises no event."""

    has_logged = False

    def on_start(self, start: event.Event) -> None:
        if not self.has_logged and start.data["dispatcher"].__module__.startswith(
            f"{_PACKAGE_DIRECTORY.name}."
        ):
            self.has_logged = True
            text = "Compiling the tracker. This happens once, and can take a minute."
            logging.getLogger(__name__).warning(text)

    def on_end(self, end: event.Event) -> None:
        """Required by the interface."""


event.register("numba:compile", _CompilationListener())


def get_cache_directory() -> Path:
    """Return `NUMBA_CACHE_DIR`, or else the user's cache directory."""
    return Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("imu-skeleton"))


@functools.cache
def _compute_digest(module: str) -> str:
    """A hash of a module and all that it imports from this package, named as `numerics.so3`."""
    source = (_PACKAGE_DIRECTORY / f"{module.replace('.', '/')}.py").read_text(encoding="utf-8")
    imported = "".join(_compute_digest(name) for name in _IMPORT.findall(source))
    return hashlib.sha256((source + imported).encode()).hexdigest()[:16]


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first call. The module must import with `from imu_skeleton_tracking.a.b import c`.

    numba's own cache misses a change to a function that is called from another file, and would
    run the old code. So the cache directory is named after every source the kernel can reach.
    """
    config: Any = numba.config
    previous_directory = config.CACHE_DIR
    config.CACHE_DIR = str(
        get_cache_directory() / _compute_digest(function.__module__.partition(".")[2])
    )
    try:
        compile_ = numba.njit(cache=True, fastmath=_FAST_MATH, error_model="numpy", nogil=True)
        return cast(Function, compile_(function))
    finally:
        config.CACHE_DIR = previous_directory
