"""Fine-tunes a language model with TRL's GRPO on the exact reward, and scores it before and after.

The reward is the solver's answer: the model is taught, and must not be ranked among learners.
It needs the `trl` extra.

    python examples/grpo_language_model.py --steps 10
"""

import os
from functools import partial
from pathlib import Path

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # TRL reports each trainer otherwise

import torch
import tyro
from datasets import Dataset
from transformers import AutoTokenizer
from trl import GRPOConfig, GRPOTrainer

import blackjack_env as bj
from agents.loading import load_policy
from blackjack_env.llm import exact_reward, questions

NO_THINKING = {"enable_thinking": False}  # hf: scores a model with this, so it is trained with it


def score(model: str, rules: str) -> float:
    policy = load_policy(f"hf:{model}", rules)
    regret = bj.solve(rules).assess(policy).regret
    print(f"{model}: regret {regret:.4f}, {policy.move_share:.0%} of its probability on a move")
    return regret


def require_one_prompt(model: str) -> None:
    """Refuse a model whose chat template puts more, such as thinking, before the answer."""
    write = partial(
        AutoTokenizer.from_pretrained(model).apply_chat_template, tokenize=False, **NO_THINKING
    )
    chat = [{"role": "user", "content": "Your move?"}, {"role": "assistant", "content": "Stand"}]
    prompt, whole = write(chat[:1], add_generation_prompt=True), write(chat)
    if whole.startswith(prompt) and not whole.removeprefix(prompt).lstrip().startswith("Stand"):
        raise SystemExit(f"{model} cannot answer at once. Choose one whose thinking can be off.")


def main(
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct",
    rules: str = "twist",
    steps: int = 200,
    seed: int = 0,
    out: str = "grpo-model",
) -> tuple[float, float]:
    if Path(out).exists():
        raise SystemExit(f"{out} exists. Name a new folder with --out.")
    require_one_prompt(model)
    before = score(model, rules)
    settings = GRPOConfig(
        out,
        max_steps=steps,
        per_device_train_batch_size=4,
        gradient_accumulation_steps=2,  # a step is one question, in two halves to spare memory
        num_generations=8,
        max_completion_length=2,  # given more room, a small model never stops at one move
        chat_template_kwargs=NO_THINKING,
        scale_rewards="none",  # so that a costly mistake weighs more than a close call
        learning_rate=1e-5,
        bf16=torch.cuda.is_available(),
        activation_checkpointing=False,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        seed=seed,
    )
    rows = Dataset.from_list(questions(rules, 1000, seed))
    trainer = GRPOTrainer(model, reward_funcs=exact_reward, args=settings, train_dataset=rows)
    trainer.train()
    trainer.save_model(out)
    return before, score(out, rules)


if __name__ == "__main__":
    tyro.cli(main)
