"""What the daemon must know besides the evaluator's results file, which cannot say whose fault a crash was."""

from __future__ import annotations

import os
import sys
from typing import Any, NoReturn

from loopd.worker import report

FACTS = "evaluator.json"


class Facts:
    """The file is rewritten at each change, since the client can end this process at any time."""

    def __init__(self, folder: str) -> None:
        self._path = os.path.join(folder, FACTS)
        self._content: dict[str, Any] = {"version": 1}

    def add(self, **facts: Any) -> None:
        self._content.update(facts)
        report.write_json(self._path, self._content)

    def fail(self, ending: str, cause: BaseException | str) -> None:
        """Only the first failure is kept: the evaluator wraps it in others as it unwinds."""
        if "ending" not in self._content:
            self.add(ending=ending, detail=cause if isinstance(cause, str) else f"{type(cause).__name__}: {cause}")

    def abandon(self, ending: str, cause: str) -> NoReturn:
        """End the attempt now. The evaluator would catch an exception, and carry on."""
        self.fail(ending, cause)
        self.leave()

    def leave(self) -> NoReturn:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)  # The client's destructors can hang or abort.
