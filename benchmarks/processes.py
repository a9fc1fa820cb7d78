"""Measurement in new processes. A child inherits its parent's peak RSS, so keep imports light."""

import multiprocessing
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

MB = 2**20 if sys.platform == "darwin" else 2**10  # one megabyte in the unit of ru_maxrss


def in_new_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
