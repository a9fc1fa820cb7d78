"""A gait generator and an IMU simulator."""

from imu_skeleton_tracking.simulation.clip import Clip, load_clip
from imu_skeleton_tracking.simulation.generator import generate
from imu_skeleton_tracking.simulation.imperfections import IDEAL, Imperfections
from imu_skeleton_tracking.simulation.person import FIRST_TRAINING_SEED, Person
from imu_skeleton_tracking.simulation.rigid_motion import RIGID_MOTIONS, generate_rigid_motion
from imu_skeleton_tracking.simulation.script import (
    Activity,
    Run,
    Sit,
    Stairs,
    Stand,
    Turn,
    Walk,
    mixed_activity,
)
from imu_skeleton_tracking.simulation.sensor_attachment import Slip
from imu_skeleton_tracking.simulation.simulator import (
    GaitSimulation,
    Simulation,
    simulate,
    simulate_clip,
)
from imu_skeleton_tracking.simulation.styles import STYLES, Leg, Style

__all__ = [
    "FIRST_TRAINING_SEED",
    "IDEAL",
    "RIGID_MOTIONS",
    "STYLES",
    "Activity",
    "Clip",
    "GaitSimulation",
    "Imperfections",
    "Leg",
    "Person",
    "Run",
    "Simulation",
    "Sit",
    "Slip",
    "Stairs",
    "Stand",
    "Style",
    "Turn",
    "Walk",
    "generate",
    "generate_rigid_motion",
    "load_clip",
    "mixed_activity",
    "simulate",
    "simulate_clip",
]
