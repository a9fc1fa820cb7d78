"""Gait events and phase, activity, and the tables of strides, cycles, turns and transfers."""
