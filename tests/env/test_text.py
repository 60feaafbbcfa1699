"""`encoding="text"`, and agents that read it."""

import random
import re

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings

from blackjack_env import InputError, simulate, text_agent
from blackjack_env.env import BlackjackEnv
from blackjack_env.policies import NoExactValue, PolicyWarning
from blackjack_env.solver import solve
from blackjack_env.vector import BlackjackVectorEnv
from tests.rule_sets import rule_sets

STICK_ON_17 = -0.0758516600  # under sutton-barto


def moves(text):
    return text.rpartition("one of: ")[2].rstrip(".").split(", ")


def stick_on_17(text):
    total = int(re.search(r"You have \w+ (\d+)", text)[1])
    return "Let me think.\n**Hit**" if total < 17 else "stand"


def test_the_text_gives_the_rules_the_table_and_the_moves():
    text, _ = BlackjackEnv("vegas", encoding="text").reset(options={"cards": [8, 13, 8, 5]})
    rules, table, answer = text.splitlines()
    assert "6 decks" in rules and "pays 3:2" in rules and "Split hands may double." in rules
    assert table == "Table: You have a pair of Eights, in 2 cards. The dealer shows a Ten."
    assert answer == "Answer with one of: stick, twist, double, split, surrender."


def assert_plays_as_with_integers(**game):
    worded, plain = BlackjackEnv(encoding="text", **game), BlackjackEnv(**game)
    rng, seen_as = np.random.default_rng(0), {}
    (text, _), (seen, info) = worded.reset(seed=0), plain.reset(seed=0)
    for _ in range(25):
        legal = np.flatnonzero(info["action_mask"])
        assert text in worded.observation_space and len(moves(text)) == len(legal)
        assert seen_as.setdefault(text, seen.tolist()) == seen.tolist()
        choice = rng.integers(len(legal))
        text, *outcome, _ = worded.step(moves(text)[choice])
        seen, *expected, info = plain.step(legal[choice])
        assert outcome == expected and text in worded.observation_space
        if outcome[1]:
            (text, _), (seen, info) = worded.reset(), plain.reset()


@settings(max_examples=25)
@given(rule_sets())
def test_the_moves_named_are_the_legal_ones_and_play_as_their_numbers(rules):
    assert_plays_as_with_integers(rules=rules)


def test_the_dealers_seat():
    assert_plays_as_with_integers(seat="dealer", opponent=lambda seen, _: seen[:, 0] < 17)


@pytest.mark.parametrize("rules", ["twist", "twist-classic", "classroom", "single-deck"])
def test_every_observation_has_a_text_of_its_own(rules):
    worded, plain = solve(BlackjackEnv(rules, encoding="text")), solve(rules)
    assert len(worded.observations) == len(plain.observations)
    assert [len(moves(text)) for text in worded.observations] == worded.masks.sum(axis=1).tolist()


@pytest.mark.parametrize("reply", ["twist", " Hit. ", "`TWIST`", "Stick? No.\r\nMove: twist\n", 1])
def test_ways_to_twist(reply):
    env = BlackjackEnv(encoding="text")
    env.reset(options={"cards": [2, 10, 3, 9, 4]})
    assert "You have hard 9, in 3 cards." in env.step(reply)[0]


@pytest.mark.parametrize(
    ("rules", "reply"),
    [
        *(("twist", reply) for reply in ("", "do not hit", "hit or stand", "double", "yes", "1")),
        *(("vegas-shoe", reply) for reply in ("twist", "bet 3", "bet -4", "1.2")),
    ],
)
def test_a_reply_that_names_no_move_is_refused_and_changes_nothing(rules, reply):
    env, twin = BlackjackEnv(rules, encoding="text"), BlackjackEnv(rules, encoding="text")
    assert env.reset(seed=0)[0] == twin.reset(seed=0)[0]
    with pytest.raises(InputError, match=r"must be one of: (stick|bet 1), "):
        env.step(reply)
    assert env.step(1)[:3] == twin.step(1)[:3]


def test_an_unreadable_reply_may_be_played_as_a_stick_and_flagged():
    env = gymnasium.make("blackjack_env/Twist-v0", encoding="text", strict_replies=False)
    for reply, unreadable in [
        ("Hmm", True),
        (None, True),
        ({"content": "stand"}, False),
        (0, False),
    ]:
        assert env.reset(options={"cards": [10, 10, 10, 9]})[1]["unreadable_reply"] is False
        _, reward, over, _, info = env.step(reply)
        assert (reward, over, info["unreadable_reply"]) == (1, True, unreadable)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_one_unreadable_reply_leaves_the_other_tables_playing(mode):
    envs = BlackjackVectorEnv(
        3, "sutton-barto", encoding="text", autoreset_mode=mode, strict_replies=False
    )
    _, first = envs.reset(options={"cards": [10, 10, 6, 9, 2]})
    _, rewards, over, _, info = envs.step(["Hmm", "<answer>hit</answer>", "stand"])
    assert rewards.tolist() == [-1, 0, -1] and first.keys() <= info.keys()
    assert info.get("final_info", info)["unreadable_reply"].tolist() == [True, False, False]
    assert info["unreadable_reply"].any() == (mode == "NextStep")
    info = envs.step(["", "", ""])[4]
    asked = ~over | (mode == "SameStep")
    assert np.array_equal(info.get("final_info", info)["unreadable_reply"], asked)


