import numpy as np
import pytest

from agents.learned.counting import HandIndex, shoe_terms
from agents.learned.kelly import best_ramp
from agents.learned.tabular import MAX_COUNT
from agents.loading import load_policy
from blackjack_env import Rules, simulate
from blackjack_env.layout import BET, HI_LO_TAG, INSURE, SPLIT, layout_of
from blackjack_env.solver import solve

SHOE = Rules.preset("vegas-shoe")
COUNTS = np.arange(-MAX_COUNT, MAX_COUNT + 1)


@pytest.mark.parametrize(("method", "regret"), [("q-learning", 0.0003), ("monte-carlo", 0.001)])
def test_both_methods_come_close_to_best_play(trained, method, regret):
    policy = trained("twist", 6_000_000, method=method).policy()
    assert 0 <= solve("twist").assess(policy).regret < regret


def test_it_learns_to_declare_aces(trained):
    policy = trained("twist-classic", 3_000_000).policy()
    assert solve("twist-classic").assess(policy).regret < 0.0005


def test_a_dealer_learns_the_best_reply(trained):
    policy = trained("twist", 6_000_000, "dealer", "optimal").policy()
    reply = solve("twist", seat="dealer", opponent=load_policy("optimal")).assess(policy)
    assert reply.regret < 0.001
    assert reply.expected_return > 0


@pytest.mark.parametrize("method", ["q-learning", "monte-carlo"])
def test_split_hands_are_valued_without_bias(trained, method):
    # With no surrender, a split hand looks just like an opening hand that a natural may yet beat.
    rules = Rules.preset("vegas", decks=None, surrender="none")
    table = trained(rules, 12_000_000, method=method).policy()
    exact = solve(rules).action_values(table.hands)
    errors, best = table.weights[..., 0] - exact, exact.argmax(axis=1)
    splits = best == SPLIT
    peeked = splits & np.isin(table.hands[:, 2], (1, 10))
    assert abs(errors[splits, SPLIT].mean()) < 0.02
    assert abs(errors[peeked, SPLIT].mean()) < 0.04


def test_on_a_shoe_it_bets_and_insures_by_the_count_and_wins(trained):
    policy = trained(SHOE, 40_000_000).policy()
    masks = np.ones((21, 5), bool)
    bets = policy(np.array([[0] * 8 + [count, BET] for count in range(21)]), masks)
    assert set(bets[:10]) == {0}
    assert set(bets[15:]) == {4}
    masks[:, 2:] = False
    assert policy(np.array([[0] * 8 + [20, BET]]), masks[:1]) == 1  # the most of only two bets
    offers = np.array([[20, 0, 1, 0, 0, 0, 0, 0, count, INSURE] for count in range(21)])
    insures = policy(offers, masks)
    assert not insures[:12].any()
    assert insures[16:].all()
    played = simulate(SHOE, policy, 5_000_000, seed=1)
    assert played.mean > 4 * played.standard_error


def test_from_the_unseen_cards_it_finds_a_count_like_hi_lo(trained):
    tags = trained(SHOE.replace(counting="unseen"), 15_000_000).policy().tags[1:]
    assert np.corrcoef(tags, -HI_LO_TAG[1:])[0, 1] > 0.85


@pytest.mark.parametrize("seed", range(20))
def test_any_game_is_learned_better_than_chance(trained, random_rules, seed):
    rules = random_rules(seed)
    rules = rules.replace(counting="unseen") if rules.counting == "revealed" else rules
    learned, chance = (
        simulate(rules, policy, 5_000, seed=0)
        for policy in (trained(rules, 200_000).policy(), load_policy("random", rules))
    )
    assert learned.mean / learned.mean_bet > chance.mean / chance.mean_bet + 0.05


@pytest.mark.parametrize(
    ("counting", "shown", "terms"),
    [("hi-lo", [7], [1, -3]), ("unseen", [3] + [2] * 8 + [7], [1, 2] + [0] * 8 + [-2])],
)
def test_a_shoe_is_read_as_the_true_count_or_each_ranks_surplus(counting, shown, terms):
    layout = layout_of(SHOE.replace(counting=counting))
    index, observations = HandIndex(layout), np.zeros((2, len(layout.fields)), int)
    observations[0, index.shoe_fields] = shown
    found = shoe_terms(observations, index.shoe_fields, np.empty((2, len(terms))))
    assert found[0].tolist() == terms
    assert index.add(observations).tolist() == [0, 0] and not index.hands.any()


def results_of(edges, squares=1.3):
    rounds = 1e10 * np.exp(-abs(COUNTS) / 2)
    return np.column_stack([rounds, rounds * edges, rounds * squares])


def test_no_other_rising_ramp_has_a_better_score():
    bets, results = np.array([1, 4, 12]), results_of(0.005 * COUNTS - 0.002)

    def score(ramp):
        return bets[ramp] @ results[:, 1] / np.sqrt(bets[ramp] ** 2 @ results[:, 2])

    steps = [(low, high) for low in range(12) for high in range(low, 12)]
    best = max(score(np.searchsorted(pair, COUNTS, side="right")) for pair in steps)
    assert score(best_ramp(results, tuple(bets))) == pytest.approx(best)


def test_a_wilder_count_gets_a_smaller_bet_for_the_same_edge():
    results = results_of(np.where(COUNTS > 0, 0.02, -0.005), np.where(COUNTS == 3, 6.0, 1.3))
    ramp = best_ramp(results, (1, 2, 4, 8, 12))
    assert ramp[MAX_COUNT + 3] < ramp[MAX_COUNT + 2] == 4


def test_with_no_edge_or_no_evidence_it_bets_the_least():
    assert not best_ramp(results_of(-0.01), (1, 5)).any()
    assert not best_ramp(np.zeros((len(COUNTS), 3)), (1, 5)).any()
