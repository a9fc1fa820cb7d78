"""Single vectors, matrices and quaternions as tuples, which a kernel keeps in registers.

Read one from an array with `as_vec`, `as_mat` or `as_quat`, and write it with `store`.
"""

import math

from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.jit import kernel

Vec = tuple[float, float, float]
Mat = tuple[Vec, Vec, Vec]  # rows
Quat = tuple[float, float, float, float]  # wxyz

ZERO = (0.0, 0.0, 0.0)
FORWARD, LEFT, UP = AXES = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)


@kernel
def as_vec(array: Floats) -> Vec:
    return array[0], array[1], array[2]


@kernel
def as_quat(array: Floats) -> Quat:
    return array[0], array[1], array[2], array[3]


@kernel
def as_mat(array: Floats) -> Mat:
    return as_vec(array[0]), as_vec(array[1]), as_vec(array[2])


@kernel
def store(array: Floats, values: tuple[float, ...]) -> None:
    for index in range(len(values)):
        array[index] = values[index]


@kernel
def store_mat(array: Floats, m: Mat) -> None:
    for row in range(3):
        store(array[row], m[row])


@kernel
def add(a: Vec, b: Vec) -> Vec:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@kernel
def sub(a: Vec, b: Vec) -> Vec:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@kernel
def scale(a: Vec, factor: float) -> Vec:
    return a[0] * factor, a[1] * factor, a[2] * factor


@kernel
def dot(a: Vec, b: Vec) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def cross(a: Vec, b: Vec) -> Vec:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def norm(a: Vec) -> float:
    return math.sqrt(dot(a, a))


@kernel
def matvec(m: Mat, v: Vec) -> Vec:
    """`m @ v`."""
    return dot(m[0], v), dot(m[1], v), dot(m[2], v)


@kernel
def matvec_transposed(m: Mat, v: Vec) -> Vec:
    """`m.T @ v`."""
    return add(add(scale(m[0], v[0]), scale(m[1], v[1])), scale(m[2], v[2]))


@kernel
def multiply(p: Quat, q: Quat) -> Quat:
    return (
        p[0] * q[0] - p[1] * q[1] - p[2] * q[2] - p[3] * q[3],
        p[0] * q[1] + p[1] * q[0] + p[2] * q[3] - p[3] * q[2],
        p[0] * q[2] - p[1] * q[3] + p[2] * q[0] + p[3] * q[1],
        p[0] * q[3] + p[1] * q[2] - p[2] * q[1] + p[3] * q[0],
    )


@kernel
def inverse(q: Quat) -> Quat:
    return q[0], -q[1], -q[2], -q[3]


@kernel
def normalize(q: Quat) -> Quat:
    factor = 1.0 / math.sqrt(q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3])
    return q[0] * factor, q[1] * factor, q[2] * factor, q[3] * factor


@kernel
def exp(rotation_vector: Vec) -> Quat:
    angle = norm(rotation_vector)
    factor = math.sin(angle / 2) / angle if angle > 1e-9 else 0.5
    x, y, z = scale(rotation_vector, factor)
    return math.cos(angle / 2), x, y, z


@kernel
def log(q: Quat) -> Vec:
    """The shorter of the two rotation vectors."""
    axis = q[1], q[2], q[3]
    sine = norm(axis)
    factor = 2 * math.atan2(sine, abs(q[0])) / sine if sine > 1e-9 else 2.0
    return scale(axis, math.copysign(factor, q[0]))


@kernel
def to_matrix(q: Quat) -> Mat:
    w, x, y, z = q
    return (
        (1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)),
        (2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)),
        (2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)),
    )


@kernel
def clip_norm(v: Vec, max_norm: float) -> Vec:
    return scale(v, max_norm / norm(v)) if norm(v) > max_norm else v


@kernel
def rotate(q: Quat, v: Vec) -> Vec:
    axis = q[1], q[2], q[3]
    twice = scale(cross(axis, v), 2.0)
    return add(add(v, scale(twice, q[0])), cross(axis, twice))


@kernel
def align_with_up(up: Vec) -> Quat:
    """The smallest rotation that turns `up` onto +Z."""
    w = norm(up) + up[2]
    if w < 1e-9:
        return 0.0, 1.0, 0.0, 0.0
    return normalize((w, up[1], -up[0], 0.0))


@kernel
def integrate_rate(q: Quat, before_rad_s: Vec, after_rad_s: Vec, dt_s: float) -> Quat:
    """Rotate `q` by a body rate that changes linearly: the trapezoid and its coning term."""
    mean = scale(add(before_rad_s, after_rad_s), dt_s / 2)
    coning = scale(cross(before_rad_s, after_rad_s), dt_s * dt_s / 12)
    return normalize(multiply(q, exp(add(mean, coning))))


@kernel
def from_yaw(angle_rad: float) -> Quat:
    return math.cos(angle_rad / 2), 0.0, 0.0, math.sin(angle_rad / 2)
