"""`hf:NAME`: a model from the Hugging Face hub, or from a folder, run by transformers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from textwrap import shorten
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agents.llm.model import LanguageModel, Query
from blackjack_env.errors import InputError, require_extra


class LocalModel(LanguageModel):
    """Writes no text. Its reply is the probability that it would begin with each legal move."""

    def __init__(self, name: str, model: str) -> None:
        require_extra("hf", "transformers")
        folder = Path(model).expanduser()
        if folder.is_dir():  # which is trained on and saved again
            files = sorted(path for path in folder.iterdir() if path.is_file())
            self._source = str(folder.resolve())
            self._version = str([(it.name, it.stat().st_size, it.stat().st_mtime) for it in files])
        else:
            from huggingface_hub import hf_hub_download

            with _errors_explained(model):
                commit = Path(hf_hub_download(model, "config.json")).parent.name
            self._source, self._version = model, commit
        super().__init__(name, [self._source, self._version])

    def ask(self, questions: Sequence[Query]) -> Iterator[tuple[Query, Any]]:
        from agents.llm.likelihoods import load_network  # late, as kept replies need no torch

        with _errors_explained(self._source):
            yield from load_network(self._source, self._version).move_probabilities(questions)

    def read(self, question: Query, reply: Any) -> NDArray[np.float64]:
        return np.array(reply)


@contextmanager
def _errors_explained(model: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the hub, its HTTP client and each file format have their own
        cause = shorten(str(error).strip().partition("\n")[0], 200).rstrip(".")
        raise InputError(
            f"Cannot run {model}: {cause}. Name a language model on the hub, such as "
            "hf:HuggingFaceTB/SmolLM2-135M-Instruct, or the folder that one was saved to."
        ) from None
