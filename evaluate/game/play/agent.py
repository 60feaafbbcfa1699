"""A policy in a seat of the game."""

from dataclasses import dataclass

import numpy as np

from blackjack_env import InputError, Rules
from blackjack_env.policies import AnyPolicy, Observations, Player, PolicyError, has_memory
from blackjack_env.policies.protocols import Floats
from blackjack_env.rules.layout import layout_of
from evaluate.game.play.participants import Participant
from evaluate.game.play.round import Situation


@dataclass(eq=False)
class Agent(Participant):
    policy: AnyPolicy
    rules: Rules
    generator: np.random.Generator

    def __post_init__(self) -> None:
        self.has_memory = has_memory(self.policy)
        self._player = Player(self.policy)
        self._last_asked: Situation | None = None

    def choose(self, situation: Situation) -> int:
        return int(self.generator.choice(len(situation.mask), p=self.chances(situation)))

    def chances(self, situation: Situation) -> Floats:
        """A policy with memory is first shown what led here, if it was last asked elsewhere.

        In a match each round goes on from the person's shoe, not from the cards that it drew.
        """
        episode = [situation]
        while self.has_memory and (earlier := episode[-1].previous) not in (None, self._last_asked):
            episode.append(earlier)  # type: ignore[arg-type]
        try:
            return [self._ask(step) for step in reversed(episode)][-1]
        except PolicyError as error:
            raise InputError(f"{self.name}: {error}") from None

    def _ask(self, situation: Situation) -> Floats:
        self._last_asked, starts = situation, np.array([situation.previous is None])
        observation = self._observation(situation)
        return self._player.ask(observation[None], situation.mask[None], starts).chances[0]

    def _observation(self, situation: Situation) -> Observations:
        """A policy such as `perfect` reads the unseen cards, whatever the rules show."""
        if getattr(self.policy, "counting", None) != "unseen" or situation.unseen is None:
            return situation.observation
        seen = dict(zip(layout_of(self.rules).fields, situation.observation, strict=True))
        seen |= {f"unseen_{value}": count for value, count in enumerate(situation.unseen, 1)}
        fields = layout_of(self.rules.replace(counting="unseen")).fields
        return np.array([seen[field] for field in fields])
