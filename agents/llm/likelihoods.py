"""The probability that a causal language model begins its reply with each move."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import lru_cache
from itertools import groupby, takewhile
from math import prod
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, DynamicCache
from transformers.utils.logging import disable_progress_bar

from agents.llm.model import Query
from blackjack_env import InputError

Tokens = tuple[int, ...]
Openings = dict[Tokens, int]
"""The tokens that a reply may begin with, and the action that they name."""

_BATCH = 16
_GENERATIVE = ("CausalLM", "LMHeadModel", "ConditionalGeneration")


@lru_cache(maxsize=1)
def load_network(source: str, version: str) -> "Network":
    """`version` tells apart the models that one folder has held."""
    config = AutoConfig.from_pretrained(source, trust_remote_code=False)
    kind = (config.architectures or ["CausalLM"])[0]
    if config.is_encoder_decoder or not kind.endswith(_GENERATIVE):
        raise InputError(
            f"{source} is a {kind}, not a causal language model. To score it, give text_agent a "
            "function from the prompt to its reply."
        )
    disable_progress_bar()
    device = torch.accelerator.current_accelerator(check_available=True)
    # Most processors are several times as slow in half precision.
    dtype = "auto" if device else torch.float32
    model = AutoModelForCausalLM.from_pretrained(source, dtype=dtype, trust_remote_code=False)
    return Network(model.to(device), AutoTokenizer.from_pretrained(source, trust_remote_code=False))


class Network:
    """Runs the rules through the model once, and then the rest of the prompts in batches."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._model, self._tokenizer = model, tokenizer
        self._prefix: Tokens = ()
        self._cache: Any = None

    def move_probabilities(self, questions: Sequence[Query]) -> Iterator[tuple[Query, Any]]:
        prompts = {question: self._prompt_tokens(question.prompt) for question in questions}

        def shape(question: Query) -> tuple[str, int]:
            return question.prompt.partition("\n")[0], len(prompts[question])

        # Prompts of one length need no padding.
        for (rules, _), group in groupby(sorted(questions, key=shape), shape):
            alike = list(group)
            usual_start = self._prompt_tokens(f"{rules}\nTable: You have")
            self._cache_prefix(_shared_start(usual_start, *(prompts[it] for it in alike)))
            for first in range(0, len(alike), _BATCH):
                batch = alike[first : first + _BATCH]
                yield from zip(batch, self._replies(batch, prompts), strict=True)

    def _replies(self, batch: list[Query], prompts: dict[Query, Tokens]) -> Iterator[list[float]]:
        openings = {question: self._openings(question) for question in batch}
        paths = [(prompts[it], opening) for it in batch for opening in openings[it]]
        following = self._next_token(paths)
        for question in batch:
            prompt = prompts[question]
            own: dict[Tokens, float] = {}
            for opening in sorted(openings[question], key=len, reverse=True):
                steps = (following[prompt, opening[:at]][token] for at, token in enumerate(opening))
                # "bet 1" must not count what goes on to "bet 12".
                longer = sum(own[other] for other in own if other[: len(opening)] == opening)
                own[opening] = max(float(prod(steps)) - longer, 0.0)
            yield [
                sum((own[it] for it in own if openings[question][it] == action), 0.0)
                for action in range(len(question.mask))
            ]

    def _openings(self, question: Query) -> Openings:
        """Each name of a legal move, up to the first token that no other move's name has there."""
        space = "" if self._tokenizer.chat_template else " "
        spellings = {
            tuple(self._tokenizer.encode(space + spelling, add_special_tokens=False)): action
            for name, action in question.text.names(question.observation).items()
            for spelling in (name, name.capitalize())
            if question.mask[action]
        }
        openings = {}
        for tokens, action in spellings.items():
            others = [other for other in spellings if spellings[other] != action]
            shared = max(len(_shared_start(tokens, other)) for other in others)
            openings[tokens[: shared + 1]] = action
        return openings

    def _next_token(self, paths: list[tuple[Tokens, Tokens]]) -> dict[tuple[Tokens, Tokens], Any]:
        """The distribution of the next token, after each prompt and each part of its openings."""
        following: dict[tuple[Tokens, Tokens], Any] = {}
        for length in sorted({len(opening) for _, opening in paths}, reverse=True):
            stems = {(prompt, opening[:-1]) for prompt, opening in paths if len(opening) == length}
            if rows := sorted(stems - following.keys()):
                distributions = self._forward([prompt + stem for prompt, stem in rows], length)
                for (prompt, stem), row in zip(rows, distributions, strict=True):
                    following |= {(prompt, stem[:at]): row[at] for at in range(length)}
        return following

    @torch.inference_mode()
    def _forward(self, rows: list[Tokens], last: int) -> torch.Tensor:
        """The distributions at the last positions of each row."""
        cache = deepcopy(self._cache)
        if cache is not None:
            cache.batch_repeat_interleave(len(rows))
        skipped = 0 if cache is None else len(self._prefix)
        tokens = torch.tensor([row[skipped:] for row in rows], device=self._model.device)
        logits = self._model(tokens, cache=cache, logits_to_keep=last).logits
        return logits[:, -last:].float().softmax(-1).cpu()

    @torch.inference_mode()
    def _cache_prefix(self, prefix: Tokens) -> None:
        if not self._prefix or prefix[: len(self._prefix)] != self._prefix:
            tokens = torch.tensor([prefix], device=self._model.device)
            cache = self._model(tokens, use_cache=True, logits_to_keep=1).get("cache")
            # A recurrent layer may not go on from its state by several tokens at once.
            reusable = isinstance(cache, DynamicCache) and not any(cache.is_linear)
            self._prefix, self._cache = prefix, cache if reusable else None

    def _prompt_tokens(self, prompt: str) -> Tokens:
        if not self._tokenizer.chat_template:
            return tuple(self._tokenizer.encode(f"{prompt}\nAnswer:"))
        chat = [{"role": "user", "content": prompt}]
        return tuple(
            self._tokenizer.apply_chat_template(
                chat, add_generation_prompt=True, enable_thinking=False, return_dict=False
            )
        )


def _shared_start(*sequences: Tokens) -> Tokens:
    columns = zip(*sequences, strict=False)
    return tuple(column[0] for column in takewhile(lambda it: len(set(it)) == 1, columns))
