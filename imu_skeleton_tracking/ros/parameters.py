"""Parameters that only the nodes have. This module does not need ROS."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from imu_skeleton_tracking.declaration import Declared, declare_parameter
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io import tf_frames
from imu_skeleton_tracking.model.lower_body import SEGMENTS


def get_imu_topics(segments: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"imu_{segment}/data_raw" for segment in segments)


IMU_TOPICS = get_imu_topics(SEGMENTS)
DEFAULT_ENCODER_TOPIC = "encoders/joint_states"  # of `play`
# The tracker node accepts these at run time. None of them affects the filter, or the meaning
# of an output that a consumer is reading.
DYNAMIC_PARAMETERS = (
    "publish_odom_tf",
    "publish_sensor_tf",
    "calibration_file",
    "blend_rate_rad_s",
    "encoder_joints",
    "encoder_misalignment_rad",
)


def map_imu_topics(segments: Sequence[str], topics: Sequence[str] = ()) -> dict[str, str]:
    """Return each segment's topic: the one at the same index of `topics`, or else its default."""
    topics = topics or get_imu_topics(segments)
    if not len(topics) == len(set(topics)) == len(segments):
        raise InputError(
            f"topics is {list(topics)}, expected {len(segments)} different topics, one for each "
            f"of segments: {', '.join(segments)}"
        )
    return dict(zip(segments, topics, strict=True))


@dataclass(frozen=True)
class NodeParameters(Declared):
    topics: tuple[str, ...] = declare_parameter(
        (),
        "One `sensor_msgs/Imu` topic for each of `segments`, in that order; with "
        "`assignment: auto`, in any order. Empty takes `imu_<segment>/data_raw`.",
    )
    frame_prefix: str = declare_parameter(
        tf_frames.FRAME_PREFIX, "Goes before each TF frame's name. Give each wearer their own."
    )
    publish_odom_tf: bool = declare_parameter(
        True,
        "Send the transform of the pelvis, and of any other chain's root. Turn it off to give "
        "each root a parent of your own.",
    )
    publish_sensor_tf: bool = declare_parameter(
        False, "Send each sensor's frame, `<frame_prefix>imu_<segment>`, under its segment's."
    )
    calibration_file: str = declare_parameter(
        "",
        "A saved calibration to start from. Its fixed mountings are given at once. "
        "The save and load services take it as their default path.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.frame_prefix.startswith("/"):
            raise InputError(f"frame_prefix is {self.frame_prefix!r}, but tf2 allows no leading /")
