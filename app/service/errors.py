"""Why a caller was turned away."""

DATABASE_IS_FULL = "The database's disk is full. Delete a cohort or a batch, or give the disk more space."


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
    """One caller is over their share."""
