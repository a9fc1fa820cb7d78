"""Limit BLAS and OpenMP to one thread in our own processes."""

import os


def use_one_thread() -> None:
    """Call before numpy is imported. The matrices are small, and idle threads spin."""
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
