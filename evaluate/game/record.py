"""Scores the rounds in a person's score file by the same measures as an agent's play."""

import sqlite3
from collections import defaultdict
from collections.abc import Container, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from math import nan, sqrt
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, Json

from blackjack_env import InputError, Rules
from blackjack_env.arrays import Floats
from blackjack_env.layout import BET, layout_of
from blackjack_env.matchup import as_matchup
from blackjack_env.output.progress import progress_bar
from blackjack_env.rules import MAX_HANDS, RulesLike, as_rules
from evaluate.game import scores
from evaluate.game.attempts import estimate_attempts
from evaluate.game.coach import ActionValues, Judge, solvable_version
from evaluate.game.round import InformationState
from evaluate.game.scores import DRILLED_HANDS

FEWEST_SHOES = 10  # that a standard error needs, on a lasting shoe

# The rounds of the keyboard's one player against the scripted dealer, and any drilled hands.
_OWN_ROUNDS = "rounds JOIN records ON records.id = record AND dealer = '' AND player IN (0, :also)"
_PLAYED_RULES = f"SELECT rules FROM {_OWN_ROUNDS} GROUP BY rules ORDER BY max(rounds.id) DESC"
_ROUNDS = f"SELECT rules, rounds.* FROM {_OWN_ROUNDS} ORDER BY rounds.id"
_DECISIONS = "SELECT * FROM decisions WHERE round = ?"

Observation = tuple[int, ...]
_Small = Annotated[int, Field(ge=0, le=1000)]


@dataclass(frozen=True)
class HumanEstimate:
    """A person's results and regret, estimated from the score file.

    Every figure is a mean for one round, in bets. In a game that is played to a goal, `rounds`,
    `regret` and `mean` are of whole attempts, which win 1 or 0. An attempt that was abandoned is
    completed by the rounds that were played from the same chips at other times.

    Attributes:
        rounds: How many rounds were scored.
        decisions: How many decisions offered a choice. A lasting shoe's bets are not counted.
        regret: The expected return that the decisions gave away.
        regret_standard_error: Its standard error, which is NaN until there is enough play.
        best_share: The share of the decisions that were best.
        mean: What was really won.
        standard_error: Its standard error, which is NaN until there is enough play.
        win_rate: The share of rounds that were won.
        draw_rate: The share that were drawn.
        loss_rate: The share that were lost.
        bust_rate: The share that ended in a bust.
        bet_regret: On a lasting shoe, the part of the regret that is due to the bets.
        play_regret: On a lasting shoe, the part that is due to the moves.
        fresh_shoe_rounds: How many rounds of a lasting shoe had no exact values, and so were
            judged as if the shoe were new.
        unplayed_share: With a goal, the share of attempts that best play had to complete, as the
            person never played on to an end from the chips at which they were abandoned.
    """

    rounds: int
    decisions: int
    regret: float
    regret_standard_error: float
    best_share: float
    mean: float
    standard_error: float
    win_rate: float
    draw_rate: float
    loss_rate: float
    bust_rate: float
    bet_regret: float | None = None
    play_regret: float | None = None
    fresh_shoe_rounds: int = 0
    unplayed_share: float = 0


class _StoredDecision(BaseModel):
    observation: Json[tuple[_Small, ...]]
    offered: Json[list[_Small]]
    action: int
    unseen: Json[tuple[_Small, ...]] | None = None
    hands: int = Field(1, ge=1, le=MAX_HANDS)
    waiting: int = Field(0, ge=0, lt=MAX_HANDS)

    def values(self, judge: Judge) -> ActionValues:
        if self.action not in self.offered:
            raise ValueError("an action that was not on offer")
        state = InformationState(self.observation, self.unseen, self.hands, self.waiting)
        return judge.values(state, self.offered)


class _StoredRound(BaseModel):
    id: int
    bet: _Small
    reward: float = Field(ge=-1e6, le=1e6)
    bust: bool
    shoe: int | None = None
    decisions: list[_StoredDecision]


class _RoundCosts(NamedTuple):
    of_bet: float  # NaN if the bet could not be judged
    of_play: float
    decisions: int
    best: int
    fresh_shoe: bool


