"""The two ways in which a fit ends without a result."""


class FitError(Exception):
    """The data and options cannot be fitted. The message tells a user what to change."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class StoppedError(Exception):
    """Someone raised the monitor's stop flag."""
