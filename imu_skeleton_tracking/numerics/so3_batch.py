"""Rotations over any leading axes, in numpy.

Unlike scipy's, these pass NaN through, which marks what is withheld, and import in no time.
"""

import numpy as np

from imu_skeleton_tracking.numerics.array_types import Floats

IDENTITY_WXYZ = (1.0, 0.0, 0.0, 0.0)

_SKEW = np.zeros((3, 3, 3))
_SKEW[[0, 1, 2], [2, 0, 1], [1, 2, 0]], _SKEW[[0, 1, 2], [1, 2, 0], [2, 0, 1]] = 1, -1

# The Hamilton product as a bilinear form: (p q)[c] = p[a] q[b] _PRODUCT[a, b, c].
_PRODUCT = np.zeros((4, 4, 4))
_PRODUCT[0], _PRODUCT[:, 0] = np.eye(4), np.eye(4)
_PRODUCT[1:, 1:, 0], _PRODUCT[1:, 1:, 1:] = -np.eye(3), -_SKEW
_CONJUGATE = np.array([1.0, -1.0, -1.0, -1.0])
# A rotation matrix as a quadratic form of its quaternion, from q v q*.
_MATRIX = np.einsum("ajc,cbi,b->abij", _PRODUCT[:, 1:], _PRODUCT[:, :, 1:], _CONJUGATE)
_MATRIX = ((_MATRIX + _MATRIX.swapaxes(0, 1)) / 2).reshape(16, 9)


def _outer(p: Floats, q: Floats) -> Floats:
    outer = p[..., :, None] * q[..., None, :]
    return outer.reshape(*outer.shape[:-2], 16)


def normalize(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True)))


def skew(vectors: Floats) -> Floats:
    """(..., 3) to (..., 3, 3), so that `skew(a) @ b` is a × b."""
    return (vectors @ _SKEW.reshape(3, 9)).reshape(*vectors.shape, 3)


def multiply(p_wxyz: Floats, q_wxyz: Floats) -> Floats:
    return _outer(p_wxyz, q_wxyz) @ _PRODUCT.reshape(16, 4)


def inverse(wxyz: Floats) -> Floats:
    return wxyz * _CONJUGATE


def to_matrix(wxyz: Floats) -> Floats:
    """Unit quaternions (..., 4) to (..., 3, 3)."""
    return (_outer(wxyz, wxyz) @ _MATRIX).reshape(*wxyz.shape[:-1], 3, 3)


def to_wxyz(matrices: Floats) -> Floats:
    """(..., 3, 3) to unit quaternions (..., 4) with w ≥ 0."""
    batch = matrices.shape[:-2]
    # This is 4 q qᵀ. Its row with the largest diagonal is the best conditioned multiple of q.
    outer = (matrices.reshape(*batch, 9) @ _MATRIX.T).reshape(*batch, 4, 4) + np.eye(4)
    best = np.diagonal(outer, axis1=-2, axis2=-1).argmax(axis=-1)
    wxyz = normalize(np.take_along_axis(outer, best[..., None, None], axis=-2)[..., 0, :])
    return np.where(wxyz[..., :1] < 0, -wxyz, wxyz)


def exp(rotation_vectors: Floats) -> Floats:
    """(..., 3) to quaternions (..., 4)."""
    half = np.linalg.norm(rotation_vectors, axis=-1, keepdims=True) / 2
    return np.concatenate([np.cos(half), rotation_vectors * np.sinc(half / np.pi) / 2], axis=-1)


def log(wxyz: Floats) -> Floats:
    """Quaternions (..., 4) to the shorter rotation vectors (..., 3)."""
    w, axis = wxyz[..., :1], wxyz[..., 1:]
    half = np.arctan2(np.linalg.norm(axis, axis=-1, keepdims=True), np.abs(w))
    return np.asarray(axis * np.copysign(2, w) / np.sinc(half / np.pi))


def rotate(wxyz: Floats, vectors: Floats) -> Floats:
    return (to_matrix(wxyz) @ vectors[..., None])[..., 0]


def compute_angle_between(p_wxyz: Floats, q_wxyz: Floats) -> Floats:
    return np.asarray(2 * np.arccos(np.minimum(np.abs((p_wxyz * q_wxyz).sum(axis=-1)), 1.0)))


def from_axis_angle(axis: int, angles_rad: Floats | float) -> Floats:
    """Quaternions (..., 4) that rotate about X (0), Y (1) or Z (2)."""
    return exp(np.multiply.outer(angles_rad, np.eye(3)[axis]))


def compute_heading_between(p_wxyz: Floats, q_wxyz: Floats) -> Floats:
    """Return the rotation angle about Z that takes orientation q closest to p."""
    difference = multiply(p_wxyz, inverse(q_wxyz))
    return 2 * np.arctan2(difference[..., 3], difference[..., 0])
