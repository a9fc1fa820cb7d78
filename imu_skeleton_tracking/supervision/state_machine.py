"""One state machine per sensor: which mounting is in use, and the segment's public state.

`TRANSITIONS` maps phase, event and the freeze flag to the next phase. `compute_public_state` is the
output function, whose other inputs change with every frame. docs/method.md has the diagram.
"""

import enum
import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from imu_skeleton_tracking.calibration.mountings import TOLERANCES
from imu_skeleton_tracking.kinematics.segment_state import SegmentState, Tracking
from imu_skeleton_tracking.kinematics.state import KinematicsState
from imu_skeleton_tracking.numerics.array_types import Codes, Floats
from imu_skeleton_tracking.numerics.so3_batch import compute_angle_between, inverse, log, multiply
from imu_skeleton_tracking.timing.frames import Condition

# An estimate with a larger variance ratio comes from a calibrator that has just restarted.
_MAX_VARIANCE_RATIO = 1.5
_CONTRADICTION_STD_COUNT = 3.0
_VAGUE_VARIANCE_RATIO = 3.0  # as from a chair rise or a sidestep, against a stored walk


class Phase(enum.Enum):
    UNCALIBRATED = enum.auto()
    UNVERIFIED = enum.auto()  # the mounting is from a file or an earlier epoch
    VERIFIED = enum.auto()  # and the motion has confirmed it
    CALIBRATED = enum.auto()  # the mounting was estimated
    SUSPENDED = enum.auto()  # a frozen mounting is withheld after a fault, until confirmed
    SLIPPED = enum.auto()
    LATCHED = enum.auto()  # it failed again soon after a slip, and has not passed its probation
    FIXED = enum.auto()  # the mounting is known, and no estimate replaces it
    DISPLACED = enum.auto()  # a fixed mounting is withheld, until an estimate agrees or a reset
    ABSENT = enum.auto()  # the segment is not active; no event leaves this phase


class Event(enum.Enum):
    BETTER_ESTIMATE = enum.auto()
    WORSE_ESTIMATE = enum.auto()
    CONTRADICTING_ESTIMATE = enum.auto()
    SIGNAL_FAULT = enum.auto()
    LONG_ABSENCE = enum.auto()  # or time that jumps back
    SLIP = enum.auto()  # or a divergence of the filter
    REPEATED_FAILURE = enum.auto()
    PROBATION_PASSED = enum.auto()
    RESET = enum.auto()
    LOAD = enum.auto()
    LOAD_FIXED = enum.auto()


class Action(enum.Enum):
    """What a transition does with the mounting."""

    KEEP = enum.auto()
    ADOPT = enum.auto()  # the event's
    DISCARD = enum.auto()


_ESTIMATED = (Phase.UNVERIFIED, Phase.VERIFIED, Phase.CALIBRATED)
IN_USE = (*_ESTIMATED, Phase.FIXED)
_FIXED = (Phase.FIXED, Phase.DISPLACED)
_EMPTY = (Phase.UNCALIBRATED, Phase.SLIPPED)
_STORED = (Phase.UNVERIFIED, Phase.VERIFIED)
_UNCONFIRMED = (Phase.UNVERIFIED, Phase.SUSPENDED)
_NOT_FIXED = (*_EMPTY, *_ESTIMATED, Phase.SUSPENDED, Phase.LATCHED)
_RELEASED, _FROZEN, _ALWAYS = (False,), (True,), (False, True)

