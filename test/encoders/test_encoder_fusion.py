"""The fusion alone, on the poses of a hinged walk with injected errors."""

import functools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from imu_skeleton_tracking import ANGLE_NAMES, SEGMENTS, Motion, Parameters, SegmentState
from imu_skeleton_tracking.encoders.fusion import EncoderFusion
from imu_skeleton_tracking.model.angles import compute_joint_angles, compute_joint_rotations
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics import so3_batch

TIME_S = np.arange(0, 16, 0.01)
HIP, KNEE, ANKLE = map(ANGLE_NAMES.index, ("hip_flexion_r", "knee_angle_r", "ankle_angle_r"))
THIGH, SHANK = SEGMENTS.index("thigh_r"), SEGMENTS.index("shank_r")
IMU_ERROR_DEG = 1.2 + 0.8 * np.sin(0.5 * TIME_S)
FAULT_S = 8.2
BONE_M = np.array([0.0, 0.0, -0.4])


def compute_true_deg(angle, time_s):
    """2 s of rest, and then strides of 1.6 s."""
    phase = 2 * np.pi * np.maximum(time_s - 2, 0) / 1.6
    return {HIP: 15, KNEE: 25, ANKLE: 10}[angle] * (1 - np.cos(phase)) + 5


def create_slip_deg(start_s, size_deg=8.0):
    return size_deg * np.clip((TIME_S - start_s) / 0.3, 0, 1)


def create_motion(errors_deg, std_deg):
    motion = Motion.create_unknown(LOWER_BODY, TIME_S)
    angles_deg = np.zeros(motion.angles_rad.shape)
    for angle in (HIP, KNEE, ANKLE):
        angles_deg[:, angle] = compute_true_deg(angle, TIME_S)
    for angle, error_deg in errors_deg.items():
        angles_deg[:, angle] += error_deg
    motion.angles_rad[:], motion.angle_std_rad[:] = np.radians(angles_deg), np.radians(std_deg)
    motion.angle_rates_rad_s[:] = np.gradient(motion.angles_rad, TIME_S, axis=0)
    motion.state[:], motion.pelvis_twist[:] = SegmentState.CALIBRATED, 0
    motion.wxyz[:, 0], motion.position_m[:, 0] = so3_batch.IDENTITY_WXYZ, 0
    motion.in_parent[:, 0] = (0, 0, 0, 0, 0, 0, 1)
    matrices = compute_joint_rotations(LOWER_BODY, motion.angles_rad)
    xyzw = Rotation.from_matrix(matrices.reshape(-1, 3, 3)).as_quat()
    relative = np.roll(xyzw, 1, axis=1).reshape(len(TIME_S), -1, 4)
    relative *= np.sign(relative[..., :1])
    for (parent, child), wxyz in zip(
        LOWER_BODY.joint_segments, relative.swapaxes(0, 1), strict=True
    ):
        motion.wxyz[:, child] = so3_batch.multiply(motion.wxyz[:, parent], wxyz)
        offset_m = so3_batch.rotate(motion.wxyz[:, parent], BONE_M)
        motion.position_m[:, child] = motion.position_m[:, parent] + offset_m
        motion.in_parent[:, child, :3] = BONE_M
        motion.in_parent[:, child, 3:] = np.roll(wxyz, -1, axis=1)
    return motion


def run_fusion(
    errors_deg=None,
    distort=lambda time_s, rad: rad,
    angles=(KNEE,),
    is_fixed=True,
    rate_hz=100,
    delay_s=0.0,
    **parameters,
):
    """Return the fusion, the motion, and the knee's error. `distort` acts on the knee's encoder."""
    motion = create_motion({KNEE: IMU_ERROR_DEG} | (errors_deg or {}), 1.5 if is_fixed else 4.5)
    fusion, stamps_s = EncoderFusion(Parameters(**parameters)), np.arange(0.003, 16, 1 / rate_hz)
    fusion.set_mountings(np.ones(7, int), np.full(7, is_fixed))
    for angle in angles:
        rad = np.radians(compute_true_deg(angle, stamps_s - delay_s).round(1))
        for time_s, value in zip(
            stamps_s, distort(stamps_s, rad) if angle == KNEE else rad, strict=True
        ):
            fusion.add_positions(time_s, {f"{ANGLE_NAMES[angle]}_encoder": value})
    fusion.update_poses(TIME_S, motion.poses)
    return fusion, motion, np.degrees(motion.angles_rad[:, KNEE]) - compute_true_deg(KNEE, TIME_S)


def get_knee_status(fusion):
    return next(item for item in fusion.get_statuses() if item.name == "knee_angle_r_encoder")


def list_withheld_segments(motion):
    return [name for name, wxyz in zip(SEGMENTS, motion.wxyz[-1], strict=True) if np.isnan(wxyz[0])]


