"""Gait styles, as deviations from a healthy adult's gait."""

from dataclasses import dataclass

from imu_skeleton_tracking.errors import InputError


@dataclass(frozen=True)
class Leg:
    """The gait parameters of one leg. A gain is 1 in normal gait."""

    swing_knee_deg: float = 64.0  # the knee's peak flexion at normal speed
    load_gain: float = 1.0  # of the knee's flexion in loading response
    ankle_gain: float = 1.0  # of the ankle's movement from toe-off to heel strike
    flat_footed: float = 0.0  # 1 lands on the whole sole
    clearance_m: float = 0.018  # of the sole in mid-swing
    hike_deg: float = 0.0  # hip hiking in swing
    circumduction_m: float = 0.01  # the foot's lateral displacement in swing
    step_gain: float = 1.0  # of the length of this foot's step
    time_gain: float = 1.0  # of its duration
    knee_laxity: float = 1.0  # of adduction and rotation; 0 is a hinge


@dataclass(frozen=True)
class Style:
    """Vary one with `dataclasses.replace(STYLES["crouched"], crouch_deg=30)`."""

    speed_m_s: float = 1.25  # the default of a `Walk`
    cadence_gain: float = 1.0  # above 1, the same speed takes more and shorter steps
    crouch_deg: float = 0.0  # persistent knee flexion, also in standing
    toe_out_deg: float | None = None  # None keeps the person's own
    extra_width_m: float = 0.0
    extra_tilt_deg: float = 0.0
    pelvis_gain: float = 1.0  # of obliquity and rotation
    variability: float = 0.02  # of step time and length, as a coefficient of variation
    leg: Leg = Leg()
    affected_leg: Leg | None = None  # replaces `leg` on the person's affected side

    def get_leg(self, is_affected: bool) -> Leg:
        return self.affected_leg if is_affected and self.affected_leg else self.leg


STYLES = {
    "normal": Style(),
    "slow": Style(speed_m_s=0.4, variability=0.04),
    "shuffling": Style(
        speed_m_s=0.4,
        cadence_gain=1.7,
        crouch_deg=10,
        extra_tilt_deg=3,
        pelvis_gain=0.6,
        variability=0.06,
        leg=Leg(
            swing_knee_deg=46, load_gain=0.4, ankle_gain=0.4, flat_footed=0.8, clearance_m=0.008
        ),
    ),
    "crouched": Style(
        speed_m_s=0.95, crouch_deg=20, extra_tilt_deg=4, leg=Leg(load_gain=0.6, flat_footed=0.5)
    ),
    "stiff_kneed": Style(
        speed_m_s=0.75,
        variability=0.03,
        affected_leg=Leg(
            swing_knee_deg=30,
            load_gain=0.3,
            ankle_gain=0.4,
            clearance_m=0.008,
            hike_deg=5,
            circumduction_m=0.06,
        ),
    ),
    "toe_in": Style(speed_m_s=1.15, toe_out_deg=-10),
    "toe_out": Style(speed_m_s=1.15, toe_out_deg=22),
    "asymmetric": Style(
        speed_m_s=0.8,
        extra_width_m=0.03,
        variability=0.04,
        leg=Leg(step_gain=0.8, time_gain=0.88),
        affected_leg=Leg(
            swing_knee_deg=48,
            load_gain=0.5,
            ankle_gain=0.6,
            flat_footed=0.6,
            hike_deg=2,
            circumduction_m=0.035,
            step_gain=1.2,
            time_gain=1.12,
        ),
    ),
    "elderly": Style(
        speed_m_s=0.85,
        cadence_gain=1.1,
        crouch_deg=5,
        extra_width_m=0.025,
        extra_tilt_deg=2,
        pelvis_gain=0.65,
        variability=0.04,
        leg=Leg(swing_knee_deg=59, load_gain=0.75, ankle_gain=0.6, flat_footed=0.25),
    ),
    # Transfemoral: a hinge that stays extended under load, and an ankle without push-off.
    "prosthetic": Style(
        speed_m_s=0.95,
        extra_width_m=0.05,
        extra_tilt_deg=3,
        variability=0.03,
        leg=Leg(step_gain=0.95, time_gain=0.94),
        affected_leg=Leg(
            swing_knee_deg=60,
            load_gain=0.0,
            ankle_gain=0.0,
            hike_deg=4,
            circumduction_m=0.025,
            step_gain=1.05,
            time_gain=1.06,
            knee_laxity=0.0,
        ),
    ),
}


def get_style(style: Style | str) -> Style:
    if isinstance(style, Style):
        return style
    if style not in STYLES:
        raise InputError(f"style={style!r}, expected one of {', '.join(STYLES)}")
    return STYLES[style]
