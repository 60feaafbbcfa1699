"""Any policy gets its row of the memory benchmark, and its picture."""

import json
from pathlib import Path

import numpy as np
import pytest

from agents.loading import load_policy
from agents.scripted.counter import CardCounter
from blackjack_env import Rules
from blackjack_env.matchup import as_matchup
from blackjack_env.regret import shoe_regret
from evaluate.__main__ import main as evaluate
from evaluate.learned_count import played_bets, rank_effects
from evaluate.memory import memory_benchmark
from train.memory import main as picture

EASY = Rules.preset("memory-easy")
ACE_FIVE = [-1, 0, 0, 0, 1, 0, 0, 0, 0, 0]
OWN = """
import numpy as np

class Fives:
    def step(self, observations, masks, memory, starts):
        count = (0 if memory is None else memory * ~starts) + observations[:, 12]
        moves = (observations[:, 0] < 17) & (observations[:, -1] == 0) & masks[:, 1]
        return np.where(observations[:, -1] == 3, np.minimum(count, 4), moves), count

agent = Fives()
"""


def test_a_row_is_valued_as_for_regret_and_its_gain_is_paired():
    nearly = CardCounter(EASY, [-1, 1, 1, 1, 1, 1, 0.1, 0, 0, -1.025], {1: 4, 2: 8, 3: 12})
    row, hi_lo = memory_benchmark({"nearly": nearly}, EASY, rounds=2000)
    valued = shoe_regret(EASY, load_policy("hi-lo", EASY), 2000, seed=1)
    assert hi_lo.score == pytest.approx(1e6 * (valued.expected_return / valued.deviation) ** 2)
    assert abs(hi_lo.score - 169) < hi_lo.score_margin + 8  # the table's, from 25 times as many
    assert row.gain == row.score - hi_lo.score and hi_lo.gain_margin == 0
    assert row.gain_margin < 0.7 * np.hypot(row.score_margin, hi_lo.score_margin)


@pytest.mark.slow
def test_the_margins_match_the_scatter_over_seeds():
    counter = CardCounter(EASY, ACE_FIVE, {1: 4, 2: 12})
    rows = [memory_benchmark({"it": counter}, EASY, rounds=1500, seed=at)[0] for at in range(20)]
    for name in ("score", "gain"):
        values, margins = ([getattr(row, it) for row in rows] for it in (name, f"{name}_margin"))
        # A deviation of 20 samples is known to 16%.
        assert 0.5 < np.std(values, ddof=1) / (np.mean(margins) / 1.96) < 1.5


def test_the_command_takes_a_users_policy_and_a_run_brings_its_level(counter, capsys):
    Path("own.py").write_text(OWN)
    evaluate(["memory", "own.py:agent", str(counter.folder), "--rounds", "1e2", "--json"])
    own, run, hi_lo = json.loads(capsys.readouterr().out)
    assert (own["player"], hi_lo["player"]) == ("own.py:agent", "hi-lo")
    assert own["play_regret"] > run["play_regret"] > 0


def test_a_count_is_read_from_the_bets_alone():
    counter = CardCounter(EASY, ACE_FIVE, {1: 4, 2: 8, 3: 12})
    effects, explained = rank_effects(played_bets(as_matchup(EASY), counter, seed=0))
    assert np.corrcoef(effects, ACE_FIVE)[0, 1] > 0.98 and explained > 0.5


def test_the_picture_is_drawn_for_any_policy_whose_bets_change(capsys):
    Path("own.py").write_text(OWN)
    picture(["own.py:agent", "--rules", "memory-easy", "--out", "new/count.png"])
    assert Path("new/count.png").read_bytes().startswith(b"\x89PNG")
    assert "betting correlation" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="always bets 1"):
        picture(["basic", "--rules", "memory-easy"])


def test_the_plain_gru_learns_to_play():
    from examples import gru

    row, _ = memory_benchmark({"GRU": gru.train(batches=60)}, gru.ENV, "basic", rounds=100)
    assert row.win > -0.12  # always sticking loses 0.16
