"""Write sample arrays in the formats of vendors' programs and of ROS."""

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from imu_skeleton_tracking import SEGMENTS

DEVICES = [f"00B40C{number:02X}" for number in (0x91, 0x3C, 0x47, 0x48, 0x45, 0x44, 0x55)]
TOPICS = [f"/imu_{segment}/data_raw" for segment in SEGMENTS]
IMU = "sensor_msgs/msg/Imu"
AXES = [f"{quantity}_{axis}" for quantity in ("Acc", "Gyr") for axis in "XYZ"]


def write_text(path, preamble, rows, separator=","):
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [separator.join(map(str, row)) for row in rows]
    path.write_text("\n".join([*preamble, *lines, ""]), encoding="utf-8")
    return path


def write_xsens(path, samples, first_counter=4097, preamble_line="// Coordinate system: ENU"):
    rows = [[(first_counter + i) % 65536, "", *row] for i, row in enumerate(samples.tolist())]
    return write_text(
        path, [preamble_line], [["PacketCounter", "SampleTimeFine", *AXES], *rows], "\t"
    )


def write_xsens_trial(directory, samples, trial="walk-000"):
    """`samples` is (T, 7, 6)."""
    for index, device in enumerate(DEVICES):
        write_xsens(directory / f"{trial}_{device}.txt", samples[:, index])
    return directory


def write_dot(path, samples, first_tick=0, preamble=("DeviceTag:,dot", "SyncStatus:,Synced")):
    """Write at 100 Hz, in the app's units."""
    values = np.hstack([samples[:, :3], np.degrees(samples[:, 3:])]).tolist()
    rows = [[i, (first_tick + 10_000 * i) % 2**32, *row] for i, row in enumerate(values)]
    return write_text(path, preamble, [["PacketCounter", "SampleTimeFine", *AXES], *rows])


def write_bag(
    path,
    time_s,
    samples,
    storage="mcap",
    topics=TOPICS,
    topics_without_gyroscope=(),
    big_endian=False,
    add_messages=lambda writer: None,
):
    """`storage` is mcap, sqlite3 or ros1. Each message arrives 2 ms after its stamp."""
    is_ros1 = storage == "ros1"
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    types = {name.rpartition("/")[2]: message_type for name, message_type in store.types.items()}
    if is_ros1:
        writer = rosbag1.Writer(path)
    else:
        plugin = rosbag2.StoragePlugin[storage.upper()]
        writer = rosbag2.Writer(path, version=8, storage_plugin=plugin)
    with writer:
        connections = [writer.add_connection(topic, IMU, typestore=store) for topic in topics]
        for stamp_s, frame in zip(time_s, samples.tolist(), strict=True):
            stamp_ns = round(stamp_s * 1e9)
            stamp = store.types["builtin_interfaces/msg/Time"](*divmod(stamp_ns, 10**9))
            for index, (connection, sample) in enumerate(zip(connections, frame, strict=True)):
                # Frame ids of every length, since the length determines the padding.
                message = types["Imu"](
                    types["Header"](*[0] * is_ros1, stamp, "f" * (index + 2)),
                    types["Quaternion"](0.0, 0.0, 0.0, 1.0),
                    np.full(9, -1.0),
                    types["Vector3"](*sample[3:]),
                    np.full(9, -1.0 if connection.topic in topics_without_gyroscope else 0.0),
                    types["Vector3"](*sample[:3]),
                    np.zeros(9),
                )
                if is_ros1:
                    data = store.serialize_ros1(message, IMU)
                else:
                    data = store.serialize_cdr(message, IMU, little_endian=not big_endian)
                writer.write(connection, stamp_ns + 2_000_000, data)
        add_messages(writer)
    return path
