"""Identify a file by its first bytes."""

import enum
import re
from pathlib import Path

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.readers.bag_files import is_ros2_bag_directory
from imu_skeleton_tracking.io.readers.regular_file import read_file_prefix


class FileType(enum.Enum):
    """The value is a pattern for the start of the file."""

    ROS1_BAG = rb"#ROSBAG"
    ROS2_BAG = rb"\x89MCAP|SQLite format 3"
    HDF5 = rb"\x89HDF"
    WORKBOOK = rb"PK\x03\x04|\xd0\xcf\x11\xe0"
    TEXT = rb""


_PREFIX_BYTES = 1024
_SAVE_AS_UTF8 = "expected UTF-8. Save it as CSV in UTF-8"
_UNSUPPORTED_PATTERNS = {
    rb"MATLAB \d\.\d MAT-file": "it is a MATLAB MAT-file. Export it as CSV, with writetable",
    rb"[\x01-\x08]P.*\0": "it is a C3D file. Export its IMU channels as CSV",
    rb"\W*<.*?<mvnx|\W*<mvnx": "it is an MVNX file of Xsens MVN, which holds processed motion. "
    "Export the sensors' acceleration and angular velocity as text",
    rb"DataType=Quaternion|DataRate=\S+\s+DataType=Quaternion": "it holds orientations only, "
    "with no acceleration and no gyroscope",
    rb"\xfa\xff": "it is an Xsens binary log. Export it as text from MT Manager",
    rb"PAR1\x15": "it is Parquet. Export it as CSV",
    rb"\x1f\x8b|\x28\xb5\x2f\xfd": "it is compressed. Unpack it",
    rb"\xff\xfe\0\0|\0\0\xfe\xff": f"the text is UTF-32, {_SAVE_AS_UTF8}",
    rb"\xff\xfe|\xfe\xff|\0?([\t-~]\0){8}": f"the text is UTF-16, {_SAVE_AS_UTF8}",
}


def detect_file_type(path: Path) -> FileType:
    """Raises `InputError` if the file is missing, empty, or of a known and unsupported type."""
    if is_ros2_bag_directory(path):
        return FileType.ROS2_BAG
    prefix = read_file_prefix(path, _PREFIX_BYTES)
    if len(prefix) < _PREFIX_BYTES and not prefix.decode("utf-8-sig", "replace").strip():
        raise InputError(f"{path}: the file is empty")
    for pattern, cause in _UNSUPPORTED_PATTERNS.items():
        if re.match(pattern, prefix, re.DOTALL):
            raise InputError(f"{path}: not an IMU recording that can be read: {cause}")
    return next(file_type for file_type in FileType if re.match(file_type.value, prefix))


def is_binary(path: Path) -> bool:
    return b"\0" in read_file_prefix(path, _PREFIX_BYTES)
