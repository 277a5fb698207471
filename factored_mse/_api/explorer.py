"""The explorer: a web page on a running solution (docs/explorer.md)."""

import sys
import threading
import webbrowser
from typing import TYPE_CHECKING, Self

from .._presenting import html

if TYPE_CHECKING:
    from .._explorer.server import Server


class Explorer:
    """A running explorer. Get one from `Solution.explore`. A `with` block stops it at its end."""

    def __init__(self, server: "Server") -> None:
        self._server = server

    @property
    def url(self) -> str:
        """The page's address, with the token that every request needs."""
        return self._server.url

    def _opened(self, *, browser: bool, wait: bool | None) -> Self:
        """Print the address, open it in the `browser` if so asked, and `wait` as `Solution.explore` says."""
        print(self.url, flush=True)
        if browser:  # a browser in the terminal returns only when it is closed
            threading.Thread(target=webbrowser.open, args=(self.url,), daemon=True).start()
        is_interactive = hasattr(sys, "ps1") or sys.flags.interactive or "ipykernel" in sys.modules
        if wait or (wait is None and not is_interactive):
            self.wait()
        return self

    def wait(self) -> None:
        """Serve until Ctrl-C, and then stop."""
        try:
            self._server.wait()
        except KeyboardInterrupt:
            self.stop()

    def stop(self) -> None:
        """Cancel the questions that are being worked on, and close the port."""
        self._server.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<Explorer: {self.url}>"

    def _repr_html_(self) -> str:
        return html.for_a_notebook(html.part("link", url=self.url))
