"""What every language model shares: its questions, and the replies that are kept on disk."""

import json
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_data_path

from blackjack_env.arrays import Masks, Observations
from blackjack_env.output.progress import progress_bar
from blackjack_env.text.encoding import TextEncoding
from blackjack_env.text.words import counted

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Query:
    """One decision, as it is put to a model."""

    text: TextEncoding
    observation: NDArray[np.int64]
    mask: NDArray[np.bool_]
    prompt: str

    @classmethod
    def each(cls, text: TextEncoding, observations: Observations, masks: Masks) -> list[Self]:
        rows = zip(observations, masks, strict=True)
        return [cls(text, seen, mask, text.prompt(seen, mask)) for seen, mask in rows]


class LanguageModel(ABC):
    """Is asked each question once. `identity` is all that decides its replies."""

    def __init__(self, name: str, identity: object) -> None:
        self.name = name
        readable = re.sub(r"[^A-Za-z0-9.]+", "-", name.partition(",")[0])[:80]
        digest = sha256(json.dumps(identity).encode()).hexdigest()[:16]
        folder = user_data_path("blackjack-env", appauthor=False) / f"replies-{FORMAT}"
        self.path = folder / f"{readable}-{digest}.jsonl"
        self.replies = dict(_read(self.path))
        """By prompt."""

    @abstractmethod
    def ask(self, questions: Sequence[Query]) -> Iterator[tuple[Query, Any]]:
        """Each question with its reply, as JSON can hold it, as soon as that is known."""

    @abstractmethod
    def read(self, question: Query, reply: Any) -> NDArray[np.float64]:
        """Each action's probability. What is left of 1 is on replies that name no move."""

    def announce(self, questions: Sequence[Query]) -> None:
        """Say what these questions will cost."""
        new = len(self._new(questions))
        news = f"{self.name}: {'up to ' * (new > 0)}{counted(new, 'question')} to ask"
        kept = len({question.prompt for question in questions}) - new
        print(f"{news}, and {kept:,} already answered in {self.path}", file=sys.stderr)

    def probabilities(self, questions: Sequence[Query]) -> list[NDArray[np.float64]]:
        """As `read`, after asking whatever is new."""
        if new := self._new(questions):
            self._ask_and_keep(new)
        return [self.read(question, self.replies[question.prompt]) for question in questions]

    def _new(self, questions: Sequence[Query]) -> list[Query]:
        return list({it.prompt: it for it in questions if it.prompt not in self.replies}.values())

    def _ask_and_keep(self, questions: list[Query]) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with (
            self.path.open("ab", buffering=0) as file,
            progress_bar(f"Asking {self.name}", len(questions)) as show,
        ):
            for done, (question, reply) in enumerate(self.ask(questions), 1):
                # The line break comes first, so that a line that was cut off spoils no other.
                file.write(f"\n{json.dumps({'prompt': question.prompt, 'reply': reply})}".encode())
                self.replies[question.prompt] = reply
                show(done, f"of {counted(len(questions), 'question')}")


def _read(path: Path) -> Iterator[tuple[str, Any]]:
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValueError):
            record = json.loads(line)
            yield record["prompt"], record["reply"]
