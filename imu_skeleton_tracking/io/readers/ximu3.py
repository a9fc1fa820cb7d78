"""x-IMU3 logs: one directory per device, which contains `Inertial.csv`."""

from pathlib import Path

from imu_skeleton_tracking.io.readers.column_names import Quantity

# They apply if the header has lost its units.
UNITS = {Quantity.ACCELERATION: "g", Quantity.ANGULAR_VELOCITY: "deg/s"}
TIME_UNIT = "us"
_FILE_STEM = "inertial"


def is_header(keys: list[str]) -> bool:
    return "timestamp" in keys and ("gyroscopex" in keys or "accelerometerx" in keys)


def is_device_file(path: Path) -> bool:
    return path.stem.casefold() == _FILE_STEM


def find_device_file(path: Path) -> Path | None:
    """Return the file with the samples, if `path` is the directory of one device."""
    files = sorted(path.iterdir()) if path.is_dir() else []
    return next((file for file in files if file.name.lower() == f"{_FILE_STEM}.csv"), None)
