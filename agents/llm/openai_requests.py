"""Gets finished replies from an OpenAI-compatible server, however busy or unreliable it is."""

import json
import os
import re
import sys
from ast import literal_eval
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import cycle
from multiprocessing.pool import ThreadPool
from threading import Event, Lock
from time import monotonic
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from blackjack_env.errors import InputError, require_extra

Reply = dict[str, Any]
"""The `content` and `tool_calls` of the model's message, and its `finish_reason`."""

FINISHED = ("stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn", "stop_sequence")
TRIES = 10
"""How often one question is asked before a failure ends the run."""
PATIENCE = 180.0
"""How many seconds a busy server may go without a reply. Most rate limits are by the minute."""
SHORTEST_PAUSE = 0.25

_TRIES_IF_UNREACHABLE = 3
_OPENAI_URL = "https://api.openai.com/v1"
_BUSY = (429, 503, 529)
_LONGEST_MESSAGE = 500
# An error may quote the whole request, with its "temperature": 0, and blame something else.
_BLAMES_TEMPERATURE = re.compile(r"""temperature(?!['"]: ?\d)""", re.I)
_NOT_SETTINGS = {
    "model": "The model's name comes first.",
    "messages": "The messages are the game's.",
    "stream": "Replies are read whole.",
    "api_key": "Set OPENAI_API_KEY instead.",
    "base_url": "Set OPENAI_BASE_URL instead.",
}


class ServerUnreachable(InputError):
    """Nothing answers at the server's address."""