# From these phases, on this event, if so frozen: to this phase, with this action. What is not
# listed changes nothing. While frozen, only a load adopts a mounting.
_TABLE = (
    (_EMPTY, Event.BETTER_ESTIMATE, _RELEASED, Phase.CALIBRATED, Action.ADOPT),
    (_STORED, Event.BETTER_ESTIMATE, _RELEASED, Phase.VERIFIED, Action.ADOPT),
    ((Phase.CALIBRATED,), Event.BETTER_ESTIMATE, _RELEASED, Phase.CALIBRATED, Action.ADOPT),
    ((Phase.SUSPENDED,), Event.BETTER_ESTIMATE, _RELEASED, Phase.CALIBRATED, Action.ADOPT),
    ((Phase.UNVERIFIED,), Event.BETTER_ESTIMATE, _FROZEN, Phase.VERIFIED, Action.KEEP),
    ((Phase.SUSPENDED,), Event.BETTER_ESTIMATE, _FROZEN, Phase.CALIBRATED, Action.KEEP),
    ((Phase.UNVERIFIED,), Event.WORSE_ESTIMATE, _ALWAYS, Phase.VERIFIED, Action.KEEP),
    ((Phase.SUSPENDED,), Event.WORSE_ESTIMATE, _ALWAYS, Phase.CALIBRATED, Action.KEEP),
    (_UNCONFIRMED, Event.CONTRADICTING_ESTIMATE, _ALWAYS, Phase.SLIPPED, Action.DISCARD),
    (
        (*_ESTIMATED, Phase.SUSPENDED),
        Event.SIGNAL_FAULT,
        _RELEASED,
        Phase.UNCALIBRATED,
        Action.DISCARD,
    ),
    (_EMPTY, Event.SIGNAL_FAULT, _ALWAYS, Phase.UNCALIBRATED, Action.DISCARD),
    (_ESTIMATED, Event.SIGNAL_FAULT, _FROZEN, Phase.SUSPENDED, Action.KEEP),
    (_ESTIMATED, Event.LONG_ABSENCE, _ALWAYS, Phase.UNVERIFIED, Action.KEEP),
    (_EMPTY, Event.LONG_ABSENCE, _ALWAYS, Phase.UNCALIBRATED, Action.DISCARD),
    (_NOT_FIXED, Event.SLIP, _ALWAYS, Phase.SLIPPED, Action.DISCARD),
    (_NOT_FIXED, Event.REPEATED_FAILURE, _ALWAYS, Phase.LATCHED, Action.DISCARD),
    ((Phase.LATCHED,), Event.PROBATION_PASSED, _ALWAYS, Phase.SLIPPED, Action.DISCARD),
    (_FIXED, Event.REPEATED_FAILURE, _ALWAYS, Phase.DISPLACED, Action.KEEP),
    (_NOT_FIXED, Event.RESET, _ALWAYS, Phase.UNCALIBRATED, Action.DISCARD),
    (_NOT_FIXED + _FIXED, Event.LOAD, _ALWAYS, Phase.UNVERIFIED, Action.ADOPT),
    (_NOT_FIXED + _FIXED, Event.LOAD_FIXED, _ALWAYS, Phase.FIXED, Action.ADOPT),
    (_FIXED, Event.SLIP, _ALWAYS, Phase.DISPLACED, Action.KEEP),
    (_FIXED, Event.CONTRADICTING_ESTIMATE, _ALWAYS, Phase.DISPLACED, Action.KEEP),
    (_FIXED, Event.WORSE_ESTIMATE, _ALWAYS, Phase.FIXED, Action.KEEP),
    (_FIXED, Event.RESET, _ALWAYS, Phase.FIXED, Action.KEEP),
)
TRANSITIONS: dict[tuple[Phase, Event, bool], tuple[Phase, Action]] = {
    (phase, event, is_frozen): (next_phase, action)
    for phases, event, frozen_values, next_phase, action in _TABLE
    for phase in phases
    for is_frozen in frozen_values
}


def compute_public_state(phase: Phase, condition: Condition, tracking: Tracking) -> SegmentState:
    if phase == Phase.ABSENT:
        return SegmentState.ABSENT
    if condition >= Condition.LOST:
        return SegmentState[condition.name]
    if phase == Phase.LATCHED:
        return SegmentState.FAULTY
    if phase in (Phase.SLIPPED, Phase.DISPLACED):
        return SegmentState.SLIPPING
    if tracking == Tracking.NONE:
        return SegmentState.WAITING
    if phase not in IN_USE:
        return SegmentState.CALIBRATING
    if tracking == Tracking.SUSPECT:
        return SegmentState.SLIPPING
    if phase == Phase.FIXED:
        return SegmentState.CALIBRATED
    if condition == Condition.UNCONFIRMED:
        return SegmentState.UNVERIFIED if phase in _STORED else SegmentState.CALIBRATING
    if phase == Phase.UNVERIFIED or tracking == Tracking.ASSUMED:
        return SegmentState.UNVERIFIED
    return SegmentState.CALIBRATED


@functools.cache
def _tabulate_public_states(phase: Phase) -> Codes:
    """Return the output function as a table by Condition and Tracking, for the pose kernel."""
    rows = [[compute_public_state(phase, c, tracking) for tracking in Tracking] for c in Condition]
    return np.array(rows, np.int8)


@dataclass(frozen=True)
class MountingState:
    """One sensor in one epoch. The mounting is NaN in a phase that has none."""

    epoch: int
    phase: Phase = Phase.UNCALIBRATED
    wxyz: Floats = field(default_factory=lambda: np.full(4, np.nan))
    covariance_rad2: Floats = field(default_factory=lambda: np.full((3, 3), np.nan))

    @property
    def is_in_use(self) -> bool:
        return self.phase in IN_USE

    @property
    def is_confirmed(self) -> bool:
        return self.phase in (Phase.VERIFIED, Phase.CALIBRATED, Phase.FIXED)

    @property
    def is_fixed(self) -> bool:
        return self.phase in _FIXED

    @property
    def is_stored(self) -> bool:
        return self.phase in _STORED

    @property
    def is_empty(self) -> bool:
        return self.phase in (*_EMPTY, Phase.LATCHED)

    @functools.cached_property
    def uncertainty_rad(self) -> float:
        if not self.is_in_use:
            return np.nan
        return float(np.linalg.eigvalsh(self.covariance_rad2)[-1] ** 0.5)


def is_valid_mounting(wxyz: Floats, covariance_rad2: Floats) -> bool:
    return bool(abs(np.linalg.norm(wxyz) - 1) < 1e-3 and np.isfinite(covariance_rad2).all())


