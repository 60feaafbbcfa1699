"""One round for each rule, with the cards in dealing order: player, upcard, player, hole, draws."""

import numpy as np
import pytest

from blackjack_env import Rules
from blackjack_env.engine.table.table import Table
from blackjack_env.env import BlackjackEnv
from blackjack_env.rules import as_rules
from blackjack_env.vector import BlackjackVectorEnv

ACTIONS = {"stick": 0, "twist": 1, "double": 2, "split": 3, "surrender": 4}
ACTIONS |= {"1": 0, "11": 1, "decline": 0, "insure": 1}
INSURED = Rules.preset("vegas", insurance=True)
RESPLIT_ACES = Rules.preset("vegas", resplit_aces=True)
HIT_ACES = Rules.preset("vegas", hit_split_aces=True)
CHARLIE = {name: Rules.preset(name, charlie=5) for name in ("twist", "vegas", "european")}
THRICE = "twist twist twist"

ROUNDS = {
    "dealer busts while the player decides": ("twist", "T T 5 6 2 K", "twist", +1),
    "player stuck on 10": ("twist", "2 T 2 8 2 2 2", "twist twist twist", -1),
    "dealer stuck on 10": ("twist", "9 2 3 2 2 2 2", "stick", +1),
    "dealer's two aces are 12": ("twist", "T A 8 A 6", "stick", 0),
    "dealer's ace on 7 is 1": ("twist", "T 3 8 4 A 9 9", "stick", +1),
    "dealer's ace on 8 is 11": ("twist", "T 3 8 5 A 9", "stick", -1),
    "dealer's ace on 9 is 11": ("twist", "T 5 T 4 A", "stick", 0),
    "dealer's ace on 10 is 11": ("twist", "T 6 T 4 A 9", "stick", -1),
    "dealer's ace on 11 is 1": ("twist", "T 6 9 5 A 8", "stick", -1),
    "dealer's ace on 15 is 1": ("twist", "T T 8 5 A 3", "stick", -1),
    "a natural cannot be spoilt": ("twist", "A 9 K 9", "twist", +1),
    "two naturals": ("twist", "A A K Q", "stick", 0),
    "ace declared 11": ("twist-classic", "A T 9 9", "11 stick", +1),
    "ace declared 1": ("twist-classic", "A T 9 9", "1 stick", -1),
    "a declared natural": ("twist-classic", "A T K 9", "11", +1),
    "not asked where 11 would bust": ("twist-classic", "T T 5 8 A", "twist stick", -1),
    "dealer's natural is only 21": ("console", "7 A 7 K 7", "twist", 0),
    "player's natural wins at once": ("console", "A 7 K 7", "stick", +1),
    "hard 20": ("classroom", "9 T 2 8 A 7 A", "twist twist twist stick", +1),
    "no naturals": ("classroom", "A 7 K 7 7", "stick", 0),
    "dealer takes ties": ("open-hand", "T T 9 9", "stick", -1),
    "a natural beats a drawn 21": ("sutton-barto", "A 7 K 7 7", "stick", +1),
    "a drawn 21 ties his natural": ("sutton-barto", "7 A 7 K 7", "twist stick", 0),
    "3:2": ("vegas", "A 7 K 7", "stick", +1.5),
    "his natural beats a drawn 21": ("european", "7 A 7 K 7", "twist", -1),
    "stands on soft 17": ("vegas", "T 6 7 A 4", "stick", 0),
    "hits soft 17": ("single-deck", "T 6 7 A 4", "stick", -1),
    "the peek saves a double": ("vegas", "6 T 5 A 9", "double", -1),
    "no peek": ("european", "6 T 5 A 9", "double", -2),
    "late surrender": ("vegas", "T A 6 K", "surrender", -1),
    "early surrender": (Rules.preset("vegas", surrender="early"), "T A 6 K", "surrender", -0.5),
    "21 after a split is no natural": ("vegas", "A T A 8 K 9", "split", +2),
    "unlike tens are a pair": ("vegas", "K 6 Q T 9 8 T", "split stick stick", +2),
    "one bust, one draw": ("vegas", "8 9 8 T 6 K A", "split twist stick", -1),
    "split aces get one card": ("vegas", "A T A 8 A 9", "split", 0),
    "aces split again": (RESPLIT_ACES, "A T A 8 A 9 8 T", "split split", +3),
    "aces need not split again": (RESPLIT_ACES, "A T A 8 A 9", "split stick", 0),
    "aces stop at four hands": (RESPLIT_ACES, "A T A 8 A A A 9 9 9", "split split split", +2),
    "resplit aces may not twist": (RESPLIT_ACES, "A T A 8 A 9", "split twist", 0),
    "split aces twist": (HIT_ACES, "A T A 8 2 7 3 5", "split twist stick twist stick", +2),
    "split aces never double": (HIT_ACES, "A T A 8 9 8", "split double double", +2),
    "twisting aces do not split again": (HIT_ACES, "A T A 8 A 9", "split split stick", 0),
    "a double after a split": ("vegas", "8 T 8 8 3 9 A", "split double stick", +3),
    "both split hands double": ("vegas", "8 T 8 8 3 9 2 5", "split double double", 0),
    "no double after a split": ("single-deck", "8 T 8 8 3 A", "split double stick", 0),
    "a split hand doubles on 9-11 only": ("european", "8 T 8 8 4 2 T", "split double double", +1),
    "no surrender after a split": ("vegas", "8 T 8 8 7 A", "split surrender stick", 0),
    "an illegal move is a stick": ("vegas", "T T 6 9", "split", -1),
    "insurance wins": (INSURED, "T A 9 K", "insure", 0),
    "insurance loses": (INSURED, "T A 9 9", "insure stick", -1.5),
    "even money, his natural": (INSURED, "A A K K", "insure", +1),
    "even money, no natural": (INSURED, "A A K 9", "insure", +1),
    "a Charlie beats 21": (CHARLIE["vegas"], "2 T 3 6 2 2 3 5", THRICE, +1),
    "five cards that are bust": (CHARLIE["vegas"], "5 T 4 6 3 4 T T", THRICE, -1),
    "his natural beats a Charlie": (CHARLIE["european"], "2 A 3 K 2 2 3", THRICE, -1),
    "a Charlie beats a natural that is only 21": (CHARLIE["twist"], "2 A 3 K 2 2 3", THRICE, +1),
    "the dealer has no Charlie": (CHARLIE["vegas"], "T 2 9 3 4 4 4", "stick", +1),
    "a split hand counts its own cards": (
        *(CHARLIE["vegas"], "2 T 2 T 3 3 3 3 4 4 4"),
        *(f"split {THRICE} twist twist stick", 0),
    ),
}


