"""The equilibrium and exploitability.

The figures of `twist` come from a separate enumeration and linear program.
"""

import re
from collections import defaultdict
from functools import cache

import numpy as np
import pytest

from agents.loading import load_policy
from blackjack_env import InputError, Rules, simulate, strategy_chart
from blackjack_env.game_graph.cards import ENDLESS_PROBABILITY
from blackjack_env.game_graph.duel import Duel, Payout
from blackjack_env.game_graph.observations import duel_observations
from blackjack_env.layout import layout_of, other_seat
from blackjack_env.policies import NoExactValue, PolicyWarning
from blackjack_env.solver import equilibrium, exploitability, solve
from blackjack_env.solver import sequence_form as subgames
from blackjack_env.solver.two_players import why_no_equilibrium

VALUE = -0.0025290691
SHORT_GAME = Rules(max_twists=2)


def test_the_value_of_twist():
    assert equilibrium("twist").value == pytest.approx(VALUE, abs=1e-10)


@pytest.mark.parametrize(
    "rules",
    [
        "twist",
        "twist-classic",
        Rules(max_twists=1, dealer_shows="both", twist_on_21="never"),
        Rules(max_twists=1, dealer_fixes_aces=False, ties="dealer", natural_pays=1.5),
        Rules(max_twists=2, twist_on_21="always", naturals="both", dealer_announces=True),
    ],
    ids=str,
)
def test_no_reply_beats_the_equilibrium(rules):
    found = equilibrium(rules)
    by_player = solve(rules, dealer=found.dealer).expected_return
    by_dealer = solve(rules, seat="dealer", opponent=found.player).expected_return
    assert (by_player, -by_dealer) == pytest.approx((found.value, found.value), abs=1e-9)


def test_the_engine_pays_the_value():
    found = equilibrium("twist-classic")
    played = simulate("twist-classic", found.player, 1_000_000, 0, dealer=found.dealer)
    assert abs(played.mean - found.value) < 4 * played.standard_error


@pytest.mark.parametrize("seat", ["player", "dealer"])
def test_the_named_policy_must_mix(seat):
    policy = load_policy("equilibrium", "twist", seat=seat)
    rounded = {seat: lambda observations, masks: policy(observations, masks).argmax(axis=1)}
    assert abs(exploitability("twist", **{seat: policy})) < 1e-10
    assert exploitability("twist", **rounded) > 1e-4


@pytest.mark.parametrize(
    ("total", "worst_as_player", "worst_as_dealer"),
    [
        (15, -0.0422315307, 0.0462151083),
        (16, -0.0296126836, 0.0152361647),
        (17, -0.0306881922, 0.0087219890),
        (18, -0.0636368678, 0.0553204665),
    ],
)
def test_exploitability_of_a_side_and_of_a_pair(total, worst_as_player, worst_as_dealer):
    player, dealer = (load_policy(f"stick-on-{total}", seat=seat) for seat in ("player", "dealer"))
    found = [
        exploitability("twist", player),
        exploitability("twist", dealer=dealer),
        exploitability("twist", player, dealer),
    ]
    sides = [VALUE - worst_as_player, worst_as_dealer - VALUE]
    assert found == pytest.approx([*sides, sum(sides) / 2], abs=1e-9)


def test_exploitability_tells_of_a_policy_that_it_cannot_take_at_its_word():
    with pytest.raises(NoExactValue, match="samples"):
        exploitability("twist", lambda observations, masks: np.random.randint(0, 2, len(masks)))
    with pytest.warns(PolicyWarning, match="lacks"):
        found = exploitability("twist", {(20, 0, 10, 0): 0})
    assert found == pytest.approx(exploitability("twist", load_policy("always-stick")))
    with pytest.raises(InputError, match="player=, as dealer="):
        exploitability("twist")
    with pytest.raises(InputError):
        exploitability("twist", equilibrium().dealer, equilibrium().player)


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        ("vegas", "follows a script"),
        (Rules(decks=6), "endless shoe"),
        (SHORT_GAME.replace(dealer_shows="both"), "forgets which two cards"),
        (SHORT_GAME.replace(twist_on_21="never"), "forgets .* holds 21"),
    ],
    ids=str,
)
def test_other_rules_are_refused_with_the_reason(rules, reason):
    with pytest.raises(InputError, match=reason):
        equilibrium(rules)
    with pytest.raises(InputError, match=reason):
        exploitability(rules, load_policy("random"), load_policy("random"))
    with pytest.raises(InputError, match=reason):
        load_policy("equilibrium", rules)


