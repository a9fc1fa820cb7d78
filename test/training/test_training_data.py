import numpy as np
import pytest

from imu_skeleton_tracking.calibration.network.windows import get_joint_mask
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.so3_batch import (
    compute_angle_between,
    inverse,
    log,
    multiply,
    to_matrix,
)
from imu_skeleton_tracking.simulation import FIRST_TRAINING_SEED, Walk, generate
from imu_skeleton_tracking.simulation.clip import JOINT_ROWS
from imu_skeleton_tracking.training.augmentation import sample_augmented_windows
from imu_skeleton_tracking.training.baseline_examples import sample_mountings
from imu_skeleton_tracking.training.corpus import read_corpus
from imu_skeleton_tracking.training.generated_clips import add_generated_clips
from imu_skeleton_tracking.training.labeled_clip import LabeledClip
from imu_skeleton_tracking.training.split import split_clips
from imu_skeleton_tracking.training.tracker_noise import add_tracker_noise
from imu_skeleton_tracking.training.window_dataset import WindowDataset


@pytest.fixture(scope="module")
def walk():
    return LabeledClip(generate([Walk(4)], seed=1), "one")


@pytest.fixture(scope="module")
def corpus(shared):
    return read_corpus(shared / "motion" / "index.csv")


def compute_knee_flexion_deg(wxyz):
    return np.degrees(
        log(multiply(inverse(wxyz[..., LOWER_BODY.thighs, :]), wxyz[..., LOWER_BODY.shanks, :]))[
            ..., 1
        ]
    )


def test_sampled_mountings_cover_so3_without_duplicates():
    mountings = sample_mountings(np.random.default_rng(0))
    separations_rad = compute_angle_between(mountings[:, None], mountings) + np.eye(len(mountings))
    assert separations_rad.min() >= np.radians(10)
    assert np.abs(to_matrix(mountings).mean(axis=0)).max() < 0.1


def test_windows_slide_by_one_step_and_preserve_joint_positions(walk):
    dataset = WindowDataset([walk, walk])
    assert len(dataset) == 2 * 31
    poses = dataset.extract_windows(np.array([0, 31 + 3]))
    frames = np.array([[0], [18]]) + 6 * np.arange(10)
    assert (poses.wxyz == walk.motion.wxyz[frames]).all()
    joints_m = poses.compute_joint_positions(to_matrix(poses.wxyz))
    assert joints_m == pytest.approx(walk.motion.joints_m[frames][:, :, JOINT_ROWS], abs=1e-3)


def test_augmentation_preserves_heading_and_knee_flexion_sign(walk):
    dataset, rng = WindowDataset([walk]), np.random.default_rng(0)
    poses = sample_augmented_windows(dataset, 500, rng)
    assert compute_knee_flexion_deg(poses.wxyz).mean(axis=1).min() > -6
    assert to_matrix(poses.wxyz)[..., 1, 1].mean(axis=(1, 2)).min() > 0.9
    assert (
        poses.joint_offsets_m[:, LOWER_BODY.hips[0], 1] < 0
    ).all()  # the right hip stays on the right


def test_sensor_dropout_leaves_one_connected_component(walk):
    dataset, rng = WindowDataset([walk]), np.random.default_rng(0)
    noisy = add_tracker_noise(
        dataset.extract_windows(dataset.sample_indices(rng, 500)), rng, drop_sensors=True
    )
    counts, is_joint_known = noisy.is_present.sum(axis=1), get_joint_mask(noisy.is_present)
    assert set(counts) == set(range(2, LOWER_BODY.segment_count + 1))
    assert (is_joint_known.sum(axis=1) == counts - 1).all()
    assert (np.isfinite(noisy.joint_position_m[:, 0, :, 0]) == is_joint_known).all()


def test_generated_seeds_are_disjoint_from_evaluation_seeds(walk):
    training, validation = add_generated_clips([walk], [walk], subject_count=10, seed=0)
    seeds = [int(clip.subject.split("/")[1]) for clip in training[1:] + validation[1:]]
    assert len(set(seeds)) == 10 and min(seeds) >= FIRST_TRAINING_SEED
    dataset = WindowDataset(training)
    assert dataset.weights[dataset.clip_indices > 0].sum() / dataset.weights.sum() == pytest.approx(
        0.45, abs=0.02
    )


def test_training_and_validation_subjects_are_disjoint(corpus):
    training, validation = ({clip.subject for clip in clips} for clips in split_clips(corpus))
    assert not training & validation
    assert 0.1 < len(validation) / len(training) < 0.3


def test_single_subject_is_split_by_time(walk):
    (training,), (validation,) = split_clips([walk])
    assert (
        np.concatenate([training.motion.wxyz, validation.motion.wxyz]) == walk.motion.wxyz
    ).all()
    with pytest.raises(InputError, match="too little motion"):
        split_clips([LabeledClip(generate([Walk(1.5)]), "one")])


@pytest.mark.parametrize("subject", ["cmu/35", "cmu/39", "schreiber2019/2014001"])
def test_corrected_knee_extension_is_in_anatomical_range(corpus, subject):
    wxyz = np.concatenate([clip.motion.wxyz for clip in corpus if clip.subject == subject])
    assert -2 < np.percentile(compute_knee_flexion_deg(wxyz), 5) < 8  # the CMU files hold 12 to 17
