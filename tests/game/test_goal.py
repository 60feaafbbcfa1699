"""Playing to a goal, alone and against an agent."""

import re

import numpy as np
import pytest

from blackjack_env import InputError, Rules, solve
from evaluate.game.attempts import estimate_attempts
from evaluate.game.record import human_estimate
from evaluate.game.view_protocol import Settled
from evaluate.named_chart import chart_of
from evaluate.scoring import MatchupRequest

WIN = "T T T 8"
ONE_ROUND = "--chips 1 --goal 2"


def play_out(game):
    events = game.start()
    while game.question:
        events += game.apply("")
    return [event for event in events if isinstance(event, Settled)]


@pytest.mark.parametrize("rules", ["gambler", "gambler-bets"])
def test_the_coachs_values_are_the_solvers(open_, rules):
    judge, best = open_(f"--rules {rules} --coach").judge, solve(rules)
    assert judge.solution.goal_probabilities == pytest.approx(best.goal_probabilities, abs=1e-12)


def test_the_coach_speaks_in_probabilities_of_reaching_the_goal(play):
    shown = " ".join(play("--rules gambler --coach", ["t"], "T T 6 9 9").split())
    stick, twist = 100 * solve("gambler").action_values([16, 0, 10, 0, 5])
    assert f"gave away {stick - twist:.2f} percentage points." in shown
    assert f"Probability of reaching the goal: stick {stick:.2f}%, twist {twist:.2f}%" in shown


def test_only_bets_that_the_chips_cover_are_offered_and_they_are_judged(play):
    shown = play("--rules gambler-bets --chips 5 --coach", ["8", "?", "4"])
    assert "You can bet 1, 2 or 4." in shown and "Hint: bet 1." in shown
    assert "You bet 4.\nCoach: that gave away" in shown


@pytest.mark.parametrize("seed", range(4))
def test_each_side_of_a_match_plays_its_own_chips_to_the_end(open_, seed):
    game = open_(f"--rules gambler-bets --watch optimal --against stick-on-17 --web --seed {seed}")
    rounds = play_out(game)
    for side, tally in enumerate(game.tallies.values()):
        chips = 8 + sum(round_.rewards[side] for round_ in rounds)
        assert chips == tally.chips and (chips == 0 or chips >= 25)
        assert rounds[-1].standings[side].result == pytest.approx(100 * (chips > 0))
    assert rounds[-1].standings[0].skill == pytest.approx(28.68609137)


def test_the_same_play_reaches_the_same_end(play):
    shown = play("--rules gambler --watch optimal --against optimal --rounds 500")
    first, second = re.findall(r"^optimal(?: 2)? (r.* in \d+ rounds)", shown, re.MULTILINE)
    assert first == second and "On decisions, it is a draw." in shown


def test_the_flags_for_a_replay_do_not_cut_an_attempt_short(play):
    assert "again, add --seed 0." in play(ONE_ROUND, ["s"], WIN)


def test_a_goal_game_leaves_a_balance_and_its_record_alone(play, query):
    play("--rules console", ["10", "s"], "T T T 7")
    before = query("SELECT * FROM records")
    shown = play(f"--rules console {ONE_ROUND}", ["s"], "T T 6 T")
    assert "You ran out of chips in 1 round." in shown and "$" not in shown
    assert query("SELECT * FROM records")[:1] == before


def test_your_regret_is_that_of_an_average_attempt(play, scores):
    play("--rules gambler", ["s"], WIN)
    with pytest.raises(InputError, match="no finished game"):
        human_estimate("gambler", scores)
    play(ONE_ROUND, ["s"], WIN)
    play(ONE_ROUND, ["t"], "T T 6 9 9")
    estimate = human_estimate(rules := Rules(chips=1, goal=2), scores)
    stick, twist = solve(rules).action_values([16, 0, 10, 0, 1])
    assert (estimate.rounds, estimate.mean, estimate.standard_error) == (2, 0.5, 0.5)
    assert estimate.regret == pytest.approx((stick - twist) / 2)
    [mistake] = chart_of("human", MatchupRequest(), scores).mistakes
    assert mistake.where == "hard 16 v 10, no twists, 1 chip"


def test_an_abandoned_attempt_is_completed_by_your_rounds_from_the_same_chips(play, scores):
    game, win, lose = "--rules sutton-barto --chips 2 --goal 3", "T T T 8 ", "T T 6 T "
    play(game, ["s", "", "s"], lose * 2)
    play(game, ["s"], win)
    play(game, ["s"], lose)
    estimate = human_estimate(Rules.preset("sutton-barto").replace(chips=2, goal=3), scores)
    assert (estimate.rounds, estimate.unplayed_share) == (3, 0)
    assert estimate.mean == pytest.approx(1 / 3)


def test_best_play_completes_an_attempt_from_chips_that_were_never_played_on_from():
    # The first attempt wins. The second goes from 2 chips to 1, and is abandoned.
    rounds = np.array([0, 1]), np.array([1, -1]), np.array([0.0, 0.1])
    found = estimate_attempts(Rules(chips=2, goal=3), *rounds, np.array([0, 0.3, 0.6, 1]))
    assert np.mean(found, axis=1) == pytest.approx([0.05, 0.65, 0.5])


def test_quitting_bad_attempts_biases_neither_the_estimate_nor_its_standard_error():
    # A fair walk from 3 chips to 0 or 6 succeeds half of the time, and lasts 9 rounds on average.
    generator, means, errors = np.random.default_rng(0), [], []
    for _ in range(100):
        rounds = []
        for attempt in range(100):
            chips = 3
            while 0 < chips < 6 and not (chips < 3 and generator.random() < 0.4):
                rounds.append((attempt, won := 1 if generator.random() < 0.5 else -1))
                chips += won
        walks, costs = np.array(rounds).T, np.ones(len(rounds))
        found = estimate_attempts(Rules(chips=3, goal=6), *walks, costs, np.arange(7) / 6)
        means.append(np.mean(found[:2], axis=1))
        errors.append(np.std(found[:2], axis=1, ddof=1) / 10)
    spread = np.std(means, axis=0, ddof=1)
    assert np.all(abs(np.mean(means, axis=0) - [9, 0.5]) < 4 * spread / 10)
    assert np.mean(errors, axis=0) == pytest.approx(spread, rel=0.25)
