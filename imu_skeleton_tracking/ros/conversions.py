"""Conversion between the core's types and the messages that the two nodes exchange."""

import array

import numpy as np
from geometry_msgs.msg import Quaternion
from imu_skeleton_msgs import msg
from std_msgs.msg import Header

from imu_skeleton_tracking.calibration.mountings import Mountings
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.estimation.chain_state import ChainState
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.ros.stamps import TimeBase

NO_EPOCH = -1
_UNIT_NORM_TOLERANCE = 1e-3


def _flatten_array(values: Floats) -> array.array[float]:
    """rclpy accepts an `array` unchecked, and would validate a list element by element."""
    return array.array("d", np.asarray(values, np.float64).tobytes())


def encode_quaternion(wxyz: Floats) -> Quaternion:
    return Quaternion(**dict(zip("wxyz", map(float, wxyz), strict=True)))


def encode_chain_state(
    chain: ChainState, model: KinematicModel, time_base: TimeBase, frame_id: str
) -> msg.ChainState:
    last_time_s = float(chain.time_s[-1])
    return msg.ChainState(
        header=Header(stamp=time_base.to_stamp(last_time_s), frame_id=frame_id),
        segments=model.segment_names,
        joints=model.joint_names,
        epoch=array.array("q", chain.epoch.tolist()),
        group=array.array("q", chain.group.tolist()),
        time_offset=_flatten_array(chain.time_s - last_time_s),
        imu_wxyz=_flatten_array(chain.imu_wxyz),
        imu_position=_flatten_array(chain.imu_position_m),
        angular_velocity=_flatten_array(chain.angular_velocity_rad_s),
        contact=chain.contact.ravel().tolist(),
        rest=chain.rest.ravel().tolist(),
        joint_position=_flatten_array(chain.joint_position_m),
        joint_covariance=_flatten_array(chain.joint_covariance_m2),
    )


def decode_chain_state(
    message: msg.ChainState, model: KinematicModel, time_base: TimeBase
) -> ChainState:
    for field, expected in ("segments", model.segment_names), ("joints", model.joint_names):
        if (actual := tuple(getattr(message, field))) != expected:
            raise InputError(f"{field} is {list(actual)}, expected {list(expected)}")
    shape = (len(message.time_offset), model.segment_count)
    try:
        lever_arms_m = np.reshape(message.joint_position, (model.joint_count, 2, 3))
        return ChainState(
            time_s=time_base.to_seconds(message.header.stamp) + np.array(message.time_offset),
            imu_wxyz=np.reshape(message.imu_wxyz, (*shape, 4)),
            imu_position_m=np.reshape(message.imu_position, (*shape, 3)),
            angular_velocity_rad_s=np.reshape(message.angular_velocity, (*shape, 3)),
            contact=np.array(message.contact, bool).reshape(shape),
            rest=np.array(message.rest, bool).reshape(shape),
            joint_position_m=lever_arms_m,
            joint_covariance_m2=np.reshape(message.joint_covariance, (lever_arms_m.size,) * 2),
            epoch=np.array(message.epoch, np.int64).reshape(model.segment_count),
            group=np.array(message.group, np.int64).reshape(model.segment_count),
        )
    except ValueError as error:
        raise InputError(f"its array lengths are inconsistent: {error}") from error


def encode_mountings(
    mountings: Mountings, model: KinematicModel, header: Header, method: str
) -> msg.I2SOrientations:
    orientations = [
        msg.I2SOrientation(
            segment=segment,
            epoch=int(mountings.epoch[i]),
            orientation=encode_quaternion(mountings.wxyz[i]),
            covariance=mountings.covariance_rad2[i].astype(np.float64).ravel(),
            network_variances=mountings.network_variances[i].astype(np.float64),
        )
        for i, segment in enumerate(model.segment_names)
        if np.isfinite(mountings.wxyz[i]).all()
    ]
    return msg.I2SOrientations(header=header, method=method, orientations=orientations)


def decode_mountings(message: msg.I2SOrientations, model: KinematicModel) -> Mountings:
    """Validate each orientation and covariance, since any node can publish on the topic."""
    names = model.segment_names
    mountings = Mountings(
        wxyz=np.full((len(names), 4), np.nan),
        covariance_rad2=np.full((len(names), 3, 3), np.nan),
        network_variances=np.full((len(names), 6), np.nan),
        epoch=np.full(len(names), NO_EPOCH, np.int64),
    )
    for item in message.orientations:
        if item.segment not in names:
            raise InputError(f"segment is {item.segment!r}, expected one of {', '.join(names)}")
        wxyz = np.array([getattr(item.orientation, component) for component in "wxyz"])
        covariance = np.reshape(item.covariance, (3, 3))
        if not abs((norm := np.linalg.norm(wxyz)) - 1) < _UNIT_NORM_TOLERANCE:
            raise InputError(f"{item.segment}: the orientation's norm is {norm:g}, expected 1")
        if not np.isfinite(covariance).all() or (covariance.diagonal() < 0).any():
            raise InputError(f"{item.segment}: the covariance is negative or not finite")
        i = names.index(item.segment)
        mountings.wxyz[i], mountings.covariance_rad2[i] = wxyz, covariance
        mountings.network_variances[i], mountings.epoch[i] = item.network_variances, item.epoch
    return mountings
