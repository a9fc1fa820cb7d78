"""The IMU simulator: one sensor per segment of a generated or captured motion, and the truth."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline, make_interp_spline

from imu_skeleton_tracking.kinematics.motion import Motion, create_pose_dtype
from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.numerics.constants import GRAVITY_M_S2
from imu_skeleton_tracking.numerics.mapped_array import allocate_array, release_pages
from imu_skeleton_tracking.numerics.so3_batch import inverse, rotate, to_matrix
from imu_skeleton_tracking.simulation.captured_motion import CapturedMotion
from imu_skeleton_tracking.simulation.clip import Clip
from imu_skeleton_tracking.simulation.curves import QuaternionSpline
from imu_skeleton_tracking.simulation.generator import GeneratedMotion
from imu_skeleton_tracking.simulation.imperfections import Imperfections, ImuErrorModel
from imu_skeleton_tracking.simulation.motion_source import (
    SOURCE_SAMPLING,
    MotionSource,
    count_frames,
    create_sample_times,
    iterate_time_chunks,
    sample_clip,
)
from imu_skeleton_tracking.simulation.person import Person
from imu_skeleton_tracking.simulation.range_check import check_range, check_seed
from imu_skeleton_tracking.simulation.script import Activity, compute_duration_s, normalize_script
from imu_skeleton_tracking.simulation.sensor_attachment import SensorAttachment, Slip
from imu_skeleton_tracking.simulation.soft_tissue import SOFT_TISSUE
from imu_skeleton_tracking.simulation.styles import Style
from imu_skeleton_tracking.simulation.truth import compute_true_motion
from imu_skeleton_tracking.timing.frames import CheckedFrames, Condition, Frames
from imu_skeleton_tracking.timing.recording import Recording, Stream


class _ImuKinematics(NamedTuple):
    ideal_samples: Floats  # (T, S, 6)
    wxyz: Floats  # (T, S, 4) IMU to world
    position_m: Floats  # (T, S, 3) in the world


class Simulation:
    """T frames of S sensors. Arrays are computed lazily; the `_pieces` methods cache nothing."""

    def __init__(
        self,
        source: MotionSource,
        dimensions: Dimensions,
        rate_hz: float,
        imperfections: Imperfections | None,
        slips: Sequence[Slip],
        seed: int,
        trial: int,
    ) -> None:
        check_seed("seed", seed)
        for slip in slips:
            check_range("slip: time_s", slip.time_s, 0, source.duration_s)
        imperfections = imperfections or Imperfections()
        self.rate_hz, self.dimensions, self.model = rate_hz, dimensions, dimensions.model
        self.time_s = create_sample_times(source, rate_hz)
        self._source, self._noise_seed = source, [seed, 5, trial]
        self._attachment = SensorAttachment(seed, dimensions, imperfections.soft_tissue, slips)
        self._error_model = ImuErrorModel(imperfections, self.model.segment_count, seed)

    def _iterate_times(self) -> Iterator[Floats]:
        return (self.time_s[chunk] for chunk in iterate_time_chunks(self.time_s))

    def frame_pieces(self) -> Iterator[Frames]:
        """Yield `frames`, a minute at a time."""
        rng = np.random.default_rng(self._noise_seed)
        for time_s in self._iterate_times():
            samples = self._compute_imu_kinematics(time_s).ideal_samples
            yield Frames(time_s, self._error_model.apply_errors(time_s, samples, self.rate_hz, rng))

    def truth_pieces(self) -> Iterator[Motion]:
        """Yield `truth`, a minute at a time."""
        return (compute_true_motion(self._source, time_s) for time_s in self._iterate_times())

    def _compute_imu_kinematics(self, time_s: Floats) -> _ImuKinematics:
        grid_s, clip, floor_acceleration_m_s2 = self._source.sample_window(
            time_s[0] - SOFT_TISSUE.settling_time_s,
            time_s[-1] + 2 * SOURCE_SAMPLING.spline_margin_s,
        )
        grid_wxyz, grid_position_m = self._attachment.compute_sensor_poses(grid_s, clip)
        rotation_spline = QuaternionSpline(grid_s, grid_wxyz)
        position_spline = make_interp_spline(grid_s, grid_position_m, k=5)
        floor_spline = CubicSpline(grid_s, floor_acceleration_m_s2)
        specific_force_m_s2 = position_spline(time_s, 2) + floor_spline(time_s)[:, None]
        specific_force_m_s2[..., 2] += GRAVITY_M_S2
        wxyz = rotation_spline(time_s)
        accelerometer_m_s2 = rotate(inverse(wxyz), specific_force_m_s2)
        gyroscope_rad_s = rotation_spline.compute_angular_velocity(time_s)
        samples = np.concatenate([accelerometer_m_s2, gyroscope_rad_s], axis=-1)
        return _ImuKinematics(samples, wxyz, position_spline(time_s))

    @cached_property
    def frames(self) -> Frames:
        samples = np.empty((len(self.time_s), self.model.segment_count, 6))
        chunks = iterate_time_chunks(self.time_s)
        for chunk, frames in zip(chunks, self.frame_pieces(), strict=True):
            samples[chunk] = frames.samples
        return Frames(self.time_s, samples)

    @property
    def checked_frames(self) -> CheckedFrames:
        condition = np.full(self.frames.samples.shape[:2], Condition.GOOD, np.int8)
        return CheckedFrames(self.time_s, self.frames.samples, condition)

    @property
    def recording(self) -> Recording:
        streams = {
            segment: Stream(self.time_s, self.frames.samples[:, index], source=segment)
            for index, segment in enumerate(self.model.segment_names)
        }
        return Recording(streams, row_time_s=self.time_s)

    @cached_property
    def truth(self) -> Motion:
        poses = allocate_array(len(self.time_s), create_pose_dtype(self.model))
        chunks = iterate_time_chunks(self.time_s)
        for chunk, motion in zip(chunks, self.truth_pieces(), strict=True):
            poses[chunk] = motion.poses
            release_pages(poses)
        return Motion(self.model, self.time_s, poses)

    @cached_property
    def clip(self) -> Clip:
        """The segments' orientations and the joints' positions, in a third of `truth`'s memory."""
        return sample_clip(self._source, self.rate_hz)

    @property
    def R_world_segment(self) -> Floats:
        """(T, S, 3, 3)."""
        return to_matrix(self.clip.wxyz)

    @cached_property
    def _sensor_poses(self) -> tuple[Floats, Floats]:
        chunks = map(self._compute_imu_kinematics, self._iterate_times())
        wxyz, position_m = zip(*((chunk.wxyz, chunk.position_m) for chunk in chunks), strict=True)
        return np.concatenate(wxyz), np.concatenate(position_m)

    @property
    def R_world_imu(self) -> Floats:
        """(T, S, 3, 3), with slips and soft tissue artifact."""
        return to_matrix(self._sensor_poses[0])

    @property
    def imu_position_m(self) -> Floats:
        """(T, S, 3) in the world."""
        return self._sensor_poses[1]

    def mounting_at(self, time_s: float) -> Floats:
        """Return `R_segment_imu` as wxyz (S, 4), after the slips up to `time_s`."""
        return np.asarray(self._attachment.compute_mountings(np.array([time_s]))[0])

    @property
    def mounting_wxyz(self) -> Floats:
        """(S, 4) `R_segment_imu` at the start."""
        return self.mounting_at(0.0)

    @property
    def R_segment_imu(self) -> Floats:
        return to_matrix(self.mounting_wxyz)

    @property
    def joint_position_m(self) -> Floats:
        """(J, 2, 3) each joint in its parent's and its child's IMU frame, at the start."""
        return self._attachment.compute_lever_arms()

    @property
    def bias(self) -> Floats:
        """(S, 6) the mean bias of accelerometer and gyroscope."""
        return self._error_model.bias


