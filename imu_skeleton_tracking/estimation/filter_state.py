"""The one class that writes the filter's record from Python. All others get read-only views."""

import copy
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from imu_skeleton_tracking.estimation.chain_state import UNTRACKED
from imu_skeleton_tracking.estimation.filter import filter_frames, update_groups, write_output
from imu_skeleton_tracking.estimation.layout import (
    ACCELEROMETER_BIAS,
    GYROSCOPE_BIAS,
    IMU_SIZE,
    ORIENTATION,
    PARAMETER_NAMES,
    POSITION,
    VELOCITY,
    Link,
    create_filter_dtype,
)
from imu_skeleton_tracking.estimation.parameters import TrackingParameters
from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.model.kinds import NO_INDEX, JointKind
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.model.topology import create_topology
from imu_skeleton_tracking.numerics.array_types import Flags, Floats, Ints
from imu_skeleton_tracking.numerics.records import copy_records
from imu_skeleton_tracking.numerics.so3_batch import (
    IDENTITY_WXYZ,
    compute_heading_between,
    from_axis_angle,
    inverse,
    multiply,
    rotate,
)


class InitialUncertainty(NamedTuple):
    """Standard deviations of what enters the filter, for walking with consumer MEMS sensors."""

    lever_arm_m: float = 0.15
    position_m: float = 0.5  # against the neighbour
    velocity_m_s: float = 1.5
    tilt_rad: float = 0.07
    gyroscope_bias_rad_s: float = 0.025
    accelerometer_bias_m_s2: float = 0.1
    rest_rate_noise: float = 0.008  # rad/s/√Hz, of the bias that is averaged at rest


INITIAL_STD = InitialUncertainty()
# Skin motion and the repeated length prior bias the joint centres. The filter takes both for white
# noise, so its covariance alone falls to millimetres where the simulated error is 3 cm.
_LEVER_ARM_BIAS_STD_M = 0.03
_CHI_3_QUANTILE_99 = 3.37


