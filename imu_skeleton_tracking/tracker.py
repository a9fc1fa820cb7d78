"""From frames to the skeleton. This is all that the tracker node and `track --live` do."""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from typing import Protocol

import numpy as np

from imu_skeleton_tracking.calibration.mountings import Mountings
from imu_skeleton_tracking.encoders.fusion import EncoderFusion, EncoderStatus
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.estimation.chain_state import ChainState
from imu_skeleton_tracking.estimation.chain_state_export import export_chain_states
from imu_skeleton_tracking.estimation.filter_state import FilterState
from imu_skeleton_tracking.estimation.history import FrameHistory
from imu_skeleton_tracking.kinematics.calibration import Calibration
from imu_skeleton_tracking.kinematics.motion import Motion, create_pose_dtype
from imu_skeleton_tracking.kinematics.segment_state import SegmentStatus
from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.numerics.array_types import Floats, Ints
from imu_skeleton_tracking.numerics.constants import GRAVITY_M_S2
from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.supervision.event_log import EpochEnd, EventLog
from imu_skeleton_tracking.supervision.supervisor import Supervisor
from imu_skeleton_tracking.timing.frames import CheckedFrames, Frames
from imu_skeleton_tracking.timing.resampling import resample_frames
from imu_skeleton_tracking.validation.input_validator import InputValidator

_MAX_QUEUED_CHAIN_STATES = 64
_CALIBRATED_EXPORT_PERIOD_S = 0.9


class MountingSource(Protocol):
    """A `Calibrator`, named without importing the networks."""

    def update(self, state: ChainState) -> Mountings | None: ...