class GaitSimulation(Simulation):
    """A simulation of generated motion, with its person and gait events. Pairs are right, left."""

    _source: GeneratedMotion

    @property
    def person(self) -> Person:
        return self._source.person

    @property
    def contact(self) -> Flags:
        """(T, 2) whether any part of the sole is on the ground."""
        return np.stack([foot.is_in_contact(self.time_s) for foot in self._source.feet], axis=1)

    @property
    def flat(self) -> Flags:
        """(T, 2) whether the whole sole is on the ground."""
        return np.stack([foot.is_flat(self.time_s) for foot in self._source.feet], axis=1)

    @property
    def heel_m(self) -> Floats:
        """(T, 2, 3) in the world."""
        feet = self.model.feet
        return self.clip.origins_m[:, feet] + rotate(self.clip.wxyz[:, feet], self.person.heel_m)

    @property
    def heel_strikes_s(self) -> list[Floats]:
        return [self._select_recorded_events(foot.heel_strike_s) for foot in self._source.feet]

    @property
    def toe_offs_s(self) -> list[Floats]:
        return [self._select_recorded_events(foot.toe_off_s) for foot in self._source.feet]

    @property
    def first_step_s(self) -> float:
        """The first toe-off, or NaN if there is none."""
        return float(min(np.concatenate(self.toe_offs_s), default=np.nan))

    def _select_recorded_events(self, events_s: Floats) -> Floats:
        return events_s[(events_s >= 0) & (events_s <= self.time_s[-1])]


def simulate(
    script: Sequence[Activity] | float = 20.0,
    seed: int = 0,
    rate_hz: float = 100.0,
    style: Style | str = "normal",
    speed_m_s: float | None = None,
    height_m: float | None = None,
    trial: int = 0,
    imperfections: Imperfections | None = None,
    slips: Sequence[Slip] = (),
) -> GaitSimulation:
    """Generate a motion and its IMU samples. A numeric `script` is 2 s of standing, then walking.

    `seed` determines the person, the sensors' errors and their attachment. Another `trial` is
    another walk with all of those unchanged. `style` and `speed_m_s` are the script's defaults.
    """
    count_frames(compute_duration_s(normalize_script(script)), rate_hz)  # fails before planning
    source = GeneratedMotion(script, seed, style, speed_m_s, height_m, trial)
    dimensions = source.person.dimensions
    return GaitSimulation(source, dimensions, rate_hz, imperfections, slips, seed, trial)


def simulate_clip(
    clip: Clip,
    seed: int = 0,
    rate_hz: float = 100.0,
    imperfections: Imperfections | None = None,
    slips: Sequence[Slip] = (),
) -> Simulation:
    """Simulate IMUs on a captured motion. `seed` determines their errors and attachment."""
    source = CapturedMotion(clip)
    return Simulation(source, source.dimensions, rate_hz, imperfections, slips, seed, 0)
