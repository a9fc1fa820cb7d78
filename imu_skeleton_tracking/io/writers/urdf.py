"""The wearer as a URDF, with the links of `/tf` and the joints of `skeleton/joint_states`."""

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from numpy.typing import ArrayLike
from transforms3d.euler import quat2euler

from imu_skeleton_tracking.batch.result import Result
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.atomic import write_atomically
from imu_skeleton_tracking.io.config.calibration_file import list_uncalibrated_segments
from imu_skeleton_tracking.io.tf_frames import TfTree
from imu_skeleton_tracking.kinematics.shapes import Shape, ShapeKind, create_shapes
from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.numerics.array_types import Floats

_YXZ_AXES = np.eye(3)[[1, 0, 2]]


def write_urdf(result: Result, path: Path) -> list[str]:
    calibration, is_active = result.calibration, result.motion.is_active
    if names := ", ".join(list_uncalibrated_segments(calibration, is_active)):
        raise InputError(f"{path}: not written, since the lengths are not measured without {names}")
    text = format_urdf(calibration.dimensions, TfTree(calibration.model, is_active))
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")
    return []


def format_urdf(dimensions: Dimensions, tree: TfTree) -> str:
    """A URDF has one root link, so several chains get floating joints to the odom frame."""
    robot, frames = Element("robot", name="human"), tree.segment_frames
    links = {index: SubElement(robot, "link", name=frames[index]) for index in tree.segments}
    for shape in create_shapes(dimensions):
        if shape.segment in links:
            _add_visual(links[shape.segment], shape)
    offsets_m = dimensions.joint_offsets_m
    for joint in tree.joints:
        _add_ball_joint(robot, tree, joint, offsets_m[joint])
    if len(tree.roots) > 1:
        SubElement(robot, "link", name=tree.odom_frame)
        for root in tree.roots:
            name = f"{tree.model.segment_names[root]}_pose"
            _add_joint(robot, name, "floating", tree.odom_frame, frames[root])
    ElementTree.indent(robot)
    return ElementTree.tostring(robot, encoding="unicode")


def _add_joint(robot: Element, name: str, joint_type: str, parent: str, child: str) -> Element:
    element = SubElement(robot, "joint", name=name, type=joint_type)
    SubElement(element, "parent", link=parent)
    SubElement(element, "child", link=child)
    return element


def _add_ball_joint(robot: Element, tree: TfTree, joint: int, offset_m: Floats) -> None:
    """URDF has no ball joint, so add three revolute joints in series, with two dummy links."""
    model = tree.model
    angle_names = model.angle_names[3 * joint : 3 * joint + 3]
    parent, child = (tree.segment_frames[segment] for segment in model.joint_segments[joint])
    dummy_links = [f"{tree.prefix}{name}_link" for name in angle_names[:-1]]
    for name in dummy_links:
        SubElement(robot, "link", name=name)
    links = [parent, *dummy_links, child]
    for index, name in enumerate(angle_names):
        element = _add_joint(robot, name, "continuous", links[index], links[index + 1])
        SubElement(element, "origin", xyz=_format_numbers(offset_m * (index == 0)), rpy="0 0 0")
        axis = _YXZ_AXES[index] * model.angle_signs[joint, index]
        SubElement(element, "axis", xyz=_format_numbers(axis))


def _add_visual(link: Element, shape: Shape) -> None:
    visual = SubElement(link, "visual")
    rpy_rad = quat2euler(shape.wxyz)
    SubElement(
        visual, "origin", xyz=_format_numbers(shape.position_m), rpy=_format_numbers(rpy_rad)
    )
    geometry = SubElement(visual, "geometry")
    radius = _format_numbers([shape.size_m[0] / 2])
    if shape.kind == ShapeKind.SPHERE:
        SubElement(geometry, "sphere", radius=radius)
    elif shape.kind == ShapeKind.CYLINDER:
        SubElement(geometry, "cylinder", radius=radius, length=_format_numbers(shape.size_m[2:]))
    else:
        SubElement(geometry, "box", size=_format_numbers(shape.size_m))
    material = SubElement(visual, "material", name=f"{shape.group}_{shape.id}")
    SubElement(material, "color", rgba=_format_numbers(shape.rgba))


def _format_numbers(values: ArrayLike) -> str:
    # Adding 0.0 converts -0.0 to 0.0.
    return " ".join(f"{value + 0.0:g}" for value in np.round(np.asarray(values, float), 6))
