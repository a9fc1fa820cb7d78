"""Causal validation of synchronous frames: signals, dropouts, placement and timing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.model.kinds import NO_INDEX
from imu_skeleton_tracking.numerics.array_types import Floats, Ints
from imu_skeleton_tracking.timing.delay_line import DelayLine
from imu_skeleton_tracking.timing.frames import CheckedFrames, Condition, Frames
from imu_skeleton_tracking.timing.parameters import SensorParameters
from imu_skeleton_tracking.validation import messages
from imu_skeleton_tracking.validation.consistency_monitor import (
    ConsistencyMonitor,
    CorrectionPolicy,
)
from imu_skeleton_tracking.validation.messages import SensorNote
from imu_skeleton_tracking.validation.replay_buffer import ReplayBuffer
from imu_skeleton_tracking.validation.signal_monitor import (
    SignalMonitor,
    allocate_checked_frames,
)
from imu_skeleton_tracking.validation.units import get_declared_scales


class InputValidatorOptions(NamedTuple):
    startup_timeout_s: float = 1.0  # before a sensor without samples is noted; topics connect late
    replay_duration_s: float = 8.0  # the steps that give the assignment, and the standing before


INPUT_VALIDATOR = InputValidatorOptions()


class Replay(NamedTuple):
    """The frames that preceded an automatic assignment, now in segment order."""

    start: int  # they precede this index of the frames that are returned with them
    frames: CheckedFrames


class InputValidator:
    """Gives each sample a `Condition`. The result does not depend on how frames are batched.

    For batch validation, `policy` replaces that of the parameters, `detected_scales` (S, 2)
    multiply the declared units, and `names` are the inputs' names in notes.
    """

    def __init__(
        self,
        parameters: SensorParameters,
        policy: CorrectionPolicy | None = None,
        detected_scales: Floats | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        model, is_auto = parameters.model, parameters.assignment == "auto"
        scales = get_declared_scales(parameters)
        self._names = names or model.segment_names
        self._detected_scales = np.ones_like(scales) if detected_scales is None else detected_scales
        self.signal_monitor = SignalMonitor(scales * self._detected_scales)
        self.consistency_monitor = ConsistencyMonitor(
            parameters,
            self.signal_monitor,
            policy or CorrectionPolicy(parameters.max_latency_s, allows_permutation=is_auto),
            self._names,
            is_assigned=not is_auto,
        )
        self._is_configured = parameters.is_configured
        self._identity = list(range(model.segment_count))
        self._delay_line = DelayLine(model.segment_count)
        self._replay_buffer = ReplayBuffer(INPUT_VALIDATOR.replay_duration_s)
        self._is_pass_through = False  # whether frames need neither a delay nor a permutation
        self._is_check_pending = False

    def validate_frames(
        self, frames: Frames, *, defer_checks: bool = False
    ) -> tuple[CheckedFrames, Replay | None]:
        """Return the frames in segment order. While a lag is corrected, the latest are delayed.

        With `defer_checks`, those that are due after the last frame wait for `run_pending_checks`.
        """
        self.run_pending_checks()
        signals, samples = self.signal_monitor, np.ascontiguousarray(frames.samples, float)
        checked = allocate_checked_frames(frames.time_s, len(self._identity))
        first, end = 0, signals.check_frames(samples, checked)
        if end == NO_INDEX and self._is_pass_through:
            return checked, None
        chunks, replay = [], self._pop_replay(0)
        while end != NO_INDEX:
            chunks.append(self._map_frames(checked[first:end]))
            self._is_check_pending = True
            if defer_checks and end == len(samples):
                return CheckedFrames.join(chunks), replay
            self.run_pending_checks()
            replay = replay or self._pop_replay(end)
            first, end = end, signals.check_frames(samples, checked, end)
        chunks.append(self._map_frames(checked[first:]))
        return CheckedFrames.join(chunks), replay

    def run_pending_checks(self) -> None:
        if self._is_check_pending:
            # A check can change the mapping, so the next frames must not pass through untested.
            self._is_check_pending = self._is_pass_through = False
            now_s = self.signal_monitor.elapsed_s
            self.signal_monitor.set_deadline(now_s + self.consistency_monitor.run_checks(now_s))

    def _pop_replay(self, start: int) -> Replay | None:
        if self.consistency_monitor.is_assigned and (buffered := self._replay_buffer.pop_frames()):
            return Replay(start, self._permute_frames(buffered))
        return None

    def flush_frames(self) -> CheckedFrames:
        """Return the delayed frames, at the end of the input."""
        lag_s = self.consistency_monitor.mapping.lag_s
        return self._permute_frames(self._delay_line.flush_frames(lag_s))

    def _map_frames(self, frames: CheckedFrames) -> CheckedFrames:
        if not self.consistency_monitor.is_assigned:
            self._replay_buffer.append_frames(frames)
            samples = np.full_like(frames.samples, np.nan)
            return CheckedFrames(frames.time_s, samples, frames.condition)
        lag_s = self.consistency_monitor.mapping.lag_s
        mapped = self._permute_frames(self._delay_line.delay_frames(frames, lag_s))
        self._is_pass_through = mapped is frames
        return mapped

    def _permute_frames(self, frames: CheckedFrames) -> CheckedFrames:
        source = self.source
        if source.tolist() == self._identity:
            return frames
        samples, condition = frames.samples.take(source, 1), frames.condition.take(source, 1)
        return CheckedFrames(frames.time_s, samples, condition)

    def reset(self, segment: int | None = None) -> None:
        """Require a new confirmation of one segment's sensor, or of all."""
        inputs = slice(None) if segment is None else int(self.source[segment])
        self.consistency_monitor.reset_inputs(inputs)
        self.signal_monitor.set_deadline(0.0)

    @property
    def source(self) -> Ints:
        """(S,) each segment's input."""
        return self.consistency_monitor.mapping.source

    @property
    def lag_s(self) -> Floats:
        """(S,) each input's lag as estimated from the motion, whether corrected or not."""
        return self.consistency_monitor.estimated_lag_s

    @property
    def reasons(self) -> tuple[str, ...]:
        """Per segment, why its condition is not GOOD, or an empty string."""
        return tuple(self._describe_condition(index) for index in self.source.tolist())

    def _describe_condition(self, index: int) -> str:
        if not self._is_configured[index]:
            return ""
        sensor, consistency = self.signal_monitor.sensors[index], self.consistency_monitor
        if reason := messages.describe_signal_state(sensor, self._names):
            return reason
        if sensor["blanking_s"] > 0:
            return messages.REMAPPED
        health = int(sensor["health"])
        if health == Condition.UNCONFIRMED:
            return messages.UNCONFIRMED if consistency.is_assigned else messages.UNASSIGNED
        return consistency.notes.fault_reasons[index] if health == Condition.FAULTY else ""

    @property
    def notes(self) -> tuple[str, ...]:
        """One line for each correction or fault so far, then those on the whole sensor set."""
        sensor_notes = (
            f"{name}: {note.text}"
            for index, name in enumerate(self._names)
            for note in self.get_notes(index)
        )
        return (*sensor_notes, *self.general_notes)

    @property
    def general_notes(self) -> tuple[str, ...]:
        """The notes that are not on one input."""
        return (*filter(None, [self.common_drift_note]), *self.consistency_monitor.general_notes)

    @property
    def common_drift_note(self) -> str:
        return messages.describe_common_drift(self.signal_monitor.sensors)

    def get_notes(self, index: int) -> list[SensorNote]:
        """Return one input's corrections and faults so far."""
        if not self._is_configured[index]:
            return []
        sensor = self.signal_monitor.sensors[index]
        notes = messages.create_signal_notes(sensor, self._names, bool(self.common_drift_note))
        is_overdue = self.signal_monitor.elapsed_s > INPUT_VALIDATOR.startup_timeout_s
        if is_overdue and sensor["is_configured"] and not sensor["sample_count"] and not notes:
            cause = messages.describe_rejection(sensor["rejection"])
            notes.append(SensorNote(f"withheld: {cause}", is_withheld=True))
        scales = zip(messages.UNIT_CONVERSIONS, self._detected_scales[index].tolist(), strict=True)
        conversions = [SensorNote(text) for text, scale in scales if scale != 1]
        return conversions + notes + self.consistency_monitor.notes.get_notes(index)
