"""`Evidence`: what was played and what was stored, checked against the rules."""

from typing import Any

import numpy as np

from blackjack_env.diagnosis import experience
from blackjack_env.diagnosis.findings import Finding
from blackjack_env.diagnosis.impossible import Impossible, Referee
from blackjack_env.diagnosis.recording import matchup_of
from blackjack_env.diagnosis.states import States
from blackjack_env.diagnosis.watching import recordings_in

_TRIES_FOR_HALF_WEIGHT = 100


class Evidence:
    """`played` is what `watch` saw, or else what was stored, if all that can have happened."""

    def __init__(self, env: Any, stored: Any) -> None:
        self.states = States(matchup_of(env))
        self.caveats: list[str] = []
        self.impossible: list[Impossible] = []
        self.bugs: list[Finding] = []
        self._referee = Referee(self.states)
        self._take_watched(env)
        if stored is not None:
            self._take_stored(stored)
        self.episodes = int(self.played.dones.sum())
        self.counts = self.played.totals(self.states.masks.shape)
        self.weights = self.counts / (self.counts + _TRIES_FOR_HALF_WEIGHT)
        ends = self.played.totals(self.counts.shape, self.played.dones)
        won = self.played.totals(self.counts.shape, self.played.rewards)
        self.mean_rewards = won / np.maximum(self.counts, 1)
        self.always_ends = (ends == self.counts) & self.states.masks
        """An action that always ends the episode is worth its mean reward, to any learner."""

    def _take_watched(self, env: Any) -> None:
        recordings = recordings_in(env)
        self.is_whole = all(recording.is_whole for recording in recordings)
        self.with_resets, resets = experience.watched(recordings, self.states)
        self.played = self.with_resets.only(~resets)
        if self._referee.impossible(self.played):
            self.with_resets = self.played = self.played.only(np.zeros(0, int))
            self.caveats.append(
                "The hands were changed behind watch, so what it saw is not used. For exploring "
                'starts, call `reset(options={"observation": ...})`.'
            )
        elif not self.is_whole:
            self.caveats.append(
                f"The run was longer than watch keeps. This rests on {len(resets):,} of its steps, "
                "from its start and its end."
            )

    def _take_stored(self, given: Any) -> None:
        stored = experience.stored(given, self.states)
        if stored is None or 4 * self.states.decides[stored.states].sum() < len(stored.states):
            self.caveats.append(
                "The stored transitions were not checked, as their states are not this env's "
                f"observations, which are {self.states.interface}."
            )
            return
        self.impossible, self.bugs = self._referee.impossible(stored), self._referee.causes(stored)
        if not self.impossible and not len(self.played.states):
            self.with_resets = self.played = stored
