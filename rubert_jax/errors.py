"""The one error that users are meant to see, and the command's exit statuses."""

BAD_INPUT, BAD_USAGE = 1, 2  # another try would end the same way; click gives the second
CRASHED, STOPPED = 70, 75  # another try resumes


class RubertError(Exception):
    """Input that cannot be used. The message is one line that names the cause."""


class Stopped(Exception):
    """A signal ended training early. A checkpoint was saved, and running again resumes."""


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote in ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300]
