"""The activities of a simulated person. A script is a sequence of them."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.simulation.range_check import check_range, check_seed
from imu_skeleton_tracking.simulation.styles import STYLES, Style


class ScriptLimits(NamedTuple):
    min_duration_s: float = 0.1
    max_duration_s: float = 24 * 3600.0
    min_sitting_duration_s: float = 5.0  # longer than sitting down plus standing up
    max_walking_speed_m_s: float = 2.2


SCRIPT_LIMITS = ScriptLimits()
_INITIAL_STANDING_S = 2.0


def check_duration(
    name: str, duration_s: float, min_duration_s: float = SCRIPT_LIMITS.min_duration_s
) -> None:
    check_range(f"{name}: duration_s", duration_s, min_duration_s, SCRIPT_LIMITS.max_duration_s)


@dataclass(frozen=True)
class Stand:
    """Quiet standing, with postural sway."""

    duration_s: float

    def __post_init__(self) -> None:
        check_duration("stand", self.duration_s)


@dataclass(frozen=True)
class Sit:
    """Sitting down, resting and standing up, all within `duration_s`."""

    duration_s: float

    def __post_init__(self) -> None:
        check_duration("sit", self.duration_s, SCRIPT_LIMITS.min_sitting_duration_s)


@dataclass(frozen=True)
class Walk:
    """Includes gait initiation and termination. A speed or style of None is the simulation's."""

    duration_s: float
    speed_m_s: float | None = None
    direction_deg: float = 0.0  # of travel: 90 is to the left, 180 backwards
    turn_deg_s: float = 0.0  # positive to the left
    style: Style | str | None = None
    treadmill: bool = False

    def __post_init__(self) -> None:
        check_duration("walk", self.duration_s)
        check_range("walk: speed_m_s", self.speed_m_s, 0, SCRIPT_LIMITS.max_walking_speed_m_s)
        check_range("walk: direction_deg", self.direction_deg, -360, 360)
        check_range("walk: turn_deg_s", self.turn_deg_s, -90, 90)


@dataclass(frozen=True)
class Turn:
    """A turn in place, in small steps. Positive is to the left."""

    angle_deg: float

    def __post_init__(self) -> None:
        check_range("turn: angle_deg", self.angle_deg, -3600, 3600)

    @property
    def duration_s(self) -> float:
        return 2.0 + abs(self.angle_deg) / 70


@dataclass(frozen=True)
class Run:
    duration_s: float
    speed_m_s: float = 2.8

    def __post_init__(self) -> None:
        check_duration("run", self.duration_s)
        check_range("run: speed_m_s", self.speed_m_s, 2, 4)


@dataclass(frozen=True)
class Stairs:
    """A straight flight, step over step. A negative `rise_m` descends."""

    duration_s: float
    rise_m: float = 0.17

    def __post_init__(self) -> None:
        check_duration("stairs", self.duration_s)
        check_range("stairs: rise_m", self.rise_m, -0.2, 0.2)


Activity = Stand | Sit | Walk | Turn | Run | Stairs
# Per keyword of `parse_script`, the constructor and the usage of its arguments.
_KEYWORDS: dict[str, tuple[Callable[..., Activity], str]] = {
    "stand": (Stand, "SECONDS"),
    "sit": (Sit, "SECONDS"),
    "walk": (Walk, "SECONDS [M/S] [DIRECTION_DEG] [TURN_DEG/S]"),
    "turn": (Turn, "DEG"),
    "run": (Run, "SECONDS [M/S]"),
    "stairs": (Stairs, "SECONDS [RISE_M]"),
}


def compute_duration_s(script: Sequence[Activity]) -> float:
    return sum(activity.duration_s for activity in script)


def _check_walk_duration(duration_s: float) -> None:
    check_duration("script", duration_s, _INITIAL_STANDING_S + SCRIPT_LIMITS.min_duration_s)


def normalize_script(script: Sequence[Activity] | float) -> list[Activity]:
    """Return a validated list. A number is a duration: 2 s of standing, and then walking."""
    if not isinstance(script, Sequence):
        _check_walk_duration(script)
        return [Stand(_INITIAL_STANDING_S), Walk(script - _INITIAL_STANDING_S)]

    check_duration("script", compute_duration_s(script))
    return list(script)


def parse_script(text: str) -> list[Activity]:
    """Parse comma-separated activities, each a keyword and its leading numeric arguments."""
    script = []
    for entry in text.split(","):
        keyword, *tokens = entry.lower().split() or [""]
        if keyword not in _KEYWORDS:
            expected = ", ".join(_KEYWORDS)
            raise InputError(f"script: {keyword!r} is unknown, expected one of {expected}")
        constructor, usage = _KEYWORDS[keyword]
        try:
            arguments = [float(token) for token in tokens]
        except ValueError:
            arguments = []
        if not 1 <= len(arguments) <= len(usage.split()):
            raise InputError(f"script: {entry.strip()!r}, expected {keyword} {usage}")
        script.append(constructor(*arguments))
    return script


def mixed_activity(duration_s: float, seed: int = 0) -> list[Activity]:
    """Return a script of a straight walk, followed by random activities of every kind."""
    _check_walk_duration(duration_s)
    check_seed("seed", seed)
    rng = np.random.default_rng([seed, 1])
    script: list[Activity] = []
    remaining_s = duration_s
    queue: list[Activity] = [Stand(_INITIAL_STANDING_S), Walk(15.0)]
    while queue[0].duration_s + SCRIPT_LIMITS.min_duration_s < remaining_s:
        script.append(queue.pop(0))
        remaining_s -= script[-1].duration_s
        queue = queue or _sample_episode(rng)
    last = queue[0] if isinstance(queue[0], Walk) else Stand(remaining_s)
    return [*script, dataclasses.replace(last, duration_s=remaining_s)]


def _sample_episode(rng: np.random.Generator) -> list[Activity]:
    """Return an activity other than normal walking, followed by a walk."""
    sign = rng.choice([-1.0, 1.0])
    episodes: list[list[Activity]] = [
        [Stand(rng.uniform(3, 40))],
        [Sit(rng.uniform(10, 90))],
        [Turn(sign * rng.uniform(60, 200))],
        [Walk(rng.uniform(3, 8), rng.uniform(0.5, 1.0), turn_deg_s=sign * rng.uniform(20, 50))],
        [Walk(rng.uniform(4, 10), direction_deg=180)],
        [Walk(rng.uniform(4, 10), direction_deg=float(sign * 90))],
        [Walk(rng.uniform(10, 40), style=str(rng.choice(list(STYLES))))],
        [Stand(3), Walk(rng.uniform(20, 60), rng.uniform(0.6, 1.6), treadmill=True), Stand(3)],
        [Stairs(rng.uniform(5, 10), sign * 0.17)],
        [Run(rng.uniform(8, 25), rng.uniform(2.2, 3.4))],
    ]
    walk = Walk(rng.uniform(8, 40), rng.uniform(0.5, 1.8), turn_deg_s=rng.normal(0, 4))
    return [*episodes[rng.integers(len(episodes))], walk]
