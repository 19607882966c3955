"""Long calls, with a progress callback and Ctrl-C."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from . import _c

Report = TypeVar("Report")

PLACES_BETWEEN_SIGNALS = 20_000
PLACES_PER_BEAM = 100  # that take as long as a beam's own work


class Watch(Generic[Report]):
    """A callback for the calls inside `with`. Python takes its signals while that runs.

    `read` copies the callback's arguments for `show`, or gives None to skip them. An exception from
    `show` or a signal makes the library stop cleanly, and is then raised.
    """

    def __init__(
        self, kind: str, read: Callable[..., Report | None], show: Callable[[Report], object] | None
    ) -> None:
        causes: list[BaseException] = []

        def report(_user: Any, *values: Any) -> bool:
            if show and not causes and (copied := read(*values)):
                show(copied)
            return not causes

        def stop(_kind: object, cause: BaseException, traceback: Any) -> None:
            causes.append(cause.with_traceback(traceback))

        self._causes = causes
        self.callback = _c.ffi.callback(kind, report, error=False, onerror=stop)

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, failure: BaseException | None, _traceback: object) -> None:
        if self._causes:
            if failure:
                self._causes[0].add_note(str(failure))
            raise self._causes[0] from None


def counting(progress: Callable[[int, int], object] | None) -> Watch[tuple[int, ...]]:
    """For a callback that is told how many are done, and their number in all."""
    show = (lambda counts: progress(*counts)) if progress else None
    return Watch("bool(void *, size_t, size_t)", lambda *counts: counts, show)


def run_exposures(
    function: Any,
    owner: Any,
    procedure: Any,
    request: Any,
    places: int,
    progress: Callable[[int, int], object] | None = None,
) -> None:
    """Calls a function that predicts each exposure. Short work has no callback to pay for."""
    error = _c.ffi.new("rfnn_error *")
    places += PLACES_PER_BEAM
    if progress or procedure.count * places > PLACES_BETWEEN_SIGNALS:
        watch = counting(progress)
        request.progress = watch.callback
        request.progress_every = 1 if progress else PLACES_BETWEEN_SIGNALS // places
        with watch:
            if not function(owner, procedure, request, error):
                raise _c.model_exception(error)
    elif not function(owner, procedure, request, error):
        raise _c.model_exception(error)
