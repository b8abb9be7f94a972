"""The exceptions for mistakes that a user can mend."""


class AuroraError(ValueError):
    """Bad input, with a message that names the cause. The commands print it and exit with status 2."""


class UncombinedRowsError(AuroraError):
    """Rows that may need adding up. Its two arguments are the cause, and advice on the options that combine rows."""

    def __str__(self) -> str:
        return " ".join(self.args)