@pytest.mark.parametrize(("rate_hz", "delay_s"), [(20, 0.04), (100, 0.0), (1000, -0.02)])
def test_encoder_corrects_angle_at_any_rate_and_delay(rate_hz, delay_s):
    fusion, motion, error_deg = run_fusion(rate_hz=rate_hz, delay_s=delay_s)
    assert np.isfinite(error_deg).all() and np.abs(error_deg[TIME_S > 5]).max() < 0.6
    assert np.degrees(motion.angle_std_rad[-1, KNEE]) < 1.1
    status = get_knee_status(fusion)
    assert status.state == "used" and status.lag_s == pytest.approx(delay_s, abs=0.004)
    assert not fusion.describe_events()


def test_encoder_is_not_used_before_joint_moves():
    np.testing.assert_allclose(run_fusion()[2][TIME_S < 2], IMU_ERROR_DEG[TIME_S < 2])


def test_held_positions_of_slow_encoder_are_not_compared():
    _, _, error_deg = run_fusion(distort=lambda _, rad: rad[::8].repeat(8))
    assert np.abs(error_deg[TIME_S > 5]).max() < 0.6


def test_corrected_poses_match_angles_and_keep_other_angles():
    _, motion, _ = run_fusion()
    angles_rad = compute_joint_angles(LOWER_BODY, so3_batch.to_matrix(motion.wxyz))
    np.testing.assert_allclose(angles_rad, motion.angles_rad, atol=1e-9)
    expected = create_motion(
        {KNEE: np.degrees(angles_rad[:, KNEE]) - compute_true_deg(KNEE, TIME_S)}, 1
    )
    np.testing.assert_allclose(motion.position_m, expected.position_m, atol=1e-9)
    np.testing.assert_allclose(motion.in_parent, expected.in_parent, atol=1e-9)


def test_encoder_corrects_error_of_estimated_mountings():
    error_deg = run_fusion({KNEE: IMU_ERROR_DEG + 4}, is_fixed=False)[2]
    assert np.abs(error_deg[TIME_S > 5]).max() < 1


@pytest.mark.parametrize(
    "options",
    [
        {"distort": lambda _, rad: rad - np.radians(2.8)},
        {"distort": lambda _, rad: 0.8 * rad, "is_fixed": False},
        {"distort": lambda _, rad: rad + np.radians(8), "angle_zero": "standing"},
    ],
    ids=["zero", "misaligned hinge", "standing zero"],
)
def test_misaligned_encoder_loses_weight(options):
    assert np.abs(run_fusion(**options)[2][TIME_S > 5]).max() < 2.3


def test_lost_encoder_leaves_imu_angle_without_step():
    fusion, motion, error_deg = run_fusion(
        distort=lambda t, rad: np.where(t > FAULT_S, np.nan, rad)
    )
    assert np.abs(np.diff(error_deg[TIME_S > 5])).max() < 0.15
    assert error_deg[-1] == pytest.approx(IMU_ERROR_DEG[-1], abs=1e-3)
    assert np.degrees(motion.angle_std_rad[-1, KNEE]) == pytest.approx(1.5)
    assert get_knee_status(fusion).state == "silent"


def hold_position(time_s, rad, start_s):
    return np.where(time_s > start_s, rad[time_s.searchsorted(start_s)], rad)


@pytest.mark.parametrize("is_fixed", [True, False])
@pytest.mark.parametrize(
    ("distort", "cause"),
    [
        (lambda _, rad: -rad, "sign"),
        (lambda _, rad: np.radians(60) - rad, "Reverse its sign"),
        (lambda _, rad: np.degrees(rad), "in rad"),
        (lambda _, rad: 2 * rad, "times as far"),
        (functools.partial(hold_position, start_s=0), "stuck"),
        (functools.partial(hold_position, start_s=FAULT_S - 0.1), "stuck"),
        (lambda time_s, rad: rad + 0.3 * (time_s > FAULT_S), "jumped"),
    ],
)
def test_faulty_encoder_is_named_and_gives_no_wrong_angle(distort, cause, is_fixed):
    fusion, _, error_deg = run_fusion(distort=distort, is_fixed=is_fixed)
    assert np.nanmax(np.abs(error_deg)) < 2.1
    assert np.isfinite(error_deg[TIME_S > 12]).all()
    status = get_knee_status(fusion)
    assert status.state == "faulty" and cause in status.cause
    assert cause in fusion.describe_events()[-1] and not fusion.take_slips()


def test_encoder_returns_after_glitch():
    fusion, _, error_deg = run_fusion(distort=lambda t, rad: rad + (np.abs(t - FAULT_S) < 0.02))
    assert np.isfinite(error_deg).all() and get_knee_status(fusion).state == "used"


