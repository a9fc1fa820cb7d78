"""Spatio-temporal stride parameters. A stride runs from a heel strike to the same foot's next."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from imu_skeleton_tracking.gait.contact_intervals import ContactIntervals
from imu_skeleton_tracking.gait.phase_estimation import CYCLE
from imu_skeleton_tracking.gait.phases import SIDES
from imu_skeleton_tracking.model.kinds import Side
from imu_skeleton_tracking.numerics.array_types import Flags, Floats, Ints


class StrideOptions(NamedTuple):
    """Ratios are to the moving median, so that they hold at any walking speed."""

    max_stance_time_ratio: float = 2.5  # a longer stance is a pause
    max_steady_turn_deg: float = 20.0
    # Consecutive strides are gait if one is this long, or if together they turn this far. A foot
    # that shifts in a chair rise does neither.
    min_bout_stride_length_m: float = 0.15
    min_bout_turn_deg: float = 45.0
    # In a jump both feet lift and land together, within this fraction of the swing.
    max_jump_offset_swings: float = 0.3
    max_period_deviation: float = 0.4  # without feet; a longer stride has a pause or a missed step
    median_half_width: int = 3  # strides on either side


STRIDES = StrideOptions()


@dataclass(frozen=True)
class Strides:
    """N strides of both feet, in time order. Unknown values are NaN."""

    foot: Ints  # 0 is right and 1 left
    heel_strike_s: Floats
    toe_off_s: Floats
    next_heel_strike_s: Floats
    stride_time_s: Floats
    stride_length_m: Floats  # level distance between the two footprints
    speed_m_s: Floats
    cadence_steps_min: Floats
    stance_share: Floats
    double_support_share: Floats  # initial plus terminal, as a fraction of the stride
    step_time_s: Floats  # from the other foot's heel strike to this stride's end
    step_time_symmetry: Floats  # left over right
    swing_time_symmetry: Floats  # left over right
    turn_deg: Floats  # of the foot between its footprints, to the left
    steady: Flags  # level, straight, alternating, and near the moving median in time and length
    foot_clearance_m: Floats  # the toe's height in mid-swing
    # From the skeleton. The step is the one that ends the stride.
    step_length_m: Floats
    step_width_m: Floats
    # By angle name without its side: (N, 2) minimum and maximum. Empty without a skeleton.
    angle_extremes_deg: Mapping[str, Floats] = dataclasses.field(default_factory=dict)

    @classmethod
    def create(cls, foot: int, start_s: Floats, end_s: Floats, **values: np.ndarray) -> Self:
        """Return one foot's strides. The columns that `values` lacks are NaN."""
        stride_time_s = end_s - start_s
        columns = dict.fromkeys(_get_array_names(), np.full(len(start_s), np.nan)) | {
            "foot": np.full(len(start_s), foot),
            "heel_strike_s": start_s,
            "next_heel_strike_s": end_s,
            "stride_time_s": stride_time_s,
            "cadence_steps_min": 120.0 / stride_time_s,
        }
        return cls(**columns | values, angle_extremes_deg={})

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        """Return the strides of all `parts` in time order, without their angle extremes."""
        columns = {n: np.concatenate([getattr(p, n) for p in parts]) for n in _get_array_names()}
        order = np.argsort(columns["heel_strike_s"], kind="stable")
        return cls(**columns, angle_extremes_deg={})[order]

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        extremes_deg = {name: values[rows] for name, values in self.angle_extremes_deg.items()}
        columns = {name: getattr(self, name)[rows] for name in _get_array_names()}
        return type(self)(**columns, angle_extremes_deg=extremes_deg)

    def __len__(self) -> int:
        return len(self.foot)

    def columns(self) -> dict[str, np.ndarray]:
        """Return table columns, with `side` as `r` or `l`, and `steady` as 0 or 1."""
        columns = {name: getattr(self, name) for name in _get_array_names()}
        for name, extremes_deg in self.angle_extremes_deg.items():
            min_deg, max_deg = extremes_deg.T
            columns[f"{name}_min_deg"], columns[f"{name}_max_deg"] = min_deg, max_deg
            columns[f"{name}_range_deg"] = max_deg - min_deg
        side = np.array(SIDES)[columns.pop("foot")]
        return {"side": side, **columns, "steady": self.steady.astype(np.int64)}


