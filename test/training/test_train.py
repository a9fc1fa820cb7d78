import dataclasses

import numpy as np
import pytest
from click.testing import CliRunner

from imu_skeleton_tracking.calibration.network.architectures import EnsembleSize
from imu_skeleton_tracking.calibration.network.predictor import load_predictor
from imu_skeleton_tracking.calibration.network.weights_file import (
    get_shipped_weights_path,
    read_tensors,
)
from imu_skeleton_tracking.cli.train import command
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.model.kinds import SegmentKind
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.so3_batch import from_axis_angle, multiply
from imu_skeleton_tracking.simulation import Stand, Walk, generate
from imu_skeleton_tracking.training import train as training
from imu_skeleton_tracking.training.config import TrainingConfig
from imu_skeleton_tracking.training.corpus import read_corpus
from imu_skeleton_tracking.training.evaluation import evaluate_predictor
from imu_skeleton_tracking.training.labeled_clip import LabeledClip
from imu_skeleton_tracking.training.loop import Trainer
from imu_skeleton_tracking.training.split import split_clips
from imu_skeleton_tracking.training.window_dataset import WindowDataset

LONG_BONES = [*LOWER_BODY.thighs, *LOWER_BODY.shanks]


@pytest.fixture(scope="module")
def clips():
    return [LabeledClip(generate([Walk(4)], seed=seed), str(seed)) for seed in range(5)]


@pytest.fixture
def small_ensembles(monkeypatch):
    for method in training.SIZES:
        monkeypatch.setitem(training.SIZES, method, EnsembleSize(2, 16, 1, 1, 32))


def have_equal_weights(a, b):
    (first, _), (second, _) = read_tensors(a), read_tensors(b)
    return all(np.array_equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize(("method", "limit_deg"), [("baseline", 9), ("fused", 8)])
def test_training_from_scratch_learns_mountings(
    clips, tmp_path, small_ensembles, method, limit_deg
):
    training.train_ensemble(
        clips, tmp_path / "w", TrainingConfig(method, steps=150, learning_rate=0.01)
    )
    test_dataset = WindowDataset(
        [LabeledClip(generate([Walk(2)], seed=seed), "new") for seed in range(5, 12)]
    )
    errors = evaluate_predictor(load_predictor(method, str(tmp_path / "w")), test_dataset, 100)
    assert errors.median_deg[LONG_BONES].mean() < limit_deg  # untrained: over 15
    assert [path.name for path in tmp_path.iterdir()] == ["w"]


def test_resumed_run_reproduces_uninterrupted_weights(
    clips, tmp_path, small_ensembles, monkeypatch
):
    config = TrainingConfig("fused", steps=6, steps_per_epoch=2)
    training.train_ensemble(clips, tmp_path / "uninterrupted", config)
    training.train_ensemble(clips, tmp_path / "other", dataclasses.replace(config, seed=1))
    save = Trainer.save_checkpoint

    def save_and_interrupt(trainer, *arguments):
        save(trainer, *arguments)
        if trainer.step == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, "save_checkpoint", save_and_interrupt)
    output = tmp_path / "resumed"
    with pytest.raises(KeyboardInterrupt):
        training.train_ensemble(clips, output, config)
    with pytest.raises(InputError, match="Add --resume"):
        training.train_ensemble(clips, output, config)
    with pytest.raises(InputError, match="other data or options"):
        training.train_ensemble(clips[1:], output, config, resume=True)
    training.train_ensemble(clips, output, config, resume=True)
    assert have_equal_weights(output, tmp_path / "uninterrupted")
    assert not have_equal_weights(output, tmp_path / "other")


def test_fine_tuning_learns_a_pelvis_frame_offset(clips, tmp_path):
    tilt = from_axis_angle(1, np.radians(15) * (LOWER_BODY.segment_kinds == SegmentKind.PELVIS))
    tilted_clips = []
    for clip in clips:
        motion = dataclasses.replace(clip.motion, wxyz=multiply(clip.motion.wxyz, tilt))
        np.savez(tmp_path / f"{clip.subject}.npz", rate=60, quat=motion.wxyz, pos=motion.joints_m)
        tilted_clips.append(LabeledClip(motion, clip.subject))
    output = tmp_path / "tuned.safetensors"
    options = "--fine-tune shipped --steps 100 --generated 0 --learning-rate 0.001"
    result = CliRunner().invoke(command, [str(tmp_path), "-o", str(output), *options.split()])
    assert result.exit_code == 0, result.exception
    assert "Before:" in result.output and "With one person" in result.output
    before, after = (
        evaluate_predictor(
            load_predictor("fused", str(path)), WindowDataset(tilted_clips), 100
        ).median_deg[LOWER_BODY.pelvis]
        for path in (get_shipped_weights_path("fused"), output)
    )
    assert after < before / 2


@pytest.mark.parametrize(("method", "cause"), [("baseline", "travel"), ("fused", "legs swing in")])
def test_motion_without_gait_is_rejected(tmp_path, method, cause):
    clips = [LabeledClip(generate([Stand(3)], seed=seed), str(seed)) for seed in range(2)]
    with pytest.raises(InputError, match=cause):
        training.train_ensemble(clips, tmp_path / "w", TrainingConfig(method, steps=1))


def test_shipped_covariances_are_calibrated_on_validation_subjects(shared):
    _, validation_clips = split_clips(read_corpus(shared / "motion" / "index.csv"))
    errors = evaluate_predictor(
        load_predictor("fused"), WindowDataset(validation_clips), 500, drop_sensors=True
    )
    assert 0.90 < errors.coverage_95 < 0.995
    assert errors.median_deg[LONG_BONES].max() < 4.5
