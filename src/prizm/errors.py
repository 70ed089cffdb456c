"""The errors that are shown without a traceback. Any other exception is a bug."""


class PrizmError(Exception):
    """Something the user can put right."""

    def __init__(self, cause: str, *, remedy: str) -> None:
        super().__init__(f"{cause}\nNext: {remedy}")
        self.cause = cause
        self.remedy = remedy


class Stopped(Exception):
    """The work under way was called off, by a signal or because its result is not needed."""
