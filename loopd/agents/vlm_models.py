"""The two places where a vision-language model can be: in this process, or behind an OpenAI-style endpoint."""

from __future__ import annotations

import base64
import importlib
import io
import os
import time
from typing import Any, Callable, Sequence

from loopd.worker import report
from loopd.worker.inputs.watch import depend_on, step_limits

KEY = "VLM_API_KEY"
"""This is not OPENAI_API_KEY, so that a key for OpenAI is never sent to another server."""
SERVED = "the model behind the endpoint"
RETRY_SECONDS, LONGEST_PAUSE = 120, 5
"""The simulator waits for the agent, so a short outage costs the drive nothing. After a long one, it is retried."""
_ADVICE = {
    **dict.fromkeys((401, 403), f". Set {KEY} to its key"),
    404: ". Check the model's name, and that the address ends as the server's does, usually in /v1",
}


def _library(name: str, extra: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        fix = f"Install loopd's extra `{extra}`, or set the agent's python to one that has that and pillow"
        raise RuntimeError(f"the agent's interpreter lacks {error.name}. {fix}") from error


class Model:
    """The weights and their processor. It remembers nothing of a question, so `keep` may name it."""

    def __init__(self, name: str) -> None:
        torch, transformers = _library("torch", "vlm"), _library("transformers", "vlm")
        # Most CPUs are slow at the half precision that checkpoints are stored in.
        device, dtype = ("cuda", "auto") if torch.cuda.is_available() else ("cpu", "float32")
        self._processor = transformers.AutoProcessor.from_pretrained(name, do_image_splitting=False)
        if hasattr(self._processor.image_processor, "max_image_size"):  # SmolVLM would enlarge the image for tiles.
            self._processor.image_processor.do_resize = False
        self._network = transformers.AutoModelForImageTextToText.from_pretrained(name, dtype=dtype).to(device)
        report.note("weights", f"Loaded {name} on {device}, as {self._network.dtype}.", model=name, device=device)

    def ask(self, pictures: Sequence[Any], question: str, tokens: int) -> str:
        """The images are RGB. Decoding is greedy, so the same question gets the same answer."""
        turn = {"role": "user", "content": [*({"type": "image"} for _ in pictures), {"type": "text", "text": question}]}
        prompt = self._processor.apply_chat_template([turn], add_generation_prompt=True)
        inputs = self._processor(text=prompt, images=list(pictures), return_tensors="pt")
        inputs = inputs.to(self._network.device, self._network.dtype)
        (answer,) = self._network.generate(**inputs, max_new_tokens=tokens, do_sample=False)
        return str(self._processor.decode(answer[inputs["input_ids"].shape[1] :], skip_special_tokens=True)).strip()


class EndpointError(Exception):
    """loopd recognises this class by its name, and never counts the error against the model."""


class Endpoint:
    """`name` may be empty if the server has only one model."""

    def __init__(self, name: str, url: str) -> None:
        self._openai, self._image = _library("openai", "endpoint"), _library("PIL.Image", "endpoint")
        own_only = dict.fromkeys(("OpenAI-Organization", "OpenAI-Project"), self._openai.Omit())
        self._client = self._openai.OpenAI(
            base_url=url, api_key=os.environ.get(KEY) or "none", max_retries=0, default_headers=own_only
        )
        self._name, self._url = name, url
        self._request(self._identify, retry=False)

    def ask(self, pictures: Sequence[Any], question: str, tokens: int) -> str:
        content = [*map(self._encoded, pictures), {"type": "text", "text": question}]

        def complete(seconds: float) -> Any:
            messages = [{"role": "user", "content": content}]
            return self._client.chat.completions.create(
                model=self._name, messages=messages, max_tokens=tokens, temperature=0, timeout=seconds
            )

        reply = self._request(complete)
        try:
            depend_on(f"the name of {SERVED}", str(reply.model))
            return str(reply.choices[0].message.content or "").strip()
        except (AttributeError, LookupError, TypeError) as error:
            raise EndpointError(
                f"{self._url} did not answer with a chat completion, but with {reply!r:.200}"
            ) from error

    def check_identity(self) -> None:
        """A server can be replaced between two questions, with no error."""
        self._request(self._identify, retry=False)

    def _identify(self, seconds: float) -> None:
        """vLLM lists the weights behind a name as `root`, and llama.cpp describes them in `meta`."""
        try:
            listed = {each.id: each for each in self._client.models.list(timeout=seconds).data or ()}
        except (self._openai.NotFoundError, AttributeError, ValueError):  # Not every server has a list.
            listed = {}
        if not self._name and len(listed) != 1:
            raise ValueError(f"{self._url} lists the models {sorted(listed)[:10]}. Name one: NAME@{self._url}")
        self._name = self._name or next(iter(listed))
        facts = [str(fact) for key in ("root", "meta") for fact in [getattr(listed.get(self._name), key, None)] if fact]
        if facts:
            depend_on(SERVED, " ".join(facts))

    def _request(self, send: Callable[[float], Any], retry: bool = True) -> Any:
        """Retries end before `timeouts.tick`, which would count as the model's fault."""
        seconds, is_timed = step_limits()
        began, pause = time.monotonic(), 0.0
        deadline = began + 0.8 * seconds
        last_try = began + min(RETRY_SECONDS, 0.5 * seconds) * (retry and not is_timed)
        while True:
            try:
                if pause:  # The server may have restarted with another model.
                    self._identify(deadline - time.monotonic())
                return send(deadline - time.monotonic())
            except (self._openai.APIError, ValueError) as error:
                status = getattr(error, "status_code", 500)
                if not isinstance(error, self._openai.APIError) and not retry:
                    raise
                problem = f"{self._url} failed: {error}{_ADVICE.get(status, '')}"
                if not (status in (408, 429) or status >= 500) or time.monotonic() + 2 * pause >= last_try:
                    raise EndpointError(problem) from None
            if not pause:
                report.note("endpoint", f"The drive waits for its model, as {problem}", "warning")
            pause = min(2 * pause or 0.25, LONGEST_PAUSE)
            time.sleep(pause)

    def _encoded(self, picture: Any) -> dict[str, Any]:
        """As PNG, so that the model gets the same pixels as it would in this process."""
        file = io.BytesIO()
        self._image.fromarray(picture).save(file, "PNG", compress_level=1)
        url = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
        return {"type": "image_url", "image_url": {"url": url}}
