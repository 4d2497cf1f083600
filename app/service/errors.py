"""Why a caller was turned away."""


class Unauthenticated(Exception):
    pass


class Forbidden(Exception):
    pass


class Busy(Exception):
    """Bedside has too much work waiting."""

    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class TooFast(Busy):
    """One key is over its rate."""
