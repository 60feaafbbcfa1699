"""The game as a state machine: actions in, events out, and agents asked in their turn."""

import _thread
import asyncio
import mimetypes
import sys
import threading
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from blackjack_env import InputError
from blackjack_env.matchup import as_matchup
from evaluate.game import terminal
from evaluate.game.game import Game
from evaluate.game.seats import Agent
from evaluate.game.view_protocol import Scene, Settled
from evaluate.play import main

MINE = """
def policy(obs):
    total, up, ace = obs[0], obs[1], obs[2]
    return int(total < (18 if ace else 13 if 2 <= up <= 6 else 17))
"""


def test_it_prints_nothing_and_a_refused_action_changes_nothing(open_, capsys):
    game = open_("", "T T 6 9 2")
    [scene] = [event for event in game.start() if isinstance(event, Scene)]
    assert scene.dealer.cards[1] is None
    question = game.question
    with pytest.raises(InputError, match="cannot double"):
        game.apply("d")
    assert game.question is question
    game.apply("t")
    assert Settled([-1], []) in game.apply("s")
    game.apply("n")
    assert game.question is None
    assert capsys.readouterr() == ("", "")


def test_an_agent_wins_what_it_does_in_the_env_on_the_same_seed():
    def policy(observation):
        return int(observation[0] < 17)

    env, rewards = gymnasium.make("blackjack_env/SuttonBarto-v0"), []
    for round_ in range(40):
        observation, done = env.reset(seed=None if round_ else 5)[0], False
        while not done:
            observation, reward, done, *_ = env.step(policy(observation))
        rewards.append(reward)
    matchup = as_matchup(env)
    agent = Agent("agent", matchup.adapt(policy), np.random.default_rng(0))
    game = Game(matchup, [agent], seed=5, rounds=40)
    events = game.start()
    while game.question:
        events += game.apply("")
    assert [event.rewards[0] for event in events if isinstance(event, Settled)] == rewards


@pytest.mark.parametrize("seat", ["--watch", "--against"])
@pytest.mark.parametrize(
    ("cards", "told"),
    [("T T 7 9", "stands on 17"), ("A 9 6 9 2", "hits: a Two"), ("T 4 3 T", "stands on 13")],
)
def test_a_policy_for_blackjack_v1_plays_as_written(play, seat, cards, told):
    Path("mine.py").write_text(MINE)
    assert f"mine.py {told}" in play(
        f"--rules Blackjack-v1 {seat} mine.py --rounds 1", ["s"], cards
    )


REMEMBERS = {
    "in a closure": "def policy(obs):\n    ASKED.append(int(obs[0]))\n    return len(ASKED) % 2\n",
    "by step": """
class Policy:
    def step(self, observations, masks, memory, starts):
        ASKED.append(int(observations[0, 0]))
        return [len(ASKED) % 2], None
policy = Policy()
""",
}


@pytest.mark.parametrize("how", REMEMBERS)
def test_the_coach_does_not_disturb_a_rival_who_remembers(play, how, monkeypatch):
    Path("keeper.py").write_text(f"ASKED = []\n{REMEMBERS[how]}")
    monkeypatch.syspath_prepend(".")
    monkeypatch.delitem(sys.modules, "keeper", raising=False)
    shown = play("--against keeper:policy --coach --rounds 1", ["t", "t", "s"], "2 T 3 8 4 5")
    assert sys.modules["keeper"].ASKED == [5, 9]
    assert "would" not in shown


def test_main_runs_off_the_main_thread(scores, capsys):
    flags = ["--watch", "random", "--rounds", "2", "--scores", str(scores)]
    thread = threading.Thread(target=main, args=[flags])
    thread.start()
    thread.join()
    assert "Thanks for playing" in capsys.readouterr().out


def test_slow_work_is_announced_while_it_goes_on(monkeypatch, capsys):
    def until_announced():
        while "compiling" not in capsys.readouterr().err:
            time.sleep(0.01)
        return "done"

    monkeypatch.setattr(terminal, "_PATIENCE", 0)
    assert terminal.with_notice(until_announced) == "done"


def test_it_serves_inside_a_notebooks_event_loop_whatever_the_registry_says(scores, monkeypatch):
    answers = []

    def browse(address):
        with closing(HTTPConnection(address.removeprefix("http://"))) as connection:
            connection.request("GET", "/static/page.js")
            answers.append(connection.getresponse().headers.get_content_type())
        _thread.interrupt_main()

    async def cell():
        main(["--web", "--port", "0", "--scores", str(scores)])

    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")
    monkeypatch.setattr("webbrowser.open", browse)
    with closing(asyncio.new_event_loop()) as loop:
        loop.run_until_complete(cell())
    assert answers == ["text/javascript"]
