"""The modified Bryson-Frazier smoother, which inverts and multiplies no matrix.

The forward pass logs the filter's rows and gains. One adjoint vector then runs back along that
log, and the covariance at each step turns it into a correction.
"""

import numpy as np

from imu_skeleton_tracking.estimation.chain_state import UNTRACKED
from imu_skeleton_tracking.estimation.filter_state import FilterState
from imu_skeleton_tracking.estimation.layout import (
    ACCELEROMETER_BIAS,
    GYROSCOPE_BIAS,
    ORIENTATION,
    POSITION,
    ROW,
    VELOCITY,
    compute_padded_size,
    compute_row_capacity,
)
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Floats, Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.records import create_record_dtype
from imu_skeleton_tracking.numerics.so3 import (
    Vec,
    add,
    as_mat,
    as_quat,
    as_vec,
    cross,
    exp,
    matvec_transposed,
    multiply,
    scale,
    store,
    store_mat,
)

_SMOOTHED = (POSITION, ORIENTATION)


class Smoother:
    """Smooths blocks of `block_length` corrections, each with `lookahead_length` more."""

    def __init__(self, model: KinematicModel, block_length: int, lookahead_length: int) -> None:
        count, size = model.segment_count, compute_padded_size(model)
        step = create_record_dtype(
            ("frame", "i8"),
            ("dt_s", "f8"),
            ("first_row", "i8"),  # in the row log
            ("row_count", "i8"),
            ("size", "i8"),  # of the state in use
            ("is_tracked", "i8", (count,)),
            ("offsets", "i8", (count,)),
            ("R", "f8", (count, 3, 3)),
            ("specific_force_m_s2", "f8", (count, 3)),
            ("filter_correction", "f8", (count, 2, 3)),
            ("smoother_correction", "f8", (count, 2, 3)),  # applies after the filter's
            ("covariance", "f4", (count, 2, 3, size)),
        )
        self._block_length = block_length
        self.step_capacity = block_length + lookahead_length + 1
        self._forward_log = np.zeros(self.step_capacity, step)
        # A step uses about a quarter of its row capacity. Packed, the rest is never paged in.
        row_capacity = self.step_capacity * compute_row_capacity(model)
        self._row_log = np.zeros(row_capacity, ROW), np.zeros((row_capacity, size), np.float32)

    def smooth_block(self, state: FilterState, frames: np.ndarray) -> int:
        """Filter and smooth frame records whose first is filtered already. Returns their number.

        `state` is left after the last of those. The next record is smoothed too, for continuity.
        """
        steps, is_corrected = self._forward_log, frames["is_corrected"]
        _log_step(state.records, steps, *self._row_log, 0, 0)
        index, step_count, block_end, checkpoint = 1, 1, len(frames), None
        while index < len(frames) and step_count < len(steps):
            index = state.filter_frames(frames, index, len(frames), until_correction=True)
            if is_corrected[index - 1]:
                _log_step(state.records, steps, *self._row_log, step_count, index - 1)
                step_count += 1
                if step_count == self._block_length:
                    block_end, checkpoint = index, state.copy()
        if checkpoint is not None:
            state.restore(checkpoint)
        stop = min(block_end + 1, len(frames))
        _run_backward_pass(steps[:step_count], *self._row_log, frames, stop)
        return block_end


@kernel
def _log_step(
    states: np.ndarray,
    steps: np.ndarray,
    rows: np.ndarray,
    gains: np.ndarray,
    index: int,
    frame: int,
) -> None:
    """Log the filter after a correction. Step 0 holds only the initial covariance."""
    state, step = states[0], steps[index]
    step.frame, step.dt_s, step.size = frame, state.last_interval_s, state.size
    step.first_row = steps[index - 1].first_row + steps[index - 1].row_count if index else 0
    step.row_count = state.row_count if index else 0
    for imu in range(len(state.imus)):
        step.is_tracked[imu] = state.imus[imu].group != UNTRACKED
        step.offsets[imu] = state.imus[imu].offset
        store_mat(step.R[imu], as_mat(state.intervals[imu].R))
        store(step.specific_force_m_s2[imu], as_vec(state.intervals[imu].specific_force_m_s2))
        for part in range(2):
            offset = state.imus[imu].offset + _SMOOTHED[part]
            correction = scale(as_vec(state.correction[offset:]), step.is_tracked[imu])
            store(step.filter_correction[imu, part], correction)
            for axis in range(3):
                source = state.covariance[offset + axis, : state.size]
                _copy_as_float32(source, step.covariance[imu, part, axis])
    for row in range(step.row_count):
        rows[step.first_row + row] = state.rows[row]
        _copy_as_float32(state.gains[row, : state.size], gains[step.first_row + row])


