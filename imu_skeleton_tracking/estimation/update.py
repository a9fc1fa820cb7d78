"""The sequential Kalman update from sparse scalar rows, with Huber weights against outliers."""

import math

from imu_skeleton_tracking.estimation.layout import GAIN_BATCH_SIZE, VECTOR_WIDTH
from imu_skeleton_tracking.estimation.propagation import add_weighted_rows
from imu_skeleton_tracking.numerics.array_types import Floats, Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import Vec, as_vec, dot, store

HUBER_THRESHOLD = 2.5  # standard deviations of the innovation


@kernel
def add_row(state: Record, residual: float, variance: float) -> Record:
    if state.row_count >= len(state.rows):
        raise IndexError("row_count exceeds compute_row_capacity(model)")
    row = state.rows[state.row_count]
    state.row_count += 1
    row.residual, row.variance, row.block_count = residual, variance, 0
    return row


@kernel
def add_jacobian_block(row: Record, offset: int, jacobian: Vec) -> None:
    if row.block_count >= len(row.block_offsets):
        raise IndexError("block_count exceeds the capacity of a row")
    row.block_offsets[row.block_count] = offset
    store(row.blocks[row.block_count], jacobian)
    row.block_count += 1


@kernel
def apply_jacobian(row: Record, vector: Floats) -> float:
    """Return H x for one row."""
    total = 0.0
    for block in range(row.block_count):
        total += dot(as_vec(row.blocks[block]), as_vec(vector[row.block_offsets[block] :]))
    return total


@kernel
def apply_update(state: Record) -> None:
    """Take the rows one by one into `state.correction`, then all at once out of the covariance."""
    for column in range(len(state.correction)):
        state.correction[column] = 0.0
    size = state.size
    for index in range(state.row_count):
        row, gain = state.rows[index], state.gains[index]
        _compute_gain(state, index)
        innovation = row.residual - apply_jacobian(row, state.correction)
        variance = max(apply_jacobian(row, gain), 0.0) + row.variance
        variance *= max(abs(innovation) / math.sqrt(variance) / HUBER_THRESHOLD, 1.0)
        row.inverse_std = 1.0 / math.sqrt(variance)
        row.normalized_innovation = innovation * row.inverse_std
        for column in range(size):
            gain[column] *= row.inverse_std
            state.correction[column] += gain[column] * row.normalized_innovation
    _downdate_covariance(state)


@kernel
def _pad_width(size: int) -> int:
    return (size + VECTOR_WIDTH - 1) // VECTOR_WIDTH * VECTOR_WIDTH


@kernel
def _downdate_covariance(state: Record) -> None:
    """P -= GᵀG, most of the filter's time: two lines by four gains at once, on one triangle."""
    P, G = state.covariance, state.gains
    for index in range(state.row_count, state.row_count + GAIN_BATCH_SIZE - 1):
        for column in range(len(P)):
            G[index, column] = 0.0
    for line in range(0, state.size, 2):
        upper, lower, width = P[line], P[line + 1], _pad_width(line + 2)
        for k in range(0, state.row_count, GAIN_BATCH_SIZE):
            w, x, y, z = G[k], G[k + 1], G[k + 2], G[k + 3]
            a, b, c, d = w[line], x[line], y[line], z[line]
            e, f, g, h = w[line + 1], x[line + 1], y[line + 1], z[line + 1]
            for column in range(width):
                p, q, r, t = w[column], x[column], y[column], z[column]
                upper[column] -= a * p + b * q + c * r + d * t
                lower[column] -= e * p + f * q + g * r + h * t
    for line in range(state.size):
        for column in range(line):
            P[column, line] = P[line, column]


@kernel
def _subtract_gain_batch(
    target: Floats, gains: Floats, start: int, weights: Floats, size: int
) -> None:
    a, b, c, d = gains[start], gains[start + 1], gains[start + 2], gains[start + 3]
    w, x, y, z = weights[0], weights[1], weights[2], weights[3]
    for column in range(size):
        target[column] -= w * a[column] + x * b[column] + y * c[column] + z * d[column]


@kernel
def _compute_gain(state: Record, index: int) -> None:
    """Set `gains[index]` to P Hᵀ, for the P that the rows before it have left."""
    row, gain, weights = state.rows[index], state.gains[index], state.scratch
    width = _pad_width(state.size)
    for column in range(len(gain)):
        gain[column] = 0.0
    for block in range(row.block_count):
        jacobian = as_vec(row.blocks[block])
        add_weighted_rows(gain, state.covariance, row.block_offsets[block], jacobian, width)
    batched_count = index // GAIN_BATCH_SIZE * GAIN_BATCH_SIZE
    for start in range(0, batched_count, GAIN_BATCH_SIZE):
        for offset in range(GAIN_BATCH_SIZE):
            weights[offset] = apply_jacobian(row, state.gains[start + offset])
        _subtract_gain_batch(gain, state.gains, start, weights, width)
    for earlier in range(batched_count, index):
        earlier_gain = state.gains[earlier]
        weight = apply_jacobian(row, earlier_gain)
        for column in range(width):
            gain[column] -= weight * earlier_gain[column]
