"""Cooperative tasks: generators that yield between time slices, to bound the cost of any frame."""

from collections.abc import Generator

type Task[Value] = Generator[None, None, Value]


def run_task[Value](task: Task[Value]) -> Value:
    """Run all time slices, and return the task's value."""
    while True:
        try:
            next(task)
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]
