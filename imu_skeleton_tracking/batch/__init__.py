"""Whole recordings: the forward pass, the smoothing pass, and sessions of several trials."""
