"""Both ends of the connection to an agent's host: the route process's end, and the model server's."""

from __future__ import annotations

import socket
from contextlib import suppress
from typing import Any

from loopd.contract.causes import Cause
from loopd.contract.jobs import TimeoutSpec
from loopd.contract.lines import Control
from loopd.contract.wire import Kind, WireError
from loopd.worker.model.handed import Packed
from loopd.worker.model.host import AgentHost
from loopd.worker.model.link import Message, ModelLink
from loopd.worker.model.messages import (
    AttemptInfo,
    AttributeValue,
    ModelAnswer,
    ModelFailure,
    Observation,
    Preparation,
    RouteInfo,
)


class RemoteHost:
    """Has the methods of `AgentHost`, and applies a timeout to each."""

    def __init__(self, connection: socket.socket, timeouts: TimeoutSpec) -> None:
        self._link = ModelLink(connection)
        self._timeouts = timeouts
        self._started = False
        self._profile: dict[str, Any] | None = None
        self._words: list[dict[str, Any]] = []

    def prepare(self, preparation: Preparation) -> None:
        self._link.allow(self._timeouts.load)
        with suppress(OSError):  # `start` finds the broken connection too, and reports it.
            self._link.send(Kind.PREPARE, preparation.fields())

    def start(self, route: RouteInfo, attempt: AttemptInfo) -> list[dict[str, Any]]:
        self._started = True
        fields = {"briefing": route._asdict(), "attempt": attempt._asdict()}
        return list(self._ask(Kind.START, fields, {}, "load", Cause.LOAD_TIMEOUT)["sensors"])

    def step(self, observation: Observation) -> ModelAnswer:
        fields, arrays = observation.split()
        answer = self._ask(Kind.STEP, fields, arrays, "tick", Cause.AGENT_TIMEOUT)
        seconds = answer["seconds"]
        return ModelAnswer(Control(*answer["control"]), seconds, own_seconds=answer.get("own_seconds", seconds))

    def shared_copy(self, array: Any) -> Any:
        return self._link.shared_copy(array)

    def new_profile(self) -> dict[str, Any] | None:
        profile, self._profile = self._profile, None
        return profile

    def new_words(self) -> list[dict[str, Any]]:
        words, self._words = self._words, []
        return words

    def read(self, name: str, handed: Packed) -> AttributeValue:
        answer = self._ask(Kind.READ, {"name": name, "handed": handed}, {}, "tick", Cause.AGENT_TIMEOUT)
        return AttributeValue(answer["exists"], answer["value"])

    @property
    def has_agent(self) -> bool:
        return self._started

    def finish(self, handed: Packed | None = None) -> str | None:
        try:
            return (
                self._ask(Kind.FINISH, {"handed": handed}, {}, "load", Cause.AGENT_TIMEOUT).get("error")
                if self._started
                else None
            )
        finally:
            self._drop()

    def _ask(self, kind: Kind, fields: dict[str, Any], arrays: dict[str, Any], budget: str, late: Cause) -> Any:
        seconds, answer = getattr(self._timeouts, budget), None
        self._link.allow(seconds)
        try:
            self._link.send(kind, fields, arrays)
            answer = self._link.receive()
        except socket.timeout as error:
            raise ModelFailure(late, f"the model did not answer within timeouts.{budget} = {seconds:g} s") from error
        except (OSError, WireError) as error:
            raise ModelFailure(Cause.MODEL_LOST, f"the connection to the model server broke: {error}") from error
        finally:
            if answer is None:  # close, so that a late answer is not taken for the next one
                self._drop()
        self._words += answer.fields.get("words", ())
        if answer.kind is Kind.FAILED:
            raise ModelFailure(Cause(answer.fields["cause"]), answer.fields["error"])
        self._profile = answer.fields.get("profile") or self._profile
        return answer.fields

    def _drop(self) -> None:
        self._started = False
        self._link.close()


def serve_attempt(link: ModelLink, host: AgentHost, message: Message) -> None:
    """Answer `message`, which is the route's start, and all that follow it up to the finish."""
    while message.kind is not Kind.FINISH:
        try:
            kind, fields = _answer(host, message)
        except ModelFailure as failure:
            kind, fields = Kind.FAILED, {"cause": failure.ending, "error": str(failure)}
        del message  # release its arrays, so that their shared memory can be reused
        link.send(kind, {**fields, "words": host.new_words()})
        message = link.receive()
    error = host.finish(message.fields.get("handed"))
    link.send(Kind.FINISHED, {"error": error, "profile": host.new_profile(), "words": host.new_words()})


def _answer(host: AgentHost, message: Message) -> tuple[Kind, dict[str, Any]]:
    fields = message.fields
    if message.kind is Kind.START:
        sensors = host.start(RouteInfo.from_fields(fields["briefing"]), AttemptInfo(**fields["attempt"]))
        return Kind.READY, {"sensors": sensors}
    if message.kind is Kind.READ:
        return Kind.VALUE, host.read(fields["name"], fields["handed"])._asdict()
    answer = host.step(Observation.join(fields, message.arrays))
    times = {"seconds": answer.model_seconds, "own_seconds": answer.own_seconds}
    return Kind.CONTROL, {"control": answer.control, **times, "profile": host.new_profile()}
