"""Which angles and strides are missing or unverified, and why. An ABSENT segment is not a fault."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from imu_skeleton_tracking.gait.analysis import Gait
from imu_skeleton_tracking.kinematics.segment_state import SegmentState
from imu_skeleton_tracking.model.kinds import Side
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Flags
from imu_skeleton_tracking.report.labels import format_joint_name
from imu_skeleton_tracking.report.series import DisplaySeries

# Contact is unknown until a foot's first stance, which is a small part of any usable recording.
_MAX_UNKNOWN_CONTACT_FRACTION = 0.25
_NOT_CALIBRATED = (
    "not calibrated. That takes a few steps of walking, with a working sensor on an adjacent "
    "segment."
)
_FAULT_CAUSES = {
    SegmentState.FAULTY: "the sensor failed a check.",
    SegmentState.SLIPPING: "the sensor moved on its segment.",
    SegmentState.LOST: "no samples.",
}
_OTHER_CAUSES = {
    SegmentState.WAITING: _NOT_CALIBRATED,
    SegmentState.CALIBRATING: _NOT_CALIBRATED,
    SegmentState.UNVERIFIED: "no walking confirms the stored mounting.",
}


@dataclass(frozen=True)
class Availability:
    """Times in the texts are on the input's clock, like those of a result's notes."""

    has_active_joints: bool
    effects: list[tuple[str, str]]  # names of joints or of a foot, and what they lack
    causes: list[str]  # each starts with the names of its sensors


def describe_availability(
    series: DisplaySeries, gait: Gait, has_sensor: Flags, notes: Sequence[str]
) -> Availability:
    model = gait.model
    joints = np.flatnonzero(series.is_active[model.joint_segments].all(axis=1)).tolist()
    names_by_effect, segments = defaultdict(list), set()
    for joint in joints:
        if effect := _describe_effect(model, series, joint):
            names_by_effect[effect].append(format_joint_name(model, joint))
            segments.update(model.joint_segments[joint].tolist())
    effects = [(", ".join(names).capitalize(), text) for text, names in names_by_effect.items()]
    for side, (foot, intervals) in enumerate(zip(model.feet.tolist(), gait.spells, strict=True)):
        fraction = np.isnan(intervals.contact[intervals.find_indices(series.time_s)]).mean()
        if has_sensor[foot] and fraction > _MAX_UNKNOWN_CONTACT_FRACTION:
            text = f"strides are missing. Contact is unknown in {int(100 * fraction)} % of frames."
            effects.append((f"{Side(side).name} foot".capitalize(), text))
    return Availability(bool(joints), effects, _list_causes(model, series, sorted(segments), notes))


def _describe_effect(model: KinematicModel, series: DisplaySeries, joint: int) -> str:
    """The text is empty if the joint's angles are given and verified in every frame."""
    is_withheld = np.isnan(series.angles_rad.reshape(-1, model.joint_count, 3)[:, joint, 0])
    if is_withheld.all():
        return "no angles."
    if is_withheld.any():
        percent = int(100 * is_withheld.mean())
        return (
            f"angles withheld in {percent or 'less than 1'} % of the frames, "
            f"first at {series.time_s[is_withheld.argmax()]:.2f} s."
        )
    unverified_counts = series.state_counts[SegmentState.UNVERIFIED, model.joint_segments[joint]]
    return "angles are unverified." if unverified_counts.any() else ""


def _list_causes(
    model: KinematicModel, series: DisplaySeries, segments: list[int], notes: Sequence[str]
) -> list[str]:
    """Return the notes on each segment that has a fault, or else a description of its state."""
    causes, names_by_cause = [], defaultdict(list)
    for segment in segments:
        name, counts = model.segment_names[segment], series.state_counts[:, segment]
        fault = next((cause for state, cause in _FAULT_CAUSES.items() if counts[state]), None)
        other = next((cause for state, cause in _OTHER_CAUSES.items() if counts[state]), None)
        if fault and (own_notes := [note for note in notes if name in _get_subjects(note)]):
            causes += own_notes
        elif cause := fault or other:
            names_by_cause[cause].append(name)
    if names_by_cause.keys() & _FAULT_CAUSES.values():
        # The notes on a sensor that was assigned by its motion start with its input's name.
        causes += [note for note in notes if _get_subjects(note).isdisjoint(model.segment_names)]
    descriptions = [f"{', '.join(names)}: {cause}" for cause, names in names_by_cause.items()]
    return list(dict.fromkeys([*causes, *descriptions]))


def _get_subjects(note: str) -> set[str]:
    """A result's note starts with the names of the sensors that it is about."""
    return set(note.partition(": ")[0].split(", "))
