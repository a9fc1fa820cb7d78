"""Fuses joint encoders with the IMUs' poses. Live and offline tracking both end with it."""

import functools
import math
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.encoders import messages
from imu_skeleton_tracking.encoders.cross_check import CROSS_CHECK
from imu_skeleton_tracking.encoders.isolation import ISOLATION
from imu_skeleton_tracking.encoders.layout import ENCODER_SAMPLE, EncoderHealth, create_fusion_dtype
from imu_skeleton_tracking.encoders.parameters import ENCODER_SUFFIX, EncoderSource
from imu_skeleton_tracking.encoders.pose_update import fuse_encoders
from imu_skeleton_tracking.kinematics.segment_state import SegmentState, SegmentStatus
from imu_skeleton_tracking.model.topology import create_topology
from imu_skeleton_tracking.numerics.array_types import Flags, Floats, Ints
from imu_skeleton_tracking.parameters import Parameters

_MAX_PENDING_SAMPLES = 16384  # while no frames arrive
_STANDING_ZERO_STD_RAD = math.radians(10)  # an encoder's zero is not the wearer's standing pose


class EncoderStatus(NamedTuple):
    name: str  # `<angle>_encoder`
    state: str  # silent, unverified, used, disputed or faulty
    cause: str  # what was seen and what to do; empty while used
    difference_rad: float  # the encoder less the IMUs, at the last comparison
    lag_s: float

    @property
    def is_error(self) -> bool:
        return self.state not in ("used", "unverified")


class EncoderSlip(NamedTuple):
    """A lasting offset, which a new calibration of `segments` may remove."""

    segments: list[int]
    onset_s: float
    cause: str


