"""`openai:NAME`: a model behind any OpenAI-compatible server."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from multiprocessing.pool import ThreadPool
from textwrap import shorten
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from agents.llm.model import LanguageModel, Query
from blackjack_env.errors import InputError, require_extra

_USUAL_URL = "https://api.openai.com/v1"


class RequestSettings(BaseModel):
    """What may follow the model's name, as in `openai:NAME,max_tokens=200,parallel=2`."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    temperature: float = 0.0
    max_tokens: PositiveInt | None = None
    max_completion_tokens: PositiveInt | None = None
    reasoning_effort: str | None = None
    # These two are ours, and are not sent.
    parallel: int = Field(8, ge=1, le=256, exclude=True)
    timeout: float = Field(60, gt=0, le=86_400, exclude=True)


class ServedModel(LanguageModel):
    """The server is that of `OPENAI_BASE_URL`. The key is read when asking, and is never held."""

    def __init__(self, name: str, model: str) -> None:
        require_extra("openai", "openai")
        if not (os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_KEY")):
            raise InputError(
                "Set OPENAI_BASE_URL to your server, such as http://127.0.0.1:8000/v1, or "
                "OPENAI_API_KEY for OpenAI's own."
            )
        self._url = (os.environ.get("OPENAI_BASE_URL") or _USUAL_URL).rstrip("/")
        model, *settings = map(str.strip, model.split(","))
        self._settings = _read_settings(settings)
        self._request = {"model": model} | self._settings.model_dump(exclude_none=True)
        super().__init__(name, [self._url, self._request])

    def ask(self, questions: Sequence[Query]) -> Iterator[tuple[Query, Any]]:
        from openai import OpenAI

        key = os.environ.get("OPENAI_API_KEY") or "unset"  # the client insists on one
        try:
            with (
                OpenAI(api_key=key, base_url=self._url, timeout=self._settings.timeout) as client,
                ThreadPool(self._settings.parallel) as pool,  # unlike an executor's, Ctrl-C ends it
            ):
                yield from pool.imap_unordered(partial(self._reply, client), questions)
        except Exception as error:
            cause = self._explain(error).replace(key, "[key]")
            kept = f" The {len(self.replies):,} replies so far are kept." if self.replies else ""
            raise InputError(cause + kept) from None

    def read(self, question: Query, reply: Any) -> NDArray[np.float64]:
        cut_off = reply["finish_reason"] == "length"  # its last words may not be its answer
        action = None if cut_off else question.text.read(reply, question.observation)
        return np.array([at == action for at in range(len(question.mask))], float)

    def _reply(self, client: Any, question: Query) -> tuple[Query, Any]:
        messages = [{"role": "user", "content": question.prompt}]
        choice = client.chat.completions.create(messages=messages, **self._request).choices[0]
        message = choice.message.model_dump(include={"content", "tool_calls"}, exclude_none=True)
        return question, message | {"finish_reason": choice.finish_reason}

    def _explain(self, error: Exception) -> str:
        from openai import APIConnectionError, APIStatusError, APITimeoutError

        server = f"The server at {urlsplit(self._url).netloc.rpartition('@')[2] or self._url}"
        if isinstance(error, APITimeoutError):
            return (
                f"{server} gave no reply in {self._settings.timeout:g} s. Allow more time, or ask "
                "less of it, as in openai:NAME,timeout=300,parallel=1,max_tokens=200."
            )
        if isinstance(error, APIConnectionError):
            return f"{server} cannot be reached. Start it, or correct OPENAI_BASE_URL."
        if not isinstance(error, APIStatusError):
            return f"{server} sent no chat completion. Check OPENAI_BASE_URL, which ends in /v1."
        said = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
        fix = {
            400: "Check the model's name. Change a setting as in openai:NAME,temperature=1.",
            401: "Check OPENAI_API_KEY.",
            403: "Check OPENAI_API_KEY.",
            404: "Check the model's name, and OPENAI_BASE_URL, which ends in /v1.",
            429: "Wait, or ask less at a time with openai:NAME,parallel=1.",
        }.get(error.status_code, "Try again later.")
        return f"{server} refused with {error.status_code}: {shorten(str(said), 200)!r}. {fix}"


def _read_settings(settings: list[str]) -> RequestSettings:
    try:
        return RequestSettings.model_validate(
            dict(setting.partition("=")[::2] for setting in settings)
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"The setting {first['loc'][0]!r} is wrong: {first['msg']}. Write "
            f"openai:NAME,SETTING=VALUE with any of {', '.join(RequestSettings.model_fields)}."
        ) from None
