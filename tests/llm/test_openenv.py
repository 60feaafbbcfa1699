"""The OpenEnv environment: OpenEnv's own client, against the real server on 127.0.0.1."""

import subprocess
import sys
from contextlib import contextmanager

import pytest

from blackjack_env.env import BlackjackEnv
from evaluate.serve import main


@contextmanager
def served(*flags):
    """Gives a function that opens a session."""
    pytest.importorskip("openenv")
    from openenv.core.generic_client import GenericEnvClient

    command = [sys.executable, "-m", "evaluate.serve", "--port", "0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().split()[-1]
            assert address.startswith("http://127.0.0.1:")
            yield lambda: GenericEnvClient(base_url=address).sync()
        finally:
            process.terminate()


@pytest.mark.slow
def test_two_clients_each_play_as_the_gymnasium_env_does():
    with served("--rules", "vegas") as connect, connect() as one, connect() as other:
        for seed in range(10):
            env, done = BlackjackEnv("vegas"), False
            seen, _ = env.reset(seed=seed)
            result = one.reset(seed=seed)
            other.reset(seed=seed + 1)
            while not done:
                assert result.observation["observation"] == seen.tolist()
                assert "one of: stand" in result.observation["prompt"]
                move = int(seen[0] < 17)
                result = one.step({"reply": f"<answer>{['stand', 'hit'][move]}</answer>"})
                seen, reward, done, *_ = env.step(move)
                assert (result.reward, result.done) == (reward, done)
        assert other.state()["step_count"] == 0 < one.state()["step_count"]


@pytest.mark.slow
def test_the_exact_reward_and_bad_replies():
    gap = -0.5669090793 + 0.4220090333  # twist less stick, on hard 16 against a ten
    with served("--reward", "exact") as connect, connect() as client:
        with pytest.raises(RuntimeError, match="Call reset first"):
            client.step({"reply": "hit"})
        call = {"tool_calls": [{"function": {"name": "play", "arguments": {"move": "hit"}}}]}
        for reply, reward in [("stand", 0), (call, gap), ("Hmm", gap - 1)]:
            client.reset(cards=[10, 10, 6, 9])
            result = client.step({"reply": reply})
            assert result.reward == pytest.approx(reward, abs=1e-9)
            assert result.observation["unreadable_reply"] == (reply == "Hmm")
        with pytest.raises(RuntimeError, match="No episode is in play"):
            client.step({"reply": "hit"})


@pytest.mark.slow
def test_a_game_with_a_goal_is_played_to_its_end():
    flags = "--rules", "gambler-bets", "--chips", "4", "--goal", "9", "--reward", "exact"
    with served(*flags) as connect, connect() as client:
        result = client.reset(seed=0)
        assert "You hold 4 chips" in result.observation["prompt"]
        while not result.done:
            is_bet = "must bet" in result.observation["prompt"]
            result = client.step({"reply": "I bet 1." if is_bet else "I stand."})
            assert -1 < result.reward <= 0 and not result.observation["unreadable_reply"]


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "openenv", None)
    monkeypatch.delitem(sys.modules, "blackjack_env.openenv", raising=False)
    with pytest.raises(SystemExit, match=r"pip install 'blackjack-env\[openenv\]'"):
        main([])
