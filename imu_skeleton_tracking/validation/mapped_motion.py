"""Motion windows under one input mapping, and the residuals of their joint fits."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.estimation.joint_fit import fit_joints, level_window
from imu_skeleton_tracking.model.kinds import JointKind, tabulate_by_kind
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Flags, Floats, Ints
from imu_skeleton_tracking.timing.frames import Frames
from imu_skeleton_tracking.validation.input_mapping import InputMapping

# The pelvis's joints, where soft tissue artefact dominates the residual.
HAS_SOFT_TISSUE_ARTIFACT = tabulate_by_kind({JointKind.HIP: True, JointKind.LUMBAR: True}, False)


class JointResidualOptions(NamedTuple):
    residual_floor_m_s2: float = 0.02  # it bounds the logarithm
    acceleration_floor_m_s2: float = 0.3  # it bounds the normalised residual at rest
    max_pelvis_acceleration_m_s2: float = 5.0  # RMS in walking
    # By joint kind; above it, two sensors share no joint. Soft tissue artefact is largest at the
    # pelvis, whose joints have the default.
    max_normalized_residuals: Floats = tabulate_by_kind(
        {JointKind.KNEE: 0.62, JointKind.ANKLE: 0.42}, default=1.05
    )


JOINT_RESIDUALS = JointResidualOptions()


class MappedMotion:
    """Levelled windows in segment order. `windows` and `is_usable` are given in input order."""

    def __init__(
        self,
        model: KinematicModel,
        windows: Sequence[Frames],
        mapping: InputMapping,
        is_usable: Flags,
    ) -> None:
        self.model, self.mapping = model, mapping
        self.windows = [mapping.map_frames(window, is_usable) for window in windows]
        self.leveled_windows = [level_window(w.time_s, w.samples) for w in self.windows]
        self.is_present: Flags = is_usable[mapping.source]
        self.joints: Ints = np.flatnonzero(self.is_present[model.joint_segments].all(axis=1))

    @cached_property
    def normalized_residuals(self) -> Floats:
        """One for each of `joints`."""
        return self.compute_normalized_residuals(self.joints)

    def find_failed_joints(self) -> Ints:
        limits = JOINT_RESIDUALS.max_normalized_residuals[self.model.joint_kinds[self.joints]]
        return self.joints[self.normalized_residuals > limits]

    def compute_pelvis_artifact_ratio(self) -> float:
        """Return a ratio that exceeds 1 if soft tissue artefact masks the pelvis's motion."""
        rms_m_s2 = [
            compute_acceleration_rms(window.terms)[self.model.pelvis]
            for window in self.leveled_windows
        ]
        return float(np.mean(rms_m_s2)) / JOINT_RESIDUALS.max_pelvis_acceleration_m_s2

    def compute_normalized_residuals(self, joints: Ints, shift: int = 0) -> Floats:
        """Return each joint's residual over its sensors' acceleration, as a geometric mean.

        The child's terms are taken `shift` steps later than the parent's.
        """
        parents, children, residuals = self.model.parents[joints], self.model.children[joints], []
        for window in self.leveled_windows:
            length = window.terms.shape[1] - abs(shift)
            first, second = select_shifted_terms(window.terms, parents, children, shift, length)
            scale_m_s2 = np.sqrt(compute_acceleration_rms(first) * compute_acceleration_rms(second))
            residuals.append(np.exp(compute_log_residuals(first, second)) / scale_m_s2)
        return np.asarray(np.exp(np.mean(np.log(residuals), axis=0)))


def select_shifted_terms(
    terms: Floats, first_sensors: Ints, second_sensors: Ints, shift: int, length: int
) -> tuple[Floats, Floats]:
    """Return `length` steps of each pair's terms, the second's `shift` steps later."""
    return (
        terms[first_sensors, max(-shift, 0) :][:, :length],
        terms[second_sensors, max(shift, 0) :][:, :length],
    )


def compute_log_residuals(first_terms: Floats, second_terms: Floats) -> Floats:
    residual_m_s2 = fit_joints(first_terms, second_terms).residual_m_s2
    return np.asarray(np.log(residual_m_s2 + JOINT_RESIDUALS.residual_floor_m_s2))


def compute_acceleration_rms(terms: Floats) -> Floats:
    """Return each sensor's RMS acceleration in m/s², plus a floor, from terms (S, N, 3, 4)."""
    acceleration = terms[..., 3]
    mean_square = np.einsum("snk,snk->s", acceleration, acceleration) / terms.shape[1]
    return np.asarray(np.sqrt(mean_square) + JOINT_RESIDUALS.acceleration_floor_m_s2)