class EncoderFusion:
    """`samples` (of ENCODER_SAMPLE, in order of time) are those of a whole recording, if known.

    With `is_offline`, the mountings have passed a live run's tests, and do not change any more.
    """

    def __init__(
        self, parameters: Parameters, samples: np.ndarray | None = None, is_offline: bool = False
    ) -> None:
        model = self._model = parameters.model
        self._parameters = parameters
        self._records = np.zeros(1, create_fusion_dtype(model))
        record = self._record = self._records[0]
        record["model"], record["time_s"] = create_topology(model), math.inf
        record["min_zero_std_rad"] = _STANDING_ZERO_STD_RAD * (parameters.angle_zero == "standing")
        record["is_offline"] = is_offline
        self._encoders = record["encoders"]
        self._angle_segments = model.joint_segments.repeat(3, axis=0)
        self._epochs = np.full(model.segment_count, -1)
        self._samples = np.empty(0, ENCODER_SAMPLE) if samples is None else samples
        self._pending: deque[tuple[float, int, float]] = deque(maxlen=_MAX_PENDING_SAMPLES)
        self._time_s = -math.inf
        self._slips: list[EncoderSlip] = []
        self.set_parameters(parameters)

    def set_parameters(self, parameters: Parameters) -> None:
        """An encoder whose entry in `encoder_joints` has changed starts again, as unverified."""
        previous, self._parameters = self._parameters.get_declared_encoders(), parameters
        declared, names = parameters.get_declared_encoders(), self._model.angle_names
        self._record["misalignment_rad"] = parameters.encoder_misalignment_rad
        self._get_sources = functools.lru_cache(functools.partial(select_sources, parameters))
        has_changed = np.array([previous.get(name) != declared.get(name) for name in names])
        if has_changed.any():
            self._pending.clear()
            self._samples = self._samples[:0]
            self._encoders["is_present"][has_changed] = False
            self._reset_encoders(has_changed)

    def add_positions(self, time_s: float, positions_rad: Mapping[str, float]) -> None:
        """Queue one message. `time_s` is on the frames' clock, and the keys are joint names."""
        for angle, (joint, sign, offset_rad) in self._get_sources(tuple(positions_rad)).items():
            if math.isfinite(time_s + (position_rad := sign * positions_rad[joint] + offset_rad)):
                self._pending.append((time_s, angle, position_rad))

    def update_poses(self, time_s: Floats, poses: np.ndarray) -> None:
        """Correct or withhold the poses (T,) of the next frames, in place."""
        # After a backward step of the time, the samples that were ahead of it are stale.
        samples = self._samples[:0] if time_s[-1] < self._time_s else self._samples
        self._time_s = time_s[-1]
        if self._pending:
            pending = sorted([*samples[-_MAX_PENDING_SAMPLES:].tolist(), *self._pending])
            samples = np.array(pending, ENCODER_SAMPLE)
            self._pending.clear()
        self._samples = samples[fuse_encoders(self._records, time_s, poses, samples) :]

    def set_mountings(self, epochs: Ints, is_fixed: Flags) -> None:
        """Forget what was learned of an estimated mounting whose epoch has ended."""
        is_rigid = is_fixed[self._angle_segments].all(axis=1)
        has_ended = (epochs != self._epochs)[self._angle_segments]
        is_stale = (has_ended.any(axis=1) & ~is_rigid) | (is_rigid != self._encoders["is_rigid"])
        self._encoders["is_rigid"], self._epochs = is_rigid, epochs
        if not is_stale.any():
            return
        # The dispute ends here, although the joint's other sensor may be the one that slipped.
        is_remaining = ~(has_ended | is_fixed[self._angle_segments])
        for angle in np.flatnonzero(
            is_stale & (self._encoders["health"] == EncoderHealth.DISPUTED)
        ).tolist():
            self._request_recalibration(angle, is_remaining[angle])
        self._restart_encoders(is_stale)

    def _request_recalibration(self, angle: int, is_selected: Flags) -> None:
        """`is_selected` (2,) limits it to the joint's parent or child."""
        encoder = self._encoders[angle]
        segments = self._angle_segments[angle][is_selected & (encoder["is_suspect"] != 0)].tolist()
        if segments:
            cause = messages.describe_slip(self._model.angle_names[angle], encoder)
            self._slips.append(EncoderSlip(segments, float(encoder["onset_s"]), cause))

    def reset_sensors(self, segments: Iterable[int]) -> None:
        """Start the encoders at these segments' joints again, without their disputes and faults."""
        self._reset_encoders(np.isin(self._angle_segments, list(segments)).any(axis=1))

    def _reset_encoders(self, is_selected: Flags) -> None:
        self._encoders["health"][is_selected] = EncoderHealth.AGREEING
        self._encoders["recalibration_count"][is_selected] = 0
        self._restart_encoders(is_selected)

    def _restart_encoders(self, is_selected: Flags) -> None:
        is_disputed = self._encoders["health"] == EncoderHealth.DISPUTED
        self._encoders["health"][is_selected & is_disputed] = EncoderHealth.AGREEING
        for name in ("is_initialized", "is_verified", "offset_count", "weight"):
            self._encoders[name][is_selected] = 0
        self._encoders["compared_s"][is_selected] = -math.inf  # so that a new zero is no jump
        if self._record["is_offline"]:
            self._encoders["recalibration_count"][is_selected] = 1

    def take_slips(self) -> list[EncoderSlip]:
        """Return the disputes that need a recalibration. Fixed mountings have none."""
        encoders = self._encoders
        is_due = encoders["offset_count"] >= ISOLATION.window_count
        is_due &= (encoders["health"] == EncoderHealth.DISPUTED) & ~encoders["is_rigid"]
        for angle in np.flatnonzero(is_due).tolist():
            encoders["recalibration_count"][angle] += 1
            self._request_recalibration(angle, np.ones(2, bool))
        slips, self._slips = self._slips, []
        return slips

    def apply_disputes(self, statuses: Iterable[SegmentStatus]) -> tuple[SegmentStatus, ...]:
        """Return the segments' statuses, with those SLIPPING that only a dispute withholds."""
        result, given = list(statuses), (SegmentState.UNVERIFIED, SegmentState.CALIBRATED)
        for angle in np.flatnonzero(self._encoders["health"] == EncoderHealth.DISPUTED).tolist():
            encoder = self._encoders[angle]
            cause = messages.describe_dispute(self._model.angle_names[angle], encoder)
            for segment in self._angle_segments[angle][encoder["is_suspect"] != 0].tolist():
                if result[segment].state in given:
                    state = SegmentState.SLIPPING
                    result[segment] = replace(result[segment], state=state, cause=cause)
        return tuple(result)

    def get_statuses(self) -> tuple[EncoderStatus, ...]:
        """Return one for each encoder that has sent a sample."""
        return tuple(map(self._get_status, np.flatnonzero(self._encoders["is_present"]).tolist()))

    def _get_status(self, angle: int) -> EncoderStatus:
        encoder, name = self._encoders[angle], self._model.angle_names[angle]
        now_s = self._time_s
        if encoder["health"] == EncoderHealth.DISPUTED:
            state, cause = "disputed", messages.describe_dispute(name, encoder)
        elif now_s - encoder["received_s"] > CROSS_CHECK.timeout_s:
            state, cause = "silent", messages.SILENT
        elif encoder["health"] == EncoderHealth.FAULTY:
            state, cause = "faulty", messages.describe_fault(encoder)
        elif encoder["is_verified"] and now_s - encoder["compared_s"] < CROSS_CHECK.timeout_s:
            state, cause = "used", ""
        else:
            state, cause = "unverified", messages.UNVERIFIED
        lag_s = float(encoder["models"]["coefficients"][0, -1])
        return EncoderStatus(
            name + ENCODER_SUFFIX, state, cause, messages.get_difference_rad(encoder), lag_s
        )

    def describe_events(self) -> list[str]:
        """Return the notes on the run so far."""
        named = zip(self._model.angle_names, self._encoders, strict=True)
        return [note for name, encoder in named for note in messages.describe_events(name, encoder)]


def select_sources(parameters: Parameters, joint_names: Iterable[str]) -> dict[int, EncoderSource]:
    """Return the source of each angle of an active joint that has one, by the angle's index."""
    sources, names = parameters.map_encoders(tuple(joint_names)), parameters.model.angle_names
    angles = np.flatnonzero(parameters.is_joint_active.repeat(3)).tolist()
    return {angle: sources[names[angle]] for angle in angles if names[angle] in sources}
