"""Contact, gait phase and latest events of both feet, per frame."""

from dataclasses import dataclass

import numpy as np

from imu_skeleton_tracking.numerics.array_types import Codes, Floats

SIDES = ("r", "l")
_VALUE_COUNT = 9
CONTACT, PHASE, HEEL_STRIKE, TOE_OFF, STRIDE_TIME = range(5)
# For the stride table. CYCLE_START is the oscillator's heel strike, which needs no foot sensor.
STRIDE_LENGTH, STRIDE_TURN, CLEARANCE, CYCLE_START = range(5, _VALUE_COUNT)
FOOT_VALUES_SHAPE = (len(SIDES), _VALUE_COUNT)


@dataclass(frozen=True)
class GaitPhases:
    """T frames of the right and the left foot. Unknown values are NaN."""

    time_s: Floats  # (T,)
    values: Floats  # (T, *FOOT_VALUES_SHAPE); read it through the properties

    def __len__(self) -> int:
        return len(self.time_s)

    @property
    def contact(self) -> Floats:
        """(T, 2) 1 in stance and 0 in swing."""
        return self.values[:, :, CONTACT]

    @property
    def phase(self) -> Floats:
        """(T, 2) in [0, 1) from heel strike. NaN outside a stride."""
        return self.values[:, :, PHASE]

    @property
    def heel_strike_s(self) -> Floats:
        """(T, 2) the time of the latest heel strike, interpolated between frames."""
        return self.values[:, :, HEEL_STRIKE]

    @property
    def toe_off_s(self) -> Floats:
        """(T, 2) the time of the latest toe-off."""
        return self.values[:, :, TOE_OFF]

    @property
    def stride_time_s(self) -> Floats:
        """(T, 2) the cycle duration that the phase refers to."""
        return self.values[:, :, STRIDE_TIME]

    def columns(self) -> dict[str, Floats]:
        """Return table columns. An event is 1 in the first frame at or after it, otherwise 0."""
        columns = {}
        for foot, side in enumerate(SIDES):
            contact = self.contact[:, foot]
            columns[f"contact_{side}"] = contact
            columns[f"phase_{side}"] = self.phase[:, foot]
            for name, latest_s in ("heel_strike", self.heel_strike_s), ("toe_off", self.toe_off_s):
                event_s = latest_s[:, foot]
                is_new = event_s > np.fmax.accumulate(np.append(-np.inf, event_s))[:-1]
                columns[f"{name}_{side}"] = np.where(np.isnan(contact), np.nan, is_new)
        return columns


@dataclass(frozen=True)
class DetectedGait(GaitPhases):
    """The causal detector's output."""

    locomotion: Codes  # (T,) of Locomotion, for `ActivityDetector.update`
