"""The mounting networks: windows, features, forward pass and weights files (C1 to C3)."""
