"""What the forward kinematics keep from frame to frame, and the one class that writes it."""

import functools
from collections.abc import Sequence

import numpy as np

from imu_skeleton_tracking.estimation.layout import UNIFORM_ANGLE_VARIANCE_RAD2
from imu_skeleton_tracking.kinematics.floor_tracking import FOOTFALL
from imu_skeleton_tracking.kinematics.forward_kinematics import compute_poses, get_segment_states
from imu_skeleton_tracking.kinematics.segment_state import SegmentState, Tracking
from imu_skeleton_tracking.kinematics.standing_zero import StandingZero
from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.model.topology import create_topology
from imu_skeleton_tracking.numerics.array_types import Codes, Floats, Ints
from imu_skeleton_tracking.numerics.records import create_record_dtype
from imu_skeleton_tracking.numerics.so3_batch import IDENTITY_WXYZ, inverse, multiply
from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.timing.frames import Condition

_UNKNOWN_COVARIANCE_RAD2 = UNIFORM_ANGLE_VARIANCE_RAD2 * np.eye(3)


@functools.cache
def _create_dtype(model: KinematicModel) -> np.dtype:
    count = model.segment_count
    return create_record_dtype(
        # Set by the class. A value in use follows its target at a bounded rate.
        ("target_mounting_wxyz", "f8", (count, 4)),
        ("target_offsets_m", "f8", (count, 3)),  # each segment's origin in its parent's frame
        ("lever_arms_m", "f8", (model.joint_count, 2, 3)),
        ("state_table", "i1", (count, len(Condition), len(Tracking))),  # of SegmentState
        ("mounting_covariance_rad2", "f8", (count, 3, 3)),
        ("has_mounting", "i1", (count,)),
        ("is_active", "i1", (count,)),
        ("is_rigid", "i1", (count,)),  # the sensor is on a rigid link, not on skin
        ("heel_m", "f8", (3,)),
        ("toe_m", "f8", (3,)),
        ("leg_length_m", "f8"),
        ("blend_rate_rad_s", "f8"),
        ("skin_twist_fraction", "f8"),
        ("min_valid_state", "i8"),  # from this SegmentState to CALIBRATED, a segment is given
        ("publish_uncalibrated", "?"),
        ("is_floor_level", "?"),
        ("model", create_topology(model).dtype),
        # Forward kinematics.
        ("mounting_wxyz", "f8", (count, 4)),
        ("offsets_m", "f8", (count, 3)),
        ("nominal_position_m", "f8", (count, 3)),  # with the ABSENT segments upright
        ("time_s", "f8"),
        ("is_valid", "i1", (count,)),
        ("wxyz", "f8", (count, 4)),  # segment to the filter's frame, valid or not
        ("rate_rad_s", "f8", (count, 3)),  # in the segment's frame
        # Odometry: from the filter's frames, which change at each initialisation, to the world.
        ("yaw_rad", "f8", (count,)),
        ("yaw_initialization", "i8", (count,)),  # the `initialization_count` that it belongs to
        ("yaw_age_s", "f8", (count,)),
        ("heading_rad", "f8"),  # of the body, in the world
        ("origin_m", "f8", (3,)),  # of the first active segment, before `height_correction_m`
        ("is_grounded", "?"),
        ("reference_imu", "i8"),  # the sensor that moves the origin
        ("reference_initialization", "i8"),
        ("reference_age_s", "f8"),  # since either of those changed
        ("reference_position_m", "f8", (3,)),
        ("reference_wxyz", "f8", (4,)),
        ("pending_correction_m", "f8", (3,)),
        ("chain_displacement_m", "f8", (count, 3)),  # from the nominal position, facing forward
        # Floor tracking.
        ("footfalls", FOOTFALL, (count,)),
        ("has_footfall", "i8"),
        ("floor_height_m", "f8"),
        ("target_height_correction_m", "f8"),
        ("height_correction_m", "f8"),
    )


