"""What the daemon must know besides the evaluator's results file, which cannot say whose fault a crash was."""

from __future__ import annotations

import os
import re
import sys
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Iterator, NoReturn

from loopd.contract.causes import Cause
from loopd.contract.results import EVALUATOR_FACTS, EvaluatorFacts
from loopd.worker import report
from loopd.worker.evaluator.trial_agent import OVER
from loopd.worker.model.errors import describe
from loopd.worker.model.messages import ModelFailure

# Parts of the errors that the client and the evaluators' sensor queues raise when the simulator does not answer.
_TIMEOUT_TEXTS = ("while waiting for the simulator", "took too long to send their data")
_NO_ARGUMENT = re.compile(r"'Namespace' object has no attribute '(\w+)'")


def _explained(error: BaseException) -> str:
    lacked = _NO_ARGUMENT.match(str(error))
    if not lacked:
        return describe(error)
    return (
        f"{describe(error)}. The evaluator's parser lacks this argument, so the project's launcher must set it. "
        f'Add "--{lacked[1]}=VALUE" to runner.flags, with the value that the launcher gives'
    )


class Facts:
    """The facts file of an attempt. It is rewritten at each change, because the client can crash at any time."""

    def __init__(self, folder: str) -> None:
        self._path = os.path.join(folder, EVALUATOR_FACTS)
        self._content = EvaluatorFacts()
        self._raised: Exception | None = None
        self._caught: list[BaseException] = []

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
            self.fail(ending, self._story(error) if ending is Cause.EVALUATOR_FAILED else _explained(error))
            raise

    def see_caught(self) -> None:
        """Keep the exception that the evaluator is handling, if there is one."""
        error = sys.exc_info()[1]
        if isinstance(error, Exception) and error not in self._caught and OVER not in describe(error):
            self._caught.append(error)

    def fail_by_caught(self, ending: Cause) -> None:
        """Record the error that the evaluator caught last as a failure with this cause."""
        self.see_caught()
        if self._caught:
            self.fail(ending, _explained(self._caught[-1]))

    def _story(self, error: Exception) -> str:
        """Describe the error, starting with an earlier one that the evaluator caught.

        An evaluator that catches an error often fails again in its clean-up, and the earlier error is the real cause.
        """
        earlier = [each for each in self._caught if each is not error and each is not error.__cause__]
        if not earlier:
            return _explained(error)
        return f"{_explained(earlier[-1])}. The evaluator caught that, and later failed with {_explained(error)}"

    @contextmanager
    def without_retry(self) -> Iterator[None]:
        """Wraps a call of the agent. After one call has failed, every later call raises the same error.

        Otherwise a fork that retries the call would wait for sensor data forever.
        """
        if self._raised:
            raise self._raised
        try:
            yield
        except Exception as error:
            self._raised = error
            raise

    def fail(self, ending: Cause, detail: str) -> None:
        """Only the first failure is kept: the evaluator wraps it in others as it unwinds.

        The planned error with which `loopd doctor` ends its trial must not hide a real one that follows.
        """
        follows_the_trial = OVER in self._content.detail and OVER not in detail and ending is Cause.EVALUATOR_FAILED
        if not self._content.ending or follows_the_trial:
            self.add(ending=ending, detail=detail)

    def abandon(self, ending: Cause, detail: str) -> NoReturn:
        """End the attempt by exiting the process, because the evaluator would catch an exception and continue."""
        self.fail(ending, detail)
        report.exit_now()
