"""The fault matrix: each fault, and its expected outcome offline and live."""

from dataclasses import dataclass, field

import numpy as np
from validation import sensor_faults as inject
from validation.sensor_faults import ACCELERATION, ALL_SEGMENTS, ANGULAR_VELOCITY

RIGHT_LEG, LEFT_LEG = "thigh_r shank_r foot_r", "thigh_l shank_l foot_l"


@dataclass(frozen=True)
class ExpectedOutcome:
    """Segments that are not `withheld` are valid at the end. A note must match `pattern`."""

    pattern: str = ""
    withheld: str = ""
    is_rejected: bool = False
    restarting: str = ""  # a segment that the fault corrupts at first, which may not have recovered


@dataclass(frozen=True)
class FaultCase:
    faults: tuple
    offline: ExpectedOutcome = ExpectedOutcome()
    live: ExpectedOutcome | None = None  # None if it equals `offline`
    parameters: dict = field(default_factory=dict)


def create_case(*faults, offline="", live=None, **parameters):
    outcomes = (ExpectedOutcome(o) if isinstance(o, str) else o for o in (offline, live))
    return FaultCase(faults, *outcomes, parameters)


def expect_withheld(names, cause):
    return ExpectedOutcome(f"{names.split()[0]}: .*{cause}", names)


def create_swap_case(first, second):
    pattern = f"{first.split()[0]}: .*swapped.* on {second.split()[0]}"
    return create_case(
        inject.swap_streams(first, second),
        offline=pattern,
        live=ExpectedOutcome(pattern, f"{first} {second}"),
    )


def create_lag_case(names, lag_s, restarting=""):
    pattern = f"{names.split()[0]}: .*lags"
    return create_case(
        inject.delay_signal(names, lag_s),
        offline=pattern,
        live=ExpectedOutcome(pattern, names, restarting=restarting),
    )


def expect_total_failure(cause):
    return {
        "offline": ExpectedOutcome(cause, is_rejected=True),
        "live": ExpectedOutcome(cause, " ".join(ALL_SEGMENTS)),
    }


