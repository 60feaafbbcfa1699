"""Rules as people type them, in TOML files and flags, and what to say when they are wrong."""

import re
import reprlib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args
from unicodedata import normalize

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from blackjack_env.errors import InputError, suggestion

MAX_FILE_BYTES = 100_000
_WORDS_FOR_NONE = ("none", "endless", "infinite", "unlimited")
_SHARES = ("penetration", "dealer_gambles")


def read_toml(path: Path) -> dict[str, Any]:
    """The file's settings, with their keys spelt as the fields of `Rules` are."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise OSError(0, f"it is over {MAX_FILE_BYTES:,} bytes, too big for rules")
        # Normalising turns the no-break spaces of a pasted file into plain ones.
        settings = tomllib.loads(normalize("NFKC", path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(f"Cannot read the rules file {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Write one key = value a line, with words and "
            'odds in straight quotes ("late", "3:2") and true or false in lower case.'
        ) from None
    except (RecursionError, ValueError):
        raise InputError(
            f"{path} has a value nested too deep or a number too long. Write one plain "
            "key = value a line."
        ) from None
    fields = {re.sub(r"[-\s]", "_", key.lower()): value for key, value in settings.items()}
    if len(fields) < len(settings):
        raise InputError(f"{path} gives one key twice, in two spellings. Keep one.")
    return fields


def tidy(value: Any, name: str, field: FieldInfo) -> Any:
    """Forgive case and spaces, and read the words and lists that flags and TOML cannot spell."""
    if isinstance(value, bool) and field.annotation is not bool:
        return str(value).lower()  # pydantic would take True for the number 1
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    if text in _WORDS_FOR_NONE and type(None) in get_args(field.annotation):
        return None
    if name in _SHARES and (found := re.fullmatch(r"(\d{1,3}(?:\.\d*)?) ?%", text)):
        return float(found[1]) / 100
    return text.replace(",", " ").split() if name == "bets" else text


def odds(value: Any) -> Any:
    """Turn odds such as "3:2" into a number."""
    found = re.fullmatch(r"(\d{1,6})\s*(?::|/|to)\s*([1-9]\d{0,5})", str(value))
    return int(found[1]) / int(found[2]) if found else value


def explain(error: ValidationError, fields: Mapping[str, FieldInfo]) -> str:
    """The first error that pydantic found, by name and with the nearest valid choice."""
    first = error.errors()[0]
    name, value, context = str(first["loc"][0]), first["input"], first.get("ctx", {})
    if name not in fields:
        return f"Unknown rule {name!r}. {suggestion(name, fields)}"
    if first["type"] == "literal_error":
        fix = suggestion(_shown(value).strip("'"), get_args(fields[name].annotation))
    elif name in _SHARES and first["type"] == "less_than_equal" and float(value) <= 100:
        fix = f'For {float(value):g}%, write {float(value) / 100:g} or "{float(value):g}%".'
    elif (bound := context.get("ge", context.get("le"))) is not None:
        fix = f"The nearest valid value is {bound:g}."
    else:
        fix = f"{first['msg']}."
    return f"{name} cannot be {_shown(value)}. {fix} ({name}: {fields[name].description})"


def _shown(value: Any) -> str:
    """Short, however long the value."""
    return "so large" if isinstance(value, int) and abs(value) > 10**30 else reprlib.repr(value)
