"""Computes the probability that a causal language model answers with each move."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import lru_cache
from itertools import groupby, takewhile
from typing import Any, NamedTuple

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, Cache
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer
from transformers.utils import cached_file
from transformers.utils.logging import disable_progress_bar

from agents.llm.model import Checkpoint, Query
from blackjack_env import InputError
from blackjack_env.text.replies import without_thinking

Tokens = tuple[int, ...]

_BATCH = 16
_GENERATIVE = ("CausalLM", "LMHeadModel", "ConditionalGeneration")
_PLACEHOLDER = "zqanswerqz"


@lru_cache(maxsize=1)
def load_network(checkpoint: Checkpoint) -> "Network":
    """Load a model, with its adapter if the checkpoint is one. No code from its files is run."""
    base = checkpoint.base or checkpoint
    config = AutoConfig.from_pretrained(base.source, **_loading(base))
    kind = (config.architectures or ["CausalLM"])[0]
    if config.is_encoder_decoder or not kind.endswith(_GENERATIVE):
        raise InputError(
            f"{base.source} is a {kind}, not a causal language model. To score it, give text_agent "
            "a function from the prompt to its reply."
        )
    disable_progress_bar()
    device = torch.accelerator.current_accelerator(check_available=True)
    # Most processors are several times as slow in half precision.
    dtype = "auto" if device else torch.float32
    model = AutoModelForCausalLM.from_pretrained(base.source, dtype=dtype, **_loading(base))
    if base.source != checkpoint.source:
        from peft import PeftModel

        adapted = PeftModel.from_pretrained(model, checkpoint.source, revision=checkpoint.revision)
        model = adapted.merge_and_unload()
    try:  # an adapter may bring a tokenizer and a chat template of its own
        cached_file(checkpoint.source, "tokenizer_config.json", revision=checkpoint.revision)
        owner = checkpoint
    except OSError:
        owner = base
    tokenizer = AutoTokenizer.from_pretrained(owner.source, **_loading(owner))
    return Network(model.to(device).eval(), tokenizer)


def _text_before_answer(tokenizer: Any, prompt: str) -> str:
    """Return the text that a model has read and written by the time that its answer begins.

    That is the usual prompt for generation, and then whatever else the chat template puts before
    an answer: an empty thinking block, say, or the name of a channel.
    """
    if not tokenizer.chat_template:
        return f"{prompt}\nAnswer: "
    chat = [{"role": "user", "content": prompt}]
    settings = {"tokenize": False, "enable_thinking": False}
    asked = tokenizer.apply_chat_template(chat, add_generation_prompt=True, **settings)
    chat.append({"role": "assistant", "content": _PLACEHOLDER})
    answered = tokenizer.apply_chat_template(chat, **settings).rpartition(_PLACEHOLDER)[0]
    text: str = answered if answered.startswith(asked) else asked
    if _leaves_thinking_open(text.rpartition(prompt)[2]):
        raise _thinks_first("This model's chat template opens a thinking block before the answer")
    return text


class _Question(NamedTuple):
    """One decision's prompt and its possible answers, as the model's token ids."""

    query: Query
    prompt: Tokens
    answers: dict[Tokens, int]
    """Each way to spell a legal move after that prompt, and the move's action."""


class _State(NamedTuple):
    """The model's state after it has read a batch of equally long token sequences, the `rows`."""

    rows: list[Tokens]
    next_token: torch.Tensor
    """For each row, the probability of each token that may come next."""
    cache: dict[str, Any]
    """The model's cache of what it has read, as a keyword argument. Empty if it keeps none."""


