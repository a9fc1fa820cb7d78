"""Detectors of rest, foot contact, running and walking."""
