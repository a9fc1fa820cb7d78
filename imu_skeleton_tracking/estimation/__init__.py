"""IMU poses and joint centres from frames: the error-state Kalman filter and its smoother."""
