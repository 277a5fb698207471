"""pyRDDLGym's exceptions, reworded as ours. They have no common base, and their messages run over several lines."""

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pyRDDLGym.core.debug.exception import RDDLInvalidObjectError, RDDLUndefinedCPFError, RDDLUndefinedVariableError

from ..._errors import Error, ModelError, quoted, suggestion
from .spelling import fluent_name


@contextmanager
def their_errors(tree: Any, subjects: Mapping[str, str]) -> Iterator[None]:
    """`subjects` has our names for the expressions that pyRDDLGym numbers."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (Error, MemoryError, RecursionError):
        raise
    except Exception as error:
        complaint, _, rest = str(error).partition("\n")
        if isinstance(error, RDDLInvalidObjectError | RDDLUndefinedCPFError | RDDLUndefinedVariableError):
            _refuse_misspelling(tree, complaint)
        place = re.search(r"Please check expression for (.*)\.", rest)
        complaint = re.sub(r"<([\w-]+?)___([\w-]+)>", lambda m: f"<{fluent_name(m[1], m[2].split('__'))}>", complaint)
        complaint = complaint if len(complaint) <= 300 else complaint[:300] + "..."
        if not type(error).__module__.startswith("pyRDDLGym"):
            complaint = f"pyRDDLGym cannot read this model ({type(error).__name__}: {complaint})"
        raise ModelError(f"{subjects.get(place[1], place[1])}: {complaint}" if place else complaint) from None


def _refuse_misspelling(tree: Any, complaint: str) -> None:
    """If the complaint cites a word of the files that nothing declares, give its place and the near matches."""
    known = {name.removeprefix("@") for name in tree.declared}
    for word in re.findall(r"[<']@?([\w-]+)'?[>']", complaint):
        if word not in known and word in tree.mentions:
            spelt, fail = tree.mentions[word]
            fail(f"{quoted(spelt)} is not declared{suggestion(spelt, tree.declared)}")