ARRIVAL_TIMES = inject.add_arrival_times(ALL_SEGMENTS)
CASES = {
    # Time
    "own clocks": create_case(
        ARRIVAL_TIMES, inject.offset_clock(ALL_SEGMENTS), offline="clock of its own", live=""
    ),
    "own rates": create_case(
        inject.resample_stream("pelvis", 60, 0.3),
        inject.resample_stream("shank_r foot_l", 200, 0.5),
        inject.resample_stream("thigh_l", 104, 0.7),
    ),
    "jitter": create_case(
        ARRIVAL_TIMES, inject.add_jitter(ALL_SEGMENTS, 0.003), offline="jitter", live=""
    ),
    "bursts": create_case(inject.stamp_in_bursts(ALL_SEGMENTS, 0.03), offline="bursts", live=""),
    "late link": create_case(
        ARRIVAL_TIMES,
        inject.add_arrival_times("foot_l", 0.15),
        live=expect_withheld("foot_l", "max_latency_s"),
    ),
    "late link, waited for": create_case(
        ARRIVAL_TIMES, inject.add_arrival_times("foot_l", 0.15), max_latency_s=0.2
    ),
    "lag of 150 ms": create_lag_case("shank_r", 0.15),
    "lag of 150 ms, waited for": create_case(
        inject.delay_signal("thigh_l", 0.15), offline="thigh_l: lags.*Corrected", max_latency_s=0.2
    ),
    "lag of the pelvis": create_lag_case("pelvis", 0.15),
    "lag of 60 ms": create_lag_case("foot_r", 0.06),
    "lag of 1 s": create_lag_case("shank_l", 1.0),
    "lag of a whole leg": create_lag_case(LEFT_LEG, 0.2, restarting="pelvis"),
    "lead of 150 ms": create_case(
        inject.delay_signal("foot_r", -0.15), offline="foot_r: leads.*Corrected"
    ),
    "zero stamps": create_case(
        ARRIVAL_TIMES, inject.zero_stamps("thigh_r"), offline="thigh_r: .*stamps are zero"
    ),
    "zero stamps on all": create_case(
        ARRIVAL_TIMES, inject.zero_stamps(ALL_SEGMENTS), offline="stamps are zero"
    ),
    "a few zero stamps": create_case(
        inject.zero_stamps("foot_r", 0.02), offline="foot_r: .*zero", live=""
    ),
    "repeated stamps": create_case(inject.repeat_stamps(ALL_SEGMENTS, 0.03), offline="repeated"),
    "out of order": create_case(
        ARRIVAL_TIMES, inject.reorder_samples("shank_l", 0.05), offline="out of order", live=""
    ),
    "rows out of order": create_case(
        inject.reorder_samples(ALL_SEGMENTS, 0.05), offline="out of order"
    ),
    "clock steps back": create_case(
        ARRIVAL_TIMES, inject.step_clock("shank_r", -2.0), offline="shank_r: .*steps", live=""
    ),
    "clock steps forward": create_case(
        ARRIVAL_TIMES, inject.step_clock("thigh_l", 30.0), offline="thigh_l: .*steps", live=""
    ),
    "bag loops": create_case(ARRIVAL_TIMES, inject.loop_stream(ALL_SEGMENTS), offline="steps"),
    # Loss
    "5 % loss": create_case(inject.drop_random_samples(ALL_SEGMENTS, 0.05)),
    "5 % empty cells": create_case(inject.overwrite_samples(ALL_SEGMENTS, np.nan, fraction=0.05)),
    "gap of 80 ms": create_case(inject.drop_interval("shank_l", -3.0, 0.08)),
    "dropout of 1 s": create_case(
        inject.drop_interval("shank_r", -4.0, 1.0), offline="shank_r: lost"
    ),
    "dropout of the pelvis": create_case(
        inject.drop_interval("pelvis", -4.0, 1.0), offline="pelvis: lost"
    ),
    "dropout of all": create_case(
        inject.overwrite_samples(ALL_SEGMENTS, np.nan, start_s=-4.5, duration_s=1.0), offline="lost"
    ),
    "repeated sample": create_case(
        inject.hold_sample("foot_l", -4.0, 1.0), offline="foot_l: .*repeats"
    ),
    "silent foot": create_case(
        inject.drop_interval("foot_r"), offline=expect_withheld("foot_r", "(not in|no samples)")
    ),
    "silent thigh": create_case(
        inject.overwrite_samples("thigh_l", np.nan),
        offline=expect_withheld("thigh_l", "no samples"),
    ),
    "silent pelvis": create_case(
        inject.overwrite_samples("pelvis", np.nan), offline=expect_withheld("pelvis", "no samples")
    ),
    "permanent dropout": create_case(
        inject.drop_interval("foot_l", -3.0), offline=expect_withheld("foot_l", "lost")
    ),
    # Signals
    "NaN and infinity": create_case(
        inject.overwrite_samples("thigh_r", np.inf, 1, fraction=0.02),
        inject.overwrite_samples("foot_l", np.nan, 4, fraction=0.02),
    ),
    "clipping at impact": create_case(inject.clip_samples("foot_r foot_l", ACCELERATION, 39.2)),
    "gyroscope saturates": create_case(
        inject.clip_samples("foot_r", ANGULAR_VELOCITY, 2.2),
        offline=expect_withheld("foot_r", "saturates"),
    ),
    "in g": create_case(
        inject.convert_to_g("foot_l"),
        offline="foot_l: .* in g",
        live=expect_withheld("foot_l", " in g"),
    ),
    "in deg/s": create_case(
        inject.convert_to_deg_s("thigh_r"),
        offline="thigh_r: .*deg/s",
        live=expect_withheld("thigh_r", "deg/s"),
    ),
    "units declared": create_case(
        inject.convert_to_g(ALL_SEGMENTS),
        inject.convert_to_deg_s("pelvis"),
        acceleration_in_g=("all",),
        angular_velocity_in_deg_s=("pelvis",),
    ),
    "gravity removed": create_case(
        inject.remove_gravity("foot_r"), offline=expect_withheld("foot_r", "gravity removed")
    ),
    "gravity removed from all": create_case(
        inject.remove_gravity(ALL_SEGMENTS), **expect_total_failure("gravity removed")
    ),
    "mirrored axis": create_case(
        inject.scale_axes("shank_l", [1, -1, 1, 1, -1, 1]),
        offline=expect_withheld("shank_l", "mirrored"),
    ),
    "mirrored gyroscope axis": create_case(
        inject.scale_axes("foot_r", [1, 1, 1, -1, 1, 1]),
        offline=expect_withheld("foot_r", "x axis is mirrored"),
    ),
    "mirrored pelvis": create_case(
        inject.scale_axes("pelvis", [1, 1, -1, 1, 1, -1]),
        offline=expect_withheld("pelvis", "mirrored"),
    ),
    "all mirrored": create_case(
        inject.scale_axes(ALL_SEGMENTS, [-1, 1, 1, -1, 1, 1]), **expect_total_failure("mirrored")
    ),
    "same signal twice": create_case(
        inject.duplicate_stream("shank_l", "foot_l"),
        offline=expect_withheld("foot_l shank_l", "same signal"),
    ),
    "field absent": create_case(
        inject.overwrite_samples("foot_l", np.nan, ANGULAR_VELOCITY),
        offline=expect_withheld("foot_l", "angular velocity is missing"),
    ),
    # Placement
    "legs swapped": create_case(
        inject.swap_streams(RIGHT_LEG, LEFT_LEG),
        offline=ExpectedOutcome("both legs: .*swapped.*negated", f"{RIGHT_LEG} {LEFT_LEG}"),
    ),
    "shanks swapped": create_swap_case("shank_r", "shank_l"),
    "feet swapped": create_swap_case("foot_r", "foot_l"),
    "thigh and shank swapped": create_swap_case("thigh_l", "shank_l"),
    "any order": create_case(inject.shuffle_streams(), offline="by its motion", assignment="auto"),
    "no names": create_case(inject.shuffle_streams("abcdefg"), offline="a: is on", live="is on"),
    "not worn": create_case(
        inject.replace_with_rest("foot_l"), offline=expect_withheld("foot_l", "does not move")
    ),
}