def human_estimate(rules: RulesLike, scores_path: Path | str | None = None) -> HumanEstimate:
    """Estimate your own regret from the rounds that you have played in the game.

    Each decision gives away the difference between the best action's expected return and that of
    the action taken. The sum over a round averages to the regret. It leaves out the luck of the
    cards, so it settles in far fewer rounds than the winnings do.

    Args:
        rules: A preset's name, a TOML file or a `Rules`. Only rounds of these rules are scored.
        scores_path: The score file. By default it is the one in your data folder.

    Returns:
        Your regret and your results, with their standard errors.

    Example:
        >>> import subprocess, sys
        >>> from evaluate.game.record import human_estimate
        >>> game = "-m evaluate.play --scores mine.sqlite --seed 0 --rounds 1".split()
        >>> _ = subprocess.run([sys.executable, *game], input=b"s", capture_output=True)
        >>> human_estimate("twist", "mine.sqlite").rounds
        1
    """
    rules, path = as_rules(rules), scores.scores_path(Path(scores_path) if scores_path else None)
    if rules not in played_rules(path):
        raise InputError(f"{path} has no round of {rules}. Play some: python -m evaluate.play.")
    judge = Judge(as_matchup(rules))
    judge.prepare()
    with _reading(path) as connection:
        rounds, costs = [one for _, one in _stored_rounds(connection, {rules})], []
        with progress_bar("Scoring your rounds", len(rounds)) as show:
            for round_ in rounds:
                costs.append(_costs(round_, judge))
                show(len(costs))
    if not rules.goal:
        return _estimate(rules, rounds, costs)
    estimate = _estimate_for_a_goal(judge, rounds, costs)
    if estimate.unplayed_share == 1:
        raise InputError(f"{path} has no finished game of {rules}. Play one to its end.")
    return estimate


def recorded_actions(rules: Rules, scores_path: Path | None) -> dict[Observation, list[int]]:
    """Return the actions that a person has taken at each observation, oldest first.

    Hands from drills are included. The observations leave out the state of the shoe, as those of
    `solvable_version(rules)` do. An action that would be wrong in a fresh shoe is left out if it
    was right at the time, because of the count or a lack of money.
    """
    path, fresh = scores.scores_path(scores_path), solvable_version(rules)
    judges = {one: Judge(as_matchup(one)) for one in (rules, fresh)}
    recorded = defaultdict(list)
    if not path.exists():
        return {}
    with _reading(path) as connection:
        for played, round_ in _stored_rounds(connection, judges.keys(), DRILLED_HANDS):
            for stored in round_.decisions:
                fields = dict(zip(layout_of(played).fields, stored.observation, strict=True))
                if fields.get("question") == BET and not rules.goal:
                    continue
                seen = tuple(fields[field] for field in layout_of(fresh).fields)
                is_best = stored.action == judges[fresh].solution.action_values(seen).argmax()
                if is_best or stored.values(judges[played]).cost(stored.action):
                    recorded[seen].append(stored.action)
    return dict(recorded)


def played_rules(scores_path: Path | None = None, drills: bool = False) -> list[Rules]:
    """Return the rule sets in the score file, the most recently played first.

    With `drills`, rule sets that were only practised in a drill are included.
    """
    path = scores.scores_path(scores_path)
    if not path.exists():
        return []
    with _reading(path) as connection:
        keys = connection.execute(_PLAYED_RULES, {"also": drills * DRILLED_HANDS})
        return list(dict.fromkeys(scores.rules_of_key(key) for (key,) in keys))