@pytest.mark.parametrize("start_s", [1.0, FAULT_S], ids=["rest", "walking"])
@pytest.mark.parametrize(("axis", "size_deg"), [(0, 8), (0, -8), (0, 45), (1, 8), (2, -8)])
def test_slip_withholds_both_segments(start_s, axis, size_deg):
    fusion, motion, error_deg = run_fusion({KNEE + axis: create_slip_deg(start_s, size_deg)})
    assert np.isfinite(error_deg[start_s > TIME_S]).all()
    assert np.isnan(motion.angles_rad[start_s + 0.3 < TIME_S][:, [HIP, KNEE, ANKLE]]).all()
    assert list_withheld_segments(motion) == ["thigh_r", "shank_r"]
    assert (motion.state[-1, [THIGH, SHANK]] == SegmentState.SLIPPING).all()
    assert np.isnan(motion.in_parent[-1, 1:4]).all() and np.isnan(motion.position_m[-1, 1:4]).all()
    assert np.isfinite(motion.angles_rad[:, 9:]).all() and not fusion.take_slips()


@pytest.mark.parametrize(
    "errors_deg", [np.full_like(TIME_S, 9), 0.7 * TIME_S], ids=["from the start", "creep"]
)
def test_offset_beyond_deviations_is_withheld(errors_deg):
    error_deg = run_fusion({KNEE: errors_deg})[2]
    assert np.nanmax(np.abs(error_deg[5:]), initial=0) < 7 and np.isnan(error_deg[-1])


def test_slip_stays_withheld_when_encoder_is_lost():
    slip = {KNEE: create_slip_deg(FAULT_S)}
    assert np.isnan(run_fusion(slip, lambda t, rad: np.where(t > 10, np.nan, rad))[2][-1])


def test_joint_returns_when_sensor_is_put_back():
    error_deg = run_fusion({KNEE: create_slip_deg(6) - create_slip_deg(10)})[2]
    assert np.isnan(error_deg[900]) and np.isfinite(error_deg[TIME_S > 11.5]).all()


def test_slip_of_estimated_mountings_requests_recalibration():
    (slip,) = run_fusion({KNEE: create_slip_deg(FAULT_S)}, is_fixed=False)[0].take_slips()
    assert slip.segments == [THIGH, SHANK] and FAULT_S < slip.onset_s < FAULT_S + 0.6


@pytest.mark.parametrize(
    ("slipped_angles", "encoder_angles", "expected"),
    [((HIP, KNEE), (HIP, KNEE), ["thigh_r"]), ((KNEE, ANKLE), (HIP, KNEE), ["shank_r"])],
)
def test_other_encoder_names_slipped_sensor(slipped_angles, encoder_angles, expected):
    errors_deg = dict.fromkeys(slipped_angles, create_slip_deg(FAULT_S))
    assert list_withheld_segments(run_fusion(errors_deg, angles=encoder_angles)[1]) == expected


def test_other_encoders_name_slipped_encoder():
    def add_offset(time_s, rad):
        return rad + np.radians(np.interp(time_s, TIME_S, create_slip_deg(FAULT_S)))

    fusion, motion, _ = run_fusion(distort=add_offset, angles=(HIP, KNEE, ANKLE))
    assert not list_withheld_segments(motion) and "zero is off" in get_knee_status(fusion).cause


def test_offset_that_survives_recalibration_is_the_encoders():
    fusion, motion = EncoderFusion(Parameters()), create_motion({}, 4.5)
    for time_s, angle_deg in zip(TIME_S, compute_true_deg(KNEE, TIME_S), strict=True):
        fusion.add_positions(time_s, {"knee_angle_r": np.radians(angle_deg + 25)})
    for epoch, rows in enumerate((slice(0, 800), slice(800, None))):
        fusion.set_mountings(np.full(7, epoch), np.zeros(7, bool))
        fusion.update_poses(TIME_S[rows], motion.poses[rows])
        assert len(fusion.take_slips()) == 1 - epoch
    assert "zero is off by 25°" in get_knee_status(fusion).cause and motion.calibrated[-1]


@pytest.mark.parametrize("size_deg", [8, -8])
@pytest.mark.parametrize("start_s", [2.0, 2.3, 2.6])
def test_slip_in_first_motion_is_not_learned_as_noise(start_s, size_deg):
    error_deg = run_fusion({KNEE: create_slip_deg(start_s, size_deg)})[2]
    assert np.isnan(error_deg[start_s + 0.9 < TIME_S]).all()


def test_new_epoch_of_one_disputed_sensor_recalibrates_the_other():
    fusion = run_fusion({KNEE: create_slip_deg(15)}, is_fixed=False)[0]
    assert not fusion.take_slips()
    fusion.set_mountings(1 + (np.arange(7) == SHANK), np.zeros(7, bool))
    assert [slip.segments for slip in fusion.take_slips()] == [[THIGH]]