class Settings(BaseModel):
    """The options that may follow a model's name, as in `openai:NAME,max_tokens=200,parallel=2`."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    # The order and the types of these four go into the name of the file of kept replies.
    temperature: float | None = 0.0
    max_tokens: PositiveInt | None = None
    max_completion_tokens: PositiveInt | None = None
    reasoning_effort: str | None = None
    # These two are ours, and are not sent.
    parallel: int = Field(8, ge=1, le=256, exclude=True)
    timeout: float = Field(300, gt=0, le=86_400, exclude=True)


class Server:
    """Sends questions to one model on the server at `OPENAI_BASE_URL`.

    The API key is not stored. It is read from the environment whenever questions are sent.
    """

    def __init__(self, model_and_settings: str) -> None:
        require_extra("openai", "openai")
        if not (os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_KEY")):
            raise InputError(
                "Set OPENAI_BASE_URL to your server, such as http://127.0.0.1:8000/v1, or "
                "OPENAI_API_KEY for OpenAI's own."
            )
        self.url = (os.environ.get("OPENAI_BASE_URL") or _OPENAI_URL).rstrip("/")
        if not _is_web_address(self.url):
            raise InputError("OPENAI_BASE_URL must be an address such as http://127.0.0.1:8000/v1.")
        self.gives_finish_reasons = False
        """Whether any reply so far has said why it ended. Some servers never do."""
        model, _, settings = model_and_settings.partition(",")
        self.settings = _read_settings(settings)
        self.request = {"model": model.strip()} | self.settings.model_dump(exclude_none=True)
        """What is sent with each question. It loses `temperature` if the model refuses that."""

    def replies(self, conversations: Sequence[Sequence[str]]) -> Iterator[tuple[int, Reply]]:
        """Yield the index of each conversation with its finished reply, as replies arrive."""
        from openai import OpenAI

        key = _key() or "unset"  # the client insists on one
        if not (key.isascii() and key.isprintable()):
            raise InputError("OPENAI_API_KEY has a stray character, such as a curly quote.")
        with (
            OpenAI(api_key=key, base_url=self.url, max_retries=0) as client,
            ThreadPool(self.settings.parallel) as pool,  # Ctrl-C ends this, but not an executor
        ):
            batch = _Batch(self, client)
            try:
                yield from pool.imap_unordered(
                    lambda at: (at, batch.reply(conversations[at])), range(len(conversations))
                )
            finally:
                batch.is_over.set()


def is_finished(reply: Any) -> bool:
    """Return True if the model finished this reply, rather than being cut off."""
    return isinstance(reply, dict) and str(reply.get("finish_reason")).lower() in FINISHED


class _Failure(Exception):
    """A request failed, but may succeed if repeated. The user sees the message if it never does."""


class _NoConnection(_Failure):
    pass


class _Busy(_Failure):
    def __init__(self, message: str, retry_after: float) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class _Batch:
    """Sends the requests of one batch of questions, and retries those that fail.

    All the threads share one instance, so that they slow down together when the server is busy.
    """

    def __init__(self, server: Server, client: Any) -> None:
        self._server, self._client = server, client
        self._name = f"The server at {urlsplit(server.url).netloc.rpartition('@')[2]}"
        self.is_over, self._turn_to_retry = Event(), Lock()
        self._in_flight: list[object] = []
        self._last_reply = monotonic()
        self._has_responded = self._has_said_busy = False

    def reply(self, turns: Sequence[str]) -> Reply:
        """Ask until the model gives a complete reply. Raise `InputError` if it never does."""
        roles = cycle(["user", "assistant"])
        messages = [{"role": next(roles), "content": turn} for turn in turns]
        failures: list[str] = []
        earlier = None
        while len(failures) < TRIES and not self.is_over.is_set():
            try:
                reply = self._request(messages)
            except _Busy as busy:
                self._wait_for_turn(busy)
            except _Failure as failure:
                self.is_over.wait(SHORTEST_PAUSE * len(failures))
                failures.append(str(failure))
                is_absent = isinstance(failure, _NoConnection) and not self._has_responded
                if is_absent and len(failures) >= _TRIES_IF_UNREACHABLE:
                    raise ServerUnreachable(str(failure)) from None
            else:
                self._server.gives_finish_reasons |= bool(reply["finish_reason"])
                # Some servers never say why a reply ended. If the same reply comes twice, it was
                # not cut off by accident.
                if not self._server.gives_finish_reasons and reply == earlier:
                    reply["finish_reason"] = "stop"
                if is_finished(reply):
                    return reply
                earlier = reply
                failures.append(self._why_unfinished(reply["finish_reason"]))
        raise InputError(f"One question failed {TRIES} times. {' '.join(failures[-1:])}")

    def _wait_for_turn(self, busy: _Busy) -> None:
        # A server with one slot may be busy with another of our requests, which has its time limit.
        waited = 0 if self._in_flight else monotonic() - self._last_reply
        if waited + busy.retry_after > PATIENCE:
            raise InputError(f"{busy} It stays busy for too long. Try again later.")
        self.is_over.wait(busy.retry_after)
        # Refused requests may count against a limit, so the threads retry one at a time. The pause
        # grows with the time since the last reply, and so wastes only a small share of that time.
        with self._turn_to_retry:
            if not self._has_said_busy:
                self._has_said_busy = True
                print(f"{busy} Slowing down.", file=sys.stderr)
            self.is_over.wait(max(SHORTEST_PAUSE, (monotonic() - self._last_reply) / 10))

    def _request(self, messages: list[dict[str, str]]) -> Reply:
        from openai import APIConnectionError, APIStatusError, APITimeoutError

        settings = dict(self._server.request)
        self._in_flight.append(None)
        # A server with one slot answers the requests ahead of this one first.
        timeout = self._server.settings.timeout * len(self._in_flight)
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=settings.pop("model"), messages=messages, extra_body=settings, timeout=timeout
            ).http_response
        except APIStatusError as error:
            response = error.response
        except APITimeoutError:
            raise (_Failure if self._has_responded else InputError)(
                f"{self._name} gave no reply in {self._server.settings.timeout:g} s. Allow more "
                "time, or ask less of it, as in openai:NAME,timeout=900,max_tokens=2000."
            ) from None
        except APIConnectionError:
            raise _NoConnection(
                f"{self._name} cannot be reached. Start it, or correct OPENAI_BASE_URL."
            ) from None
        finally:
            self._in_flight.pop()
        self._has_responded = True
        return self._reply_in(response, settings)

    def _reply_in(self, response: Any, settings: dict[str, Any]) -> Reply:
        body: Any = response.text
        with suppress(ValueError):
            body = json.loads(body)
        if response.status_code >= 400 or _found(body, "error"):
            raise self._refusal(response, body, settings)
        if _found(body, "choices", 0, "error"):
            raise self._refusal(response, body["choices"][0], settings)
        if not isinstance(message := _found(body, "choices", 0, "message"), dict):
            raise _Failure(
                f"{self._name} sent no chat completion, but {_quoted(body)}. Check "
                "OPENAI_BASE_URL, which ends in /v1."
            )
        self._last_reply = monotonic()
        parts = ("content", "tool_calls", "function_call")
        reply = {part: message[part] for part in parts if message.get(part)}
        reason = body["choices"][0].get("finish_reason")
        limit = settings.get("max_completion_tokens") or settings.get("max_tokens")
        if not reason and limit and _found(body, "usage", "completion_tokens") == limit:
            raise _Failure(self._why_unfinished("length"))
        return reply | {"finish_reason": reason}

    def _refusal(self, response: Any, body: Any, settings: dict[str, Any]) -> Exception:
        """Turn the server's error response into an exception.

        That is a `_Failure` if asking again may help, and otherwise an `InputError`.
        """
        error = _found(body, "error") or _found(body, 0, "error") or body
        status = response.status_code
        # A gateway puts the real status in the body.
        if status < 400 and str(_found(error, "code")).isdigit():
            status = int(error["code"])
        verdict = f"refused with {status}" if status >= 400 else "reported an error"
        # A gateway says only "Provider returned error", and puts the cause under `metadata`.
        said = _found(error, "metadata", "raw") or _found(error, "message") or error
        message = f"{self._name} {verdict}: {_quoted(said)}."
        if status == 402 or "insufficient_quota" in str(error):
            return InputError(f"{message} The account is out of credit: check its billing.")
        if status in _BUSY or re.search("rate.limit", str(error), re.I):
            return _Busy(message, _retry_after(response.headers))
        if "temperature" in settings and _BLAMES_TEMPERATURE.search(str(error)):
            if "temperature" in self._server.settings.model_fields_set:
                return InputError(f"{message} Write temperature=null to leave that setting out.")
            self._server.request.pop("temperature", None)  # the default was ours, not the user's
            return _Failure(message)
        if status in (401, 403):
            return InputError(f"{message} Check OPENAI_API_KEY.")
        if status == 404:
            return InputError(f"{message} Check the name, and OPENAI_BASE_URL, which ends in /v1.")
        is_filtered = _found(error, "code") == "content_filter"
        if 400 <= status < 500 and status not in (408, 409) and not is_filtered:
            return InputError(f"{message} Check the model's name, and the settings after it.")
        return _Failure(message)

    def _why_unfinished(self, reason: Any) -> str:
        if reason == "length":
            return (
                "The reply was cut off at the limit on its length. Raise the limit, as in "
                "openai:NAME,max_tokens=8000 or openai:NAME,max_completion_tokens=8000. If the "
                "model repeats itself without end, add frequency_penalty=0.3."
            )
        return f"{self._name} left the reply unfinished, with the finish_reason {_quoted(reason)}."


def _key() -> str:
    return os.environ.get("OPENAI_API_KEY", "").strip()


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:  # the port is not a number
        return False


def _found(value: Any, *path: str | int) -> Any:
    """Return `value[path[0]][path[1]]...`, or None if any key or index is missing."""
    with suppress(LookupError, TypeError):
        for step in path:
            value = value[step]
        return value
    return None


def _quoted(said: Any) -> str:
    """Return a server's message as one short line in quotes, with the user's API key hidden."""
    text = " ".join(str(said).split())
    if key := _key():
        text = re.sub(rf"(?<!\w){re.escape(key)}(?!\w)", "[key]", text)
    return repr(text[:_LONGEST_MESSAGE])


def _retry_after(headers: Any) -> float:
    """Return how many seconds a busy server asks us to wait before retrying, or 0."""
    for header, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[header]) / per_second)
    return 0.0


def _read_settings(text: str) -> Settings:
    given = {}
    for setting in filter(str.strip, _split_at_outer_commas(text)):
        name, equals, value = map(str.strip, setting.partition("="))
        if not equals or name in _NOT_SETTINGS:
            fix = _NOT_SETTINGS.get(name, "Write openai:NAME,SETTING=VALUE.")
            raise InputError(f"{name!r} is not a setting. {fix}")
        given[name] = _read_value(name, value)
    try:
        return Settings.model_validate(dict(sorted(given.items())))
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"The setting {first['loc'][0]!r} is wrong: {first['msg']}.") from None


def _split_at_outer_commas(text: str) -> list[str]:
    """Split at the commas that are not inside brackets or quotes."""
    parts, depth = [""], 0
    for piece in re.findall(r"""(?s)"(?:\\.|[^"\\])*"|'[^']*'|.""", text):
        depth += (piece in ("{", "[")) - (piece in ("}", "]"))
        if piece == "," and not depth:
            parts.append("")
        else:
            parts[-1] += piece
    return parts


def _read_value(name: str, text: str) -> Any:
    """Parse a setting's value as JSON or as a Python literal, or else return the text itself.

    A value of None means that the setting is not sent to the server.
    """
    if not text or (name, text) == ("temperature", "none"):
        return None
    for parse in (json.loads, literal_eval):
        with suppress(ValueError, SyntaxError, TypeError):
            return json.loads(json.dumps(parse(text), allow_nan=False))
    if text[0] in "{[":  # most likely the shell has removed the quotes inside it
        raise InputError(
            f"The setting {name!r} is not JSON: {text}. In a shell, put single quotes around the "
            """whole name, as in 'openai:NAME,chat_template_kwargs={"enable_thinking":false}'."""
        )
    return text
