"""What every language model shares: the questions put to it, and its replies, kept on disk."""

import json
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_data_path

from blackjack_env import InputError
from blackjack_env.arrays import Floats, Masks, Observations
from blackjack_env.output.progress import progress_bar
from blackjack_env.text.encoding import TextEncoding
from blackjack_env.text.words import counted

FORMAT = 1
"""A file of kept replies has a line of JSON for each reply, with its `prompt` and the `reply`."""


@dataclass(frozen=True, eq=False)
class Query:
    """A question for a language model: one decision in the game, and the prompt that asks it."""

    text: TextEncoding
    observation: NDArray[np.int64]
    mask: NDArray[np.bool_]
    turns: tuple[str, ...]
    """The conversation so far. The user speaks first and last, and the model in between."""

    @classmethod
    def each(cls, text: TextEncoding, observations: Observations, masks: Masks) -> list[Self]:
        """Return the query for each observation."""
        rows = zip(observations, masks, strict=True)
        return [cls(text, seen, mask, (text.prompt(seen, mask),)) for seen, mask in rows]

    @property
    def prompt(self) -> str:
        """The conversation as one text, which is the key of its saved reply."""
        return "\n\n".join(self.turns)


class Checkpoint(NamedTuple):
    """Identifies one exact version of a local model, so that its saved replies can be reused."""

    source: str
    """A name on the hub, or a folder's absolute path."""
    revision: str | None
    """The commit on the hub."""
    files: str = ""
    """A folder's files with their sizes and times, which change when it is saved to again."""
    base: "Checkpoint | None" = None
    """If this is an adapter, the model that it adapts."""


class LanguageModel(ABC):
    """A model whose replies are kept in a file, so that no question is paid for twice.

    Args:
        name: The name that the user gave, such as `"openai:my-model"`.
        identity: Everything that is known to affect its replies. Each identity has its own file.
    """

    def __init__(self, name: str, identity: object) -> None:
        self.name = name
        readable = re.sub(r"[^A-Za-z0-9.]+", "-", name.partition(",")[0])[:80]
        digest = sha256(json.dumps(identity).encode()).hexdigest()[:16]
        folder = user_data_path("blackjack-env", appauthor=False) / f"replies-{FORMAT}"
        self.path = folder / f"{readable}-{digest}.jsonl"
        self.replies: dict[str, Any] = {}
        """The first reply to each prompt, which is the one that is played."""
        self._later_replies: dict[str, list[Any]] = {}
        for prompt, reply in _read_replies(self.path):
            if self._is_finished(reply):
                self._remember(prompt, reply)

    @abstractmethod
    def ask(self, questions: Sequence[Query]) -> Iterator[tuple[Query, Any]]:
        """Yield each question with its reply, in a form that JSON can hold, as replies arrive."""

    @abstractmethod
    def probabilities(self, questions: Sequence[Query]) -> list[Floats]:
        """Return a row of action probabilities for each question.

        The model is asked only the questions that have no saved reply. A row may add up to less
        than 1: the rest is the probability of a reply that names no move.
        """

    @property
    def why_not_exact(self) -> str | None:
        """Why another run might get other replies, or None if the replies are repeatable."""
        return None

    def announce(self, questions: Sequence[Query]) -> None:
        """Print how many of these questions must be asked, as each may cost money."""
        new = len(self._new(questions))
        news = f"{self.name}: {'up to ' * (new > 0)}{counted(new, 'question')} to ask"
        kept = len({question.prompt for question in questions}) - new
        print(f"{news}, and {kept:,} already answered in {self.path}", file=sys.stderr)

    def _is_finished(self, reply: Any) -> bool:
        return True

    def _new(self, questions: Sequence[Query]) -> list[Query]:
        return list({it.prompt: it for it in questions if it.prompt not in self.replies}.values())

    def _ask_and_keep(self, questions: Sequence[Query]) -> None:
        if not questions:
            return
        self._append("")  # a file that cannot be written is found before a reply is paid for
        with progress_bar(f"Asking {self.name}", len(questions)) as show:
            for done, (question, reply) in enumerate(self.ask(questions), 1):
                self._keep(question, reply)
                show(done, f"of {counted(len(questions), 'question')}")

    def _keep(self, question: Query, reply: Any) -> None:
        # The line break comes first, so that a line that a crash cut short spoils no other.
        self._append(f"\n{json.dumps({'prompt': question.prompt, 'reply': reply})}")
        self._remember(question.prompt, reply)

    def _remember(self, prompt: str, reply: Any) -> None:
        if prompt in self.replies:
            self._later_replies.setdefault(prompt, []).append(reply)
        else:
            self.replies[prompt] = reply

    def _append(self, text: str) -> None:
        with _file_errors_explained(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:
                file.write(text.encode())

    def _set_aside(self) -> Path:
        """Rename the file of saved replies so that it is not read again. Return its new path."""
        names = (self.path.with_suffix(f".set-aside-{number}.jsonl") for number in count(1))
        aside = next(name for name in names if not name.exists())
        with _file_errors_explained(self.path):
            self.path.rename(aside)
        self.replies, self._later_replies = {}, {}
        return aside


def _read_replies(path: Path) -> Iterator[tuple[str, Any]]:
    with _file_errors_explained(path):
        lines = path.read_bytes().splitlines() if path.exists() else []
    for line in lines:
        with suppress(ValueError, KeyError, TypeError):  # a damaged line is asked again
            record = json.loads(line)
            yield record["prompt"], record["reply"]


@contextmanager
def _file_errors_explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot keep the model's replies in {path}: {error.strerror or error}. Make sure "
            "that its folder can be written to, and has room."
        ) from None