class Network:
    """Wraps a language model, to compute how likely it is to answer a prompt with each move.

    Prompts begin with the same rules, so the model reads those once. It then reads the rest of the
    prompts in batches, and finally the tokens of each move.
    """

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._model, self._tokenizer = model, tokenizer
        self._after_rules: _State | None = None
        # Each token is decoded after a letter, as SentencePiece drops a space at the very start.
        letter = tokenizer.encode("a", add_special_tokens=False)
        after_letter = tokenizer.batch_decode([[*letter, token] for token in range(len(tokenizer))])
        texts = [text.removeprefix(tokenizer.decode(letter)) for text in after_letter]
        self._continues_word = torch.tensor([text[:1].isalnum() for text in texts])

    def move_probabilities(self, queries: Sequence[Query]) -> Iterator[tuple[Query, list[float]]]:
        """Yield each query with the probability of an answer that begins with each legal move."""

        def shape(question: _Question) -> tuple[str, int]:
            return question.query.prompt.partition("\n")[0], len(question.prompt)

        # Prompts of one length need no padding.
        for (rules, _), group in groupby(sorted(map(self._tokenize, queries), key=shape), shape):
            questions = list(group)
            start = self._encode(_text_before_answer(self._tokenizer, f"{rules}\nTable: You have"))
            self._read_rules(_shared_start(start, *(it.prompt[:-1] for it in questions)))
            for first in range(0, len(questions), _BATCH):
                yield from self._answer(questions[first : first + _BATCH])

    def _tokenize(self, query: Query) -> _Question:
        """Tokenize each move together with the prompt, as its tokens depend on what precedes it."""
        before = _text_before_answer(self._tokenizer, query.prompt)
        names = query.text.names(query.observation)
        whole_texts = {
            self._encode(before + spelling): action
            for name, action in names.items()
            for spelling in (name, name.capitalize())
            # "double" has already counted the answers that go on to "double down".
            if query.mask[action] and name.rpartition(" ")[0] not in names
        }
        prompt = _shared_start(self._encode(before), *whole_texts)
        answers = {tokens[len(prompt) :]: action for tokens, action in whole_texts.items()}
        return _Question(query, prompt, answers)

    def _answer(self, batch: list[_Question]) -> Iterator[tuple[Query, list[float]]]:
        state = self._read_prompts([question.prompt for question in batch])
        probability, likeliest = state.next_token.mean(0).max(0)
        if probability > 0.5 and _leaves_thinking_open(self._tokenizer.decode([int(likeliest)])):
            raise _thinks_first("This model begins its reply with a thinking block")
        words = dict(self._whole_words(state, {it for one in batch for it in one.answers}))
        for row, question in enumerate(batch):
            probabilities = [0.0] * len(question.query.mask)
            for tokens, action in question.answers.items():
                probabilities[action] += words[tokens][row].item()
            yield question.query, probabilities

    def _whole_words(
        self, state: _State, words: set[Tokens]
    ) -> Iterator[tuple[Tokens, torch.Tensor]]:
        """Yield each word with the probability, for each text in `state`, that it comes next.

        Only the whole word counts: "Sticky" does not count as "Stick", nor "bet 12" as "bet 1".
        """
        if () in words:
            known = min(len(self._continues_word), state.next_token.shape[1])
            goes_on = state.next_token[:, :known][:, self._continues_word[:known]].sum(1)
            yield (), (1 - goes_on.double()).clamp(min=0)
        for token in sorted({word[0] for word in words if word}):
            rests = {word[1:] for word in words if word[:1] == (token,)}
            following = self._read([(*row, token) for row in state.rows], deepcopy(state.cache), 1)
            for rest, probability in self._whole_words(following, rests):
                yield (token, *rest), state.next_token[:, token] * probability

    def _read_rules(self, tokens: Tokens) -> None:
        known = self._after_rules.rows[0] if self._after_rules else None
        if not known or tokens[: len(known)] != known:
            self._after_rules = self._read([tokens]) if tokens else None

    def _read_prompts(self, rows: list[Tokens]) -> _State:
        rules = self._after_rules
        # A recurrent layer can go on from its state only by one token at a time.
        if not rules or not all(map(_has_only_attention, rules.cache.values())):
            return self._read(rows)
        cache = deepcopy(rules.cache)
        for layers in cache.values():
            layers.batch_repeat_interleave(len(rows))
        return self._read(rows, cache, len(rows[0]) - len(rules.rows[0]))

    @torch.inference_mode()
    def _read(
        self, rows: list[Tokens], cache: dict[str, Any] | None = None, new: int = 0
    ) -> _State:
        """Run the model on these rows of tokens.

        If a `cache` is given, it covers all but the last `new` tokens of each row. The model
        updates it in place.
        """
        unread = [row[-new:] for row in rows] if cache else rows
        tokens = torch.tensor(unread, device=self._model.device)
        output = self._model(tokens, use_cache=True, logits_to_keep=1, **(cache or {}))
        # The cache's keyword differs between architectures, and between versions of transformers.
        cache = {keyword: value for keyword, value in output.items() if isinstance(value, Cache)}
        return _State(rows, output.logits[:, -1].float().softmax(-1).cpu(), cache)

    def _encode(self, text: str) -> Tokens:
        is_plain = not self._tokenizer.chat_template  # a template writes the special tokens itself
        return tuple(self._tokenizer.encode(text, add_special_tokens=is_plain))


def _loading(checkpoint: Checkpoint) -> dict[str, Any]:
    return {"revision": checkpoint.revision, "trust_remote_code": False}


def _has_only_attention(cache: Any) -> bool:
    return all(type(layer) in (DynamicLayer, DynamicSlidingWindowLayer) for layer in cache.layers)


def _leaves_thinking_open(text: str) -> bool:
    return _PLACEHOLDER not in without_thinking(text + _PLACEHOLDER)


def _thinks_first(cause: str) -> InputError:
    return InputError(
        f"{cause}, and hf: writes no text, so it cannot get to the answer. Serve the model, as "
        "with `transformers serve` or vLLM, and score it as openai:NAME."
    )


def _shared_start(*sequences: Tokens) -> Tokens:
    columns = zip(*sequences, strict=False)
    return tuple(column[0] for column in takewhile(lambda it: len(set(it)) == 1, columns))
