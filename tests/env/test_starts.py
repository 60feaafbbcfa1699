"""`reset` from an observation: the hidden cards must have their true chances."""

import numpy as np
import pytest

from blackjack_env import InputError, Rules
from blackjack_env.env import BlackjackEnv
from blackjack_env.layout import STICK
from blackjack_env.solver import solve
from blackjack_env.vector import BlackjackVectorEnv

TABLES = 1000


def test_every_decision_of_the_books_game_is_a_start():
    env = BlackjackEnv("sutton-barto", encoding="tuple")
    env.reset(seed=0)
    for observation in env.P:
        assert env.reset(options={"observation": observation})[0] == observation


@pytest.mark.parametrize("rules", ["twist-classic", "classroom", "console", "european"])
def test_decisions_of_other_games_are_starts(rules):
    env, best = BlackjackEnv(rules), solve(rules)
    env.reset(seed=0)
    visits = best.assess(best.policy).visits
    for at in np.random.default_rng(0).choice(len(visits), 200, p=visits / visits.sum()):
        if best.masks[at, 1]:
            try:
                seen, info = env.reset(options={"observation": best.observations[at]})
            except InputError:
                assert best.observations[at, 3] == 0 and not best.masks[at, 2]  # a split hand
                continue
            assert seen.tolist() == best.observations[at].tolist()
            assert info["action_mask"].tolist() == best.masks[at].tolist()


@pytest.mark.parametrize(
    ("rules", "observation"),
    [
        (Rules(), (16, 0, 10, 0)),
        (Rules(), (16, 0, 10, 1)),  # the dealer has moved once, and is not bust
        (Rules.preset("single-deck"), (20, 0, 1, 0, 10, 1, 1, 0)),  # he may have a natural
        (Rules.preset("single-deck"), (20, 0, 1, 1, 0, 1, 0, 0)),  # he cannot have one
        (Rules.preset("single-deck"), (14, 0, 7, 0, 7, 1, 1, 0)),  # one seven is left
    ],
)
def test_sticking_is_worth_what_the_solver_says(rules, observation):
    envs, rewards = BlackjackVectorEnv(TABLES, rules), []
    envs.reset(seed=0)
    for _ in range(300):
        seen, _ = envs.reset(options={"observation": observation})
        rewards.append(envs.step(np.full(TABLES, STICK))[1])
    assert (seen == observation).all()
    error = np.std(rewards) / np.sqrt(np.size(rewards))
    exact = solve(rules).action_values(observation)[STICK]
    assert np.mean(rewards) == pytest.approx(exact, abs=4 * error)


def test_only_the_chosen_tables_start_anew_and_a_seed_repeats_it():
    def play():
        envs = BlackjackVectorEnv(4, "twist")
        before, _ = envs.reset(seed=0)
        chosen = np.array([True, False, True, False])
        after, _ = envs.reset(options={"observation": (21, 0, 3, 2), "reset_mask": chosen})
        assert (after == np.where(chosen[:, None], (21, 0, 3, 2), before)).all()
        return envs.step(np.zeros(4, int))[4]["dealer_total"].tolist()

    assert play() == play()


@pytest.mark.parametrize(
    ("rules", "options", "message"),
    [
        ("twist", {"observation": (16, 0, 10)}, "hand_value, usable_ace, dealer_upcard, twist"),
        ("twist", {"observation": (16.5, 0, 10, 0)}, "must be the integers"),
        ("twist", {"observation": (21, 0, 10, 0)}, "No hand in play"),
        ("twist", {"observation": (16, 0, 0, 0)}, "No hand in play"),
        ("twist", {"observation": (16, 0, 10, 3)}, "did not reach"),  # stuck by then
        ("twist", {"observation": (16, 0, 10, 0), "cards": [1]}, "not both"),
        ("classroom", {"observation": (15, 1, 1, 2, 12, 1), "state": 1}, "Unknown reset option"),
        ("vegas-shoe", {"observation": (0,) * 10}, "penetration=None"),
    ],
)
def test_a_start_that_cannot_be_is_refused(rules, options, message):
    with pytest.raises(InputError, match=message):
        BlackjackEnv(rules).reset(options=options)
