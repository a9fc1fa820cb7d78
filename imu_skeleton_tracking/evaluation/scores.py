"""RMS errors of estimated segment orientations and joint angles against a reference."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.model.angles import compute_joint_angles
from imu_skeleton_tracking.model.kinds import NO_INDEX
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Flags, Floats, Ints
from imu_skeleton_tracking.numerics.mapped_array import iterate_chunks
from imu_skeleton_tracking.numerics.so3_batch import (
    compute_angle_between,
    from_axis_angle,
    inverse,
    multiply,
    normalize,
    to_matrix,
)


@dataclass(frozen=True)
class Scores:
    """RMS errors in degrees, averaged over the segments or joints that the reference has.

    Segments outside the estimate's sensor set are left out. A metric is NaN if the estimate never
    has one of the others.
    """

    segment: float  # rotation angle, after the common heading is removed in each frame
    flexion: float  # these three include constant offsets
    adduction: float
    rotation: float
    waveform: float  # flexion, without each joint's mean offset
    coverage: float  # the fraction of reference frames in which the estimate has every segment
    per_segment: dict[str, float]
    per_joint_flexion: dict[str, float]


def align_heading(estimated_wxyz: Floats, reference_wxyz: Floats) -> Floats:
    """Rotate each frame (T, S, 4) about the vertical, by its least-squares heading offset."""
    w, _, _, z = np.moveaxis(normalize(multiply(reference_wxyz, inverse(estimated_wxyz))), -1, 0)
    # A rotation by ψ adds Re((w + iz)² e^-iψ) to the trace of a segment's error matrix.
    heading_rad = np.angle(np.nansum((w + 1j * z) ** 2, axis=-1, keepdims=True))
    return multiply(from_axis_angle(2, heading_rad), estimated_wxyz)


def segment_errors_deg(estimated_wxyz: Floats, reference_wxyz: Floats) -> Floats:
    """Return (T, S) from two (T, S, 4). The common heading is unobservable, and is removed."""
    aligned_wxyz = normalize(align_heading(estimated_wxyz, reference_wxyz))
    return np.degrees(compute_angle_between(aligned_wxyz, normalize(reference_wxyz)))


def angle_errors_deg(
    estimated_wxyz: Floats, reference_wxyz: Floats, model: KinematicModel = LOWER_BODY
) -> Floats:
    """Return estimate minus reference (T, J, 3), in the order of `model.angle_names`."""
    estimated_rad, reference_rad = (
        compute_joint_angles(model, to_matrix(normalize(wxyz)))
        for wxyz in (estimated_wxyz, reference_wxyz)
    )
    errors_deg = np.degrees(estimated_rad - reference_rad).reshape(-1, model.joint_count, 3)
    return np.asarray((errors_deg + 180) % 360 - 180)


class _ErrorMoments:
    """Running sums of the powers 0, 1 and 2 along axis 0, ignoring NaN."""

    def __init__(self, *shape: int) -> None:
        self._sums = np.zeros((3, *shape))

    def add_values(self, values: Floats) -> None:
        self._sums += np.nansum([np.isfinite(values), values, values**2], axis=1)

    def compute_mean(self, power: int = 1) -> Floats:
        return np.asarray(self._sums[power] / np.where(self._sums[0] > 0, self._sums[0], np.nan))

    def compute_rms(self) -> Floats:
        return np.sqrt(self.compute_mean(power=2))

    def compute_std(self) -> Floats:
        return np.sqrt(np.maximum(self.compute_mean(power=2) - self.compute_mean() ** 2, 0))


def score(
    estimated_wxyz: Floats, reference_wxyz: Floats, model: KinematicModel = LOWER_BODY
) -> Scores:
    """Compare orientations (T, S, 4) frame by frame. NaN marks an unknown one."""
    rows = np.arange(len(reference_wxyz))
    is_active = np.ones(model.segment_count, bool)
    return _score_rows(model, is_active, estimated_wxyz, rows, reference_wxyz, rows)


def score_motion(
    motion: Motion,
    time_s: Floats,
    reference_wxyz: Floats,
    start_s: float = -np.inf,
    end_s: float = np.inf,
) -> Scores:
    """Compare each reference frame in [start_s, end_s] with the nearest frame of `motion`."""
    reference_rows = np.flatnonzero((time_s >= start_s) & (time_s <= end_s))
    estimated_rows = find_nearest_rows(motion.time_s, time_s[reference_rows])
    return _score_rows(
        motion.model, motion.is_active, motion.wxyz, estimated_rows, reference_wxyz, reference_rows
    )


def score_files(
    result_path: str | Path,
    reference_path: str | Path,
    start_s: float = -np.inf,
    end_s: float = np.inf,
) -> Scores:
    """Compare two motion tables, as `imu-skeleton track` writes them."""
    # polars is slow to import.
    from imu_skeleton_tracking.evaluation.result_table import read_result_table
    from imu_skeleton_tracking.io.motion_table import read_motion_table

    estimate = read_result_table(Path(result_path))
    reference = read_motion_table(reference_path, model=estimate.model)
    is_valid = np.isfinite(reference.wxyz[..., 0]).any(axis=1) & np.isfinite(reference.time_s)
    valid_s = reference.time_s[is_valid]
    if not len(valid_s):
        raise InputError(f"{reference_path}: no row has a time and an orientation")
    selected_s = valid_s[(valid_s >= start_s) & (valid_s <= end_s)]
    if not len(selected_s):
        raise InputError(
            f"{reference_path}: it covers {valid_s.min():g} to {valid_s.max():g} s, "
            f"and nothing from {start_s:g} to {end_s:g} s"
        )
    if (find_nearest_rows(estimate.time_s, selected_s) == NO_INDEX).all():
        raise InputError(
            f"{result_path}: no frame lies in the reference's {selected_s.min():g} to "
            f"{selected_s.max():g} s. Check that both are on one clock."
        )
    return score_motion(estimate, reference.time_s, reference.wxyz, start_s, end_s)


def find_nearest_rows(time_s: Floats, query_s: Floats) -> Ints:
    """Return for each of `query_s` the row of `time_s` within half a period, or NO_INDEX."""
    order = np.argsort(time_s, kind="stable")[: np.isfinite(time_s).sum()]
    if not len(order):
        return np.full(len(query_s), NO_INDEX)
    sorted_s = time_s[order]
    nearest = np.searchsorted((sorted_s[1:] + sorted_s[:-1]) / 2, query_s)
    period_s = np.median(np.diff(sorted_s)) if len(order) > 1 else 0.0
    is_match = np.abs(sorted_s[nearest] - query_s) <= 0.5005 * period_s
    return np.where(is_match, order[nearest], NO_INDEX)


def _score_rows(
    model: KinematicModel,
    is_active: Flags,
    estimated_wxyz: Floats,
    estimated_rows: Ints,
    reference_wxyz: Floats,
    reference_rows: Ints,
) -> Scores:
    segment_errors = _ErrorMoments(model.segment_count)
    angle_errors, coverage = _ErrorMoments(model.joint_count, 3), _ErrorMoments()
    has_segment, has_joint = np.zeros(model.segment_count, bool), np.zeros(model.joint_count, bool)
    chains = _find_chains(model, is_active)
    for chunk in iterate_chunks(len(reference_rows)):
        rows, reference = estimated_rows[chunk], reference_wxyz[reference_rows[chunk]]
        estimate, is_match = np.full_like(reference, np.nan), rows != NO_INDEX
        estimate[is_match] = estimated_wxyz[rows[is_match]]
        is_known = np.isfinite(reference.sum(axis=-1)) & is_active
        has_segment |= is_known.any(axis=0)
        has_joint |= is_known[:, model.joint_segments].all(axis=-1).any(axis=0)
        errors_deg = np.full(is_known.shape, np.nan)
        for chain in chains:  # each has a heading of its own
            errors_deg[:, chain] = segment_errors_deg(estimate[:, chain], reference[:, chain])
        segment_errors.add_values(errors_deg)
        angle_errors.add_values(angle_errors_deg(estimate, reference, model))
        is_complete = np.isfinite(estimate[is_known.any(axis=1)][:, is_active]).all(axis=(1, 2))
        coverage.add_values(is_complete.astype(float))
    segment_rms_deg, angle_rms_deg = segment_errors.compute_rms(), angle_errors.compute_rms()
    flexion, adduction, rotation = (_compute_mean(rms[has_joint]) for rms in angle_rms_deg.T)
    return Scores(
        segment=_compute_mean(segment_rms_deg[has_segment]),
        flexion=flexion,
        adduction=adduction,
        rotation=rotation,
        waveform=_compute_mean(angle_errors.compute_std()[has_joint, 0]),
        coverage=float(coverage.compute_mean()),
        per_segment=dict(zip(model.segment_names, segment_rms_deg.tolist(), strict=True)),
        per_joint_flexion=dict(zip(model.joint_names, angle_rms_deg[:, 0].tolist(), strict=True)),
    )


def _find_chains(model: KinematicModel, is_active: Flags) -> list[Ints]:
    """Return the connected components of the active segments."""
    roots = np.arange(model.segment_count)
    for parent, child in model.joint_segments[is_active[model.joint_segments].all(axis=1)]:
        roots[child] = roots[parent]
    return [np.flatnonzero(roots == root) for root in np.unique(roots[is_active])]


def _compute_mean(values: Floats) -> float:
    return float(values.mean()) if len(values) else np.nan
