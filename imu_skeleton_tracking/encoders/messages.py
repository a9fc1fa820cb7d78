"""What the status and the notes say about an encoder, from its record."""

import math

from imu_skeleton_tracking.encoders.layout import EncoderFault, EncoderHealth
from imu_skeleton_tracking.encoders.parameters import ENCODER_SUFFIX
from imu_skeleton_tracking.numerics.array_types import Record

SILENT = "no samples arrive, or their stamps are not on the IMUs' clock."
UNVERIFIED = "it is not used until it has followed a motion that the IMUs show."
_FAULT_CAUSES = {
    EncoderFault.RANGE: "its position {value:.3g} rad is outside the joint's range. Check that it "
    "is in rad, and its sign and offset in encoder_joints.",
    EncoderFault.JUMP: "it jumped by {value_deg:.0f}°, which the gyroscopes do not show.",
    EncoderFault.STUCK: "it is stuck: it stays constant while the joint moves.",
    EncoderFault.SIGN: "it moves against the joint. Reverse its sign in encoder_joints.",
    EncoderFault.SCALE: "it moves {value:.2g} times as far as the joint. Check its unit, its gear "
    "ratio, and its joint in encoder_joints.",
    EncoderFault.OFFSET: "its zero is off by {value_deg:.0f}°. Home it, or give an offset in "
    "encoder_joints.",
}


def get_difference_rad(encoder: Record) -> float:
    return float(encoder["position_rad"] - encoder["imu_angle_rad"])


def describe_fault(encoder: Record) -> str:
    value = float(encoder["fault_value"])
    cause = _FAULT_CAUSES[EncoderFault(encoder["fault"])]
    return cause.format(value=value, value_deg=math.degrees(value))


def _describe_difference(angle_name: str, encoder: Record) -> str:
    difference_rad = get_difference_rad(encoder)
    secondary_rad = math.hypot(*encoder["models"]["innovation_rad"][1:])
    if encoder["is_rigid"] and secondary_rad > abs(difference_rad):
        return f"the IMUs are {math.degrees(secondary_rad):.0f}° off the hinge of {angle_name}"
    return f"the encoder of {angle_name} is {math.degrees(difference_rad):+.0f}° from the IMUs"


def describe_dispute(angle_name: str, encoder: Record) -> str:
    return (
        f"{_describe_difference(angle_name, encoder)}. A sensor has slipped, or the encoder's zero "
        "or sign is wrong. Move the joint; if this persists, correct the cause and reset."
    )


def describe_slip(angle_name: str, encoder: Record) -> str:
    return f"{_describe_difference(angle_name, encoder)}, so the sensor calibrates again."


def describe_events(angle_name: str, encoder: Record) -> list[str]:
    name, notes = angle_name + ENCODER_SUFFIX, []
    if encoder["withheld_s"] > 0:
        is_open = encoder["health"] == EncoderHealth.DISPUTED
        notes.append(
            f"{name}: at {encoder['first_dispute_s']:.1f} s: it disagrees with the IMUs, which "
            f"withholds the joint for {encoder['withheld_s']:.1f} s in all"
            + (f": {describe_dispute(angle_name, encoder)}" if is_open else ".")
        )
    if encoder["fault"] != EncoderFault.NONE:
        notes.append(f"{name}: ignored at {encoder['fault_s']:.1f} s: {describe_fault(encoder)}")
    elif encoder["is_present"] and not encoder["prior_variance_rad2"]:
        notes.append(f"{name}: not used, since the IMUs give no angle to test it against.")
    return notes