def ranks(cards):
    return ["A23456789TJQK".index(card) + 1 for card in cards.split()]


@pytest.mark.parametrize(("rules", "cards", "moves", "reward"), ROUNDS.values(), ids=ROUNDS)
def test_round(rules, cards, moves, reward):
    actions = [ACTIONS[move] for move in moves.split()]
    expected = [(0, False)] * (len(actions) - 1) + [(reward, True)]
    env, envs = BlackjackEnv(rules), BlackjackVectorEnv(2, rules)
    env.reset(seed=0, options={"cards": ranks(cards)})
    envs.reset(seed=0, options={"cards": ranks(cards)})
    assert [env.step(action)[1:3] for action in actions] == expected
    steps = [envs.step(np.full(2, action)) for action in actions]
    assert [(step[1][1], step[2][1]) for step in steps] == expected


OUTCOMES = {
    "player stuck on 10": ["lower total"],
    "dealer stuck on 10": ["higher total"],
    "dealer busts while the player decides": ["dealer bust"],
    "two naturals": ["two naturals"],
    "3:2": ["natural"],
    "his natural beats a drawn 21": ["dealer natural"],
    "late surrender": ["surrender to a natural"],
    "early surrender": ["surrender"],
    "one bust, one draw": ["bust", "equal totals"],
    "five cards that are bust": ["bust"],
    "his natural beats a Charlie": ["dealer natural"],
    "a split hand counts its own cards": ["Charlie", "lower total"],
}