def _get_array_names() -> list[str]:
    return [f.name for f in dataclasses.fields(Strides) if f.name != "angle_extremes_deg"]


def compute_strides(right: ContactIntervals, left: ContactIntervals) -> Strides:
    return Strides.merge(
        [
            _compute_foot_strides(Side.RIGHT, right, left),
            _compute_foot_strides(Side.LEFT, left, right),
        ]
    )


def compute_leg_strides(heel_strikes_s: Sequence[Floats], periods_s: Sequence[Floats]) -> Strides:
    """Return strides with times only, from the oscillator's heel strikes and its period at each."""
    parts = []
    for foot, (strikes_s, period_s) in enumerate(zip(heel_strikes_s, periods_s, strict=True)):
        is_cycle = np.abs(np.diff(strikes_s) / period_s[1:] - 1) < STRIDES.max_period_deviation
        start_s, end_s = strikes_s[:-1][is_cycle], strikes_s[1:][is_cycle]
        step_time_s = (
            end_s
            - np.append(heel_strikes_s[1 - foot], np.nan)[
                _find_single_event(heel_strikes_s[1 - foot], start_s, end_s)
            ]
        )
        parts.append(
            Strides.create(
                foot,
                start_s,
                end_s,
                step_time_s=step_time_s,
                step_time_symmetry=_compute_symmetry(
                    foot, step_time_s, end_s - start_s - step_time_s
                ),
                steady=_is_near_median(end_s - start_s),
            )
        )
    return Strides.merge(parts)


def _compute_foot_strides(
    side: Side, ipsilateral: ContactIntervals, contralateral: ContactIntervals
) -> Strides:
    stance = _find_stride_stances(ipsilateral)
    stance = stance[~_is_jump(ipsilateral, contralateral, stance)]
    stance = stance[~_is_jump(ipsilateral, contralateral, stance + 2)]
    stance = stance[_is_in_gait_bout(ipsilateral, stance)]
    start_s, toe_off_s, end_s = (ipsilateral.start_s[stance + offset] for offset in range(3))
    stride_time_s, length_m = end_s - start_s, ipsilateral.stride_length_m[stance + 2]
    turn_deg = np.degrees(ipsilateral.turn_rad[stance + 2])
    other_step_time_s, other_swing_time_s = _compute_step_times(contralateral, start_s, end_s)
    step_time_s = stride_time_s - other_step_time_s
    is_other_known = np.isfinite(contralateral.compute_contact_time(start_s, end_s))
    is_steady = np.abs(turn_deg) < STRIDES.max_steady_turn_deg
    is_steady &= np.isfinite(step_time_s) | ~is_other_known
    return Strides.create(
        side,
        start_s,
        end_s,
        toe_off_s=toe_off_s,
        stride_length_m=length_m,
        speed_m_s=length_m / stride_time_s,
        stance_share=(toe_off_s - start_s) / stride_time_s,
        double_support_share=contralateral.compute_contact_time(start_s, toe_off_s) / stride_time_s,
        step_time_s=step_time_s,
        step_time_symmetry=_compute_symmetry(side, step_time_s, other_step_time_s),
        swing_time_symmetry=_compute_symmetry(side, end_s - toe_off_s, other_swing_time_s),
        turn_deg=turn_deg,
        steady=is_steady & _is_near_median(stride_time_s) & _is_near_median(length_m),
        foot_clearance_m=ipsilateral.clearance_m[stance + 2],
    )


