"""`hf:NAME`, with the real SmolLM2 from the model hub."""

import json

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


def first_questions(rules, *deals):
    env = BlackjackEnv(rules)
    starts = [env.reset(options={"cards": cards}) for cards in deals]
    observations = np.array([seen for seen, _ in starts])
    masks = np.array([info["action_mask"] for _, info in starts], bool)
    return Query.each(env.matchup.text, observations, masks)


def plain_probability(source, prompt):
    """A function giving the probability of a reply's first tokens, with no batch and no cache."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    network = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    chat = [{"role": "user", "content": prompt}]
    start = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)
    with torch.no_grad():
        first = network(torch.tensor([start]), logits_to_keep=1).logits[0, -1].softmax(-1)

    @torch.no_grad()
    def probability(reply):
        tokens = tokenizer.encode(reply)
        if len(tokens) == 1:
            return first[tokens[0]].item()
        steps = network(torch.tensor([start + tokens[:-1]])).logits[0, -len(tokens) :].softmax(-1)
        return steps[range(len(tokens)), tokens].prod().item()

    return probability


@pytest.fixture
def tiny_model(tmp_path):
    """Saves a model with SmolLM2's tokenizer and a few random weights."""

    def save(seed, kind="Llama"):
        torch.manual_seed(seed)
        sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
        config = getattr(transformers, f"{kind}Config")(
            vocab_size=49152, num_attention_heads=2, initializer_range=0.5, **sizes
        )
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(tmp_path / "tiny")
        transformers.AutoTokenizer.from_pretrained(SMOL).save_pretrained(tmp_path / "tiny")
        return str(tmp_path / "tiny")

    return save


def test_batches_on_a_cached_prefix_give_the_models_own_probabilities(monkeypatch):
    asked = first_questions("twist", [10, 9, 6, 5], [10, 7, 3, 5], [1, 1, 6, 5])
    found = open_model(f"hf:{SMOL}").probabilities(asked)
    probability = plain_probability(SMOL, asked[1].prompt)
    openings = ["stick", "St", "stand", "Stand"], ["tw", "Tw", "hit", "Hit"]
    assert found[1] == pytest.approx([sum(map(probability, it)) for it in openings], rel=1e-3)
    monkeypatch.setattr("agents.llm.local.LocalModel.ask", None)
    assert np.array_equal(open_model(f"hf:{SMOL}").probabilities(asked), found)


@pytest.mark.parametrize("kind", ["Llama", "Mamba"])
def test_a_bet_of_1_is_not_credited_with_a_bet_of_12(tiny_model, kind):
    folder, [asked] = tiny_model(0, kind), first_questions("vegas-shoe", [])
    [found] = open_model(f"hf:{folder}").probabilities([asked])
    probability = plain_probability(folder, asked.prompt)
    begins = [sum(probability(f"{b}{n}") for b in ("", "bet ", "Bet ")) for n in (1, 2, 4, 8, 12)]
    assert found == pytest.approx([begins[0] - begins[4], *begins[1:]], rel=1e-4, abs=0)


def test_a_folder_that_is_saved_again_is_asked_again(tiny_model):
    asked = first_questions("twist", [10, 9, 6, 5])
    before, after = (open_model(f"hf:{tiny_model(seed)}").probabilities(asked) for seed in (0, 1))
    assert not np.allclose(before, after, atol=0)


def test_the_leaderboard_reports_the_share_of_probability_on_a_move(tiny_model, capsys):
    name = f"hf:{tiny_model(0)}"
    main([name, "--rules", "console", "--max-twists", "1", "--rounds", "100", "--json"])
    [row] = json.loads(capsys.readouterr().out)
    kept = [sum(reply) for reply in open_model(name).replies.values()]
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
def test_the_grpo_example_trains_and_scores(tiny_model, tmp_path):
    pytest.importorskip("trl")
    from examples.grpo_language_model import main as fine_tune

    regrets = fine_tune(tiny_model(0), "console", steps=2, out=str(tmp_path / "tuned"))
    assert all(0 < regret < 1.1 for regret in regrets)
    assert (tmp_path / "tuned" / "model.safetensors").exists()