@pytest.mark.parametrize("name", OUTCOMES)
def test_the_table_says_what_decided_each_hand(name):
    rules, cards, moves, _ = ROUNDS[name]
    table = Table(as_rules(rules))
    table.shuffle(ranks(cards))
    table.open_round()
    for move in moves.split():
        assert table.view().seats[0].hands[0].outcome is None
        table.act(ACTIONS[move])
    assert [hand.outcome for hand in table.view().seats[0].hands] == OUTCOMES[name]
    assert table.view().peeked == (name in ("late surrender", "early surrender"))


def test_a_peeked_natural_shows_the_ordinary_observation_and_mask():
    env = BlackjackEnv("vegas")
    natural, plain = (env.reset(options={"cards": [8, 1, 8, hole]}) for hole in (13, 9))
    np.testing.assert_equal(natural, plain)


def test_info_reports_illegal_actions_and_the_dealers_total():
    env = BlackjackEnv("vegas")
    _, info = env.reset(options={"cards": ranks("T T 6 9")})
    assert (info["illegal_action"], info["dealer_total"]) == (False, 0)
    info = env.step(ACTIONS["split"])[4]
    assert (info["illegal_action"], info["dealer_total"]) == (True, 19)


def test_the_hole_card_is_counted_only_once_it_is_turned_over():
    table = Table(Rules.preset("vegas-shoe", decks=1, bets=None))
    table.shuffle(ranks("5 4 6 K 9"))
    table.open_round()
    assert (table.count, sum(table.unseen)) == ((3, 3), 49)
    assert table.observe()[0][-2] == 10 + 52 * 3 // 49
    table.act(ACTIONS["stick"])
    assert (table.count, sum(table.unseen)) == ((2, 2), 47)


def test_a_bet_scales_the_round_and_is_paid_on_the_step_that_settles_it():
    env = BlackjackEnv("vegas-shoe")
    env.reset(options={"cards": ranks("A 7 K 7 T T 6 9")})
    assert [env.step(action)[1:3] for action in (4, 1, 0)] == [(18, False), (0, False), (-2, False)]


def test_insurance_costs_half_of_the_bet_that_was_made():
    env = BlackjackEnv("vegas-shoe")
    env.reset(options={"cards": ranks("T A 9 9")})
    assert [env.step(action)[1] for action in (2, 1, 0)] == [0, 0, -4 - 2]


def test_a_table_says_what_a_move_would_put_down():
    table, stakes = Table(Rules.preset("vegas-shoe")), []
    table.shuffle(ranks("8 A 8 9 3 T 3 T"))
    table.open_round()
    for action in (1, 1, 3, 2, 0):  # bet 2, insure, split, double, stick
        stakes.append(table.stake_after(action))
        table.act(action)
    assert stakes == [2, 3, 5, 7, 0]


@pytest.mark.parametrize("counting", ["unseen", "revealed"])
def test_a_table_can_be_observed_under_another_counting(counting):
    tables = [Table(Rules.preset("vegas-shoe", counting=c), seed=0) for c in ("hi-lo", counting)]
    for _ in range(30):
        for table in tables:
            table.open_round() if table.turn is None else table.act(0)
        np.testing.assert_equal(tables[0].observe(0, counting), tables[1].observe())


def test_a_table_opens_a_round_at_an_observation():
    table, soft_18 = Table(Rules.preset("vegas"), ends_at_deal=True), [18, 1, 10, 0, 0, 1, 1, 1]
    for _ in range(30):
        table.open_round(soft_18)
        assert (table.turn, table.observe()[0].tolist()) == (0, soft_18)
        table.act(0)
        assert table.view().over and not table.view().peeked


def test_a_stack_serves_one_episode_even_if_no_card_was_dealt():
    env = BlackjackEnv("vegas-shoe")
    env.reset(seed=3)
    unstacked = env.step(0)[0]
    env.reset(options={"cards": ranks("2 2 2 2")})
    env.reset(seed=3)
    assert env.step(0)[0].tolist() == unstacked.tolist()


@pytest.mark.parametrize("action", [0, 1])
def test_a_dealer_gets_one_void_step_in_a_round_decided_before_his_move(action):
    env = BlackjackEnv(seat="dealer", opponent=lambda seen, _: seen[:, 0] < 17)
    _, info = env.reset(options={"cards": ranks("T 5 6 5 K")})
    assert info["action_mask"].tolist() == [1, 1]
    assert env.step(action)[1:3] == (1, True)