class KinematicsState:
    def __init__(
        self, parameters: Parameters, dimensions: Dimensions, is_live: bool = False
    ) -> None:
        model = self._model = dimensions.model
        self._records = np.zeros(1, _create_dtype(model))
        record = self._record = self._records[0]
        record["model"], record["is_active"] = create_topology(model), parameters.is_active
        record["blend_rate_rad_s"] = parameters.blend_rate_rad_s
        record["skin_twist_fraction"] = parameters.skin_twist_share * (parameters.method == "fused")
        record["publish_uncalibrated"] = parameters.publish_uncalibrated
        record["min_valid_state"] = SegmentState.CALIBRATED
        if parameters.publish_unverified or not is_live:
            record["min_valid_state"] = SegmentState.UNVERIFIED
        if parameters.publish_uncalibrated:
            record["min_valid_state"] = SegmentState.WAITING
        record["is_floor_level"] = parameters.level_floor
        record["mounting_wxyz"] = record["target_mounting_wxyz"] = IDENTITY_WXYZ
        record["yaw_initialization"] = record["reference_imu"] = -1
        self._epochs = np.full(model.segment_count, -1, np.int64)
        self.standing_zero = StandingZero(parameters)
        self._is_zeroed_in_standing = parameters.angle_zero == "standing"
        self._zero_offset_wxyz = np.tile(IDENTITY_WXYZ, (model.segment_count, 1))
        self.lacks_standing_pose = np.zeros(model.segment_count, bool)  # and is withheld for it
        self._mounting_arguments: tuple[Floats, Floats, Ints, Codes, bool]
        self.set_body(dimensions, np.zeros((model.joint_count, 2, 3)))

    def compute_poses(
        self, frames: np.ndarray, start: int, stop: int, poses: np.ndarray, pose_start: int
    ) -> None:
        """From the frame records `frames[start:stop]` into `poses[pose_start:]`."""
        compute_poses(self._records, frames, start, stop, poses, pose_start)

    def get_segment_states(self, frames: np.ndarray, index: int) -> list[int]:
        """Return the SegmentState values that frame `index` has now; WAITING if it is negative."""
        states = np.full(self._model.segment_count, SegmentState.WAITING, np.int8)
        if index >= 0:
            get_segment_states(self._records, frames, index, states)
        return list(states.tolist())

    def get_mountings(self) -> Floats:
        """Return the anatomical mountings (S, 4) as in use; the identity where there is none."""
        return multiply(inverse(self._zero_offset_wxyz), self._record["mounting_wxyz"])

    def detect_standing(self, frames: np.ndarray) -> None:
        """Look for quiet standing in consecutive frame records, after any `set_mountings`."""
        if self.standing_zero.add_frames(frames):
            self.set_mountings(*self._mounting_arguments)

    def set_body(self, dimensions: Dimensions, lever_arms_m: Floats) -> None:
        """`lever_arms_m` (J, 2, 3) locates each chain's root in its IMU's frame."""
        record = self._record
        record["lever_arms_m"] = np.nan_to_num(lever_arms_m)
        record["target_offsets_m"][self._model.children] = dimensions.joint_offsets_m
        record["heel_m"], record["toe_m"] = dimensions.heel_m, dimensions.toe_m
        record["leg_length_m"] = dimensions.leg_length_m
        if not record["is_valid"].any():
            record["offsets_m"] = record["target_offsets_m"]

    def set_blend_rate(self, rate_rad_s: float) -> None:
        self._record["blend_rate_rad_s"] = rate_rad_s

    def set_rigid_segments(self, is_rigid: Sequence[bool]) -> None:
        self._record["is_rigid"] = is_rigid

    def set_mountings(
        self, wxyz: Floats, covariance_rad2: Floats, epochs: Ints, state_table: Codes, blend: bool
    ) -> None:
        """NaN rows of `wxyz` (S, 4) are unknown. Blending applies within an epoch, while valid."""
        self._mounting_arguments = wxyz, covariance_rad2, epochs, state_table, blend
        self.standing_zero.set_mountings(wxyz, epochs)
        if self._is_zeroed_in_standing:
            wxyz, state_table = self._apply_standing_zero(wxyz, state_table)
        record, has_mounting = self._record, np.isfinite(wxyz[:, 0])
        wxyz = np.where(has_mounting[:, None], wxyz, IDENTITY_WXYZ)
        epochs = np.where(has_mounting, epochs, -1)
        is_immediate = ~((record["is_valid"] != 0) & (self._epochs == epochs) & blend)
        record["mounting_wxyz"][is_immediate] = wxyz[is_immediate]
        record["target_mounting_wxyz"], self._epochs = wxyz, epochs
        is_known = has_mounting[:, None, None] & np.isfinite(covariance_rad2)
        record["mounting_covariance_rad2"] = np.where(
            is_known, covariance_rad2, _UNKNOWN_COVARIANCE_RAD2
        )
        record["has_mounting"], record["state_table"] = has_mounting, state_table

    def _apply_standing_zero(self, wxyz: Floats, state_table: Codes) -> tuple[Floats, Codes]:
        """Return the standing mountings, and a table that withholds the segments without one."""
        standing_wxyz = self.standing_zero.wxyz
        is_known = np.isfinite(standing_wxyz[:, :1])
        self.lacks_standing_pose = np.isfinite(wxyz[:, 0]) & ~is_known[:, 0]
        offset_wxyz = multiply(standing_wxyz, inverse(wxyz))
        self._zero_offset_wxyz = np.where(is_known, offset_wxyz, IDENTITY_WXYZ)
        is_withheld = np.isin(state_table, (SegmentState.UNVERIFIED, SegmentState.CALIBRATED))
        is_withheld &= self.lacks_standing_pose[:, None, None]
        state_table = np.where(is_withheld, np.int8(SegmentState.CALIBRATING), state_table)
        return np.where(is_known, standing_wxyz, wxyz), state_table
