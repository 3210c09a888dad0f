"""What the daemon must know besides the evaluator's results file, which cannot say whose fault a crash was."""

from __future__ import annotations

import os
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Iterator, NoReturn

from loopd.contract.causes import Cause
from loopd.contract.results import EVALUATOR_FACTS, EvaluatorFacts
from loopd.worker import report
from loopd.worker.model.errors import describe
from loopd.worker.model.messages import ModelFailure

# Parts of the errors that the client and the evaluators' sensor queues raise when the simulator does not answer.
_TIMEOUT_TEXTS = ("while waiting for the simulator", "took too long to send their data")


class Facts:
    """The file is rewritten at each change, since the client can end this process at any time."""

    def __init__(self, folder: str) -> None:
        self._path = os.path.join(folder, EVALUATOR_FACTS)
        self._content = EvaluatorFacts()
        self._raised: Exception | None = None

    def add(self, **facts: Any) -> None:
        self._content = replace(self._content, **facts)
        report.write_json(self._path, self._content)

    @contextmanager
    def on_error(self, ending: Cause) -> Iterator[None]:
        """Record an exception as this ending, unless it carries its own ending or shows that the simulator is lost."""
        try:
            yield
        except ModelFailure as failure:
            self.fail(failure.ending, str(failure))
            raise
        except Exception as error:
            if any(words in str(error) for words in _TIMEOUT_TEXTS):
                # Exit now, because each call in the evaluator's clean-up would wait for a full timeout.
                self.abandon(Cause.SIMULATOR_LOST, str(error))
            self.fail(ending, describe(error))
            raise

    @contextmanager
    def without_retry(self) -> Iterator[None]:
        """Around a call of the agent. A fork that calls again after an error would wait for sensor data for ever."""
        if self._raised:
            raise self._raised
        try:
            yield
        except Exception as error:
            self._raised = error
            raise

    def fail(self, ending: Cause, detail: str) -> None:
        """Only the first failure is kept: the evaluator wraps it in others as it unwinds."""
        if not self._content.ending:
            self.add(ending=ending, detail=detail)

    def abandon(self, ending: Cause, detail: str) -> NoReturn:
        """End the attempt now. The evaluator would catch an exception, and carry on."""
        self.fail(ending, detail)
        report.exit_now()