@kernel
def _copy_as_float32(source: Floats, target: np.ndarray) -> None:
    for column in range(len(source)):
        target[column] = source[column]


@kernel
def _dot_row(row: np.ndarray, adjoint: Floats) -> float:
    total = 0.0
    for column in range(len(adjoint)):
        total += row[column] * adjoint[column]
    return total


@kernel
def _add_at(adjoint: Floats, offset: int, value: Vec) -> None:
    store(adjoint[offset:], add(as_vec(adjoint[offset:]), value))


@kernel
def apply_transposed_transition(
    adjoint: Floats, offset: int, R: Floats, specific_force_m_s2: Floats, dt_s: float
) -> None:
    """Multiply by the transpose of one IMU's block of the transition matrix, in place."""
    velocity = scale(as_vec(adjoint[offset + VELOCITY :]), dt_s)
    orientation = scale(as_vec(adjoint[offset + ORIENTATION :]), dt_s)
    for bias, source in ((GYROSCOPE_BIAS, orientation), (ACCELEROMETER_BIAS, velocity)):
        _add_at(adjoint, offset + bias, scale(matvec_transposed(as_mat(R), source), -1.0))
    _add_at(adjoint, offset + ORIENTATION, cross(as_vec(specific_force_m_s2), velocity))
    _add_at(adjoint, offset + VELOCITY, scale(as_vec(adjoint[offset + POSITION :]), dt_s))


@kernel
def _propagate_adjoint(step: Record, rows: np.ndarray, gains: np.ndarray, adjoint: Floats) -> None:
    for imu in range(len(step.offsets)):
        for part in range(2):
            for axis in range(3):
                correction = _dot_row(step.covariance[imu, part, axis], adjoint)
                step.smoother_correction[imu, part, axis] = correction
    for index in range(step.first_row + step.row_count - 1, step.first_row - 1, -1):
        row = rows[index]
        factor = row.normalized_innovation - _dot_row(gains[index], adjoint)
        factor *= row.inverse_std
        for block in range(row.block_count):
            _add_at(adjoint, row.block_offsets[block], scale(as_vec(row.blocks[block]), factor))
    for imu in range(len(step.offsets)):
        if step.is_tracked[imu]:
            force = step.specific_force_m_s2[imu]
            apply_transposed_transition(adjoint, step.offsets[imu], step.R[imu], force, step.dt_s)


@kernel
def _run_backward_pass(
    steps: np.ndarray, rows: np.ndarray, gains: np.ndarray, frames: np.ndarray, stop: int
) -> None:
    """Correct `frames[:stop]` by `steps`, which may extend beyond them."""
    adjoint, step_count = np.zeros(steps[0].size), len(steps)
    for index in range(step_count - 1, -1, -1):
        _propagate_adjoint(steps[index], rows, gains, adjoint)
    for index in range(step_count):
        has_next = index + 1 < step_count
        before, after = steps[index], steps[index + has_next]
        for frame in range(before.frame, min(after.frame, stop) if has_next else stop):
            weight = (frame - before.frame) / (after.frame - before.frame) if has_next else 0.0
            _correct_frame(frames[frame], before, after, weight)


@kernel
def _correct_frame(frame: Record, before: Record, after: Record, weight: float) -> None:
    """Interpolate from one step's correction to the next step's, taken before its update."""
    for imu in range(len(frame.group)):
        for part in range(2 if frame.group[imu] != UNTRACKED else 0):
            start = as_vec(before.smoother_correction[imu, part])
            end = as_vec(after.smoother_correction[imu, part])
            end = add(end, as_vec(after.filter_correction[imu, part]))
            correction = add(scale(start, 1 - weight), scale(end, weight))
            if _SMOOTHED[part] == POSITION:
                store(frame.position_m[imu], add(as_vec(frame.position_m[imu]), correction))
            else:
                store(frame.wxyz[imu], multiply(exp(correction), as_quat(frame.wxyz[imu])))
