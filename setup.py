"""The package for pip and for colcon. The metadata is here since ROS's setuptools needs it so."""

import os
import sys
from importlib import metadata
from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

NAME = "imu_skeleton_tracking"
MESSAGES = "imu_skeleton_msgs"
ROOT = Path(__file__).resolve().parent
MANIFEST = ElementTree.parse(ROOT / "package.xml")

# A robot keeps its system packages, so these admit Ubuntu 24.04's numpy, scipy and matplotlib.
MINIMUM_VERSIONS = {
    "array-api-compat": "1.12",
    "click": "8.1",
    # numba imports coverage if it is installed, and crashes on older versions such as apt's.
    "coverage": "7.6.1",
    "jinja2": "3.1",
    "joblib": "1.4",
    "lz4": "4.0",
    "matplotlib": "3.6",
    "numba": "0.59",
    "numpy": "1.26",
    "platformdirs": "4.2",
    "polars": "1.0",
    "pydantic": "2.12",
    "pyfive": "1.0",  # pure Python; its later versions need numpy 2
    "python-calamine": "0.12",
    "pyyaml": "6.0",
    # io/bag_storage.py subclasses its storage plugins, and is tested with this version.
    "rosbags": "0.11.11",
    "safetensors": "0.4",
    "scipy": "1.11",
    "tqdm": "4.66",
    "transforms3d": "0.4.1",
}
REQUIREMENTS = {name: f"{name}>={version}" for name, version in MINIMUM_VERSIONS.items()}


def is_installed(name: str) -> bool:
    from packaging.version import Version  # colcon depends on it

    try:
        return Version(metadata.version(name)) >= Version(MINIMUM_VERSIONS[name])
    except metadata.PackageNotFoundError:
        return False


def workspace_problems() -> list[str]:
    """What colcon would leave broken while it reported success, each with its fix."""
    if sys.version_info < (3, 12):  # noqa: UP036, as colcon ignores python_requires
        return [f"{NAME} needs Python 3.12 or newer: upgrade to ROS 2 Jazzy or Lyrical."]
    problems = []
    prefixes = os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
    marker = Path("share/ament_index/resource_index/packages", MESSAGES)
    if not any((prefix / marker).exists() for prefix in map(Path, prefixes)):
        problems.append(
            f"{MESSAGES} is not built, since colcon does not look inside a package. "
            f"In the workspace, run\n\n    ln -s '{ROOT / MESSAGES}' src/"
        )
    if missing := [f"'{REQUIREMENTS[name]}'" for name in REQUIREMENTS if not is_installed(name)]:
        if is_installed("numpy"):  # ROS's extension modules are compiled against this version
            missing.append(f"numpy=={metadata.version('numpy')}")
        problems.append(
            f"{sys.executable} lacks Python packages. In a virtual environment as in "
            f"{ROOT / 'docs/install.md'}, run\n\n    python3 -m pip install {' '.join(missing)}"
        )
    return problems


def shared_files(folder: str) -> tuple[str, list[str]]:
    files = sorted(path.name for path in (ROOT / folder).glob("*.*"))
    return f"share/{NAME}/{folder}", [f"{folder}/{name}" for name in files]


colcon_installs = "COLCON" in os.environ and {"install", "develop"} & set(sys.argv)
if colcon_installs and (problems := workspace_problems()):
    sys.exit("\n\n".join([*problems, "Then build again."]))

setup(
    name=NAME,
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    license=MANIFEST.findtext("license"),
    python_requires=">=3.12",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={f"{NAME}.calibration": ["weights/*"], f"{NAME}.report": ["assets/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        shared_files("launch"),
        shared_files("config"),
    ],
    install_requires=[*REQUIREMENTS.values(), "backports.zstd; python_version < '3.14'"],
    extras_require={
        "train": ["torch>=2.4"],
        "opensim": ["opensim"],
        "lint": ["mypy", "ruff", "types-PyYAML", "types-tqdm"],
        "test": ["pandas", "playwright", "pybvh", "pytest", "pytest-xdist", "yourdfpy"],
        "bench": ["h5py", "opensim; python_version < '3.14'", "pandas", "vqf", "xlsxwriter"],
    },
    entry_points={
        "console_scripts": [
            f"imu-skeleton = {NAME}.cli.main:main",
            f"tracker_node = {NAME}.ros.tracker_node:main",
            f"calibration_node = {NAME}.ros.calibration_node:main",
            f"demo_node = {NAME}.ros.demo:main",
        ]
    },
)
