"""The factors of the mounting least-squares problem, one measurement model per module."""
