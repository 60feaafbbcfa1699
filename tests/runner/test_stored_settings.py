"""A user's settings are stored as plain values, with no secret at any depth."""

import json
import runpy
import sys
from argparse import Namespace
from collections import namedtuple
from dataclasses import field, make_dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from pydantic import Field, SecretStr, create_model

from blackjack_env import Recorder
from blackjack_env.runs.run import Run
from blackjack_env.runs.settings import plain_settings

KEY = "hunter2xyz"


class Client:
    def __init__(self, key):
        self.key = key

    def __repr__(self):
        return f"Client({self.key})"


HOLDERS = {
    "namespace": lambda key: Namespace(lr=0.1, api_key=key),
    "pydantic": lambda key: create_model("Model", apiKey=(str, key))(),
    "pydantic's secret": SecretStr,
    "dataclass": lambda key: make_dataclass("Config", ["password"])(key),
    "named tuple": lambda key: namedtuple("Login", "user pwd")("me", key),
    "nested": lambda key: {"secrets": {"openai": key}},
    "as a key": lambda key: {"api_keys": {key: "mine"}},
    "name and value": lambda key: {"name": "API_KEY", "value": key},
    "list": lambda key: {"api_keys": [key]},
    "middle word": lambda key: {"HF_TOKEN_READ": key},
    "joined words": lambda key: {"OPENAIAPIKEY": key},
    "header": lambda key: {"headers": {"Authorization": f"Basic {key}"}},
    "header pairs": lambda key: [("X-Api-Key", key)],
    "header line": lambda key: f"Authorization: Bearer {key}",
    "URL": lambda key: f"postgres://me:{key}/@host/db",
    "query": lambda key: f"https://host/v1?model=a&access_token={key}",
    "arguments": lambda key: ["learn.py", "--wandb-key", key],
    "command": lambda key: f"learn.py --lr 0.1 --wandb-key {key}",
    "JSON": lambda key: json.dumps({"token": key}),
    "provider's prefix": lambda key: f"sk-{key}{key}",
    "repeated": lambda key: {"token": key, "note": f"used {key} today"},
    "bytes": lambda key: key.encode(),
    "object": Client,
    "object as a key": lambda key: {Client(key): 1},
    "closure": lambda key: lambda: key,
    "partial": lambda key: partial(print, key),
    "number": lambda key: {"limit": {"password": sum(key.encode())}},
    "no repr": lambda key: make_dataclass("Config", [("me", str, field(repr=False))])(key),
    "pydantic, no repr": lambda key: create_model("Model", me=(str, Field(key, repr=False)))(),
    "URL as a path": lambda key: Path(f"https://me:{key}@host/db"),
    "webhook": lambda key: f"https://hooks.slack.com/services/{key}",
    "private key": lambda key: f"-----BEGIN PRIVATE KEY-----\n{key}",
    "under a term": lambda key: {"state": {"key": key}, "state_api_key": key},
    "named like a term": lambda key: {"state_token": key * 3},
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_what_is_stored_does_not_depend_on_the_secret(holder):
    one, other = (plain_settings({"it": HOLDERS[holder](key)}) for key in (KEY, "letmein123"))
    assert one == other and KEY not in json.dumps(one)


def test_a_secret_from_the_environment_is_hidden_under_any_name(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert plain_settings({"openai": KEY}) == {"openai": "<hidden>"}


def test_ordinary_settings_are_kept():
    kept = {"max_tokens": 100, "tokenizer": "gpt2", "use_auth": True, "url": "https://a.example/b"}
    kept |= {"passes": 3, "layers": [8, 8], "args": {"lr": 0.1}, "note": "loss: huber"}
    kept |= {"key_dim": 8, "state_key": "total", "token_pooling": "mean", "prng_key": [0, 42]}
    kept |= {"pad_token": "<pad>", "eos_token_id": 2, "special_tokens": ["<a>"]}
    kept |= {"prompt": "Answer with one token: hit or stand"}
    assert plain_settings(kept) == kept
    assert plain_settings(f"--wandb-key {KEY} --lr 0.1") == "--wandb-key <hidden> --lr 0.1"
    loop = SimpleNamespace(rates=np.float32([0.5, np.inf]), out=Path("runs"), kind=Namespace)
    loop.itself = loop
    assert plain_settings(loop) == {
        "rates": [0.5, "Infinity"],
        "out": "runs",
        "kind": "argparse.Namespace",
        "itself": "<SimpleNamespace object>",
    }


def test_no_file_of_a_run_holds_a_secret_or_the_command_line(monkeypatch):
    for name in ("argv", "orig_argv"):
        monkeypatch.setattr(sys, name, ["learn.py", f"--wandb-key={KEY}"])
    settings = {name: holder(KEY) for name, holder in HOLDERS.items()}
    with Recorder("mine", "twist", settings=settings) as run:
        run.record(1, "stick-on-17")
    assert not any(KEY.encode() in file.read_bytes() for file in run.folder.iterdir())
    assert Run.open(run.folder).config.settings["namespace"] == {"lr": 0.1, "api_key": "<hidden>"}


def test_the_name_of_a_rival_is_stored_without_its_secret():
    def dealer(observations, masks):
        return observations[:, 0] < 17

    dealer.__name__ = f"model,api_key={KEY}"
    with Recorder("mine", gymnasium.make("blackjack_env/Twist-v0", dealer=dealer)) as run:
        run.record(1, "stick-on-17")
    assert not any(KEY.encode() in file.read_bytes() for file in run.folder.iterdir())


def test_the_digest_of_a_script_does_not_depend_on_a_secret_in_it():
    digests = set()
    for key in ("a" * 12, "b" * 12):
        Path("script.py").write_text(
            "from blackjack_env import Recorder\n"
            f"with Recorder('mine', 'twist', settings={{'password': {key!r}}}) as run:\n"
            "    run.record(1, 'stick-on-17')\n"
        )
        digests.add(Run.open(runpy.run_path("script.py")["run"].folder).config.code_digest)
    assert len(digests) == 1