class Tracker:
    """Tracks one wearer, causally.

    With a `calibrator` it calibrates itself. Without one, pass `take_chain_state()` to a
    calibrator elsewhere and its results to `set_mountings()`, as the nodes do.
    `encoder_samples` are those of a whole recording, from `collect_encoder_samples`.
    """

    def __init__(
        self,
        parameters: Parameters | None = None,
        first_epoch: int = 1,
        *,
        calibrator: MountingSource | None = None,
        event_log: EventLog | None = None,
        encoder_samples: np.ndarray | None = None,
    ) -> None:
        parameters = self._parameters = parameters or Parameters()
        self.model = parameters.model
        self.validator = InputValidator(parameters)
        self._state = FilterState(
            self.model, parameters, parameters.method == "fused", parameters.is_joint_active
        )
        self._history = FrameHistory(self.model)
        self._supervisor = Supervisor(
            parameters, self._state, self._history, first_epoch, event_log
        )
        self._calibrator = calibrator
        self._chain_states: deque[ChainState] = deque(maxlen=_MAX_QUEUED_CHAIN_STATES)
        self._pose_dtype = create_pose_dtype(self.model)
        self._sample_shape = self.model.segment_count, 6
        self._slots = [self.model.segment_names.index(name) for name in parameters.segments]
        self._last_tick_s = self._last_export_s = -np.inf
        self._is_tick_pending = False
        self._encoders: EncoderFusion | None = None  # until there is an encoder
        if encoder_samples is not None:
            self._start_encoders(encoder_samples)

    def _start_encoders(self, samples: np.ndarray | None = None) -> EncoderFusion:
        self._encoders = EncoderFusion(self._parameters, samples)
        self._update_encoder_mountings()
        return self._encoders

    def _update_encoder_mountings(self) -> None:
        if self._encoders is not None:
            self._encoders.set_mountings(self.epochs, self._state.imus["is_rigid"])

    def add_encoder_positions(self, time_s: float, positions_rad: Mapping[str, float]) -> None:
        """Add positions by joint name, as `encoder_joints` maps them, at any rate.

        `time_s` is on the frames' clock. It may be ahead of the last frame, or up to 0.3 s behind.
        """
        (self._encoders or self._start_encoders()).add_positions(time_s, positions_rad)

    def apply_parameters(self, parameters: Parameters) -> None:
        """Adopt `blend_rate_rad_s`, `encoder_joints` and `encoder_misalignment_rad`."""
        self._parameters = replace(
            self._parameters,
            encoder_joints=parameters.encoder_joints,
            encoder_misalignment_rad=parameters.encoder_misalignment_rad,
        )
        self._supervisor.kinematics.set_blend_rate(parameters.blend_rate_rad_s)
        if self._encoders is not None:
            self._encoders.set_parameters(self._parameters)

    def get_encoder_statuses(self) -> tuple[EncoderStatus, ...]:
        return self._encoders.get_statuses() if self._encoders else ()

    def describe_encoder_events(self) -> list[str]:
        return self._encoders.describe_events() if self._encoders else []

    def step(self, time_s: float, samples: Floats) -> Motion:
        """One frame: per segment, acceleration in m/s² and angular velocity in rad/s (S, 6)."""
        return self.update(Frames(np.array((time_s,), float), np.asarray(samples, float)[None]))

    def update(self, frames: Frames) -> Motion:
        """Any number of frames."""
        return self.process_frames(frames)[1]

    def process_frames(
        self, frames: Frames, *, defer_tick: bool = False
    ) -> tuple[CheckedFrames, Motion]:
        """Return the frames as they were tracked, and their motion.

        `CheckedFrames` are not validated again. With `defer_tick`, the checks and the supervision
        that are due after the last frame wait for `run_pending_tick`, so that the motion can be
        sent first.
        """
        if frames.samples.shape != (len(frames.time_s), *self._sample_shape):
            frames = self._expand_frames(frames)
        if not math.isfinite(total_s := sum(frames.time_s.tolist())):
            raise InputError(f"a frame's time is {total_s}, expected seconds")
        if isinstance(frames, CheckedFrames):
            checked, replay = frames, None
        else:
            checked, replay = self.validator.validate_frames(frames, defer_checks=defer_tick)
        poses = np.empty(len(checked.time_s), self._pose_dtype)
        if replay is not None:
            self._track_frames(checked[: replay.start], poses, 0)
            discarded = np.empty(len(replay.frames.time_s), poses.dtype)
            self._track_frames(replay.frames, discarded, 0, is_replay=True)
        self._track_frames(checked, poses, 0 if replay is None else replay.start)
        if not defer_tick:
            self.run_pending_tick()
        return checked, Motion(self.model, checked.time_s, poses)

    def _expand_frames(self, frames: Frames) -> Frames:
        """From samples in the order of the parameter `segments` to the model's layout."""
        if frames.samples.shape != (len(frames.time_s), len(self._slots), 6):
            shape = frames.samples.shape[1:]
            raise InputError(f"a frame's samples are {shape}, expected {self._sample_shape}")
        samples = np.full((len(frames.time_s), *self._sample_shape), np.nan)
        samples[:, self._slots] = frames.samples
        return Frames(frames.time_s, samples)

    def _track_frames(
        self, frames: CheckedFrames, poses: np.ndarray, index: int, is_replay: bool = False
    ) -> None:
        history, kinematics = self._history, self._supervisor.kinematics
        while index < len(frames.time_s):
            self._run_pending_supervision()
            start, count = history.count, history.append_frames(frames, index)
            self._state.filter_frames(history.frames, start, start + count)
            self._supervisor.integrity_monitor.process_frames(history.frames, start, start + count)
            kinematics.compute_poses(history.frames, start, start + count, poses, index)
            if self._encoders is not None and not is_replay:
                rows = slice(index, index + count)
                self._encoders.update_poses(frames.time_s[rows], poses[rows])
            index += count
            self._is_tick_pending = history.is_tick_due

    def run_pending_tick(self) -> None:
        self.validator.run_pending_checks()
        self._run_pending_supervision()

    def _run_pending_supervision(self) -> None:
        if self._is_tick_pending:
            self._is_tick_pending = False
            self._run_tick()
            if self._encoders is not None:
                self._update_encoder_mountings()
                for slip in self._encoders.take_slips():
                    self._supervisor.restart_slipped_sensors(*slip)
                    self._update_encoder_mountings()

    def _run_tick(self) -> None:
        history = self._history
        history.begin_tick()
        start = 0 if history.has_time_jumped_back else history.find_index_after(self._last_tick_s)
        start, self._last_tick_s = self._supervisor.run_tick(start), history.now_s
        # While all is calibrated nothing waits for the calibrator, and larger batches cost less.
        if self._supervisor.are_all_confirmed and not history.has_time_jumped_back:
            if history.now_s - self._last_export_s < _CALIBRATED_EXPORT_PERIOD_S:
                return
            start = min(start, history.find_index_after(self._last_export_s))
        self._last_export_s = history.now_s
        frames = history.frames[start : history.count]
        for chain_state in export_chain_states(frames, self._state, self.epochs):
            if self._calibrator is None:
                self._chain_states.append(chain_state)
            elif (mountings := self._calibrator.update(chain_state)) is not None:
                self.set_mountings(mountings)

    def take_chain_state(self) -> ChainState | None:
        """Return the calibrator's next input, up to five times a second. Call until it is None."""
        return self._chain_states.popleft() if self._chain_states else None

    def set_mountings(self, mountings: Mountings) -> None:
        """Mountings of another epoch are ignored."""
        self._supervisor.update_mountings(mountings)

    @property
    def epochs(self) -> Ints:
        return self._supervisor.epochs

    @property
    def dimensions(self) -> Dimensions:
        return self._supervisor.dimensions

    @property
    def frozen(self) -> bool:
        """While set, mountings and lengths stay as they are. A slip is still reported."""
        return self._supervisor.is_frozen

    @frozen.setter
    def frozen(self, is_frozen: bool) -> None:
        self._supervisor.set_frozen(is_frozen)

    def reset(self, segment: str | None = None) -> None:
        """Discard one sensor's calibration, or all, and calibrate again."""
        names = self.model.segment_names
        if segment is not None and segment not in names:
            raise InputError(f"no segment {segment!r}, expected one of {', '.join(names)}")
        index = None if segment is None else names.index(segment)
        self.validator.reset(index)
        segments = range(len(names)) if index is None else [index]
        self._supervisor.reset_sensors(segments)
        if self._encoders is not None:
            self._encoders.reset_sensors(segments)

    def set_upright(self) -> None:
        """Take the present pose as upright standing, which sets the tilt of pelvis and trunk.

        It holds until those sensors' epochs end. Raises `InputError` with the cause if the wearer
        moves or sits, or if the mountings are frozen or fixed.
        """
        self._supervisor.set_upright()
        self._update_encoder_mountings()

    def calibration(self) -> Calibration:
        return self._supervisor.get_calibration()

    def load(self, calibration: Calibration) -> None:
        """Use a calibration: its fixed mountings at once, the others as UNVERIFIED."""
        epochs = self.epochs
        self._supervisor.load_calibration(calibration)
        if self._encoders is not None:
            self._encoders.reset_sensors(np.flatnonzero(self.epochs != epochs).tolist())
            self._update_encoder_mountings()

    def status(self) -> tuple[SegmentStatus, ...]:
        statuses = self._supervisor.get_statuses(self.validator.reasons)
        return self._encoders.apply_disputes(statuses) if self._encoders else statuses

    def describe_open_epochs(self) -> list[EpochEnd]:
        """Return each sensor's epoch as the event log would have it if it ended now."""
        segments = range(self.model.segment_count)
        return [self._supervisor.describe_epoch_end(segment, np.inf) for segment in segments]


def warm_up(parameters: Parameters | None = None) -> None:
    """Compile or load every kernel that a Tracker uses, by tracking rest and then vibration."""
    parameters = Parameters() if parameters is None else replace(parameters, assignment="declared")
    count, time_s = parameters.model.segment_count, np.arange(-1.2, 4.5, 0.02)
    phases = np.arange(count * 6.0).reshape(count, 6) ** 2
    samples = np.sin(6 * time_s[:, None, None] + phases)
    samples[time_s < 0] *= 0.01  # not 0, which would be a driver that repeats its sample
    samples[..., 2] += GRAVITY_M_S2
    resample_frames(time_s, samples, np.zeros(count), time_s)  # only gaps and lags reach it
    condition = np.zeros((len(time_s), count), np.int8)
    for frames in (Frames(time_s, samples), CheckedFrames(time_s, samples, condition)):
        tracker = Tracker(parameters)
        if parameters.encoder_topic:
            tracker.add_encoder_positions(0.0, {})
        tracker.update(frames)
        tracker.status()
    tracker.reset()
