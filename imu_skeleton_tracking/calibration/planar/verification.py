"""Tests stored mountings against the first seconds of sagittal motion, such as standing up.

That motion shows the Y axes only roughly, and flexion hardly depends on them. So the pitches and
the Y axes have separate tolerances.
"""

import math
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.calibration.factors.types import Y, Z
from imu_skeleton_tracking.calibration.mountings import TOLERANCES
from imu_skeleton_tracking.calibration.pitch import compute_pitch_rad
from imu_skeleton_tracking.calibration.planar.evidence import PooledEvidence
from imu_skeleton_tracking.calibration.planar.leg_fit import LEG_FIT
from imu_skeleton_tracking.calibration.planar.mounting_fit import PlanarMountings
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Flags, Floats


class VerificationOptions(NamedTuple):
    min_axis_cosine: float = math.cos(math.radians(15))  # between stored and measured Y axes
    max_refuting_axis_cosine: float = math.cos(math.radians(60))
    min_refuting_pitch_rad: float = math.radians(25)


VERIFICATION = VerificationOptions()


def verify_mountings(
    model: KinematicModel, evidence: PooledEvidence, fit: PlanarMountings, R_stored: Floats
) -> tuple[Flags, Flags]:
    """Return the masks (S,) of the confirmed and the refuted among `R_stored` (S, 3, 3)."""
    options = VERIFICATION
    axis_cosines = np.where(fit.is_provisional, np.nan, (fit.y_axes * R_stored[:, Y]).sum(axis=1))
    errors_rad = compute_pitch_rad(R_stored, fit.R_segment_imu[None, :, Z])[0]
    is_refuted = np.abs(errors_rad) > options.min_refuting_pitch_rad
    is_refuted |= axis_cosines < options.max_refuting_axis_cosine
    is_refuted &= np.isfinite(errors_rad) & ~fit.is_provisional

    # Without an estimate of their pitch, pelvis and trunk must come upright as the legs do.
    leg_pitch_rad = np.abs(compute_pitch_rad(fit.R_segment_imu, evidence.vertical))
    is_standing = np.fmax.reduce(leg_pitch_rad[:, model.thighs], axis=1) < (
        LEG_FIT.max_standing_pitch_rad
    )
    tilts_rad = np.abs(compute_pitch_rad(R_stored, evidence.vertical[is_standing]))
    is_upper = ~model.is_leg_segment & np.isnan(errors_rad)
    errors_rad[is_upper] = np.fmin.reduce(tilts_rad, initial=np.inf)[is_upper]

    is_confirmed = np.abs(errors_rad) < TOLERANCES.live_rad
    is_confirmed &= axis_cosines > options.min_axis_cosine
    knees = model.joint_segments[model.knees]
    is_confirmed[knees[np.ptp(errors_rad[knees], axis=1) >= TOLERANCES.live_rad]] = False
    return is_confirmed, is_refuted
