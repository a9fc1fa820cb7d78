"""The gait of a whole recording, from the events of the causal detector."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from imu_skeleton_tracking.gait.contact_intervals import ContactIntervals, find_contact_intervals
from imu_skeleton_tracking.gait.detector import detect_in_chunks
from imu_skeleton_tracking.gait.locomotion import LOCOMOTION, Locomotion
from imu_skeleton_tracking.gait.phases import CYCLE_START, FOOT_VALUES_SHAPE, SIDES, GaitPhases
from imu_skeleton_tracking.gait.strides import Strides, compute_leg_strides, compute_strides
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Codes, Floats, Ints
from imu_skeleton_tracking.numerics.mapped_array import allocate_array, release_pages
from imu_skeleton_tracking.numerics.monotonic import compute_monotonic_mask
from imu_skeleton_tracking.timing.frames import LOST_AFTER_S, CheckedFrames


@dataclass(frozen=True)
class Gait:
    model: KinematicModel
    frames: CheckedFrames
    spells: tuple[ContactIntervals, ContactIntervals]  # right, left
    strides: Strides  # from the feet or, if neither has a working sensor, `leg_strides`
    leg_strides: Strides  # from any leg sensors, with times only
    locomotion: Codes  # (T,) of Locomotion, for each of `frames`

    def phases(self, time_s: Floats, live: bool = False) -> GaitPhases:
        """Return the phases at any times: linear between heel strikes, or causal if `live`."""
        if live and len(self.frames.time_s):
            return self._sample_causal_phases(time_s)
        return self._interpolate_phases(time_s)

    def get_locomotion(self, time_s: Floats) -> Codes:
        frame = self._find_frames(time_s)
        locomotion = np.full(len(time_s), Locomotion.UNKNOWN, np.int8)
        locomotion[frame >= 0] = self.locomotion[frame[frame >= 0]]
        return locomotion

    def _find_frames(self, time_s: Floats) -> Ints:
        """Return the index of the latest frame, or -1 if that is older than LOST_AFTER_S."""
        frame = np.searchsorted(self.frames.time_s, time_s, side="right") - 1
        age_s = time_s - self.frames.time_s[frame] if len(self.frames.time_s) else np.inf
        return np.where(age_s < LOST_AFTER_S, frame, -1)

    def _interpolate_phases(self, time_s: Floats) -> GaitPhases:
        phases = GaitPhases(time_s, np.full((len(time_s), *FOOT_VALUES_SHAPE), np.nan))
        for foot, intervals in enumerate(self.spells):
            interval = intervals.find_indices(time_s)
            phases.contact[:, foot] = intervals.contact[interval]
            phases.heel_strike_s[:, foot] = intervals.heel_strike_s[interval]
            phases.toe_off_s[:, foot] = intervals.toe_off_s[interval]

            from_feet = _interpolate_cycles(self.strides, foot, time_s)
            from_legs = _interpolate_cycles(self.leg_strides, foot, time_s)
            needs_legs = np.isnan(from_feet[0]) & np.isnan(phases.contact[:, foot])
            phase, stride_time_s = np.where(needs_legs, from_legs, from_feet)
            phases.phase[:, foot], phases.stride_time_s[:, foot] = phase, stride_time_s
        phases.values[np.isnan(time_s)] = np.nan
        return phases

    def _sample_causal_phases(self, time_s: Floats) -> GaitPhases:
        """Apply a zero-order hold to the detector's output, for at most LOST_AFTER_S."""
        frame = self._find_frames(time_s)
        values = self._causal_values[frame]
        release_pages(self._causal_values)
        values[frame < 0] = np.nan
        return GaitPhases(time_s, values)

    @functools.cached_property
    def _causal_values(self) -> Floats:
        values = allocate_array(len(self.frames.time_s), np.dtype((float, FOOT_VALUES_SHAPE)))
        for rows, phases in detect_in_chunks(self.frames, self.model):
            values[rows] = phases.values
            release_pages(values)
        return values


def analyze_gait(frames: CheckedFrames, model: KinematicModel = LOWER_BODY) -> Gait:
    """`frames` must be in the segment order of `model`, and `frames.time_s` must increase."""
    locomotion = np.empty(len(frames.time_s), np.int8)
    # Per side, rows of the oscillator's heel strike and its stride time, in the frames that differ.
    cycle_starts = [[np.full((1, 2), np.nan)] for _ in SIDES]

    def iterate_detections() -> Iterator[GaitPhases]:
        for rows, gait in detect_in_chunks(frames, model):
            locomotion[rows] = gait.locomotion
            for foot, chunks in enumerate(cycle_starts):
                start_s = gait.values[:, foot, CYCLE_START]
                is_new = compute_monotonic_mask(np.append(chunks[-1][-1, 0], start_s))[1:]
                if is_new.any():
                    chunks.append(np.column_stack([start_s, gait.stride_time_s[:, foot]])[is_new])
            yield gait

    intervals = find_contact_intervals(iterate_detections())
    starts_s, periods_s = zip(*(np.concatenate(c)[1:].T for c in cycle_starts), strict=True)
    leg_strides = compute_leg_strides(starts_s, periods_s)
    has_feet = any((foot.contact == 0).any() for foot in intervals)
    gait = Gait(
        model,
        frames,
        intervals,
        compute_strides(*intervals) if has_feet else leg_strides,
        leg_strides,
        locomotion,
    )
    return replace(gait, strides=_exclude_stairs(gait))


def _exclude_stairs(gait: Gait) -> Strides:
    """Return the strides, with those that end on a stair not steady."""
    strides = gait.strides
    mode = gait.get_locomotion(
        strides.next_heel_strike_s + LOCOMOTION.landing_delay_s + LOST_AFTER_S
    )
    is_on_stairs = np.isin(mode, [Locomotion.STAIRS_UP, Locomotion.STAIRS_DOWN])
    return replace(strides, steady=strides.steady & ~is_on_stairs)


def _interpolate_cycles(strides: Strides, foot: int, time_s: Floats) -> Floats:
    """Return (2, T) one foot's phase and stride time; NaN outside its strides."""
    is_same_foot = strides.foot == foot
    start_s = np.append(-np.inf, strides.heel_strike_s[is_same_foot])
    stride = np.searchsorted(start_s, time_s, side="right") - 1
    duration_s = np.append(np.nan, strides.stride_time_s[is_same_foot])[stride]
    phase = (time_s - start_s[stride]) / duration_s
    return np.where(phase < 1, [phase, duration_s], np.nan)