@pytest.mark.parametrize("seat", ["player", "dealer"])
def test_the_chart_shows_mixed_moves_and_no_mistakes(seat):
    rival = {"dealer" if seat == "player" else "opponent": "equilibrium"}
    text = str(strategy_chart("equilibrium", seat=seat, **rival))
    assert "regret 0.000000" in text
    assert len(re.findall(r" [st]\d\d\b(?![*~])", text)) > 10


def test_a_wrong_solution_of_the_linear_program_is_not_passed_on(monkeypatch):
    best_plans = subgames.best_plans

    def blurred(game):
        return {seat: plan + 1e-3 for seat, plan in best_plans(game).items()}

    monkeypatch.setattr(subgames, "best_plans", blurred)
    with pytest.raises(InputError, match="failed its check"):
        equilibrium(Rules(max_twists=1, ties="player"))


def gain_from_memory(rules, seat, rival, reply):
    """What acting on all that it has observed adds to a seat's reply, under an upcard of 7."""
    tree, sign = Duel(rules), 1 if seat == "player" else -1
    branches, point = cache(lambda state: list(tree.branches(state))), cache(tree.decision_point)
    observations, masks = duel_observations(rules, other_seat(seat))
    answers = dict(zip(map(tuple, observations.tolist()), rival(observations, masks), strict=True))

    @cache
    def observed(state, view):
        who, fields, _ = point(state)
        shown = view._asdict() if who == "dealer" or rules.dealer_shows != "none" else {}
        return tuple(int((shown | fields).get(name, 0)) for name in layout_of(rules, who).fields)

    def worth(weights, remembers):
        mass = sum(weights.values())
        shares = frozenset((key, round(weight / mass, 13)) for key, weight in weights.items())
        return mass * worth_of_belief(shares, remembers)

    @cache
    def worth_of_belief(shares, remembers):
        belief = dict(shares)
        total, decisions = 0.0, defaultdict(lambda: defaultdict(lambda: defaultdict(float)))
        while belief:
            belief, present = defaultdict(float), belief
            for (state, view), weight in present.items():
                if isinstance(state, Payout):
                    total += sign * state.won * weight
                    continue
                seen = state.seat and observed(state, view)
                for branch in branches(state):
                    chance = weight * ENDLESS_PROBABILITY[branch.card]
                    if state.seat == seat:
                        decisions[seen][branch.action][branch.to, view] += chance
                    elif chance := chance * (answers[seen][branch.action] if seen else 1):
                        belief[branch.to, view] += chance
        for seen, actions in decisions.items():
            tried = actions if remembers else reply(np.array([seen]))
            total += max(worth(actions[action], remembers) for action in tried)
        return total

    starts = {
        (state, view): chance
        for state, chances in tree.starts.items()
        for view, chance in zip(tree.views, chances, strict=True)
        if chance and view.dealer_upcard == 7
    }
    return worth(starts, True) - worth(starts, False)


@pytest.mark.parametrize(
    ("rules", "seat", "forgetful"),
    [
        (SHORT_GAME, "player", False),
        (SHORT_GAME, "dealer", False),
        (SHORT_GAME.replace(declare_aces=True, dealer_announces=True), "player", False),
        (SHORT_GAME.replace(twist_on_21="never"), "dealer", True),
        (SHORT_GAME.replace(dealer_shows="both"), "dealer", True),
    ],
    ids=str,
)
def test_memory_helps_only_under_the_rules_that_are_refused(rules, seat, forgetful):
    def rival(observations, masks):
        """Sticks on 13 to 18 by a whim of each observation, so that everything seen is a clue."""
        whims = np.random.default_rng(0).integers(13, 19, 97)
        total = whims[observations[:, 1:] @ np.arange(3, 40, 5)[: observations.shape[1] - 1] % 97]
        twist = np.where(observations[:, 0] < total, 0.9, 0.1) * masks[:, 1]
        return np.column_stack([1 - twist, twist])

    seats = {"dealer": rival} if seat == "player" else {"seat": "dealer", "opponent": rival}
    gain = gain_from_memory(rules, seat, rival, solve(rules, **seats).policy)
    assert gain > 1e-6 if forgetful else abs(gain) < 1e-9
    assert bool(why_no_equilibrium(rules)) == forgetful
