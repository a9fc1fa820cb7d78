"""Settings files: parameters, sensor maps and calibrations.

The schema modules import pydantic, which is slow, so each loader imports its schema when called.
"""
