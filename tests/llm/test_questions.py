"""`questions` and `exact_reward`."""

import json
import re
from collections import Counter

import numpy as np
import pytest

from blackjack_env import InputError, Rules
from blackjack_env.env import BlackjackEnv
from blackjack_env.llm import exact_reward, questions
from blackjack_env.solver import solve


def rewards_of(row, *completions):
    """Called as TRL calls it: with every column, and with keywords of its own."""
    columns = {key: [value] * len(completions) for key, value in row.items()}
    prompts = columns.pop("prompt")
    return exact_reward(prompts=prompts, completions=completions, trainer_state=None, **columns)


def offered(row):
    return row["prompt"][0]["content"].rpartition("one of: ")[2].rstrip(".").split(", ")


def test_the_reward_is_the_moves_value_less_the_best_ones():
    rows = questions("twist", 2000) + questions("twist", 2000, held_out=True)
    row = next(row for row in rows if row["observation"] == [16, 0, 10, 0])
    as_messages = [{"role": "assistant", "content": "<answer>hit</answer>"}]
    gap = -0.5669090793 + 0.4220090333
    assert rewards_of(row, "stand", "twist", as_messages) == pytest.approx([0, gap, gap], abs=1e-9)


@pytest.mark.parametrize("rules", ["twist-classic", Rules.preset("single-deck", insurance=True)])
def test_a_bad_reply_earns_less_than_every_legal_move(rules):
    best = solve(rules)
    for row in questions(rules, 200):
        values = best.action_values(row["observation"])
        legal = rewards_of(row, *offered(row))
        assert legal == pytest.approx(values[np.isfinite(values)] - values.max()) and legal[1:]
        illegal = {"double", "split", "surrender"} - set(offered(row))
        assert max(rewards_of(row, "Hmm", "hit or stand", *illegal)) < min(legal)


def test_prompts_are_the_envs_text_but_casino_rules_say_hit_and_stand():
    [row] = questions("sutton-barto", 1)
    env = BlackjackEnv("sutton-barto", encoding="text")
    text, _ = env.reset(options={"observation": row["observation"]})
    assert row["prompt"] == [{"role": "user", "content": text}]
    for row in questions(Rules.preset("single-deck", max_twists=2), 20):
        assert not re.search("twist|stick|stuck", row["prompt"][0]["content"], re.IGNORECASE)
        assert offered(row)[:2] == ["stand", "hit"]


def test_rule_sets_share_the_rows_and_a_seed_repeats_them():
    rows = questions(["twist", "console"], 101, seed=3)
    assert Counter(row["rules"] for row in rows) == {"twist": 51, "console": 50}
    assert rows == questions(["twist", "console"], 101, seed=3) == json.loads(json.dumps(rows))
    assert rows != questions(["twist", "console"], 101, seed=4)


def test_hands_are_drawn_by_how_much_they_matter():
    best, count = solve("sutton-barto"), 20_000
    drawn = Counter(tuple(row["observation"]) for row in questions("sutton-barto", count))
    visits = best.assess(best.policy).visits
    stakes = visits * np.ptp(best.action_values(best.observations), axis=1)
    stake_of = dict(zip(map(tuple, best.observations.tolist()), stakes, strict=True))
    total = sum(stake_of[seen] for seen in drawn)
    for seen, times in drawn.most_common(10):
        expected = count * stake_of[seen] / total
        assert abs(times - expected) < 4 * expected**0.5


def test_no_held_out_hand_is_drawn_for_training_under_any_rules_or_seed():
    def hands(**how):
        rows = questions(["twist", "sutton-barto", "console"], 6000, **how)
        return {tuple(row["observation"][:3]) for row in rows}

    held_out, trained = hands(seed=1, held_out=True), hands(seed=2)
    assert not held_out & trained and 0.15 < len(held_out) / len(held_out | trained) < 0.25


@pytest.mark.parametrize("held_out", [False, True])
def test_bets_towards_a_goal_are_asked_and_rewarded(held_out):
    rules = Rules.preset("gambler-bets", chips=4, goal=9)
    best = solve(rules)
    rows = questions(rules, 400, held_out=held_out)
    bets = [row for row in rows if "must bet" in row["prompt"][0]["content"]]
    assert bets and all(("hold 5 chips" in it["prompt"][0]["content"]) == held_out for it in bets)
    for row in bets:
        values = best.action_values(row["observation"])
        legal = rewards_of(row, *offered(row))
        assert legal == pytest.approx(values[np.isfinite(values)] - values.max())


@pytest.mark.parametrize(
    ("rules", "count", "cause"),
    [("vegas-shoe", 1, "penetration=None"), ([], 1, "one rule set"), ("twist", 10**9, "count")],
)
def test_what_cannot_be_drawn_is_refused(rules, count, cause):
    with pytest.raises(InputError, match=cause):
        questions(rules, count)
