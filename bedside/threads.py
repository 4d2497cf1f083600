"""Keeping linear algebra repeatable."""

from functools import cache


@cache
def use_one_thread() -> None:
    """BLAS rounds differently on more threads. The limit stays: lifting it would race with other fits."""
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which must be loaded to be limited)
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")
