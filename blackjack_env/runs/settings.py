"""Turns a user's settings into plain JSON values, with every secret taken out.

Run folders get shared and published, so nothing is stored from which a secret could be worked
out: neither an object's repr nor its hash.
"""

import inspect
import json
import os
import re
from argparse import Namespace
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from dataclasses import fields, is_dataclass
from datetime import date, timedelta
from enum import Enum
from itertools import pairwise
from numbers import Number
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any

import numpy as np
from pydantic import BaseModel, SecretBytes, SecretStr

HIDDEN = "<hidden>"  # stored in place of a secret
MAX_DEPTH = 20  # a value that is nested more deeply is stored as its type alone
MAX_ARRAY_SIZE = 10_000  # and so is an array with more numbers than this
SHORTEST_SECRET = 6  # a shorter secret is not searched for in other text: it could match anywhere

_STORED_AS_TEXT = (PurePath, Enum, Number, date, timedelta, range, np.dtype)
_TYPE_ALONE = re.compile(r"<\w+ object>")
_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+")  # splits HF_TOKEN, api-key and apiKey
_SECRET_WORD = re.compile(
    r".*(secret|passw|passphrase|credential|authori[sz]ation|cookie|webhook).*"
    r"|.*(key|token)s?|o?auth|bearer|creds?|dsn|jwt|pass|pat|pwd?|sig|signature"
)
# Machine learning has its own uses for these words, and the next two sets tell them from secrets.
_AMBIGUOUS_WORDS = {"key", "keys", "token", "tokens", "pass"}
# If a name has one of these words, a whole number is a quantity, as in max_tokens=100.
_QUANTITY_WORDS = {"budget", "count", "dim", "length", "limit", "max", "min", "n", "num", "size"}
# An ambiguous word joined only to these makes a harmless name, such as state_key or pad_token.
_TERM_WORDS = {
    *("action", "done", "metric", "obs", "observation", "reward", "sort", "state", "fn"),
    *("bos", "cls", "eos", "mask", "pad", "sep", "special", "stop", "unk"),
    *("embedding", "pooling", "backward", "forward", "prng", "rng"),
}
_TERMS_VALUE = re.compile(r"\d{1,10}|\D{1,24}\d{0,3}")  # too short or too plain for an API key
_PLAIN_WORDS = re.compile(r"[A-Za-z _.-]{1,24}")
_NAME = re.compile(r"[\w.-]{1,100}")
_NAME_BEFORE_A_VALUE = re.compile(r"""(--[\w-]+)\s+|([\w-]{1,100})\\?["']?\s*[=:]\s*""")
_SECRET_IN_TEXT = re.compile(
    r"(?<=://)([^/\s]*|[^/\s]*:\S*)(?=@)"  # the user and the password of a URL
    r"|(?<=\w\w:/)[^/\s]+(?=@)"  # the same, after pathlib has dropped one slash
    r"|(?<=hooks\.slack\.com/)\S+|(?<=/webhooks/)\S+|(?<=/bot)\d+:[\w-]+"  # chat services' URLs
    r"|(?<=PRIVATE KEY-----)[\s\S]+"
    r"|(?<=\b[Bb]earer )\S+"
    r"|\beyJ[\w-]{10,}\.[\w.-]{16,}"  # a JSON Web Token
    r"|\b(sk-|gsk_|xai-|hf_|gh[pousr]_|github_pat_|glpat-|xox\w-|AKIA|AIza)[\w-]{16,}"  # API keys
)
# A prompt may say "Answer with one token: hit or stand". No API key is two short words.
_PROSE = re.compile(r"(key|token): [a-z]{1,12},? [a-z]{1,12}\b(?![=:-])")
_NEXT_FLAG = re.compile(r"\s--[a-z]")


def plain_settings(settings: object) -> Any:
    """Return the settings as JSON values, with `HIDDEN` in place of each secret.

    A dict, a namespace, a dataclass, a named tuple or a pydantic model becomes a dict. A class or
    a module's function becomes its name. Any other object is stored as its type alone.
    """
    return _hidden(_plain(settings), "", secrets_in(settings))


def secrets_in(settings: object) -> set[str]:
    """Return the API keys, passwords and tokens in these settings or command-line arguments."""
    return set(_secrets(_plain(settings), ""))


