"""Import this before numpy, to limit BLAS to one thread as the commands and nodes do."""

from imu_skeleton_tracking.numerics.threads import use_one_thread

use_one_thread()
