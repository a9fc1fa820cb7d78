"""APDM Opal recordings in HDF5, format version 5: one group per sensor under `/Sensors`."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pyfive

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.readers.reader_result import NamedStream, ReaderResult
from imu_skeleton_tracking.timing.recording import Stream

_SIGNALS = ("Accelerometer", "Gyroscope")  # in m/s² and rad/s
_TICKS_PER_S = 1e6


def read_apdm_hdf5(path: Path, is_header_only: bool = False) -> ReaderResult:
    """With `is_header_only`, check the file's structure and return no sensors."""
    try:
        with path.open("rb") as file, pyfive.File(file) as root:
            if "Sensors" not in root or not (groups := root["Sensors"]):
                raise InputError(
                    f"{path}: it is HDF5, but has no group Sensors as APDM's format 5 does. "
                    "Export it as CSV"
                )
            devices = [] if is_header_only else list(groups)
            return ReaderResult([_read_sensor(path, name, groups[name]) for name in devices], [])
    except InputError:
        raise
    except Exception as error:  # pyfive raises whatever its parsing of a damaged file runs into
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(f"{path}: the HDF5 file cannot be read ({cause})") from error


def _read_sensor(path: Path, device_id: str, group: Any) -> NamedStream:
    label = group["Configuration"].attrs.get("Label 0", "") if "Configuration" in group else ""
    label = label.decode(errors="replace") if isinstance(label, bytes) else str(label)
    names = tuple(filter(None, (label.partition("\0")[0].strip(), device_id)))
    if missing := [name for name in ("Time", *_SIGNALS) if name not in group]:
        raise InputError(f"{path}: {names[0]} has no {missing[0]} data")
    time_s = np.ravel(group["Time"][:]) / _TICKS_PER_S
    for name in _SIGNALS:
        if (shape := tuple(group[name].shape)) != (len(time_s), 3) or not len(time_s):
            raise InputError(
                f"{path}: {names[0]}: {name} has the shape {shape}, expected a row of 3 values "
                f"for each of {len(time_s) or 'one or more'} times"
            )
    samples = np.hstack([group[name][:] for name in _SIGNALS], dtype=float)
    return NamedStream(names, Stream(time_s, samples, source=names[0]), clock_period_s=math.inf)
