"""Fill the cache of machine code, so that the first real run starts at once."""

from imu_skeleton_tracking import tracker
from imu_skeleton_tracking.evaluation.scores import score
from imu_skeleton_tracking.gait import detector
from imu_skeleton_tracking.gait.result_analysis import find_events
from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.pipeline import track
from imu_skeleton_tracking.simulation import simulate

tracker.warm_up(Parameters(encoder_topic="joint_states"))
detector.warm_up()
walk = simulate(10.0, seed=1)
score(track(walk.recording, live=True).motion.wxyz, walk.truth.wxyz)
find_events(track(walk.recording))
