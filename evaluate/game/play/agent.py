"""A policy in a seat of the game."""

from dataclasses import dataclass

import numpy as np

from blackjack_env import InputError, Rules
from blackjack_env.layout import (
    CARD_VALUES,
    MAX_REVEALED,
    MAX_TRUE_COUNT,
    cards_by_value,
    layout_of,
)
from blackjack_env.matchup import Matchup
from blackjack_env.policies import AnyPolicy, Observations, Player, PolicyError, has_memory
from blackjack_env.policies.protocols import Floats
from evaluate.game.play.participants import Participant
from evaluate.game.play.round import Situation, hi_lo_count


@dataclass(eq=False)
class Agent(Participant):
    policy: AnyPolicy
    rules: Rules
    generator: np.random.Generator

    def __post_init__(self) -> None:
        self.has_memory = has_memory(self.policy)
        self._player = Player(self.policy)
        self._layout = Matchup(self.rules).counted_for(self.policy).layout
        self._last_asked: Situation | None = None

    def choose(self, situation: Situation) -> int:
        return int(self.generator.choice(len(situation.mask), p=self.chances(situation)))

    def chances(self, situation: Situation) -> Floats:
        """A policy with memory is first shown what led here, if it was last asked elsewhere.

        In a match each round goes on from the person's shoe, not from the cards that it drew.
        """
        episode = [situation]
        while self.has_memory and (earlier := episode[-1].previous) not in (None, self._last_asked):
            episode.append(earlier)
        try:
            return [self._ask(step) for step in reversed(episode)][-1]
        except PolicyError as error:
            raise InputError(f"{self.name}: {error}") from None

    def _ask(self, situation: Situation) -> Floats:
        self._last_asked, starts = situation, np.array([situation.previous is None])
        observation = self._observation(situation)
        return self._player.ask(observation[None], situation.mask[None], starts).chances[0]

    def _observation(self, situation: Situation) -> Observations:
        """A policy such as `perfect` has a `counting` of its own, whatever the rules show."""
        if self._layout == layout_of(self.rules):
            return situation.observation
        seen = dict(zip(layout_of(self.rules).fields, situation.observation, strict=True))
        full, unseen = cards_by_value(self.rules.decks or 0), np.array(situation.unseen)
        earlier = situation.previous.unseen if situation.previous else full
        revealed = np.clip(earlier - unseen, 0, MAX_REVEALED)
        seen["true_count"] = hi_lo_count(self.rules, unseen)[1] + MAX_TRUE_COUNT
        for at, value in enumerate(CARD_VALUES):
            seen |= {f"unseen_{value}": unseen[at], f"revealed_{value}": revealed[at]}
        return np.array([seen[field] for field in self._layout.fields])
