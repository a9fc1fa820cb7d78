"""What happened while tracking, for the batch passes. A node keeps no log."""

from dataclasses import dataclass, field

from imu_skeleton_tracking.estimation.filter_state import FilterState
from imu_skeleton_tracking.estimation.layout import Link
from imu_skeleton_tracking.kinematics.calibration import Calibration
from imu_skeleton_tracking.numerics.array_types import Floats, Ints
from imu_skeleton_tracking.supervision.state_machine import Phase


@dataclass(frozen=True)
class JointInitialization:
    """Joints that entered the filter, which the forward pass extends back in time."""

    joints: Ints
    usable_since_s: Floats  # per one of those joints: the start of its sensors' valid samples
    link: Link
    state: FilterState  # a snapshot, renewed for some seconds while the filter converges


@dataclass(frozen=True)
class EpochEnd:
    """An epoch that ended at `time_s`, and that may have been wrong since `suspect_since_s`."""

    segment: int
    suspect_since_s: float
    time_s: float
    calibration: Calibration
    phase: Phase
    has_diverged: bool = False  # the filter failed, and the sensor stayed in it


@dataclass
class EventLog:
    initializations: list[JointInitialization] = field(default_factory=list)
    epoch_ends: list[EpochEnd] = field(default_factory=list)
    # A segment, and the first and last time at which the integrity monitor withheld it.
    suspicions: list[tuple[int, float, float]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def set_note(self, name: str, time_s: float, text: str) -> None:
        """Add a segment's note, or replace its note of the same time."""
        prefix = f"{name}: at {time_s:.1f} s: "
        indices = [index for index, note in enumerate(self.notes) if note.startswith(prefix)]
        if indices:
            self.notes[indices[-1]] = prefix + text
        else:
            self.notes.append(prefix + text)

    def add_suspicion(self, segment: int, first_s: float, last_s: float, since_s: float) -> None:
        """Extend the segment's interval that reaches `since_s`, or else begin one."""
        for index in reversed(range(len(self.suspicions))):
            other, start_s, end_s = self.suspicions[index]
            if other == segment and end_s >= since_s:
                self.suspicions[index] = segment, min(start_s, first_s), last_s
                return
            if other == segment:
                break
        self.suspicions.append((segment, first_s, last_s))