def hide_secrets(text: str, secrets: Collection[str]) -> str:
    """Replace these secrets in the text with `HIDDEN`, and also anything that looks like a secret.

    The password in a URL is one example.
    """
    for secret in sorted(_secrets_in_text(text), key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return without_secrets(text, secrets)


def without_secrets(text: str, secrets: Collection[str]) -> str:
    """Replace these secrets in the text with `HIDDEN`, and any held in environment variables."""
    variables = (value for name, value in os.environ.items() if _is_secret_variable(name, value))
    for secret in sorted({*secrets, *variables}, key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, HIDDEN)
    return text


def flattened(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return plain settings with no nested dicts: {"args": {"lr": 1}} becomes {"args.lr": 1}."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        if isinstance(value, dict) and value:
            flat |= {f"{name}.{inner}": item for inner, item in flattened(value).items()}
        else:
            flat[name] = value
    return flat


def has_type_alone(plain: object) -> bool:
    """Return True if these settings hold an object of which only the type could be stored."""
    return bool(_TYPE_ALONE.search(json.dumps(plain)))


def has_hidden_part(plain: object) -> bool:
    """Return True if these stored settings have `HIDDEN` in place of a secret."""
    return HIDDEN in json.dumps(plain)


def _plain(value: Any, holders: tuple[int, ...] = ()) -> Any:
    """Convert a value to JSON's types, or if that is not possible, to a string naming its type.

    `holders` has the ids of the containers around the value, to detect one that contains itself.
    """
    type_alone = f"<{type(value).__name__} object>"
    if id(value) in holders or len(holders) > MAX_DEPTH:
        return type_alone
    holders = (*holders, id(value))
    if value is None or isinstance(value, str | int | float):
        return json.loads(json.dumps(value), parse_constant=str)  # JSON has no NaN
    if isinstance(value, SecretStr | SecretBytes):
        return HIDDEN
    if inspect.isclass(value) or (inspect.isfunction(value) and not value.__closure__):
        name = f"{value.__module__}.{value.__qualname__}".removeprefix("__main__.")
        return type_alone if "<" in value.__qualname__ else name
    if (named := _named_parts(value)) is not None:
        return {str(_plain(name, holders)): _plain(item, holders) for name, item in named.items()}
    if isinstance(value, Sequence | Set) and not isinstance(value, bytes | bytearray | range):
        items = [_plain(item, holders) for item in value]
        return sorted(items, key=str) if isinstance(value, Set) else items
    if hasattr(type(value), "tolist") and np.prod(getattr(value, "shape", 1)) <= MAX_ARRAY_SIZE:
        return _plain(value.tolist(), holders)
    is_torch_constant = str(type(value)) in ("<class 'torch.device'>", "<class 'torch.dtype'>")
    return str(value) if isinstance(value, _STORED_AS_TEXT) or is_torch_constant else type_alone


def _named_parts(value: Any) -> Mapping[Any, Any] | None:
    """Return the fields of a dict, namespace, dataclass, pydantic model or named tuple.

    Return None for any other value.
    """
    if isinstance(value, Mapping):
        return value
    if isinstance(value, Namespace | SimpleNamespace):
        return vars(value)
    # Two classes can have the same fields and yet behave differently, so the class is kept too.
    kind = {"class": type(value).__name__}
    if is_dataclass(value):
        # A field is kept out of repr() so that it is not shown.
        return kind | {
            field.name: getattr(value, field.name, None) if field.repr else HIDDEN
            for field in fields(value)
        }
    if isinstance(value, BaseModel):
        unshown = (name for name, field in type(value).model_fields.items() if not field.repr)
        return kind | dict(value) | dict.fromkeys(unshown, HIDDEN)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return kind | value._asdict()
    return None


def _parts(plain: list[Any] | dict[str, Any], name: str) -> Iterator[tuple[str, Any]]:
    """Yield each item of a dict or a list with a dotted name, such as "args.api_key".

    The name is used to judge whether the item is a secret. It may come from a neighbouring item, as
    in ["--api-key", KEY] or {"name": "API_KEY", "value": KEY}.
    """
    if isinstance(plain, dict):
        for key, item in plain.items():
            yield f"{name}.{plain.get('name') if key == 'value' else key}", item
        return
    for before, item in pairwise([None, *plain]):
        is_name = isinstance(before, str) and _NAME.fullmatch(before)
        yield f"{name}.{before}" if is_name else name, item


def _secrets(plain: Any, name: str) -> Iterator[str]:
    if isinstance(plain, list | dict):
        for full_name, item in _parts(plain, name):
            yield from _secrets(item, full_name)
    elif _is_secret(name, plain):
        yield str(plain)
        yield from _secrets_in_text(str(plain))
    elif isinstance(plain, str):
        yield from _secrets_in_text(plain)


def _hidden(plain: Any, name: str, secrets: Collection[str]) -> Any:
    if isinstance(plain, list | dict):
        items = [_hidden(item, full_name, secrets) for full_name, item in _parts(plain, name)]
        if isinstance(plain, list):
            return items
        # Under a secret name, a key that is not made of plain words may be the secret itself.
        keys = (_hidden(key, "" if _PLAIN_WORDS.fullmatch(key) else name, ()) for key in plain)
        return dict(zip(keys, items, strict=True))
    if _is_secret(name, plain):
        return HIDDEN
    return hide_secrets(plain, secrets) if isinstance(plain, str) else plain


def _secrets_in_text(text: str) -> Iterator[str]:
    """Yield the parts of a string that are secret, such as the end of "host=a password=b"."""
    for found in _NAME_BEFORE_A_VALUE.finditer(text):
        # A password may hold spaces and commas, so only another flag is taken for its end.
        rest = _NEXT_FLAG.split(text[found.end() :], maxsplit=1)[0]
        if _is_secret(found[1] or found[2], rest) and not _PROSE.match(text, found.start()):
            yield rest
    for found in _SECRET_IN_TEXT.finditer(text):
        yield from filter(None, [found[0], found[0].partition(":")[2]])


def _is_secret(name: str, value: object) -> bool:
    """Return True if any word of the setting's full name suggests that its value is a secret."""
    if value in (None, "") or isinstance(value, bool | float):
        return False
    parts = [{word.lower() for word in _WORD.findall(part)} for part in name.split(".")]
    if _TERMS_VALUE.fullmatch(str(value)):
        parts = [words for words in parts if not _is_a_term(words)]
    words = set().union(*parts)
    if words & _QUANTITY_WORDS and str(value).isdigit():
        words -= _AMBIGUOUS_WORDS
    return any(map(_SECRET_WORD.fullmatch, words))


def _is_a_term(words: set[str]) -> bool:
    """Return True if a name's words make a machine-learning term, and so suggest no secret.

    This is so for state_key and eos_token_id, but not for key_id.
    """
    return bool(words & _TERM_WORDS) and words <= {*_TERM_WORDS, *_AMBIGUOUS_WORDS, "id", "ids"}


def _is_secret_variable(name: str, value: str) -> bool:
    """Return True if an environment variable seems to hold a secret.

    One that holds a path does not, though a name such as PWD or SSH_AUTH_SOCK looks secret.
    """
    return _is_secret(name, value) and not PurePath(value).is_absolute()
