"""Range checks of the simulator's arguments."""

from imu_skeleton_tracking.errors import InputError


def check_range(name: str, value: float | None, minimum: float, maximum: float) -> None:
    """Raise `InputError` if `value` is NaN or outside [minimum, maximum]. None is accepted."""
    if value is not None and not minimum <= value <= maximum:
        raise InputError(f"{name}={value:g} is outside [{minimum:g}, {maximum:g}]")


def check_seed(name: str, value: int) -> None:
    check_range(name, value, 0, 2**63)
