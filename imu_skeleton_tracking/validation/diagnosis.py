"""The result of fault isolation."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from imu_skeleton_tracking.model.kinds import NO_INDEX
from imu_skeleton_tracking.model.parameters import ModelParameters
from imu_skeleton_tracking.numerics.array_types import Flags, Ints
from imu_skeleton_tracking.validation.input_mapping import InputMapping
from imu_skeleton_tracking.validation.placement_checks import Misplacement
from imu_skeleton_tracking.validation.signal_errors import NO_ERROR


@dataclass(frozen=True)
class Diagnosis:
    """All arrays are (S,), per input."""

    mapping: InputMapping
    is_certain: Flags  # whether `mapping` is known to be correct for it, and it has no error
    is_inconsistent: Flags  # whether it fits its neighbours under no mapping
    duplicate_index: Ints  # the input with the same signal, or NO_INDEX
    misplacements: Ints  # of Misplacement
    signal_errors: Ints  # indices into SIGNAL_ERRORS, suspected or not
    has_signal_fault: Flags  # whether that error is more than a suspicion
    is_long_window: bool = False
    has_steps: bool = False
    # Whether `is_certain` takes left and right as declared, since the motion cannot show them.
    has_assumed_sides: bool = False

    @classmethod
    def create_undecided(cls, mapping: InputMapping) -> Self:
        count = len(mapping.source)
        return cls(
            mapping,
            is_certain=np.zeros(count, bool),
            is_inconsistent=np.zeros(count, bool),
            duplicate_index=np.full(count, NO_INDEX),
            misplacements=np.full(count, Misplacement.NONE),
            signal_errors=np.full(count, NO_ERROR),
            has_signal_fault=np.zeros(count, bool),
        )

    def is_complete(self, sensor_set: ModelParameters) -> bool:
        """Test whether the input of every active segment is certain."""
        return bool(self.is_certain[self.mapping.source[sensor_set.is_active]].all())

    @property
    def is_duplicate(self) -> Flags:
        return np.asarray(self.duplicate_index != NO_INDEX)

    @property
    def is_uncorrectable(self) -> Flags:
        """Whether it has a fault that neither a permutation nor a delay corrects."""
        is_misplaced = self.misplacements != Misplacement.NONE
        return np.asarray(
            self.is_inconsistent | self.is_duplicate | self.has_signal_fault | is_misplaced
        )

    @property
    def is_excluded(self) -> Flags:
        """Whether the other inputs are diagnosed without it."""
        return np.asarray(self.is_uncorrectable | (self.signal_errors != NO_ERROR))

    @property
    def common_error(self) -> int:
        """The signal fault of several inputs, if they are all that were tested, or NO_ERROR."""
        errors = self.signal_errors[self.has_signal_fault]
        is_common = len(errors) > 1 and not np.ptp(errors) and not self.is_certain.any()
        return int(errors[0]) if is_common else NO_ERROR
