import shutil

import numpy as np
import pytest

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.so3_batch import (
    compute_angle_between,
    from_axis_angle,
    inverse,
    multiply,
)
from imu_skeleton_tracking.simulation import load_clip
from imu_skeleton_tracking.training.bvh_reader import read_bvh
from imu_skeleton_tracking.training.clip_loader import load_labeled_clips


@pytest.fixture
def bvh_path(shared):
    return shared / "formats" / "motion" / "Male1_B3_Walk.bvh"


@pytest.fixture
def mot_path(opensim, shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("walking1_ik.mot", "optimized_scale_and_markers.osim"):
        shutil.copyfile(shared / "formats" / "motion" / name, tmp_path / name)
    return tmp_path / "walking1_ik.mot"


def compute_difference_deg(wxyz, other_wxyz):
    """Return each segment's mean orientation difference, after aligning the headings."""
    yaw_wxyz = multiply(other_wxyz[0, 1], inverse(wxyz[0, 1])) * [1, 0, 0, 1]
    aligned_wxyz = multiply(yaw_wxyz / np.linalg.norm(yaw_wxyz), wxyz)
    return np.degrees(compute_angle_between(aligned_wxyz, other_wxyz)).mean(axis=0)


def write_edited_copy(path, directory, transform):
    copy = directory / f"edited{path.suffix}"
    copy.write_bytes(transform(path.read_text()).encode())
    return copy


def test_bvh_matches_corpus_clip(bvh_path, shared):
    clip, expected = read_bvh(bvh_path), load_clip(shared / "motion/accad/Male1/Male1_B3_Walk.npz")
    assert clip.rate_hz == pytest.approx(30, abs=0.01)
    # The reader gives the pelvic tilt of the corrected corpus, which is 4.5° from the raw clip's.
    correction = from_axis_angle(1, np.radians(4.5) * (np.arange(7) == LOWER_BODY.pelvis))
    difference_deg = compute_difference_deg(clip.wxyz, multiply(expected.wxyz[::2], correction))
    assert np.delete(difference_deg, LOWER_BODY.shanks).max() < 6
    assert difference_deg.max() < 12  # the corpus takes the shank's twist from the rest pose
    assert 0.8 < (clip.joints_m[:, 0, 2] - clip.joints_m[:, 2, 2].min()).mean() < 0.85


@pytest.mark.parametrize(
    "transform",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n",
        lambda text: text.replace("JOINT ", "JOINT mixamorig:"),
        lambda text: text.replace("LeftUpLeg", "Bip01 L Thigh").replace("LeftLeg", "calf_l"),
    ],
)
def test_bvh_dialects_give_identical_clips(bvh_path, tmp_path, transform):
    assert (
        read_bvh(write_edited_copy(bvh_path, tmp_path, transform)).wxyz == read_bvh(bvh_path).wxyz
    ).all()


@pytest.mark.parametrize(
    ("transform", "cause"),
    [
        (lambda text: "", "no MOTION section"),
        (lambda text: text[:-3000], "declares 183 frames"),
        (lambda text: text.replace("-326.552", "nan"), r"line \d+: expected 69 numbers"),
        (lambda text: text.replace("-326.552", ""), r"line \d+: expected 69 numbers"),
        (lambda text: text.replace("Zrotation", "Wrotation"), "line 5"),
        (lambda text: text.replace("0.0333333", "0"), "frame time"),
        (lambda text: text.replace("LeftFoot", "Paw"), "left ankle or foot"),
        (lambda text: text.replace("2.56703 -44.7417 -7.93097", "0 0 0"), "zero length"),
    ],
)
def test_invalid_bvh_is_rejected_with_cause(bvh_path, tmp_path, transform, cause):
    with pytest.raises(InputError, match=f"edited.bvh: .*{cause}"):
        read_bvh(write_edited_copy(bvh_path, tmp_path, transform))


def test_each_subdirectory_is_a_subject(bvh_path, tmp_path):
    for name in ("a/day1/walk.bvh", "a/day2/walk.BVH", "b/walk.bvh"):
        (tmp_path / name).parent.mkdir(parents=True)
        shutil.copyfile(bvh_path, tmp_path / name)
    first, second, third = (clip.subject for clip in load_labeled_clips([tmp_path]))
    assert first == second != third


@pytest.mark.opensim
def test_mot_matches_corpus_clip(mot_path, shared):
    (clip,) = load_labeled_clips([mot_path])
    expected = load_clip(shared / "motion/opencap/subject4/walking1.npz")
    assert compute_difference_deg(clip.motion.wxyz, expected.wxyz).max() < 4


@pytest.mark.opensim
def test_mot_in_degrees_matches_radians_and_force_files_are_skipped(mot_path):
    header, table = mot_path.read_text().split("endheader\n")
    names, *rows = table.splitlines()
    values = np.loadtxt(rows)
    values[:, [1, 2, 3, *range(7, values.shape[1])]] *= 180 / np.pi
    header = f"{header.replace('=no', '=yes')}endheader\n{names}"
    for name, text in (("degrees", header), ("forces", header.replace("hip_", "force_"))):
        np.savetxt(mot_path.with_stem(name), values, delimiter="\t", header=text, comments="")
    messages = []
    degrees, radians = load_labeled_clips([mot_path.parent], messages.append)
    assert degrees.motion.wxyz == pytest.approx(radians.motion.wxyz, abs=1e-9)
    assert len(messages) == 1 and "forces.mot: not joint angles" in messages[0]


@pytest.mark.opensim
def test_mot_without_table_or_model_is_rejected(mot_path):
    with pytest.raises(InputError, match="edited.mot: OpenSim cannot read it"):
        load_labeled_clips([write_edited_copy(mot_path, mot_path.parent, lambda text: "")])
    next(mot_path.parent.glob("*.osim")).unlink()
    with pytest.raises(InputError, match="found 0 models"):
        load_labeled_clips([mot_path])
