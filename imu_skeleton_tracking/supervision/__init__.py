"""Initialisation, divergence and slip detection, and the sensor state machine."""