def test_the_pettingzoo_env_plays_on():
    aec = pytest.importorskip("blackjack_env.aec")
    table = aec.BlackjackAECEnv(encoding="text", strict_replies=False)
    table.reset(options={"cards": [10, 10, 6, 9]})
    table.step("Hmm")
    assert [info["unreadable_reply"] for info in table.infos.values()] == [True, False]
    assert "has not twisted, and has stuck." in table.last()[0]["observation"]


def test_a_move_that_is_not_legal_now_is_a_stick():
    env = BlackjackEnv("vegas", encoding="text")
    env.reset(options={"cards": [10, 10, 6, 9]})
    *_, over, _, info = env.step("split")
    assert over and info["illegal_action"]


def test_gymnasiums_checker_accepts_it():
    check_env(gymnasium.make("blackjack_env/Twist-v0", encoding="text").unwrapped)


def test_the_vector_env_gives_a_tuple_and_takes_names():
    envs = BlackjackVectorEnv(2, "sutton-barto", encoding="text", autoreset_mode="SameStep")
    texts, _ = envs.reset(options={"cards": [10, 10, 6, 9, 2]})
    assert texts in envs.observation_space
    texts, rewards, *_, info = envs.step(["stick", "twist"])
    assert rewards.tolist() == [-1, 0]
    assert "hard 16" in info["final_obs"][0] and "hard 18" in texts[1]


def test_both_seats_of_the_pettingzoo_env():
    table = pytest.importorskip("blackjack_env.aec").BlackjackAECEnv(encoding="text")
    table.reset(options={"cards": [10, 10, 6, 9]})
    assert "The dealer is an agent" in table.last()[0]["observation"]
    table.step("stick")
    assert "The player has not twisted, and has stuck." in table.last()[0]["observation"]
    table.step("stick")
    assert table.rewards == {"player": -1, "dealer": 1}


def test_a_text_agent_is_scored_exactly_and_simulated():
    env = BlackjackEnv("sutton-barto", encoding="text")
    best = solve(env)
    batched = lambda texts, masks: [stick_on_17(text) for text in texts]  # noqa: E731
    for agent in (stick_on_17, batched):
        assert best.assess(agent).expected_return == pytest.approx(STICK_ON_17, abs=1e-9)
    plain = simulate("sutton-barto", lambda seen, _: seen[:, 0] < 17, 500, seed=0)
    assert simulate(env, stick_on_17, 500, seed=0).mean == plain.mean


def test_a_quick_agent_that_samples_is_found_out():
    with pytest.raises(NoExactValue):
        solve(BlackjackEnv(encoding="text")).assess(lambda text: random.choice(moves(text)))


def test_a_text_function_is_asked_again_only_a_little():
    asked, best = [], solve(BlackjackEnv("sutton-barto", encoding="text"))
    assessment = best.assess(lambda text: asked.append(text) or stick_on_17(text))
    assert assessment.expected_return == pytest.approx(STICK_ON_17, abs=1e-9)
    assert len(asked) == len(best.observations) + 256


def test_an_unreadable_reply_is_scored_as_a_stick_and_counted():
    best = solve("sutton-barto")
    agent = text_agent(lambda text: "Hmm" if " 16," in text else stick_on_17(text), "sutton-barto")
    with pytest.warns(PolicyWarning, match="missing_share"):
        assessment = best.assess(agent)
    assert assessment.regret == best.assess(lambda seen, _: seen[:, 0] < 16).regret
    assert np.array_equal(assessment.missing, best.observations[:, 0] == 16)
    assert agent.unreadable_share == assessment.missing.mean()


def test_replies_outlast_an_error_and_serve_every_later_call():
    asked = []

    def stumbles_once(text):
        asked.append(text)
        if len(asked) == 100:
            raise TimeoutError
        return {"role": "assistant", "content": stick_on_17(text)}

    agent, best = text_agent(stumbles_once, "sutton-barto"), solve("sutton-barto")
    with pytest.raises(InputError, match="TimeoutError"):
        best.assess(agent)
    assert best.assess(agent).expected_return == pytest.approx(STICK_ON_17, abs=1e-9)
    simulate("sutton-barto", agent, 500, seed=0)
    assert len(set(asked)) == len(agent.replies) == len(best.observations)
    assert len(asked) < 1.26 * len(agent.replies)  # a quarter are asked twice


@pytest.mark.parametrize("changes_every", [200, 5])
def test_a_text_agent_keeps_the_replies_of_a_model_that_changes_its_mind(changes_every):
    asked = []

    def model(text):
        asked.append(text)
        changes = asked[-2:] == [text, text] and len(asked) % changes_every == 2
        return "hit" if changes else "stand"

    agent, best = text_agent(model, "sutton-barto"), solve("sutton-barto")
    if changes_every == 200:
        with pytest.warns(PolicyWarning, match="not exact, as its replies vary"):
            assert best.assess(agent).regret == best.assess("always-stick").regret
    else:
        for _ in range(2):
            with pytest.raises(InputError, match="samples"):
                best.assess(agent)
    assert agent.replies.keys() == set(asked)


def test_a_text_agent_may_have_memory():
    class SticksAfterOneTwist:
        def step(self, texts, masks, memory, starts):
            assert all(text.startswith("Rules:") for text in texts)
            return np.where(starts, "twist", "stick"), None

    played = simulate(BlackjackEnv("open-hand", encoding="text"), SticksAfterOneTwist(), 200, 0)
    assert played.mean == simulate("open-hand", lambda seen, _: seen[:, 3] == 0, 200, 0).mean
