import numpy as np
import pytest

from imu_skeleton_tracking.model.angles import compute_joint_angles, compute_joint_rotations
from imu_skeleton_tracking.model.lower_body import ANGLE_NAMES, LOWER_BODY, SEGMENTS
from imu_skeleton_tracking.numerics import so3_batch


def test_angles_and_rotations_are_inverse():
    angles = np.random.default_rng(1).uniform(-1.2, 1.2, (20, 18))
    R = np.tile(np.eye(3), (20, 7, 1, 1))
    for parent, child, relative in zip(
        LOWER_BODY.parents,
        LOWER_BODY.children,
        compute_joint_rotations(LOWER_BODY, angles).swapaxes(0, 1),
        strict=True,
    ):
        R[:, child] = R[:, parent] @ relative
    np.testing.assert_allclose(compute_joint_angles(LOWER_BODY, R), angles, atol=1e-9)


@pytest.mark.parametrize(
    ("segment", "axis", "towards", "angle"),
    [
        ("thigh_r", (0, 0, -1), (1, 0, 0), "hip_flexion_r"),  # the knee goes forward
        ("thigh_l", (0, 0, -1), (0, -1, 0), "hip_adduction_l"),  # towards the other leg
        ("thigh_r", (1, 0, 0), (0, 1, 0), "hip_rotation_r"),  # the kneecap turns inward
        ("shank_l", (0, 0, -1), (-1, 0, 0), "knee_angle_l"),  # the ankle goes back
        ("foot_r", (1, 0, 0), (0, 0, 1), "ankle_angle_r"),  # the toes go up
        ("foot_r", (0, 0, -1), (0, 1, 0), "ankle_inversion_r"),  # the sole faces inward
        ("foot_l", (1, 0, 0), (0, -1, 0), "ankle_rotation_l"),  # the toes go inward
    ],
)
def test_clinical_signs(segment, axis, towards, angle):
    R = np.tile(np.eye(3), (7, 1, 1))
    R[SEGMENTS.index(segment)] = so3_batch.to_matrix(so3_batch.exp(0.3 * np.cross(axis, towards)))
    assert compute_joint_angles(LOWER_BODY, R)[ANGLE_NAMES.index(angle)] == pytest.approx(0.3)
