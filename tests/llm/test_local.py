"""`hf:NAME`, with SmolLM2 from the model hub and with tiny random models."""

import json
import shutil
import string
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest

from agents.llm.model import Query
from agents.llm.policy import open_model
from agents.loading import load_policy
from blackjack_env import InputError
from blackjack_env.env import BlackjackEnv
from evaluate.__main__ import main

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MOVES = ["stick", "Stick", "stand", "Stand"], ["twist", "Twist", "hit", "Hit"]
MORE_SIZES = {
    "Mistral": {"sliding_window": 16},
    "FalconH1": {"mamba_d_ssm": 8, "mamba_n_heads": 2, "mamba_d_state": 4, "mamba_chunk_size": 64},
}


def first_questions(rules, *deals):
    env = BlackjackEnv(rules)
    starts = [env.reset(options={"cards": cards}) for cards in deals]
    observations = np.array([seen for seen, _ in starts])
    masks = np.array([info["action_mask"] for _, info in starts], bool)
    return Query.each(env.matchup.text, observations, masks)


def plain_probability(source, before, adapter=None):
    """Return a function giving the probability of a whole word, with no batch and no cache."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    network = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    if adapter:
        network = pytest.importorskip("peft").PeftModel.from_pretrained(network, adapter)
    pieces = tokenizer.convert_ids_to_tokens(list(range(len(tokenizer))))
    goes_on = torch.tensor(
        [tokenizer.convert_tokens_to_string(["a", it])[1:2].isalnum() for it in pieces]
    )
    start = len(tokenizer.encode(before.rstrip(" "), add_special_tokens=False))

    @torch.no_grad()
    def probability(word):
        tokens = tokenizer.encode(before + word, add_special_tokens=False)
        steps = network(torch.tensor([tokens]), use_cache=False).logits[0, start - 1 :].softmax(-1)
        written = steps[range(len(tokens) - start), tokens[start:]].prod()
        return (written * steps[-1, ~goes_on].sum()).item()

    return probability


def expected(source, before, words=MOVES, adapter=None):
    probability = plain_probability(source, before, adapter)
    sums = [sum(map(probability, spellings)) for spellings in words]
    return pytest.approx(sums, rel=2e-3, abs=0)


def chat_template(generation_prompt="", before_answer=""):
    return (
        "{% for it in messages %}{% if it.role == 'user' %}<user>{{ it.content }}<bot>\n"
        f"{{% else %}}{before_answer}{{{{ it.content }}}}</s>{{% endif %}}{{% endfor %}}"
        f"{{% if add_generation_prompt %}}{generation_prompt}{{% endif %}}"
    )


def sentencepiece(template):
    """Return Llama's kind of tokenizer, in which a word at the very start gains a space."""
    merges = [("S", "t"), ("▁", "St"), ("▁", "h"), ("i", "t"), ("i", "c"), ("ic", "k")]
    pieces = ["<unk>", "<s>", "</s>", "▁", *string.printable.replace(" ", "")]
    vocab = {piece: at for at, piece in enumerate(pieces + ["".join(it) for it in merges])}
    tokenizer = transformers.LlamaTokenizer(vocab=vocab, merges=merges)
    tokenizer.add_tokens(["<think>", "</think>"])
    tokenizer.chat_template = template
    return tokenizer


@pytest.fixture
def tiny_model(tmp_path):
    """Return a function that saves a model with a few random weights."""

    def save(seed=0, kind="Llama", template=chat_template()):  # noqa: B008
        torch.manual_seed(seed)
        tokenizer = sentencepiece(template)
        sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 2}
        sizes |= {"num_attention_heads": 2, "num_key_value_heads": 2} | MORE_SIZES.get(kind, {})
        config = getattr(transformers, f"{kind}Config")(
            vocab_size=len(tokenizer), initializer_range=0.5, **sizes
        )
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(tmp_path / "tiny")
        tokenizer.save_pretrained(tmp_path / "tiny")
        return str(tmp_path / "tiny")

    return save


