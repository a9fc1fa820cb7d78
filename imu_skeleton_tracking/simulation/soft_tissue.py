"""Soft tissue artifact: skin that follows joint flexion, and a wobbling mass."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import signal

from imu_skeleton_tracking.model.kinds import JointKind, SegmentKind, tabulate_by_kind
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import inverse, multiply
from imu_skeleton_tracking.simulation.clip import Clip
from imu_skeleton_tracking.simulation.curves import GRID_RATE_HZ


class SoftTissueOptions(NamedTuple):
    damping_ratio: float = 0.3
    settling_time_s: float = (
        1.5  # of the wobbling mass, after which its initial state is negligible
    )


SOFT_TISSUE = SoftTissueOptions()


def _tabulate[Kind: (SegmentKind, JointKind)](
    rows: Mapping[Kind, Sequence[float]], kinds: np.ndarray
) -> Floats:
    """Return one array per column of `rows`, with a value for each of `kinds`."""
    column_count = len(next(iter(rows.values())))
    return np.asarray(tabulate_by_kind(rows, np.full(column_count, np.nan))[kinds].T)


# The skin's rotation and translation are RMS values in normal walking.
_SKIN_ROTATION_DEG, _SKIN_TRANSLATION_MM, _WOBBLE_FREQUENCY_HZ, _WOBBLE_ROTATION_RAD_M = _tabulate(
    {
        SegmentKind.PELVIS: (1.1, 4.0, 11.0, 5.0),
        SegmentKind.THIGH: (2.1, 8.0, 9.0, 6.0),
        SegmentKind.SHANK: (1.2, 4.0, 14.0, 6.0),
        SegmentKind.FOOT: (0.9, 1.5, 20.0, 6.0),
    },
    LOWER_BODY.segment_kinds,
)
# Of a joint's rotation about Y in walking. The true mounting is the one at the mean.
_FLEXION_MEAN_RAD, _FLEXION_STD_RAD = np.radians(
    _tabulate(
        {JointKind.HIP: (-8, 15), JointKind.KNEE: (24, 18), JointKind.ANKLE: (-3, 7)},
        LOWER_BODY.joint_kinds,
    )
)
# (S, 2) the joints that displace each segment's skin. A foot has its ankle twice.
_ADJACENT_JOINTS = np.array(
    [np.take(LOWER_BODY.get_joints(index), [0, -1]) for index in range(LOWER_BODY.segment_count)]
)


class SoftTissueModel:
    """Random linear couplings from joint flexion and from acceleration to each sensor's pose."""

    def __init__(self, rng: np.random.Generator, gain: float) -> None:
        segment_count, self._gain = LOWER_BODY.segment_count, gain
        segment_gains = gain * rng.uniform(0.8, 1.2, (segment_count, 1, 1))

        def sample_coupling(
            input_count: int, axis_weights: Sequence[float], magnitudes: Floats
        ) -> Floats:
            matrix = rng.standard_normal((segment_count, 3, input_count))
            matrix *= np.array(axis_weights)[:, None]
            norm = np.linalg.norm(matrix, axis=(1, 2), keepdims=True)
            return np.asarray(segment_gains * matrix / norm * magnitudes[:, None, None])

        # Skin rotates most about the segment's long axis.
        skin_rotation_rad = np.radians(_SKIN_ROTATION_DEG)
        self._skin_rotation_rad = sample_coupling(2, [0.7, 0.8, 1.3], skin_rotation_rad)
        self._skin_translation_m = sample_coupling(2, [1, 1, 1], _SKIN_TRANSLATION_MM / 1000)
        self._wobble_rotation_rad_m = sample_coupling(3, [1, 1, 1.5], _WOBBLE_ROTATION_RAD_M)
        frequency_scales = rng.uniform(0.85, 1.15, segment_count)
        self._natural_frequency_rad_s = 2 * np.pi * _WOBBLE_FREQUENCY_HZ * frequency_scales

    def compute_artifact(
        self, clip: Clip, R_world_segment: Floats, rigid_position_m: Floats
    ) -> tuple[Floats, Floats]:
        """Return rotation vectors (T, S, 3) in each segment, and translations in the world."""
        flexion = _compute_normalized_flexion(clip)
        wobble_m = self._compute_wobble(R_world_segment, rigid_position_m)
        rotation_rad = self._skin_rotation_rad @ flexion + self._wobble_rotation_rad_m @ wobble_m
        translation_m = self._skin_translation_m @ flexion + self._gain * wobble_m
        return rotation_rad[..., 0], (R_world_segment @ translation_m)[..., 0]

    def _compute_wobble(self, R_world_segment: Floats, rigid_position_m: Floats) -> Floats:
        """Return (T, S, 3, 1) each sensor's displacement as a mass-spring-damper system."""
        acceleration_m_s2 = np.zeros_like(rigid_position_m)
        acceleration_m_s2[1:-1] = np.diff(rigid_position_m, 2, axis=0) * GRID_RATE_HZ**2
        wobble_m = R_world_segment.swapaxes(-1, -2) @ acceleration_m_s2[..., None]
        for index, omega in enumerate(self._natural_frequency_rad_s):
            # The bilinear transform of -1 / (s² + 2 ζ ω s + ω²).
            k, damping = 2 * GRID_RATE_HZ, 4 * GRID_RATE_HZ * SOFT_TISSUE.damping_ratio * omega
            denominator = [
                k * k + damping + omega**2,
                2 * (omega**2 - k * k),
                k * k - damping + omega**2,
            ]
            wobble_m[:, index] = signal.lfilter([-1, -2, -1], denominator, wobble_m[:, index], 0)
        return np.asarray(wobble_m)


def _compute_normalized_flexion(clip: Clip) -> Floats:
    """Return (T, S, 2, 1) the saturated z-scores of the flexion of each segment's joints."""
    wxyz = multiply(inverse(clip.wxyz[:, LOWER_BODY.parents]), clip.wxyz[:, LOWER_BODY.children])
    flexion_rad = 2 * np.arctan(wxyz[..., 2] / wxyz[..., 0])
    z_scores = 2.5 * np.tanh((flexion_rad - _FLEXION_MEAN_RAD) / _FLEXION_STD_RAD / 2.2)
    return np.asarray(z_scores[:, _ADJACENT_JOINTS, None])
