"""The error that reaches users as one message, with no traceback."""

BAD_INPUT_EXIT = 2


class InputError(ValueError):
    """A file, setting or installation that the user can put right. The message names the cause."""


def describe(error: InputError | OSError) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    return str(error)
