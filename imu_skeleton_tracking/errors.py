"""The exception for invalid user input, which is reported without a traceback."""


class InputError(ValueError):
    """Invalid input. The message is one line: the file, sensor or line, and the cause."""
