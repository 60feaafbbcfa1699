"""What multi-agent libraries need of the PettingZoo env."""

import pytest
from gymnasium.error import ResetNeeded

from agents.loading import load_policy
from blackjack_env import InputError
from blackjack_env.aec import BlackjackAECEnv
from blackjack_env.solver import exploitability
from examples import pettingzoo_selfplay


def named_state(env):
    return dict(zip(env.state_fields, env.state().tolist(), strict=True))


@pytest.mark.parametrize(
    ("rules", "players", "encoding"),
    [("twist", 1, "tuple"), ("twist-classic", 1, "one-hot"), ("vegas-shoe", 3, "multi-discrete")],
)
def test_the_state_stays_in_its_space(rules, players, encoding):
    env = BlackjackAECEnv(rules, players, encoding=encoding)
    env.reset(seed=0)
    for agent in env.possible_agents:
        env.action_space(agent).seed(0)
    for _ in range(200):
        assert env.state_space.contains(env.state())
        agent = env.agent_selection
        env.step(None if env.terminations[agent] else env.action_space(agent).sample())
        if not env.agents:
            assert env.state_space.contains(env.state())
            env.reset()


def test_the_state_shows_both_hands_and_the_turn():
    env = BlackjackAECEnv("twist")
    with pytest.raises(ResetNeeded):
        env.state()
    env.reset(options={"cards": [10, 9, 2, 8, 3]})
    fields = (
        "player.hand_value",
        "dealer_hand.value",
        "dealer_hand.stuck",
        "dealer.player_stuck",
        "turn",
    )
    expected = [(12, 17, 0, 0, 0), (15, 17, 0, 0, 1), (15, 17, 1, 0, 0), (15, 17, 1, 1, 2)]
    for action, values in zip([1, 0, 0, None], expected, strict=True):
        assert tuple(map(named_state(env).get, fields)) == values
        env.step(action)


def test_the_state_shows_a_casino_hole_card_but_not_the_last_rounds():
    env = BlackjackAECEnv("vegas-shoe")
    env.reset(options={"cards": [10, 6, 9, 1]})
    env.step(0)
    assert (named_state(env)["dealer_hand.value"], named_state(env)["dealer_hand.usable_ace"]) == (
        17,
        1,
    )
    env.step(0)
    assert named_state(env)["dealer_hand.value"] == 0


@pytest.mark.parametrize("options", [{"colour": "red"}, {"options": {"cards": [1]}}])
def test_an_unknown_reset_option_is_refused(options):
    with pytest.raises(InputError, match="Unknown reset option"):
        BlackjackAECEnv().reset(options=options)


def test_exploitability_speaks_the_envs_encoding_to_both_seats():
    def below_17(observations, masks):
        return (observations[:, :32].argmax(axis=1) < 17) & masks[:, 1]

    plain = (load_policy("stick-on-17", seat=seat) for seat in ("player", "dealer"))
    found = exploitability(BlackjackAECEnv(encoding="one-hot"), below_17, below_17)
    assert found == pytest.approx(exploitability("twist", *plain))


def test_the_example_learns():
    untrained = exploitability("twist", load_policy("random"), load_policy("random"))
    assert 0 < pettingzoo_selfplay.main(rounds=6_000) < untrained / 3
