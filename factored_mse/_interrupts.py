"""Ctrl-C while the command line starts, when the imports would turn it into a traceback or into another error.

This is the first module to load, so it imports as little as it can.
"""

import os
import signal
import sys

INTERRUPTED = 130


def _leave(*_: object) -> None:
    os.write(2, b"error: interrupted\n")
    os._exit(INTERRUPTED)


def _is_the_command() -> bool:
    """Python imports the package before any entry point runs, so only the arguments can tell."""
    arguments = getattr(sys, "argv", None) or [""]
    if arguments[0] == "-m" and len(sys.orig_argv) > len(arguments):
        return sys.orig_argv[-len(arguments)].endswith("factored_mse")
    return os.path.basename(arguments[0]) in ("factored-mse", "factored-mse.exe")


def leave_at_once() -> None:
    """Until the work starts there is nothing to tidy up. A program that imports the package is left as it is."""
    if _is_the_command() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _leave)


def raise_as_usual() -> None:
    if signal.getsignal(signal.SIGINT) is _leave:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def caused(error: BaseException | None) -> bool:
    """Whether Ctrl-C is behind an error. A library that is interrupted while it loads raises one of its own."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None
