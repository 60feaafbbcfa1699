"""`hf:NAME`: a model or a LoRA adapter, from the Hugging Face hub or a folder."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from os.path import getmtime
from pathlib import Path
from textwrap import shorten
from typing import Any

import numpy as np

from agents.llm.model import Checkpoint, LanguageModel, Query
from blackjack_env.arrays import Floats
from blackjack_env.errors import InputError, require_extra

_METHOD = "whole words after the template"
"""Names how probabilities are measured, so that saved replies of another method are not reused."""
_ADAPTER_CONFIG = "adapter_config.json"


class LocalModel(LanguageModel):
    """A Hugging Face model that is run on this machine.

    It generates no text. Its "reply" is the probability that it would answer with each move.
    """

    def __init__(self, name: str, model: str) -> None:
        require_extra("hf", "transformers")
        with _errors_explained(model):
            self._checkpoint = _find_checkpoint(model)
        super().__init__(name, [self._checkpoint, _METHOD])

    def announce(self, questions: Sequence[Query]) -> None:
        super().announce(questions)
        name, _, digest = self.path.stem.rpartition("-")
        others = {*self.path.parent.glob(f"{name}-{'?' * len(digest)}.jsonl")} - {self.path}
        if others and not self.replies:
            print(
                f"The replies in {max(others, key=getmtime)} are left there unused. They are of "
                "other weights, or of version 0.1, which also counted parts of words.",
                file=sys.stderr,
            )

    def ask(self, questions: Sequence[Query]) -> Iterator[tuple[Query, Any]]:
        from agents.llm.likelihoods import load_network  # late, as kept replies need no torch

        with _errors_explained(self._checkpoint.source):
            yield from load_network(self._checkpoint).move_probabilities(questions)

    def probabilities(self, questions: Sequence[Query]) -> list[Floats]:
        self._ask_and_keep(self._new(questions))
        return [np.array(self.replies[question.prompt]) for question in questions]


def _find_checkpoint(name: str, revision: str | None = None) -> Checkpoint:
    folder = Path(name).expanduser()
    if folder.is_dir():
        paths = sorted(path for path in folder.iterdir() if path.is_file())
        files = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
        found = Checkpoint(str(folder.resolve()), None, str(files))
        config = folder / _ADAPTER_CONFIG
    else:
        source, _, given = name.partition("@")
        config = _download_config(source, given or revision)
        found = Checkpoint(source, config.parent.name)
    if config.name != _ADAPTER_CONFIG or not config.exists():
        return found
    require_extra("hf", "peft")
    adapter = json.loads(config.read_bytes())
    if (folder / "config.json").exists() and any(folder.glob("model*.safetensors")):
        return found._replace(base=found)  # the folder holds the base model too
    base = adapter["base_model_name_or_path"]
    with _errors_explained(f"{base}, the base model that {config} names"):
        return found._replace(base=_find_checkpoint(base, adapter.get("revision")))


def _download_config(source: str, revision: str | None) -> Path:
    """Download the config file of a model or a LoRA adapter from the hub, and return its path."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    try:
        return Path(hf_hub_download(source, "config.json", revision=revision))
    except EntryNotFoundError:
        with suppress(EntryNotFoundError):
            return Path(hf_hub_download(source, _ADAPTER_CONFIG, revision=revision))
        raise


@contextmanager
def _errors_explained(model: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the hub, HTTP and each file format raise different types
        cause = shorten(str(error).strip().partition("\n")[0], 200).rstrip(".")
        raise InputError(
            f"Cannot run {model}: {cause}. Name a language model on the hub, such as "
            "hf:HuggingFaceTB/SmolLM2-135M-Instruct, or the folder that one was saved to."
        ) from None
