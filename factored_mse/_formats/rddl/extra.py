"""Importing pyRDDLGym, which is an optional dependency."""

import importlib
import io
import sys
import warnings
from contextlib import redirect_stderr, redirect_stdout

from ..._errors import InputError


def import_pyrddlgym() -> None:
    """Import it without the banners and warnings of the graphics libraries that it brings in."""
    if sys.modules.get("pyRDDLGym"):
        return
    from unittest.mock import patch

    try:
        with (
            redirect_stdout(io.StringIO()),
            redirect_stderr(io.StringIO()),
            warnings.catch_warnings(action="ignore"),
            patch("matplotlib.use"),  # it would switch the user's plots to a backend that shows nothing
        ):
            importlib.import_module("pyRDDLGym")
    except ImportError as error:
        raise InputError(f'RDDL needs pyRDDLGym ({error}): pip install "factored-mse[rddl]"') from None
