"""The motion for the page's player: decimated to a display rate, quantized and compressed."""

import base64
import zlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.kinematics.segment_state import SegmentState
from imu_skeleton_tracking.numerics.array_types import Flags, Floats, Ints
from imu_skeleton_tracking.numerics.mapped_array import CHUNK_LENGTH


class DisplayRateOptions(NamedTuple):
    """Long recordings are displayed at a lower rate, which keeps the page small."""

    max_rate_hz: float = 100.0
    min_rate_hz: float = 20.0
    target_frame_count: int = 100_000


DISPLAY_RATE = DisplayRateOptions()
_QUANTIZATION_STEPS = {
    "time": 0.001,  # s
    "angles": 0.1,  # degrees
    "angleStds": 0.1,  # degrees
    "wxyz": 0.001,
    "position": 0.001,  # m
}
_NAN_CODE = -(2**30)


def encode_channels(values: Floats, step: float) -> dict[str, Any]:
    """Encode (T, ...) as multiples of `step`, for `decodeChannels` in assets/data.js.

    Delta coding, zigzag coding and a byte shuffle leave runs of zeros, which deflate compresses.
    """
    channels = values.reshape(len(values), int(np.prod(values.shape[1:]))).T / step
    codes = np.where(np.abs(channels) < -_NAN_CODE, np.rint(channels), _NAN_CODE).astype("<i4")
    deltas = np.diff(codes, axis=1, prepend=np.zeros((len(codes), 1), "<i4"))
    zigzag = ((deltas << 1) ^ (deltas >> 31)).ravel()
    byte_planes = zigzag.view(np.uint8).reshape(-1, 4).T
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    compressed = compressor.compress(byte_planes.tobytes()) + compressor.flush()
    text = base64.b64encode(compressed).decode()
    return {"channelCount": len(codes), "step": step, "nanCode": _NAN_CODE, "base64": text}


@dataclass(frozen=True)
class DisplaySeries:
    """The page's data from one pass over a motion."""

    time_s: Floats  # (T,) of the selected rows
    angles_rad: np.ndarray  # (T, A) in single precision
    mean_angle_std_rad: Floats  # (A,) over the rows that have it, or NaN
    valid_fractions: Floats  # (S,) of the rows that have each segment
    state_counts: Ints  # (len(SegmentState), S) of the rows
    is_active: Flags  # (S,) whether each segment is not ABSENT
    has_positions: bool  # whether any segment has a position in any row
    encoded: dict[str, Any]  # decimated, with times relative to the first row


def create_display_series(motion: Motion, is_selected: Flags) -> DisplaySeries:
    """`is_selected` (T,) must select rows whose times increase."""
    time_s = motion.time_s[is_selected]
    factor = _compute_decimation_factor(time_s)
    angles_rad = np.empty((len(time_s), len(motion.model.angle_names)), np.float32)
    valid_counts, input_row, output_row = np.zeros(motion.model.segment_count), 0, 0
    state_counts, decimated = np.zeros((len(SegmentState), len(valid_counts)), np.int64), []
    std_sums_rad, std_counts = np.zeros((2, angles_rad.shape[1]))
    for chunk in motion.pieces(factor * max(CHUNK_LENGTH // factor, 1)):
        rows = is_selected[input_row : input_row + len(chunk)]
        chunk_rad, wxyz = chunk.angles_rad[rows], chunk.wxyz[rows]
        angles_rad[output_row : output_row + len(chunk_rad)] = chunk_rad
        valid_counts += np.isfinite(wxyz[:, :, 0]).sum(axis=0)
        states, stds_rad = chunk.state[rows], chunk.angle_std_rad[rows]
        std_sums_rad += np.nansum(stds_rad, axis=0)
        std_counts += np.isfinite(stds_rad).sum(axis=0)
        state_counts += [(states == state).sum(axis=0) for state in SegmentState]
        input_row, output_row = input_row + len(chunk), output_row + len(chunk_rad)
        degrees = np.degrees(chunk_rad), np.degrees(stds_rad)
        arrays = chunk.time_s[rows] - time_s[0], *degrees, wxyz, chunk.position_m[rows]
        decimated.append([_decimate_rows(values, factor) for values in arrays])
    has_positions = any(np.isfinite(position_m).any() for *_, position_m in decimated)
    encoded = {
        name: encode_channels(np.concatenate(chunks), step)
        for (name, step), *chunks in zip(_QUANTIZATION_STEPS.items(), *decimated, strict=True)
    }
    return DisplaySeries(
        time_s=time_s,
        angles_rad=angles_rad,
        mean_angle_std_rad=std_sums_rad / np.where(std_counts, std_counts, np.nan),
        valid_fractions=valid_counts / len(time_s),
        state_counts=state_counts,
        is_active=motion.is_active,
        has_positions=has_positions,
        encoded=encoded,
    )


def _compute_decimation_factor(time_s: Floats) -> int:
    rate_hz = DISPLAY_RATE.target_frame_count / max(time_s[-1] - time_s[0], 1.0)
    rate_hz = np.clip(rate_hz, DISPLAY_RATE.min_rate_hz, DISPLAY_RATE.max_rate_hz)
    return max(1, round(1 / rate_hz / np.median(np.diff(time_s)))) if len(time_s) > 1 else 1


def _decimate_rows(values: Floats, factor: int) -> Floats:
    """A value becomes NaN if it is withheld in any of the `factor` rows that it represents."""
    is_withheld = np.logical_or.reduceat(np.isnan(values), np.arange(0, len(values), factor))
    return np.where(is_withheld, np.nan, values[::factor])
