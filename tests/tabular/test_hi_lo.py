import numpy as np
import pytest

from agents.hi_lo import HiLo
from agents.loading import load_policy
from agents.scripted.counter import CardCounter
from blackjack_env import InputError, Rules, simulate
from blackjack_env.layout import BET, DOUBLE, INSURE, PLAY, SPLIT, STICK, SURRENDER, TWIST

SHOE = Rules.preset("vegas-shoe")


def move(total, upcard, count, soft=0, pair=0, double=1, surrender=1, question=PLAY):
    seen = [total, soft, upcard, 1 - double, pair, 1, double, surrender, count + 10, question]
    mask = np.array([[1, 1, double, pair, surrender]], bool)
    return HiLo(SHOE)(np.array([seen]), mask)[0]


def bets_by_count(rules, ramp=None):
    seen = np.array([[0] * 8 + [count + 10, BET] for count in range(-1, 6)])
    actions = HiLo(rules, ramp)(seen, np.ones((len(seen), 5), bool))
    return [rules.bets[action] for action in actions]


@pytest.mark.parametrize(
    ("total", "upcard", "index", "action"),
    [
        *[(16, 10, 0, STICK), (15, 10, 4, STICK), (16, 9, 5, STICK), (13, 2, -1, STICK)],
        *[(13, 3, -2, STICK), (12, 2, 3, STICK), (12, 3, 2, STICK), (12, 4, 0, STICK)],
        *[(12, 5, -2, STICK), (12, 6, -1, STICK), (10, 10, 4, DOUBLE), (10, 1, 4, DOUBLE)],
        *[(11, 1, 1, DOUBLE), (9, 2, 1, DOUBLE), (9, 7, 3, DOUBLE), (14, 10, 3, SURRENDER)],
        *[(15, 9, 2, SURRENDER), (15, 10, 0, SURRENDER), (15, 1, 1, SURRENDER)],
    ],
)
def test_a_move_is_made_from_its_index_and_below_it_he_twists(total, upcard, index, action):
    surrender = int(action == SURRENDER)
    assert move(total, upcard, index, surrender=surrender) == action
    assert move(total, upcard, index - 1, surrender=surrender) == TWIST


@pytest.mark.parametrize(("upcard", "index"), [(5, 5), (6, 4)])
def test_tens_split_from_their_index_and_stick_below_it(upcard, index):
    assert move(20, upcard, index, pair=10) == SPLIT
    assert move(20, upcard, index - 1, pair=10) == STICK
    assert move(20, upcard, index) == STICK


def test_he_insures_from_plus_three():
    assert [move(20, 1, count, question=INSURE) for count in (2, 3)] == [0, 1]


def test_split_comes_before_surrender_and_surrender_before_the_rest():
    assert move(16, 10, 5, pair=8) == SPLIT
    assert move(12, 2, 5, pair=6) == SPLIT
    assert move(16, 10, 5) == move(15, 10, 5) == move(14, 10, 3, pair=7) == SURRENDER
    assert move(10, 10, 4, pair=5) == DOUBLE


def test_indices_leave_soft_hands_alone_and_fall_back_to_a_legal_move():
    assert move(16, 10, 9, soft=1) == move(13, 2, 9, soft=1) == TWIST
    assert move(11, 1, 9, double=0, surrender=0) == TWIST


@pytest.mark.parametrize(
    ("bets", "expected"),
    [
        ((1, 2, 4, 8, 12), [1, 1, 4, 8, 12, 12, 12]),
        ((5, 10, 20, 40, 60), [5, 5, 20, 40, 60, 60, 60]),
        ((1, 2, 3, 4), [1, 1, 2, 3, 4, 4, 4]),
        ((7,), [7] * 7),
    ],
)
def test_the_default_ramp_fits_the_bets(bets, expected):
    assert bets_by_count(SHOE.replace(bets=bets)) == expected


def test_a_ramp_of_ones_own_is_followed_in_any_order():
    assert bets_by_count(SHOE, {4: 12, 2: 2}) == [1, 1, 1, 2, 2, 12, 12]


@pytest.mark.parametrize(
    ("rules", "ramp", "message"),
    [
        ("vegas", None, "vegas shuffles every round"),
        (SHOE, {1: 3}, "The ramp bets 3"),
        (SHOE, {11: 2}, "from -10 to 10"),
    ],
)
def test_what_he_cannot_play_is_refused(rules, ramp, message):
    with pytest.raises(InputError, match=message):
        HiLo(rules, ramp)


def test_the_unseen_cards_give_the_same_game_as_the_true_count():
    counted, worked_out = (
        simulate(rules, load_policy("hi-lo", rules), 200_000, seed=0)
        for rules in (SHOE, SHOE.replace(counting="unseen"))
    )
    assert (counted.mean, counted.mean_bet) == (worked_out.mean, worked_out.mean_bet)


def test_he_beats_the_house():
    played = simulate(SHOE, HiLo(SHOE), 5_000_000, seed=0)
    assert played.mean > 4 * played.standard_error


# Published by Hugues Hoppe (github.com/hhoppe/blackjack) for a cut card 78 from the end.
@pytest.mark.parametrize(
    ("hits", "surrender", "published"),
    [(False, "none", -0.00427), (True, "none", -0.00641), (True, "late", -0.00556)],
)
def test_flat_bets_lose_what_is_published(hits, surrender, published):
    rules = Rules.preset("vegas", penetration=0.75, dealer_hits_soft_17=hits, surrender=surrender)
    played = simulate(rules, load_policy("optimal", rules), 9_000_000, seed=0)
    assert abs(played.mean - published) < 3 * played.standard_error


@pytest.mark.parametrize("counting", ["hi-lo", "revealed"])
def test_an_unbalanced_count_starts_from_its_initial_count(counting):
    """KO starts six decks at -20, bets more from its key count of -4, and insures from +3."""
    rules, ko = Rules.preset("vegas-shoe", counting=counting), [-1, 1, 1, 1, 1, 1, 1, 0, 0, -1]
    book = CardCounter(rules, ko, {-4: 4, 4: 12}, {"insure": 3}, running=True, initial_count=-20)
    from_zero = CardCounter(rules, ko, {16: 4, 24: 12}, {"insure": 23}, running=True)
    played, shifted = (simulate(rules, counter, 3000, 0) for counter in (book, from_zero))
    assert (played.mean, played.mean_bet) == (shifted.mean, shifted.mean_bet)
    assert 1 < played.mean_bet < 4
    with pytest.raises(InputError, match="initial_count"):
        CardCounter(rules, ko, initial_count="-20")
