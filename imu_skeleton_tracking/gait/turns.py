"""Turns, from the body's heading."""

from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.gait.motion_sampler import MotionSampler
from imu_skeleton_tracking.numerics.array_types import Floats


class TurnOptions(NamedTuple):
    rate_hz: float = 50.0
    smoothing_std_s: float = 0.25  # attenuates the pelvis's rotation in each stride to about 9°/s
    min_rate_deg_s: float = 12.0
    max_hesitation_s: float = 0.5  # between two parts of one turn
    min_angle_deg: float = 45.0
    edge_fraction: float = 0.05  # a turn starts and ends this far from the ends of its angle


TURNS = TurnOptions()


class BodyTurn(NamedTuple):
    start_s: float
    end_s: float
    angle_deg: float  # to the left
    peak_rate_deg_s: float  # of the smoothed heading; positive


def detect_turns(sampler: MotionSampler) -> list[BodyTurn]:
    if len(sampler.time_s) < 2:
        return []
    # The first frame of each bin: a regular grid would grow with a gap in time.
    _, indices = np.unique(np.floor(sampler.time_s * TURNS.rate_hz), return_index=True)
    time_s = sampler.time_s[indices]
    heading_rad = sampler.interpolate_heading_rad(time_s)
    time_s, heading_rad = time_s[np.isfinite(heading_rad)], heading_rad[np.isfinite(heading_rad)]
    gaps = np.flatnonzero(np.diff(time_s) > TURNS.smoothing_std_s) + 1
    return [
        turn
        for part_s, part_rad in zip(
            np.split(time_s, gaps), np.split(heading_rad, gaps), strict=True
        )
        if len(part_s) > 2
        for turn in _detect_in_interval(part_s, np.degrees(np.unwrap(part_rad)))
    ]


def _detect_in_interval(time_s: Floats, heading_deg: Floats) -> list[BodyTurn]:
    """`heading_deg` must be continuous."""
    from scipy.ndimage import gaussian_filter1d  # slow to import

    grid_s = np.arange(time_s[0], time_s[-1], 1 / TURNS.rate_hz)
    heading_deg = np.interp(grid_s, time_s, heading_deg)
    std = TURNS.smoothing_std_s * TURNS.rate_hz
    smooth_deg = gaussian_filter1d(heading_deg, std, mode="nearest")
    rate_deg_s = TURNS.rate_hz * gaussian_filter1d(heading_deg, std, order=1, mode="nearest")

    fast = np.flatnonzero(np.abs(rate_deg_s) > TURNS.min_rate_deg_s)
    is_boundary = np.diff(fast) > TURNS.max_hesitation_s * TURNS.rate_hz
    is_boundary |= np.diff(np.sign(rate_deg_s[fast])) != 0
    turns = []
    for run in np.split(fast, np.flatnonzero(is_boundary) + 1) if len(fast) else []:
        rows = slice(run[0], run[-1] + 1)
        angle_deg = smooth_deg[run[-1]] - smooth_deg[run[0]]
        if abs(angle_deg) >= TURNS.min_angle_deg:
            progress = np.maximum.accumulate((smooth_deg[rows] - smooth_deg[run[0]]) / angle_deg)
            edges = [TURNS.edge_fraction, 1 - TURNS.edge_fraction]
            start_s, end_s = np.interp(edges, progress, grid_s[rows])
            turns.append(BodyTurn(start_s, end_s, angle_deg, np.abs(rate_deg_s[rows]).max()))
    return turns
