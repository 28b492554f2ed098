"""The one error that users are meant to see."""


class RubertError(Exception):
    """Input that cannot be used. The message is one line that names the cause."""


class Stopped(Exception):
    """A signal ended training early. A checkpoint was saved, and running again resumes."""


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote in ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300]
