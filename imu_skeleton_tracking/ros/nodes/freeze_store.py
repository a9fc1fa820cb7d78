"""Persist the frozen calibration across respawns of the tracker node. Needs no ROS.

The state file's name identifies one run of the process that respawns the node, so a new run of
`imu-skeleton live` or `ros2 launch` never finds the file of an earlier one.
"""

import dataclasses
import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.config.calibration_file import load_calibration, save_calibration
from imu_skeleton_tracking.kinematics.calibration import Calibration
from imu_skeleton_tracking.tracker import Tracker

_START_TIME_INDEX = 19  # in /proc/<pid>/stat, counted after the command name; see proc_pid_stat(5)


def get_state_path(directory: Path, node_name: str) -> Path | None:
    """Return the state file of this node and run, or None if /proc does not show the parent."""
    parent_id = os.getppid()
    try:
        boot_id = Path("/proc/sys/kernel/random/boot_id").read_bytes()
        parent_fields = Path(f"/proc/{parent_id}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    # Process ids are reused, hence the start time. An interactive shell is the parent of
    # unrelated runs, but gives each its own process group; a supervisor shares its group.
    run = (boot_id, parent_id, parent_fields[_START_TIME_INDEX], os.getpgrp())
    identity = repr((*run, os.environ.get("ROS_DOMAIN_ID"), node_name))
    digest = hashlib.sha256(identity.encode()).hexdigest()[:16]
    return directory / f"imu_skeleton_frozen_{digest}.yaml"


def _pack_rotations(calibration: Calibration) -> bytes:
    standing_wxyz = calibration.select_mountings("standing")
    return calibration.mounting_wxyz.tobytes() + np.isfinite(standing_wxyz).tobytes()


class FreezeStore:
    """Mirrors a frozen `Tracker` in a calibration file, which exists only while it is frozen.

    A segment that loses its mounting while frozen is stored as null, so a respawned tracker
    withholds it until the release.
    """

    def __init__(self, tracker: Tracker, path: Path | None) -> None:
        self._tracker, self._path = tracker, path
        self._saved_wxyz: bytes | None = None  # the mountings in the file; None without a file
        self.error = ""  # why the last update failed

    def restore_state(self) -> bool:
        """Load and freeze what a previous process stored. Return whether there was a state."""
        if self._path is None or not self._path.exists():
            return False
        calibration = load_calibration(self._path)
        self._tracker.load(calibration)
        self._tracker.frozen = True
        self._saved_wxyz = _pack_rotations(calibration)
        return True

    def create_update(self, *, force: bool = False) -> Callable[[], None] | None:
        """Return the job that brings the file up to date, or None if it is. Any thread may run it.

        It writes the file if the mountings changed, or with `force`, and deletes it after a
        release. Jobs must run in the order of their creation.
        """
        if self._path is None:
            return None
        calibration = self._get_calibration() if self._tracker.frozen else None
        wxyz = None if calibration is None else _pack_rotations(calibration)
        if wxyz == self._saved_wxyz and not (force and wxyz):
            return None
        self._saved_wxyz = wxyz
        return functools.partial(self._update_file, self._path, calibration)

    def _update_file(self, path: Path, calibration: Calibration | None) -> None:
        try:
            if calibration is None:
                path.unlink(missing_ok=True)
            else:
                save_calibration(calibration, path)
        except (InputError, OSError) as error:
            self._saved_wxyz, self.error = b"", str(error)  # the next update tries again
            raise
        self.error = ""

    def _get_calibration(self) -> Calibration:
        """Omit a fixed mounting that is not in use, since loading it would make it valid again."""
        calibration = self._tracker.calibration()
        is_unused = np.isnan([status.uncertainty_rad for status in self._tracker.status()])
        wxyz = np.where(
            (calibration.is_fixed & is_unused)[:, None], np.nan, calibration.mounting_wxyz
        )
        return dataclasses.replace(calibration, mounting_wxyz=wxyz)
