"""`openai:NAME`: a model behind any OpenAI-compatible server.

A server does not say which weights it runs, or whether it samples. Both are found out by asking
a few questions again.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, pairwise
from math import ceil
from typing import Any

import numpy as np

from agents.llm.model import LanguageModel, Query
from agents.llm.openai_requests import Reply, Server, ServerUnreachable, is_finished
from blackjack_env import InputError
from blackjack_env.arrays import Floats
from blackjack_env.text.replies import text_of

KEPT_ASKED_AGAIN = 16
"""How many questions with a saved reply are asked again, to check that the model is unchanged."""
NEW_ASKED_TWICE = 32
"""The most new questions that are asked twice, to learn whether replies are repeatable."""

Round = dict[Query, Reply]


class ServedModel(LanguageModel):
    """A language model on a server. If a reply names no move, it is asked for just the move."""

    def __init__(self, name: str, model: str) -> None:
        self._server = Server(model)
        super().__init__(name, [self._server.url, self._server.request])
        self._unchecked = set(self.replies)
        self._repeats_left = NEW_ASKED_TWICE
        self._varies = self._is_offline = False

    @property
    def why_not_exact(self) -> str | None:
        temperature = self._server.request.get("temperature")
        if temperature is None:
            return "it samples at its own temperature"
        if temperature:
            return f"it samples at temperature {temperature:g}"
        if self._varies:
            return "its replies vary"
        return "its kept replies could not be checked" if self._is_offline else None

    def announce(self, questions: Sequence[Query]) -> None:
        self._check_kept_replies(questions)
        super().announce(questions)

    def probabilities(self, questions: Sequence[Query]) -> list[Floats]:
        self._check_kept_replies(questions)
        self._ask_and_keep(new := self._new(questions))
        self._ask_and_keep(self._new([self._chain(question)[-1] for question in questions]))
        if new and not self.why_not_exact:
            count = min(self._repeats_left, ceil(len(new) / 4))
            self._repeats_left -= count
            self._keep_other_moves(dict(self.ask(self._telling_sample(new, count))))
        self._varies |= any(map(self._has_varied, questions))
        return [(np.arange(len(it.mask)) == self._move(it)).astype(float) for it in questions]

    def ask(self, questions: Sequence[Query]) -> Iterator[tuple[Query, Any]]:
        try:
            for at, reply in self._server.replies([it.turns for it in questions]):
                yield questions[at], reply
        except InputError as error:
            kept = f" The {len(self.replies):,} replies so far are kept." if self.replies else ""
            raise type(error)(f"{error}{kept}") from None

    def _is_finished(self, reply: Any) -> bool:
        return is_finished(reply)

    def _chain(self, question: Query) -> list[Query]:
        """Return the question, and a follow-up asking for just a move if the reply named none."""
        reply = self.replies.get(question.prompt)
        if reply is None or _read(question, reply) is not None:
            return [question]
        moves = question.prompt.rpartition("\n")[2]
        said = text_of(reply).encode(errors="replace").decode()  # half an emoji cannot be sent
        turns = question.prompt, said or "...", f"Give your move alone. {moves}"
        return [question, replace(question, turns=turns)]

    def _move(self, question: Query) -> int | None:
        last = self._chain(question)[-1]
        return _read(last, self.replies.get(last.prompt))

    def _has_varied(self, question: Query) -> bool:
        return bool(self._later_replies) and any(
            self._is_another_move(asked, reply)
            for asked in self._chain(question)
            for reply in self._later_replies.get(asked.prompt, ())
        )

    def _is_another_move(self, question: Query, reply: Reply) -> bool:
        return _read(question, reply) != _read(question, self.replies[question.prompt])

    def _keep_other_moves(self, replies: Round) -> None:
        """Save each of these replies that is new, or names a different move than the saved one.

        Later runs can then tell that the model's replies vary.
        """
        for question, reply in replies.items():
            if question.prompt not in self.replies or self._is_another_move(question, reply):
                self._keep(question, reply)

    def _check_kept_replies(self, questions: Sequence[Query]) -> None:
        """Check that the model has not changed, by asking a few answered questions again.

        If it has changed, all its saved replies are moved to a file that is not used.
        """
        kept = [question for question in questions if question.prompt in self._unchecked]
        if not kept:
            return
        sample = self._telling_sample(kept, KEPT_ASKED_AGAIN)
        old = {question: self.replies[question.prompt] for question in sample}
        try:
            rounds = [dict(self.ask(sample))]
        except ServerUnreachable as error:
            print(f"{self.name}: {error} They are used unchecked.", file=sys.stderr)
            self._is_offline, rounds = True, []
        if rounds and _differences(old, rounds[0], _wording):
            rounds += [dict(self.ask(sample)) for _ in range(2)]
            if _has_changed(old, rounds, samples=bool(self.why_not_exact or self._later_replies)):
                news = f"{self.name} has changed. Its old replies are set aside in"
                print(news, self._set_aside(), file=sys.stderr)
                self._unchecked.clear()
        self._unchecked -= {question.prompt for question in kept}
        for replies in rounds:
            self._keep_other_moves(replies)

    def _telling_sample(self, questions: Sequence[Query], count: int) -> list[Query]:
        """Pick up to `count` answered questions to ask again, as a test of the model's consistency.

        Up to half are pairs of neighbouring hand totals that got different moves, as a model
        changes its mind there first. The rest are drawn at random. Any follow-up questions are
        added.
        """
        ordered = sorted(questions, key=lambda it: (_all_but_total(it), it.observation[0]))
        moves = {question: self._move(question) for question in ordered}
        close_calls = [
            (low, high)
            for low, high in pairwise(ordered)
            if _all_but_total(low) == _all_but_total(high) and moves[low] != moves[high]
        ]
        rng = np.random.default_rng(0)
        pairs = rng.permutation(len(close_calls))[: count // 4]
        chosen = [question for at in pairs for question in close_calls[at]]
        chosen += [ordered[at] for at in rng.permutation(len(ordered))]
        distinct = list({question.prompt: question for question in chosen}.values())[:count]
        return [it for first in distinct for it in self._chain(first) if it.prompt in self.replies]


def _read(question: Query, reply: Reply | None) -> int | None:
    return question.text.read(reply, question.observation)


def _wording(question: Query, reply: Reply) -> object:
    return reply.get("content") or None, _read(question, reply)  # a tool call has a random id


def _all_but_total(question: Query) -> tuple[str, list[int]]:
    return question.prompt.partition("\n")[0], question.observation[1:].tolist()


def _differences(one: Round, other: Round, aspect: Callable[[Query, Reply], object]) -> int:
    return sum(aspect(it, one[it]) != aspect(it, other[it]) for it in one)


def _has_changed(old: Round, rounds: list[Round], *, samples: bool) -> bool:
    """Return whether the model's new replies differ from the `old` by more than chance explains.

    Each of the `rounds` holds new replies to the same questions. How much they differ from each
    other shows how random the model is. `samples` says that it is known to be random, even if they
    all agree.
    """
    for aspect in (_read, _wording):
        from_old = np.mean([_differences(old, new, aspect) for new in rounds])
        noise = np.mean([_differences(*pair, aspect) for pair in combinations(rounds, 2)])
        # If a model never varies, one changed move proves that it has changed. Changed wording is
        # weaker evidence.
        margin = 0 if aspect is _read and not (noise or samples) else 2
        if from_old > 2 * noise + margin:
            return True
    return False