@contextmanager
def _reading(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(scores.connect(path)) as connection:
            yield connection
    except scores.FILE_ERRORS as error:
        raise InputError(
            f"Cannot read the score file {path}: {scores.describe_error(error)}. "
            "Restore it, or use another score file."
        ) from None


def _stored_rounds(
    connection: sqlite3.Connection, wanted: Container[Rules], also: int = 0
) -> Iterator[tuple[Rules, _StoredRound]]:
    for row in connection.execute(_ROUNDS, {"also": also}).fetchall():
        if (rules := scores.rules_of_key(row["rules"])) in wanted:
            decisions = map(dict, connection.execute(_DECISIONS, [row["id"]]))
            yield rules, _StoredRound.model_validate({**row, "decisions": list(decisions)})


def _costs(round_: _StoredRound, judge: Judge) -> _RoundCosts:
    layout = judge.matchup.layout
    of_bet, of_play, fresh_shoe = 0.0, [], bool(judge.rules.penetration) and round_.shoe is None
    bet = 1 if judge.rules.goal else round_.bet  # a goal game's values already allow for the bet
    for stored in round_.decisions:
        values = stored.values(judge)
        fresh_shoe |= bool(values.approximation)
        if layout.column(np.array(stored.observation), "question") == BET and not judge.rules.goal:
            of_bet = values.cost(stored.action)
        else:
            of_play.append(values.cost(stored.action) * bet)
    of_bet = nan if fresh_shoe else of_bet
    return _RoundCosts(of_bet, sum(of_play), len(of_play), of_play.count(0), fresh_shoe)


def _estimate(rules: Rules, rounds: list[_StoredRound], costs: list[_RoundCosts]) -> HumanEstimate:
    of_bet, of_play, decisions, best, fresh_shoe = np.array(costs).T
    rewards = np.array([round_.reward for round_ in rounds])
    judged = ~np.isnan(of_bet)
    # Scale up the cost of the bets that could be judged, as an estimate for all of them.
    of_bet = np.nan_to_num(of_bet) * len(rounds) / max(judged.sum(), 1)
    shoes = [-round_.id if round_.shoe is None else round_.shoe for round_ in rounds]
    fewest = FEWEST_SHOES if rules.penetration else 2
    return HumanEstimate(
        len(rounds),
        int(decisions.sum()),
        regret=float((of_bet + of_play).mean()),
        regret_standard_error=_standard_error(of_bet + of_play, shoes, fewest),
        best_share=float(best.sum() / decisions.sum()) if decisions.any() else nan,
        mean=float(rewards.mean()),
        standard_error=_standard_error(rewards, shoes, fewest),
        win_rate=float((rewards > 0).mean()),
        draw_rate=float((rewards == 0).mean()),
        loss_rate=float((rewards < 0).mean()),
        bust_rate=float(np.mean([round_.bust for round_ in rounds])),
        bet_regret=float(of_bet.mean()) if rules.penetration and judged.any() else None,
        play_regret=float(of_play.mean()) if rules.penetration else None,
        fresh_shoe_rounds=int(fresh_shoe.sum()),
    )


def _estimate_for_a_goal(
    judge: Judge, rounds: list[_StoredRound], costs: list[_RoundCosts]
) -> HumanEstimate:
    """Estimate a person's results in a game played to a goal, per attempt rather than per round."""
    by_round = _estimate(judge.rules, rounds, costs)
    _, attempt = np.unique([round_.shoe or 0 for round_ in rounds], return_inverse=True)
    regret, success, unplayed = estimate_attempts(
        judge.rules,
        attempt,
        np.array([round(round_.reward) for round_ in rounds]),
        np.array([cost.of_play for cost in costs]),
        judge.solution.goal_probabilities,
    )
    each = list(range(len(regret)))
    return replace(
        by_round,
        rounds=len(each),
        regret=float(regret.mean()),
        regret_standard_error=_standard_error(regret, each, 2),
        mean=float(success.mean()),
        standard_error=_standard_error(success, each, 2),
        unplayed_share=round(float(unplayed.mean()), 9),
    )


def _standard_error(metric: Floats, shoes: list[int], fewest: int) -> float:
    """Return the standard error of the mean of `metric`, which has a value for each round.

    Rounds from one shoe are correlated, so each shoe counts as one sample. `shoes` gives each
    round's shoe. With fewer than `fewest` shoes, the result is NaN.
    """
    _, shoe_of_round = np.unique(shoes, return_inverse=True)
    errors = np.bincount(shoe_of_round, metric - metric.mean())
    if len(errors) < fewest:
        return nan
    return sqrt(errors @ errors * len(errors) / (len(errors) - 1)) / len(metric)
