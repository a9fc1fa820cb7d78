"""The factor that takes a bone's pitch from the other bone of its leg."""

import numpy as np
import pytest

from imu_skeleton_tracking.calibration.factors.leg_balance import (
    LegBalanceAccumulator,
    find_unmeasured_shanks,
)
from imu_skeleton_tracking.calibration.factors.types import RotationFactor, Y
from imu_skeleton_tracking.calibration.solver import solve_mountings
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.so3_batch import (
    from_axis_angle,
    inverse,
    log,
    multiply,
    normalize,
    to_matrix,
)
from imu_skeleton_tracking.simulation import Run, Sit, Stairs, Walk, generate

TRUE_WXYZ = normalize(np.random.default_rng(0).normal(size=(LOWER_BODY.segment_count, 4)))
IS_THIGH, IS_SHANK = (
    np.isin(np.arange(LOWER_BODY.segment_count), segments)
    for segments in (LOWER_BODY.thighs, LOWER_BODY.shanks)
)


def accumulate_windows(activity):
    clip, accumulator = generate([activity], seed=1), LegBalanceAccumulator(LOWER_BODY)
    R_world_imu = to_matrix(multiply(clip.wxyz, TRUE_WXYZ))[:: round(clip.rate_hz / 10)]
    for start in range(20, len(R_world_imu) - 20, 2):
        weights_s = np.full(LOWER_BODY.segment_count, 0.2)
        accumulator.add_window(R_world_imu[start : start + 10], to_matrix(TRUE_WXYZ), weights_s)
    return accumulator


def create_prior(is_unmeasured):
    """The unmeasured bones are 8° off in pitch, with that deviation."""
    std_rad = np.radians(np.where(is_unmeasured, 8.0, 1.0))
    wxyz = multiply(from_axis_angle(Y, std_rad * is_unmeasured), TRUE_WXYZ)
    return RotationFactor(wxyz, std_rad[:, None, None] ** 2 * np.eye(3))


@pytest.mark.parametrize("style", ["normal", "crouched"])
@pytest.mark.parametrize("has_bone", [IS_THIGH, IS_SHANK], ids=["no feet", "no pelvis"])
def test_factor_corrects_the_pitch_of_the_unmeasured_bone(style, has_bone):
    is_unmeasured = (IS_THIGH | IS_SHANK) & ~has_bone
    prior = create_prior(is_unmeasured)
    factor = accumulate_windows(Walk(10, style=style)).compute_factor(prior, has_bone)
    error_rad = log(multiply(solve_mountings(prior, [factor]).wxyz, inverse(TRUE_WXYZ)))
    assert (np.isfinite(factor.direction[:, 0]) == is_unmeasured).all()
    assert np.degrees(np.abs(error_rad)).max() < 3


@pytest.mark.parametrize(
    "activity",
    [Run(8), Stairs(8, 0.17), Stairs(8, -0.17), Sit(8)],
    ids=["run", "up", "down", "sit"],
)
def test_other_activities_give_no_factor(activity):
    factor = accumulate_windows(activity).compute_factor(create_prior(IS_SHANK), IS_THIGH)
    assert np.isnan(factor.direction).all()


def test_reset_discards_only_that_leg():
    accumulator = accumulate_windows(Walk(8))
    accumulator.reset_segment(LOWER_BODY.thighs[0])
    factor = accumulator.compute_factor(create_prior(IS_SHANK), IS_THIGH)
    assert np.flatnonzero(np.isfinite(factor.direction[:, 0])) == LOWER_BODY.shanks[1:]


def test_shank_is_unmeasured_only_without_either_bone():
    has_bone = np.arange(LOWER_BODY.segment_count) == LOWER_BODY.thighs[0]
    assert np.flatnonzero(find_unmeasured_shanks(LOWER_BODY, has_bone)) == LOWER_BODY.shanks[1:]