def test_a_real_model_at_a_revision_gives_its_own_probabilities(monkeypatch):
    asked = first_questions("twist", [10, 9, 6, 5], [10, 7, 3, 5])
    found = open_model(f"hf:{SMOL}@main").probabilities(asked)
    before = transformers.AutoTokenizer.from_pretrained(SMOL).apply_chat_template(
        [{"role": "user", "content": asked[1].prompt}], add_generation_prompt=True, tokenize=False
    )
    assert found[1] == expected(SMOL, before)
    monkeypatch.setattr("agents.llm.hf_model.LocalModel.ask", None)
    assert np.array_equal(open_model(f"hf:{SMOL}@main").probabilities(asked), found)


@pytest.mark.parametrize("kind", ["Llama", "Mistral", "Mamba", "FalconH1"])
def test_every_kind_of_cache_gives_the_plain_probabilities(tiny_model, kind):
    folder, asked = tiny_model(kind=kind), first_questions("twist", [10, 9, 6, 5], [10, 9, 3, 5])
    found = open_model(f"hf:{folder}").probabilities(asked)
    assert found[1] == expected(folder, f"<user>{asked[1].prompt}<bot>\n")


def test_the_file_of_version_0_1_is_named_left_whole_and_not_used(tiny_model, capsys):
    folder, [asked] = tiny_model(), first_questions("twist", [10, 9, 6, 5])
    model = open_model(f"hf:{folder}")
    files = [(it.name, it.stat().st_size, it.stat().st_mtime) for it in Path(folder).iterdir()]
    digest = sha256(json.dumps([folder, str(sorted(files))]).encode()).hexdigest()[:16]
    old = model.path.with_stem(model.path.stem[:-16] + digest)
    old.parent.mkdir(parents=True)
    old.write_text(written := "\n" + json.dumps({"prompt": asked.prompt, "reply": [0.5, 0.5]}))

    model = open_model(f"hf:{folder}")
    model.announce([asked])
    assert f"{old} are left there unused" in capsys.readouterr().err
    assert model.probabilities([asked])[0] == expected(folder, f"<user>{asked.prompt}<bot>\n")
    assert old.read_text() == written


def test_a_bet_of_1_is_not_credited_with_a_bet_of_12(tiny_model):
    folder, [asked] = tiny_model(), first_questions("vegas-shoe", [])
    [found] = open_model(f"hf:{folder}").probabilities([asked])
    bets = [[f"{verb}{bet}" for verb in ("", "bet ", "Bet ")] for bet in (1, 2, 4, 8, 12)]
    assert found == expected(folder, f"<user>{asked.prompt}<bot>\n", bets)


@pytest.mark.parametrize(
    ("generation_prompt", "before_answer", "reached"),
    [
        ("<think>\n", "<think>\n\n</think>\n\n", "<think>\n\n</think>\n\n"),  # Qwen3-Thinking
        ("", "<|channel|>final<|message|>", "<|channel|>final<|message|>"),  # gpt-oss
        ("{% if not enable_thinking %}<think></think>{% endif %}", "", "<think></think>"),
        ("", "Reply: ", "Reply: "),
    ],
)
def test_the_answer_is_read_where_the_template_puts_it(
    tiny_model, generation_prompt, before_answer, reached
):
    folder = tiny_model(template=chat_template(generation_prompt, before_answer))
    [asked] = first_questions("twist", [10, 9, 6, 5])
    [found] = open_model(f"hf:{folder}").probabilities([asked])
    assert found == expected(folder, f"<user>{asked.prompt}<bot>\n{reached}")


def test_a_template_that_never_closes_its_thinking_is_refused(tiny_model):
    folder = tiny_model(template=chat_template("<think>\n"))  # as DeepSeek-R1's does
    with pytest.raises(InputError, match=r"opens a thinking block.*openai:NAME"):
        open_model(f"hf:{folder}").probabilities(first_questions("twist", [10, 9, 6, 5]))


