"""The exceptions that users see. Any other is a bug in gpfdask."""

import re

# One slash is enough, since pathlib makes one of two.
URL = re.compile(r"([a-z][a-z0-9]{1,15}://?)(\S+?)(?=[:,;.'\")\]]*(?:\s|$))", re.IGNORECASE)
LOGIN = re.compile(r"[^/?]*@|[^/?:@]+:(?!\d*(?:[/?]|$)).*?@")  # a password may hold a slash


def without_secrets(text: str) -> str:
    """The text, with each URL in it stripped of its login and its query string."""

    def stripped(url: re.Match[str]) -> str:
        login = LOGIN.match(url[2])
        return url[1] + url[2][login.end() if login else 0 :].partition("?")[0]

    return URL.sub(stripped, text)


class GpfdaskError(Exception):
    """A problem that the user can mend. The message says how, and never shows a URL's secrets."""

    def __init__(self, *args: object) -> None:
        super().__init__(*(without_secrets(one) if isinstance(one, str) else one for one in args))

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in the place of a traceback."""
        return [f"{type(self).__name__}: {self}"]


class InputError(GpfdaskError):
    """A file or a setting is unusable. The message names the file, the place and the cause."""


class DiskFullError(GpfdaskError, OSError):
    """A disk, a quota or the limit on a file's size leaves no room. The message names the disk."""

    def __str__(self) -> str:
        return str(self.strerror)


class WorkerLostError(GpfdaskError):
    """Workers keep dying in the same task."""


class PipelineError(GpfdaskError):
    """The processes cannot run as they are wired."""
