"""The user's declaration that the wearer is upright, which sets the pelvis's and trunk's tilt.

A rigid frame or crutches hold the pelvis at a pitch that no motion shows.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.calibration.factors.types import X, Y, Z
from imu_skeleton_tracking.calibration.mountings import Mountings
from imu_skeleton_tracking.calibration.planar.mounting_fit import PLANAR_FIT, create_level_mounting
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.estimation.history import FrameHistory
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Flags, Floats, Ints
from imu_skeleton_tracking.numerics.so3_batch import rotate, to_matrix, to_wxyz
from imu_skeleton_tracking.supervision.state_machine import MountingState
from imu_skeleton_tracking.timing.frames import Condition


class UprightOptions(NamedTuple):
    max_thigh_tilt_rad: float = math.radians(35)  # sitting tilts the pelvis backward


UPRIGHT = UprightOptions()


class UprightReference:
    """Holds the declared verticals until their sensors' epochs end."""

    def __init__(self, model: KinematicModel, is_active: Flags) -> None:
        self._model, self._is_active = model, is_active
        self._vertical = np.full((model.segment_count, 3), np.nan)
        self._epochs = np.zeros(model.segment_count, np.int64)

    def capture_pose(
        self, history: FrameHistory, states: Sequence[MountingState], is_frozen: bool
    ) -> Mountings:
        """Store the latest frame's verticals, and return the confirmed mountings that they affect.

        Raises `InputError` if the pose cannot be used.
        """
        model, names = self._model, np.array(self._model.segment_names)
        is_selected = self._is_active & ~model.is_leg_segment
        if not is_selected.any():
            raise InputError("cannot set the upright pose: neither pelvis nor trunk is tracked")
        is_selected &= [not state.is_fixed for state in states]
        if is_frozen or not is_selected.any():
            cause = "the calibration is frozen" if is_frozen else "the mounting is fixed"
            raise InputError(f"cannot set the upright pose: {cause}")
        if not history.count:
            raise InputError("cannot set the upright pose: no samples have arrived")
        frame = history.frames[history.count - 1]
        vertical = to_matrix(frame["wxyz"])[:, Z]
        is_confirmed = np.array([state.is_confirmed for state in states])
        wxyz = np.where(is_confirmed[:, None], [state.wxyz for state in states], np.nan)
        is_usable, is_at_rest = frame["condition"] < Condition.LOST, frame["is_at_rest"] != 0
        is_seated = rotate(wxyz, vertical)[:, Z] < math.cos(UPRIGHT.max_thigh_tilt_rad)
        is_seated &= is_usable & np.isin(np.arange(model.segment_count), model.thighs)
        for is_refused, cause in (
            (is_selected & ~is_usable, "has no valid samples"),
            (self._is_active & is_usable & ~is_at_rest, "is moving. Hold still for a second"),
            (is_seated, "is not upright. Stand up"),
        ):
            if is_refused.any():
                raise InputError(f"cannot set the upright pose: {names[is_refused][0]} {cause}")
        self._vertical = np.where(is_selected[:, None], vertical, np.nan)
        self._epochs = np.array([state.epoch for state in states], np.int64)
        wxyz[~is_selected] = np.nan
        covariance_rad2 = np.array([state.covariance_rad2 for state in states])
        return Mountings(wxyz, covariance_rad2, np.full((len(wxyz), 6), np.nan), self._epochs)

    def get_verticals(self, epochs: Ints) -> Floats:
        """Return (S, 3) in the IMU frames, with NaN where none was declared in `epochs`."""
        return np.where((epochs == self._epochs)[:, None], self._vertical, np.nan)

    def level_mountings(self, mountings: Mountings) -> Mountings:
        """Return `mountings` with each declared vertical as its Z axis."""
        vertical = self.get_verticals(mountings.epoch)
        segments = np.flatnonzero(np.isfinite(vertical[:, 0] + mountings.wxyz[:, 0]))
        if not len(segments):
            return mountings
        wxyz, covariance_rad2 = mountings.wxyz.copy(), mountings.covariance_rad2.copy()
        for segment in segments:
            y_axis = to_matrix(wxyz[segment])[Y]
            wxyz[segment] = to_wxyz(create_level_mounting(y_axis, vertical[segment]))
            variances_rad2 = covariance_rad2[segment].diagonal().copy()
            declared_rad2 = np.radians(PLANAR_FIT.pelvis_std_deg) ** 2
            variances_rad2[[X, Y]] = np.minimum(variances_rad2, declared_rad2)[[X, Y]]
            covariance_rad2[segment] = np.diag(variances_rad2)
        return replace(mountings, wxyz=wxyz, covariance_rad2=covariance_rad2)
