"""Sensor-to-segment calibration: each sensor's mounting, from the tracked chain's motion."""
