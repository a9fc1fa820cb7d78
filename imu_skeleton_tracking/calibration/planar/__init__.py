"""Calibration from sagittal motion by physics alone, with no network and no filter."""
