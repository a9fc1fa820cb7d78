"""Find and read the motion files under the paths that the user gives."""

from collections.abc import Callable, Sequence
from pathlib import Path

from tqdm import tqdm

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.simulation.clip import Clip, load_clip
from imu_skeleton_tracking.training.bvh_reader import read_bvh
from imu_skeleton_tracking.training.corpus import read_corpus
from imu_skeleton_tracking.training.labeled_clip import LabeledClip, mix_clips
from imu_skeleton_tracking.training.opensim_reader import NotKinematicsError, read_mot

_SUFFIXES = (".bvh", ".mot", ".npz")


def load_labeled_clips(
    paths: Sequence[Path], log: Callable[[str], None] = print
) -> list[LabeledClip]:
    """A directory with an `index.csv` is a corpus. Corpora and other files get equal weight."""
    corpus_clips, subject_directories = [], {}
    for path in paths:
        if (path / "index.csv").is_file():
            corpus_clips += read_corpus(path / "index.csv")
        else:
            subject_directories.update(_find_motion_files(path))
    user_clips = []
    for file, directory in tqdm(
        subject_directories.items(), unit="file", leave=False, disable=None
    ):
        try:
            motions = _read_motion_file(file, directory)
        except NotKinematicsError as error:
            if file in paths:
                raise
            log(f"Skipped {error}")
            continue
        clips = [LabeledClip(motion, str(directory.resolve())) for motion in motions]
        if not any(clip.has_full_window for clip in clips):
            log(f"Skipped {file}: shorter than 1 s")
        user_clips += clips
    return mix_clips(corpus_clips, user_clips, added_fraction=0.5)


def _find_motion_files(path: Path) -> dict[Path, Path]:
    """Map each motion file to its subject's directory, which is the first level below `path`."""
    if not path.exists():
        raise InputError(f"{path}: no such file or directory")
    if not path.is_dir():
        return {path: path.parent}
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.suffix.lower() in _SUFFIXES and not file.name.startswith(".")
    ]
    if not files:
        raise InputError(f"{path}: contains no {', '.join(_SUFFIXES)} file")
    return {file: path.joinpath(*file.parent.relative_to(path).parts[:1]) for file in files}


def _read_motion_file(file: Path, subject_directory: Path) -> list[Clip]:
    match file.suffix.lower():
        case ".bvh":
            return [read_bvh(file)]
        case ".mot":
            return read_mot(file, _find_opensim_model(file, subject_directory))
        case ".npz":
            return [load_clip(file)]
    raise InputError(f"{file}: unsupported motion format, expected one of {', '.join(_SUFFIXES)}")


def _find_opensim_model(file: Path, subject_directory: Path) -> Path:
    if file.with_suffix(".osim").is_file():
        return file.with_suffix(".osim")
    models = sorted(file.parent.glob("*.osim")) or sorted(subject_directory.glob("**/*.osim"))
    if len(models) != 1:
        raise InputError(
            f"{file}: found {len(models)} models, expected 1. Put only the subject's scaled .osim "
            "in its directory."
        )
    return models[0]