def stack_mountings_in_use(states: Sequence[MountingState]) -> Floats:
    """Return (S, 4), with NaN where no mounting is in use."""
    return np.array([state.wxyz if state.is_in_use else (np.nan,) * 4 for state in states])


def apply_mounting_states(
    kinematics: KinematicsState, states: Sequence[MountingState], blend: bool = True
) -> None:
    tables = np.array([_tabulate_public_states(state.phase) for state in states])
    epochs = np.array([state.epoch for state in states])
    covariance_rad2 = np.array([state.covariance_rad2 for state in states])
    kinematics.set_rigid_segments([state.is_fixed for state in states])
    kinematics.set_mountings(stack_mountings_in_use(states), covariance_rad2, epochs, tables, blend)


class SensorStateMachine:
    def __init__(self, epoch: int, is_active: bool = True) -> None:
        self.state = MountingState(epoch, Phase.UNCALIBRATED if is_active else Phase.ABSENT)
        self.is_frozen = False
        self._disputed_since_s = np.inf

    def handle_event(self, event: Event, *mounting: Floats) -> None:
        """`mounting` is the rotation and covariance of an estimate or a load."""
        state = self.state
        key = state.phase, event, self.is_frozen
        phase, action = TRANSITIONS.get(key, (state.phase, Action.KEEP))
        values = {
            Action.KEEP: (state.wxyz, state.covariance_rad2),
            Action.ADOPT: tuple(value.copy() for value in mounting),
            Action.DISCARD: (),
        }[action]
        self.state = MountingState(state.epoch, phase, *values)

    def begin_epoch(self) -> None:
        self.state = replace(self.state, epoch=self.state.epoch + 1)
        self._disputed_since_s = np.inf

    def freeze_mounting(self, wxyz_in_use: Floats) -> None:
        """Freeze at the mounting in use, not at the one that it was being blended toward."""
        self.is_frozen = True
        if self.state.is_in_use and not self.state.is_fixed:
            self.state = replace(self.state, wxyz=wxyz_in_use)

    def release_mounting(self) -> None:
        self.is_frozen = False

    def classify_estimate(
        self, wxyz: Floats, covariance_rad2: Floats, now_s: float
    ) -> Event | None:
        """Return the event for a valid estimate of this epoch; None while it is inconclusive."""
        state = self.state
        if state.is_empty:
            return Event.BETTER_ESTIMATE
        angle_rad = compute_angle_between(wxyz, state.wxyz)
        if state.is_fixed:
            return self._classify_against_fixed(wxyz, covariance_rad2, now_s)
        if state.phase in _UNCONFIRMED and angle_rad > TOLERANCES.live_rad:
            is_vague = np.trace(covariance_rad2) > _VAGUE_VARIANCE_RATIO * np.trace(
                state.covariance_rad2
            )
            if is_vague and self._compute_excess_rad(wxyz, covariance_rad2) == 0:
                return None  # the estimate is too uncertain to tell
            self._disputed_since_s = min(self._disputed_since_s, now_s)
            has_timed_out = now_s - self._disputed_since_s >= TOLERANCES.dispute_timeout_s
            is_stale = has_timed_out or angle_rad >= TOLERANCES.contradiction_rad
            return Event.CONTRADICTING_ESTIMATE if is_stale else None
        max_ratio = 1.0 if state.is_stored else _MAX_VARIANCE_RATIO
        is_better = np.trace(covariance_rad2) <= max_ratio * np.trace(state.covariance_rad2)
        return Event.BETTER_ESTIMATE if is_better else Event.WORSE_ESTIMATE

    def _compute_excess_rad(self, wxyz: Floats, covariance_rad2: Floats) -> float:
        """Return the part of an estimate's difference that its covariance cannot explain."""
        error_rad = log(multiply(wxyz, inverse(self.state.wxyz)))
        variances_rad2, axes = np.linalg.eigh(covariance_rad2)
        margins_rad = _CONTRADICTION_STD_COUNT * np.sqrt(np.abs(variances_rad2))
        return float(np.linalg.norm(np.maximum(np.abs(error_rad @ axes) - margins_rad, 0.0)))

    def _classify_against_fixed(
        self, wxyz: Floats, covariance_rad2: Floats, now_s: float
    ) -> Event | None:
        if compute_angle_between(wxyz, self.state.wxyz) <= TOLERANCES.live_rad:
            self._disputed_since_s = np.inf
            return Event.WORSE_ESTIMATE
        excess_rad = self._compute_excess_rad(wxyz, covariance_rad2)
        if excess_rad <= TOLERANCES.live_rad:
            self._disputed_since_s = np.inf
            return None
        self._disputed_since_s = min(self._disputed_since_s, now_s)
        has_timed_out = now_s - self._disputed_since_s >= TOLERANCES.dispute_timeout_s
        is_contradicted = has_timed_out or excess_rad >= TOLERANCES.contradiction_rad
        is_new = is_contradicted and self.state.phase == Phase.FIXED
        return Event.CONTRADICTING_ESTIMATE if is_new else None