class FilterState:
    """`revision` rises with each change that restoring an earlier copy would wrongly undo."""

    def __init__(
        self,
        model: KinematicModel,
        parameters: TrackingParameters,
        has_length_prior: bool = False,
        is_joint_active: Flags | None = None,
    ) -> None:
        """Only the active joints and their sensors have states; by default, all."""
        self.model, self.revision = model, 0
        self._bind_records(np.zeros(1, create_filter_dtype(model)))
        record, imus = self._record, self._imus
        record["model"], record["has_length_prior"] = create_topology(model), has_length_prior
        for name in PARAMETER_NAMES:
            record["parameters"][name] = getattr(parameters, name)
        record["time_s"], imus["group"], imus["usable_since_s"] = -np.inf, UNTRACKED, np.inf
        is_active = np.ones(model.joint_count, bool) if is_joint_active is None else is_joint_active
        self.is_joint_active, active_imus = is_active, np.unique(model.joint_segments[is_active])
        imus["is_active"][active_imus] = True
        imus["offset"][active_imus] = IMU_SIZE * np.arange(len(active_imus))
        start = record["lever_arm_start"] = record["size"] = IMU_SIZE * len(active_imus)
        self._lever_arm_states = slice(start, start + 6 * int(is_active.sum()))
        record["lever_arm_offsets"] = NO_INDEX
        record["lever_arm_offsets"][is_active] = np.arange(
            start, self._lever_arm_states.stop, 3
        ).reshape(-1, 2)
        for joint, end in np.ndindex(model.joint_count, 2):
            self.reset_lever_arm((joint, end))

    def _bind_records(self, records: np.ndarray) -> None:
        self._records, self._record = records, records[0]
        self._imus, self._covariance = records["imus"][0], records["covariance"][0]
        self.records = records.view()  # (1,), for kernels that read the state
        self.records.flags.writeable = False
        self.imus: np.ndarray = self.records["imus"][0]
        self.links: Ints = self.records["links"][0]
        self.lever_arms_m: Floats = self.records["lever_arms_m"][0]

    @property
    def time_s(self) -> float:
        return float(self._record["time_s"])

    @property
    def are_lever_arms_fixed(self) -> bool:
        return bool(self._record["size"] == self._lever_arm_states.start)

    def get_lever_arm_covariance(self) -> Floats:
        """Return a copy (6 J, 6 J). An inactive joint has the initial variance."""
        block = self._covariance[self._lever_arm_states, self._lever_arm_states]
        if self.is_joint_active.all():
            return np.array(block)
        is_active = np.repeat(self.is_joint_active, 6)
        covariance: Floats = np.diag(np.where(is_active, 0.0, INITIAL_STD.lever_arm_m**2))
        covariance[np.ix_(is_active, is_active)] = block
        return covariance

    def get_lever_arm_marginals(self) -> Floats:
        """Return the covariance (J, 2, 3, 3) of each lever arm's total error, with its bias."""
        return np.asarray(self._get_filter_marginals() + _LEVER_ARM_BIAS_STD_M**2 * np.eye(3))

    def _get_filter_marginals(self) -> Floats:
        arms = np.arange(2 * self.model.joint_count)
        covariance = self.get_lever_arm_covariance().reshape(len(arms), 3, len(arms), 3)
        return covariance[arms, :, arms].reshape(-1, 2, 3, 3)

    def compute_convergence_radii_m(self) -> Floats:
        """Return the radius (J, 2) of each lever arm's 99 % region.

        A hinge's centre may be anywhere on its axis, so the longest axis is left out there.
        """
        variances_m2 = np.linalg.eigvalsh(self._get_filter_marginals())
        kinds = self.model.joint_kinds[:, None]
        is_hinge = (kinds == JointKind.KNEE) | (kinds == JointKind.ANKLE)
        largest_m2 = np.where(is_hinge, variances_m2[..., -2], variances_m2[..., -1])
        return np.asarray(_CHI_3_QUANTILE_99 * np.sqrt(largest_m2))

    # Filtering and snapshots.

    def filter_frames(
        self, frames: np.ndarray, start: int, stop: int, until_correction: bool = False
    ) -> int:
        """Filter the frame records `frames[start:stop]` in place. Returns the next index."""
        return filter_frames(self._records, frames, start, stop, until_correction)

    def write_output(self, frames: np.ndarray, index: int) -> None:
        """Write a frame's output again, after the state was changed."""
        write_output(self._records, frames, index)

    def copy(self) -> Self:
        snapshot = copy.copy(self)
        snapshot._bind_records(copy_records(self._records))
        return snapshot

    def restore(self, snapshot: Self) -> None:
        copy_records(snapshot._records, out=self._records)
        self.revision += 1

    def clear_fault_flags(self) -> None:
        self._imus["had_fault"] = False

    def reverse_time(self) -> None:
        """Prepare for frames whose times and angular velocities are negated."""
        record, imus = self._record, self._imus
        record["time_s"], record["interval_s"] = -record["time_s"], 0
        imus["velocity_m_s"] *= -1
        imus["gyroscope_bias"] *= -1
        imus["sample"][:, 3:] *= -1
        imus["low_pass_sample"][:, 3:] *= -1
        signs = np.ones(len(self._covariance))
        for quantity in (VELOCITY, GYROSCOPE_BIAS):
            signs[imus["offset"][:, None] + quantity + np.arange(3)] = -1
        self._covariance *= np.outer(signs, signs)

    # Mountings, lever arms and biases.

    def set_mountings(self, mounting_wxyz: Floats, dimensions: Dimensions) -> None:
        """Set what the knee and sole measurements need. NaN rows of (S, 4) are unknown."""
        imus, feet = self._imus, self.model.children[self.model.ankles]
        imus["has_mounting"] = is_known = np.isfinite(mounting_wxyz[:, 0])
        imus["mounting_wxyz"] = np.where(is_known[:, None], mounting_wxyz, IDENTITY_WXYZ)
        sole_m = np.array([dimensions.heel_m, dimensions.toe_m])
        in_imu_m = rotate(inverse(imus["mounting_wxyz"][feet, None]), sole_m)
        imus["sole_points_m"][feet] = self.lever_arms_m[self.model.ankles, 1, None] + in_imu_m

    def set_rigid_segments(self, is_rigid: Sequence[bool]) -> None:
        self._imus["is_rigid"] = is_rigid

    def copy_mountings(self, source: Self) -> None:
        for name in ("has_mounting", "is_rigid", "mounting_wxyz", "sole_points_m"):
            self._imus[name] = source.imus[name]

    def set_lever_arm(self, arm: tuple[int, int], position_m: Floats, covariance: Floats) -> None:
        """Set lever arm `(joint, end)`, uncorrelated with all else. This unfixes all lever arms."""
        if (offset := self._record["lever_arm_offsets"][arm]) == NO_INDEX:
            return
        self._record["size"] = self._lever_arm_states.stop
        self._clear_covariance(offset, offset + 3)
        self._covariance[offset : offset + 3, offset : offset + 3] = covariance
        self._record["lever_arms_m"][arm] = position_m
        self.revision += 1

    def reset_lever_arm(self, arm: tuple[int, int]) -> None:
        """Keep a lever arm only as an initial guess."""
        covariance = INITIAL_STD.lever_arm_m**2 * np.eye(3)
        self.set_lever_arm(arm, self.lever_arms_m[arm].copy(), covariance)

    def fix_lever_arms(self) -> None:
        """Take the joint centres as known, which removes a quarter of the states."""
        start = self._record["size"] = self._lever_arm_states.start
        self._covariance[start:, :start] = self._covariance[:start, start:] = 0
        self.revision += 1

    def add_lever_arm_prior(self, lever_arms_m: Floats) -> None:
        """Have the next correction measure these lever arms (J, 2, 3), once."""
        self._record["lever_arm_prior_m"], self._record["has_lever_arm_prior"] = lever_arms_m, True

    def reset_biases(self, imu: int) -> None:
        offset = self._imus["offset"][imu]
        self._clear_covariance(offset + GYROSCOPE_BIAS, offset + IMU_SIZE)
        for name in ("gyroscope_bias", "accelerometer_bias", "bias_averaging_s"):
            self._imus[name][imu] = 0
        self.revision += 1

    def set_gyroscope_biases(self, imus: Ints, bias_rad_s: Floats, averaging_s: float) -> None:
        """For untracked sensors: as if each had been averaged over `averaging_s` of rest."""
        self._imus["gyroscope_bias"][imus] = bias_rad_s
        self._imus["bias_averaging_s"][imus] = averaging_s
        self.revision += 1

    # Sensors and joints entering and leaving the filter.

    def remove_imu(self, imu: int) -> None:
        """Remove a sensor and its joints. Its neighbours stay, as when it is lost."""
        self._imus["group"][imu] = UNTRACKED
        self._update_groups()

    def unlink_joints(self, joints: Sequence[int]) -> None:
        """Remove joints, and those of their sensors that then have no joint left."""
        pairs, indices = self.model.joint_segments, list(joints)
        self._record["links"][indices] = Link.NONE
        isolated = np.setdiff1d(pairs[indices], pairs[self.links != Link.NONE])
        self._imus["group"][isolated] = UNTRACKED
        self._update_groups()

    def link_joint(self, joint: int, wxyz: Floats, heading_std_rad: float, link: Link) -> None:
        """Add a joint whose two sensors have the orientations `wxyz` (2, 4) in one frame.

        A tracked sensor keeps its frame. If both are tracked, the child's subtree moves.
        """
        groups, pair = self.imus["group"], self.model.joint_segments[joint]
        self._record["links"][joint] = Link.NONE
        self._update_groups()
        if (groups[pair] == UNTRACKED).all():
            self._initialize_imu(pair[0], wxyz[0])
        end = int(groups[pair[0]] != UNTRACKED)  # the one that moves
        anchor, moving = pair[1 - end], pair[end]
        orientations = self.imus["wxyz"].copy()
        heading_rad = compute_heading_between(orientations[anchor], wxyz[1 - end])
        target_wxyz = multiply(from_axis_angle(2, heading_rad), wxyz[end])
        if groups[moving] == UNTRACKED:
            orientations[moving] = target_wxyz
        else:
            heading_rad = compute_heading_between(target_wxyz, orientations[moving])
            orientations = multiply(from_axis_angle(2, heading_rad), orientations)
        children = self.model.children
        descendants = np.flatnonzero((self.links != Link.NONE) & (groups[children] == moving))
        self._attach_imu(joint, end, orientations[moving], heading_std_rad)
        for other in descendants.tolist():
            self._attach_imu(other, 1, orientations[children[other]], INITIAL_STD.tilt_rad)
        self._record["links"][joint] = link
        self._update_groups()

    def inflate_tilts(self, imus: Ints, std_rad: float) -> None:
        """Add an independent tilt error to each of these sensors."""
        for offset in self._imus["offset"][imus].tolist():
            self._add_variances(offset + ORIENTATION, [std_rad] * 2)
        self.revision += 1

    def _update_groups(self) -> None:
        update_groups(self._records)
        self.revision += 1

    def _initialize_imu(self, index: int, wxyz: Floats) -> None:
        imu = self._imus[index]
        imu["wxyz"], imu["position_m"], imu["velocity_m_s"] = wxyz, 0, 0
        imu["group"], imu["since_zupt_s"], imu["flat_s"] = index, 0, 0
        imu["floor_height_m"] = np.nan
        imu["initialization_count"] += 1
        offset, std = imu["offset"], INITIAL_STD
        self._clear_covariance(offset, offset + GYROSCOPE_BIAS)
        self._add_variances(offset + VELOCITY, [std.velocity_m_s] * 3)
        self._add_variances(offset + ORIENTATION, [std.tilt_rad] * 2)
        if not self._covariance[offset + GYROSCOPE_BIAS, offset + GYROSCOPE_BIAS]:
            precision = std.gyroscope_bias_rad_s**-2
            precision += imu["bias_averaging_s"] / std.rest_rate_noise**2
            self._add_variances(offset + GYROSCOPE_BIAS, [precision**-0.5] * 3)
            self._add_variances(offset + ACCELEROMETER_BIAS, [std.accelerometer_bias_m_s2] * 3)
        self._record["interval_s"] = 0  # the interval so far was summed without this sensor

    def _attach_imu(self, joint: int, end: int, wxyz: Floats, heading_std_rad: float) -> None:
        """Initialise one of a joint's sensors from the other and the lever arms."""
        pair, imus, arms_m = self.model.joint_segments[joint], self._imus, self.lever_arms_m[joint]
        index, anchor = pair[end], pair[1 - end]
        self._initialize_imu(index, wxyz)
        rates_rad_s = imus["sample"][pair, 3:] - imus["gyroscope_bias"][pair]
        for name, in_imu in ("position_m", arms_m), ("velocity_m_s", np.cross(rates_rad_s, arms_m)):
            to_joint = rotate(imus["wxyz"][pair], in_imu)
            imus[name][index] = imus[name][anchor] + to_joint[1 - end] - to_joint[end]
        # Its errors are the anchor's, plus independent ones.
        shared = np.array([*range(POSITION, ORIENTATION), ORIENTATION + 2])
        own, anchors = imus["offset"][index] + shared, imus["offset"][anchor] + shared
        self._covariance[own] = self._covariance[anchors]
        self._covariance[:, own] = self._covariance[:, anchors]
        stds = [INITIAL_STD.position_m] * 3 + [INITIAL_STD.velocity_m_s] * 3
        self._add_variances(imus["offset"][index], [*stds, 0, 0, heading_std_rad])

    def _clear_covariance(self, start: int, stop: int) -> None:
        self._covariance[start:stop] = self._covariance[:, start:stop] = 0

    def _add_variances(self, offset: int, stds: ArrayLike) -> None:
        diagonal = offset + np.arange(np.size(stds))
        self._covariance[diagonal, diagonal] += np.square(stds)
