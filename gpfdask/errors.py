"""The exceptions that users see. Any other is a bug in gpfdask."""


class GpfdaskError(Exception):
    """A problem that the user can mend. The message says how."""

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
