import re

import numpy as np
import pytest
from PIL import Image

from blackjack_env import InputError, value_error
from blackjack_env.solver import solve

SOFT_13_V_2 = -0.2772042  # sticking on 20: Sutton and Barto's example 5.4 estimates -0.27726


def test_one_estimate_is_compared_with_the_books_value():
    found = value_error({(13, 2, 1): -0.25, (25, 2, 0): 0}, "Blackjack-v1", "stick-on-20")
    assert [found.rms, found.weighted_rms, found.largest] == pytest.approx(
        [-0.25 - SOFT_13_V_2] * 3, abs=1e-7
    )
    assert found.missing_share > 0.99
    assert "at soft 13 against a Two: -0.250 in place of -0.277" in str(found)
    assert "no estimate" in str(found)


def test_every_form_gives_the_same_errors():
    best = solve("Blackjack-v1")
    seen = list(map(tuple, best.observations.tolist()))
    table = dict(
        zip(seen, best.action_values(best.observations) + np.array([0.3, -0.4]), strict=True)
    )
    array = np.full((32, 11, 2, 2), np.nan)
    array[tuple(best.observations.T)] = list(table.values())
    pairs = {(key, action): row[action] for key, row in table.items() for action in (0, 1)}
    for form in (table, array, pairs, table.get, np.array(list(table.values()))):
        found = value_error(form, "Blackjack-v1")
        assert [found.rms, found.weighted_rms] == pytest.approx([0.125**0.5] * 2)
        assert (found.largest, found.missing_share) == (pytest.approx(0.4), 0)


def test_a_critic_is_asked_in_its_envs_encoding():
    torch = pytest.importorskip("torch")
    env = "blackjack_env/TwistOneHot-v0"
    critic = torch.nn.Linear(solve(env).observations.shape[1], 1, bias=False)
    torch.nn.init.constant_(critic.weight, 0.25)
    assert np.all(value_error(critic, env).estimates == 1)  # four fields are on


def test_visits_weigh_the_errors_and_the_discount_is_used():
    def always_sticks(observation):
        return 0

    truth = solve("twist").assess(always_sticks)
    rare = value_error(lambda it: truth.state_values(it) + (it[3] > 0), "twist", always_sticks)
    assert rare.rms > 0.5
    assert rare.weighted_rms == pytest.approx(0)
    myopic = value_error({(5, 2, 0): 0}, "Blackjack-v1", "stick-on-20", discount=0)
    assert myopic.rms == pytest.approx(0)  # one twist cannot end the round


def test_noise_is_told_from_bias():
    best = solve("twist")
    exact = best.action_values(best.observations, discount=0.9)
    noisy = exact + np.random.default_rng(0).normal(0, 0.1, exact.shape)
    found = value_error(noisy, "twist", discount=0.9)
    assert (found.bias, found.weighted_rms) == (0, pytest.approx(0.1, abs=0.01))
    assert "look like noise" in str(found)
    noisy[best.observations[:, 0] == 20, 0] -= 0.8
    found = value_error(noisy, "twist", discount=0.9)
    share = found.visits @ (best.observations[:, 0] == 20) / found.visits.sum() / 2
    assert found.bias == pytest.approx(0.8 * share**0.5, rel=0.1)
    assert re.search(r"mostly bias.*\nhard 20 \(stick\) is 0.\d+ too low", str(found))


def test_the_picture_has_the_estimates_beside_the_exact_surface():
    found = value_error(lambda seen: 0, "Blackjack-v1", "stick-on-20", out="values.png")
    assert Image.open("values.png").format == "PNG"
    *_, error = (axes for axes in found.figure().axes if axes.get_title() == "estimate minus exact")
    assert error.collections[0].get_array()[13 - 12, 2 - 1] == pytest.approx(-SOFT_13_V_2, abs=1e-7)


@pytest.mark.parametrize(
    ("estimates", "rules", "words"),
    [
        ({(13, 2, 1): 0}, "sutton-barto", "Blackjack-v1"),
        ({(13, 1, 2): 0}, "Blackjack-v1", "key"),
        (np.zeros((10, 10, 2)), "Blackjack-v1", "shape"),
        ({}, "twist", "No observation"),
        (lambda seen: [0, 0, 0], "twist", "2 numbers"),
        (lambda seen: "high", "twist", "must be a number"),
        (lambda seen: np.inf, "twist", "infinite"),
    ],
)
def test_estimates_that_do_not_fit_are_refused(estimates, rules, words):
    with pytest.raises(InputError, match=words):
        value_error(estimates, rules)