def _compute_symmetry(side: int, ipsilateral: Floats, contralateral: Floats) -> Floats:
    """Return left over right."""
    return ipsilateral / contralateral if side == Side.LEFT else contralateral / ipsilateral


def _is_jump(ipsilateral: ContactIntervals, contralateral: ContactIntervals, stance: Ints) -> Flags:
    """Test whether the other foot lifted and landed with this one, before each stance."""
    toe_off_s, landing_s = ipsilateral.start_s[stance - 1], ipsilateral.start_s[stance]
    other = contralateral.find_indices((toe_off_s + landing_s) / 2)
    other_end_s = np.append(contralateral.start_s, np.inf)[other + 1]
    offset_s = np.maximum(
        abs(contralateral.start_s[other] - toe_off_s), abs(other_end_s - landing_s)
    )
    is_simultaneous = offset_s < STRIDES.max_jump_offset_swings * (landing_s - toe_off_s)
    return np.asarray(is_simultaneous & (contralateral.contact[other] == 0))


def _is_in_gait_bout(intervals: ContactIntervals, stance: Ints) -> Flags:
    """Test each stride's run of consecutive strides. One of unknown length may be long."""
    bout = np.cumsum(np.diff(stance, prepend=stance[:1]) != 2) - 1
    is_long = ~(intervals.stride_length_m[stance + 2] < STRIDES.min_bout_stride_length_m)
    turn_deg = np.bincount(bout, np.degrees(np.nan_to_num(intervals.turn_rad[stance + 2])))
    is_gait = (np.bincount(bout, is_long) > 0) | (np.abs(turn_deg) > STRIDES.min_bout_turn_deg)
    return np.asarray(is_gait[bout])


def _find_single_event(events_s: Floats, start_s: Floats, end_s: Floats) -> Ints:
    """Return the index of the event within each range, or -1 unless there is exactly one."""
    first = np.searchsorted(events_s, start_s, side="right")
    return np.where(np.searchsorted(events_s, end_s) == first + 1, first, -1)


def _find_stride_stances(intervals: ContactIntervals) -> Ints:
    """Return the indices of the stance intervals that begin a stride."""
    contact, start_s = intervals.contact, intervals.start_s
    is_heel_strike = (contact[1:] == 1) & (contact[:-1] == 0)
    stance = np.flatnonzero(is_heel_strike[:-2] & is_heel_strike[2:]) + 1
    time_s = start_s[stance + 2] - start_s[stance]
    stance = stance[(time_s >= CYCLE.min_stride_time_s) & (time_s <= CYCLE.max_stride_time_s)]
    stance_time_s = start_s[stance + 1] - start_s[stance]
    max_stance_time_s = STRIDES.max_stance_time_ratio * _compute_moving_median(stance_time_s)
    return stance[stance_time_s < max_stance_time_s]


def _compute_step_times(
    intervals: ContactIntervals, start_s: Floats, end_s: Floats
) -> tuple[Floats, Floats]:
    """Return a foot's step time and swing time, where it has exactly one heel strike in a range."""
    stances = np.flatnonzero(intervals.start_s == intervals.heel_strike_s)
    event = _find_single_event(intervals.start_s[stances], start_s, end_s)
    stance = np.append(stances, 0)[event]
    heel_strike_s = np.where(event >= 0, intervals.start_s[stance], np.nan)
    return heel_strike_s - start_s, heel_strike_s - intervals.toe_off_s[stance]


def _compute_moving_median(values: Floats) -> Floats:
    """`values` must hold no NaN."""
    if not len(values):
        return values
    padded = np.pad(values, STRIDES.median_half_width, mode="symmetric")
    windows = sliding_window_view(padded, 2 * STRIDES.median_half_width + 1)
    return np.asarray(np.median(windows, axis=1))


def _is_near_median(values: Floats) -> Flags:
    is_near = np.isfinite(values)
    median = _compute_moving_median(values[is_near])
    is_near[is_near] = np.abs(values[is_near] - median) < CYCLE.max_stride_deviation * median
    return is_near
