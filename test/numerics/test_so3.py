import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from imu_skeleton_tracking.numerics import so3, so3_batch


def create_rotation_vectors():
    """Return random rotations, and some near 0° and 180°."""
    axes = so3_batch.normalize(np.random.default_rng(0).normal(size=(40, 3)))
    return axes * np.r_[0, 1e-12, 1e-6, np.pi - 1e-6, np.linspace(0.01, 3.1, 36)][:, None]


def test_batched_rotations_agree_with_scipy():
    vectors = create_rotation_vectors()
    expected, wxyz = Rotation.from_rotvec(vectors), so3_batch.exp(vectors)
    np.testing.assert_allclose(so3_batch.to_matrix(wxyz), expected.as_matrix(), atol=1e-12)
    np.testing.assert_allclose(
        so3_batch.log(so3_batch.to_wxyz(expected.as_matrix())), vectors, atol=1e-9
    )
    product = so3_batch.to_matrix(so3_batch.multiply(wxyz, wxyz[::-1]))
    np.testing.assert_allclose(product, (expected * expected[::-1]).as_matrix(), atol=1e-12)


def test_compiled_rotations_agree_with_batched():
    for vector in create_rotation_vectors():
        q = so3.exp(tuple(vector))
        np.testing.assert_allclose(
            so3.to_matrix(q), so3_batch.to_matrix(so3_batch.exp(vector)), atol=1e-12
        )
        np.testing.assert_allclose(so3.log(q), vector, atol=1e-9)


@pytest.mark.parametrize("up", [(0.0, 0.0, 2.0), (0.0, 0.0, -9.81), (1.0, -2.0, 0.5)])
def test_align_with_up_rotates_any_direction_onto_z(up):
    aligned = so3.rotate(so3.align_with_up(up), up)
    np.testing.assert_allclose(aligned, [0, 0, np.linalg.norm(up)], atol=1e-9)
