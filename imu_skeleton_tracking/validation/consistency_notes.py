"""The notes and fault reasons of the consistency monitor."""

import enum
from collections.abc import Sequence

import numpy as np

from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.validation import consistency_messages, messages
from imu_skeleton_tracking.validation.diagnosis import Diagnosis
from imu_skeleton_tracking.validation.input_mapping import InputMapping
from imu_skeleton_tracking.validation.messages import SensorNote
from imu_skeleton_tracking.validation.signal_errors import NO_ERROR


class NoteKind(enum.Enum):
    """An input has at most one note of each kind."""

    PLACEMENT = enum.auto()
    CORRECTED_LAG = enum.auto()
    FAULT = enum.auto()


class ConsistencyNotes:
    def __init__(self, model: KinematicModel, names: Sequence[str]) -> None:
        self._model, self._names = model, names
        self._notes: list[dict[NoteKind, SensorNote]] = [{} for _ in names]
        self.fault_reasons = [""] * len(names)  # why each input's health is FAULTY
        self.common_fault = ""  # the note on a fault of many inputs, which replaces theirs

    def get_notes(self, index: int) -> list[SensorNote]:
        return list(self._notes[index].values())

    def add_note(self, index: int, kind: NoteKind, text: str) -> None:
        self._notes[index][kind] = SensorNote(text, is_withheld=kind == NoteKind.FAULT)

    def add_fault(self, index: int, diagnosis: Diagnosis, mapping: InputMapping) -> None:
        """`mapping` is the one in effect. The note replaces that of an earlier diagnosis."""
        reason = self.fault_reasons[index] = self._describe_fault(index, diagnosis, mapping)
        is_swap = not diagnosis.is_uncorrectable[index] and is_mirror_image(
            self._model, diagnosis.mapping, mapping
        )
        if is_swap or (diagnosis.has_signal_fault[index] and diagnosis.common_error != NO_ERROR):
            self.common_fault = f"{'both legs' if is_swap else 'all sensors'}: withheld: {reason}"
            self._notes[index].pop(NoteKind.FAULT, None)
        else:
            self.add_note(index, NoteKind.FAULT, f"withheld: {reason}")

    def _describe_fault(self, index: int, diagnosis: Diagnosis, mapping: InputMapping) -> str:
        estimate = diagnosis.mapping
        if diagnosis.is_duplicate[index]:
            return messages.describe_duplicate(self._names[diagnosis.duplicate_index[index]])
        if diagnosis.is_inconsistent[index]:
            return messages.INCONSISTENT
        if diagnosis.has_signal_fault[index]:
            is_common = diagnosis.common_error != NO_ERROR
            return consistency_messages.describe_signal_error(
                diagnosis.signal_errors[index], is_common
            )
        if misplacement := diagnosis.misplacements[index]:
            return consistency_messages.MISPLACEMENTS[misplacement]
        if (segment := estimate.segments[index]) == mapping.segments[index]:
            return messages.describe_lag(estimate.lag_s[index], is_corrected=False)
        if is_mirror_image(self._model, estimate, mapping):
            return consistency_messages.AMBIGUOUS_SWAP
        return messages.describe_swap(self._model.segment_names[segment], is_corrected=False)


def is_mirror_image(model: KinematicModel, first: InputMapping, second: InputMapping) -> bool:
    """Test for a swap of whole legs. Negated accelerations give the same signals."""
    return np.array_equal(first.source[model.mirror_segments], second.source)