def test_a_model_that_thinks_unbidden_is_refused(tiny_model):
    folder = tiny_model(kind="Phi")  # its head has a bias
    network = transformers.AutoModelForCausalLM.from_pretrained(folder)
    network.lm_head.bias.data[sentencepiece(None).convert_tokens_to_ids("<think>")] = 100
    network.save_pretrained(folder)
    with pytest.raises(InputError, match=r"begins its reply with a thinking block.*openai:NAME"):
        open_model(f"hf:{folder}").probabilities(first_questions("twist", [10, 9, 6, 5]))


def test_an_adapter_is_scored_on_its_base_model_as_that_is_now(tiny_model, tmp_path):
    peft = pytest.importorskip("peft")
    base, adapter, [asked] = tiny_model(), tmp_path / "lora", first_questions("twist", [9, 9, 6, 5])
    network = transformers.AutoModelForCausalLM.from_pretrained(base)
    settings = peft.LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False)
    peft.get_peft_model(network, settings).save_pretrained(adapter)
    before = f"<user>{asked.prompt}<bot>\n"
    for seed in (0, 1):
        tiny_model(seed)
        [found] = open_model(f"hf:{adapter}").probabilities([asked])
        assert found == expected(base, before, adapter=adapter) and found != expected(base, before)
    shutil.rmtree(base)
    with pytest.raises(InputError, match="the base model that"):
        open_model(f"hf:{adapter}")


def test_a_folder_that_is_saved_again_is_asked_again(tiny_model):
    asked = first_questions("twist", [10, 9, 6, 5])
    before, after = (open_model(f"hf:{tiny_model(seed)}").probabilities(asked) for seed in (0, 1))
    assert not np.allclose(before, after, atol=0)


def test_the_leaderboard_reports_the_share_of_probability_on_a_move(tiny_model, capsys):
    name = f"hf:{tiny_model(0)}"
    main([name, "--rules", "console", "--max-twists", "1", "--rounds", "100", "--json"])
    [row] = json.loads(capsys.readouterr().out)
    kept = [sum(reply) for reply in open_model(name).replies.values()]
    assert "names a move only" in row["note"]
    assert row["exact"] and row["unreadable_share"] == 0
    assert row["move_share"] == pytest.approx(np.mean(kept)) and 0 < row["move_share"] < 0.1


def test_what_is_no_language_model_is_refused(tmp_path):
    asked = first_questions("twist", [10, 9, 6, 5])
    with pytest.raises(InputError, match=r"Cannot run .* Name a language model"):
        open_model(f"hf:{tmp_path}").probabilities(asked)
    with pytest.raises(InputError, match="Cannot run no/such/folder"):
        load_policy("hf:no/such/folder")
    transformers.BertConfig(architectures=["BertForMaskedLM"]).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="not a causal language model"):
        open_model(f"hf:{tmp_path}").probabilities(asked)


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_the_grpo_example_trains_on_the_prompt_that_it_scores(tiny_model, tmp_path, monkeypatch):
    pytest.importorskip("trl")
    from examples.grpo_language_model import main as fine_tune

    thinks = "{% if enable_thinking is false %}<think></think>{% else %}<think>{% endif %}"
    folder, prompts = tiny_model(template=chat_template(thinks)), []
    generate = transformers.LlamaForCausalLM.generate

    def recorded(self, **inputs):
        prompts.extend(sentencepiece(None).batch_decode(inputs["input_ids"]))
        return generate(self, **inputs)

    monkeypatch.setattr(transformers.LlamaForCausalLM, "generate", recorded)
    regrets = fine_tune(folder, "console", steps=2, out=str(tmp_path / "tuned"))
    assert all(0 < regret < 1.1 for regret in regrets)
    assert prompts and all(prompt.endswith("<think></think>") for prompt in prompts)
    assert (tmp_path / "tuned" / "model.safetensors").exists()
    with pytest.raises(SystemExit, match="cannot answer at once"):
        fine_tune(tiny_model(template=chat_template("", "<|channel|>final<|message|>")))
