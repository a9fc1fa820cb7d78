"""Small linear systems inside kernels, without allocation."""

from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import Mat, Vec, cross, dot, matvec, scale


@kernel
def solve_in_place(system: Floats) -> None:
    """Gauss-Jordan on `[A | B]` with A (N, N) positive definite. B becomes A⁻¹ B."""
    size, width = system.shape
    for pivot in range(size):
        for row in range(size):
            if row != pivot:
                factor = system[row, pivot] / system[pivot, pivot]
                for column in range(pivot, width):
                    system[row, column] -= factor * system[pivot, column]
    for row in range(size):
        for column in range(size, width):
            system[row, column] /= system[row, row]


@kernel
def solve_symmetric(A: Mat, b: Vec) -> Vec:
    """Return A⁻¹ b for a regular symmetric 3 × 3 matrix, by Cramer's rule."""
    cofactors = cross(A[1], A[2]), cross(A[2], A[0]), cross(A[0], A[1])
    return scale(matvec(cofactors, b), 1 / dot(A[0], cofactors[0]))
