"""Checks the learner's data: do the episodes differ, and did it store what was really played?"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Booleans, Floats
from blackjack_env.diagnosis.evidence import (
    NONE,
    Evidence,
    Grid,
    States,
    Transitions,
    distinct_rows,
)
from blackjack_env.diagnosis.report import Check, Finding, Impossible, failed
from blackjack_env.episodes import Episodes
from blackjack_env.errors import InputError
from blackjack_env.layout import PLAY, STICK, TWIST
from blackjack_env.policies.answers import as_array
from blackjack_env.solver.transitions import model_of
from blackjack_env.text.words import counted

_FEWEST_ALIKE = 3  # a bug is named only if it shows in this many stored transitions
_FEWEST_EPISODES = 100  # a seed must be repeated in this many episodes to be reported
_ENDED = -1  # in place of a next state, as a learner may store anything there

_FORMS = (
    "transitions= takes (states, actions, rewards, next_states, dones), each with a row for each "
    "transition, the result of collect_episodes, or a Stable-Baselines3 replay buffer. For a list "
    "of transitions, pass zip(*list)."
)
NO_STEPS = (
    "No steps were seen. Train on `env = bj.watch(env)` and pass that env, or pass `transitions=`."
)


def check_steps(
    evidence: Evidence, stored: Grid | None, referee: "Referee", repeated_deals: int
) -> Check:
    """Check that the episodes are not repeats, and that the stored transitions obey the rules.

    `repeated_deals` counts the episodes whose seed had been used before.
    """
    played = evidence.played
    episodes = int((played.dones | played.truncated).sum())
    repeats = f"{repeated_deals:,} episodes began with a seed that `reset` had been given before."
    if evidence.is_whole and repeated_deals >= max(0.98 * episodes, _FEWEST_EPISODES):
        return failed(Finding("same_seed", f"{repeats} Only {episodes:,} were played."))
    if stored is not None:
        kept = stored.transitions()
        if bugs := [*_misplaced_states(kept, evidence)] or referee.causes(kept):
            return failed(*bugs)
        if referee.impossible(kept):
            return Check(
                "unproven",
                "Some stored transitions cannot have happened in one step, and no one bug accounts "
                "for them all. That is expected if you scale the rewards or store n-step returns.",
            )
    if repeated_deals >= max(0.5 * episodes, _FEWEST_EPISODES):
        return Check("unproven", f"{repeats} That is sound only if those were for evaluation.")
    if not evidence.steps:
        return Check("skipped", NO_STEPS)
    told = f"{counted(evidence.steps, 'step')} were seen, in {counted(episodes, 'episode')}."
    if not evidence.is_whole:
        told += " They are the start and the end of a run that was longer than watch keeps."
    if stored is not None:
        told += f" All {stored.states.size:,} stored transitions can have happened."
    if played.truncated.any():
        told += f" A time limit or a reset cut {played.truncated.sum():,} of the episodes short."
    elif evidence.states.is_long_game:
        told += " No time limit was reached, so the handling of time limits is not tested."
    return Check("passed", told)


def misreading(scores: Floats, evidence: Evidence) -> str:
    """Return a warning if the policy that was passed in seems not to be the one that played, or "".

    `scores` holds its Q-values or action probabilities. If the learner's recent moves are far
    better than their greedy actions, it probably transforms its observations in a way that we do
    not see.
    """
    states, counts = evidence.states, evidence.recent_counts * evidence.states.masks
    visits, usual, own = counts.sum(axis=1), counts.argmax(axis=1), states.greedy_actions(scores)
    is_clear = counts.max(axis=1) - visits / 2 > np.sqrt(visits)  # by two standard errors
    as_played = np.eye(counts.shape[1])[np.where(is_clear, usual, own)]
    given, played = states.assess(scores).regret, states.assess(as_played).regret
    if played > min(0.6 * given, given - 0.01):
        return ""
    state = int(np.argmax(visits * (is_clear & (own != usual))))
    return (
        f"The policy given has a regret of {given:.4f}, but the actions most played of late have "
        f"{played:.4f}. It would {states.move(state, own[state])}, where "
        f"{counts[state].max():,.0f} of the last {visits[state]:,.0f} plays were to "
        f"{states.action(state, usual[state])}. If you shift, scale or encode observations "
        "yourself, pass a function that does so too."
    )


def stored_grid(given: Any, states: States) -> Grid | None:
    """Convert the transitions that a learner stored, such as a replay buffer, to a `Grid`.

    Return None if their states are not this env's observations.
    """
    count, width = states.matchup.layout.actions, states.observations[0].size
    try:
        before, actions, rewards, after, dones = (
            as_array(column).astype(float) for column in _columns(given)
        )
        shape = len(actions), actions.size // max(len(actions), 1) or 1
        actions, rewards, dones = (it.reshape(shape) for it in (actions, rewards, dones))
        own_width = before.size // actions.size if actions.size else width
        before, after = (it.reshape(actions.size, own_width) for it in (before, after))
    except (AttributeError, TypeError, ValueError):
        raise InputError(_FORMS) from None
    if own_width != width:
        return None
    if not np.isin(actions, range(count)).all() or not np.isin(dones, (0, 1)).all():
        raise InputError(f"An action is 0 to {count - 1}, and a done is 0 or 1. {_FORMS}")
    before, after = (states.numbers_of(np.nan_to_num(it)).reshape(shape) for it in (before, after))
    if 4 * states.decides[before].sum() < before.size:
        return None
    ended, is_cut = dones > 0, np.zeros(shape, bool)
    is_cut[:-1] = ~ended[:-1] & (after[:-1] != before[1:])
    return Grid(before, actions.astype(int), rewards, after, ended, is_cut, np.zeros(shape, bool))


def _columns(given: Any) -> Any:
    if isinstance(given, Episodes):
        following = np.roll(given.observations, -1, axis=0)
        return given.observations, given.actions, given.rewards, following, given.terminated
    return _from_replay_buffer(given) if hasattr(given, "buffer_size") else given


def _from_replay_buffer(buffer: Any) -> list[NDArray[Any]]:
    rows = np.r_[buffer.pos : buffer.size(), : buffer.pos]
    if buffer.optimize_memory_usage:  # then the next row holds the next observation
        rows = rows[buffer.full :]
        after = buffer.observations[(rows + 1) % buffer.buffer_size]
    else:
        after = buffer.next_observations[rows]
    actions, dones = buffer.actions[rows, :, 0], (buffer.dones * (1 - buffer.timeouts))[rows]
    return [buffer.observations[rows], actions, buffer.rewards[rows], after, dones]


def _misplaced_states(stored: Transitions, evidence: Evidence) -> Iterator[Finding]:
    """Yield a bug if the stored steps match the last ones played, except for their states."""
    count, states = len(stored.states), evidence.states
    if not 100 <= count <= evidence.steps:
        return
    played = evidence.played.only(slice(evidence.steps - count, None))
    is_same_play = (stored.actions == played.actions) & (stored.rewards == played.rewards)
    is_same_play &= (stored.next_states == played.next_states) | (played.follows == NONE)
    wrong = np.flatnonzero(stored.states != played.states)
    if is_same_play.all() and (played.follows != NONE).any() and len(wrong) >= _FEWEST_ALIKE:
        is_next = stored.states == played.next_states
        is_aliased = is_next[wrong[played.follows[wrong] != NONE]].all() and is_next[wrong].any()
        yield Finding(
            "aliased_observation" if is_aliased else "stale_state",
            f"The stored actions and rewards are the ones played, but {len(wrong):,} of the "
            f"{count:,} states are not. Number {wrong[0]:,} is "
            f"{states.hand(stored.states[wrong[0]])}, and the env showed "
            f"{states.hand(played.states[wrong[0]])}.",
        )


class Referee:
    """Finds stored transitions that the game's rules make impossible, and the bug behind them."""

    def __init__(self, states: States) -> None:
        self._states = states

    def impossible(self, stored: Transitions) -> list[Impossible]:
        """Return the impossible transitions, grouped by the first rule that each one breaks."""
        found, listed = [], np.zeros(len(stored.states), bool)
        for reason, broken in self._broken_rules(stored):
            if len(places := np.flatnonzero(broken & ~listed)):
                found.append(Impossible(reason, places, self._described(stored, places[0])))
            listed |= broken
        return found

    def causes(self, stored: Transitions) -> list[Finding]:
        """Return the bug that accounts for every impossible transition, if there is one."""
        wrong = ~self._allows(stored)
        if wrong.sum() < _FEWEST_ALIKE or stored.dones.all():  # then they hold whole returns
            return []
        for name, mark, explained in self._accounts(stored, wrong):
            if explained.mean() > 0.99 and explained[wrong].mean() > 0.9:
                first = int(np.argmax(wrong & explained))
                told = (
                    f"{wrong.sum():,} of the {len(wrong):,} stored transitions cannot have "
                    f"happened, and {mark}. Number {first:,} is {self._described(stored, first)}."
                )
                return [Finding(name, told)]
        return []

    def _accounts(
        self, stored: Transitions, wrong: Booleans
    ) -> Iterator[tuple[str, str, Booleans]]:
        """Yield each bug's name, its symptom in words, and which transitions it could explain."""
        states, actions, rewards, next_states, dones, *_ = stored

        def allowed_with(**changes: Any) -> Booleans:
            return self._allows(stored._replace(**changes))

        is_aliased = (states == next_states) | dones
        yield "aliased_observation", "have one observation as both states", is_aliased
        ended = ~wrong | allowed_with(dones=np.ones_like(dones))
        if not dones.any():
            yield "terminal_bootstrap", "could have if they were marked as done", ended
        decides, field, rules = self._states.decides, self._states.field, self._states.matchup.rules
        is_opening = decides & (field("twist_count") == 0)
        if rules.goal:
            is_opening &= field("chips") == rules.chips
        deals = ~wrong | (~dones & (rewards == 0) & is_opening[next_states])
        # Reset steps follow endings too, and so some would start from a final observation.
        if dones.any() and decides[states].all():
            yield "time_limit", "lead from an unfinished episode into the next one", deals
        yield "reset_step", "lead to a new deal for no reward", deals
        swapped = allowed_with(actions=np.where(actions <= TWIST, TWIST - actions, actions))
        yield "swapped_actions", "could have with stick and twist exchanged", swapped
        goes_on = ~wrong | (dones & allowed_with(dones=np.zeros_like(dones)))
        yield "time_limit", "are marked as done although the game could go on", goes_on
        # A lag moves the rewards. Scaled or shaped rewards, and returns, also change or add some.
        repaid = [allowed_with(rewards=np.full_like(rewards, it)) for it in (-1, 0, 1)]
        if (rewards[~dones] == 1).any() and np.count_nonzero(rewards) <= dones.sum() + 1:
            is_usual = (rewards % 0.5 == 0) & (~wrong | np.any(repaid, axis=0))
            yield "reward_lag", "could have with another step's reward", is_usual

    def _allows(self, stored: Transitions) -> Booleans:
        return ~np.any([broken for _, broken in self._broken_rules(stored)], axis=0)

    def _broken_rules(self, stored: Transitions) -> Iterator[tuple[str, Booleans]]:
        before, actions, rewards, after, dones, *_ = stored
        field, masks, rules = self._states.field, self._states.masks, self._states.matchup.rules
        yield "nobody decides at that state", ~self._states.decides[before]
        yield "nobody decides at the next state", ~dones & ~self._states.decides[after]
        yield "the reward is not a number", ~np.isfinite(rewards)
        if rules.penetration or not field("hand_value").any() or not len(before):
            return
        yield "only an episode's last step pays", ~dones & (rewards != 0)
        upcard, twists = field("dealer_upcard"), field("twist_count")
        moves = np.where(masks[before, actions], actions, STICK)
        same_round = ~dones & (field("question")[before] == PLAY)
        if rules.goal:
            same_round &= twists[after] > 0
            stake = max(rules.bet_sizes) * (2 if rules.has_casino_moves else 1)
            chips = field("chips")[before]
            most_won = stake * max(rules.natural_pays, 1)
            can_win = chips + most_won >= rules.goal
            can_end = np.where(rewards > 0, can_win, chips - stake < min(rules.bet_sizes))
            yield "the chips can neither run out nor reach the goal", dones & ~can_end
            change = abs(field("chips")[after] - chips)
            yield "no round wins or loses so many chips", ~dones & (change > most_won)
        same_hand = same_round & ((rules.max_hands == 1) | (twists[after] > 0))
        yield "the upcard stays the same all round", same_round & (upcard[before] != upcard[after])
        yield "only a twist goes on with a hand", same_hand & (moves != TWIST)
        if self._states.shows_fields or rules.goal:  # a wrapper may show two hands alike
            yield "a twist changes the hand", same_hand & (before == after)
        if self._outcomes:
            steps = np.column_stack([before, actions, rewards, np.where(dones, _ENDED, after)])
            firsts, places = distinct_rows(steps)
            distinct = steps[firsts].round(4).tolist()
            known = np.array([tuple(step) in self._outcomes for step in distinct], bool)
            yield "no cards give that outcome", ~known[places]

    def _described(self, stored: Transitions, at: int) -> str:
        state, action, reward, after, done, *_ = (column[at] for column in stored)
        then = "done" if done else f"then {self._states.hand(after)}"
        return f"{self._states.move(state, action)}, reward {reward:g}, {then}"

    @cached_property
    def _outcomes(self) -> set[tuple[float, ...]]:
        """The set of every possible (state, action, reward, next state), or empty if not known."""
        states, rules = self._states, self._states.matchup.rules
        is_too_large = rules.goal or rules.max_hands > 1 or rules.insurance
        if not states.solution or states.matchup.rival or is_too_large:
            return set()
        table = model_of(rules.replace(decks=None)).transitions
        numbers = states.numbers_of(states.interface.encode(np.array(list(table))))
        number = dict(zip(table, numbers.tolist(), strict=True))
        return {
            (number[state], action, round(reward, 4), _ENDED if done else number[after])
            for state, row in table.items()
            for action, outcomes in row.items()
            for _, after, reward, done in outcomes
        }
