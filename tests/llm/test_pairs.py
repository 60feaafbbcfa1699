"""The paired questions, and their command."""

import json
from hashlib import sha256

import numpy as np

from blackjack_env.solver import solve
from evaluate.pairs import VERSION, main, paired_questions, score_pairs

CHANGES = paired_questions().values()
SIDES = [side for both in CHANGES for side in both]


def test_a_version_never_changes():
    asked = [([it.prompt for it in side.questions], side.best.tolist()) for side in SIDES]
    digest = sha256(json.dumps(asked).encode()).hexdigest()[:16]
    assert (VERSION, digest) == (1, "d6df3885b68465f0")


def test_the_two_questions_differ_in_one_rule_and_in_the_best_move():
    for first, second in CHANGES:
        assert len(first.matchup.rules.differences(second.matchup.rules)) == 1
        assert (first.best != second.best).all()
        for one, other in zip(first.questions, second.questions, strict=True):
            (rules, *rest), (other_rules, *other_rest) = (
                it.prompt.split("\n") for it in (one, other)
            )
            assert rules != other_rules and rest == other_rest


def test_each_answer_is_best_by_a_clear_margin():
    for side in SIDES:
        values = solve(side.matchup).action_values(side.observations)
        assert np.array_equal(values.argmax(axis=1), side.best)
        assert np.diff(np.sort(values)[:, -2:]).min() >= 0.02


def test_a_chart_gets_no_pair_right(capsys):
    main(["basic"])
    assert "0 of 92 pairs right" in capsys.readouterr().out
    assert score_pairs("stick-on-17")[-1].same_move == 92


def test_a_model_that_knows_every_answer_but_those_on_peeking(server, capsys):
    names = ["stand", "hit", "double", "split", "surrender"]
    answers = {
        question.prompt: "It depends." if str(side.matchup) == "vegas (peek=False)" else names[best]
        for side in SIDES
        for question, best in zip(side.questions, side.best, strict=True)
    }
    server.reply = lambda prompt: {"content": answers.get(prompt, "Hmm.")}
    main(["openai:test", "--json"])
    output = capsys.readouterr()
    total = json.loads(output.out)[-1]
    assert (total["both_right"], total["one_right"], total["unreadable"]) == (89, 3, 3)
    assert total["move_share"] == 181 / 184 and total["why_not_exact"] is None
    assert f"{len(answers)} questions to ask" in output.err


def test_a_score_from_sampled_or_mostly_unreadable_replies_says_so(server, capsys):
    server.reply = lambda text: {"content": "hit" if "hard 13" in text else "Hmm."}
    main(["openai:test,temperature=1"])
    output = " ".join(capsys.readouterr().out.split())
    assert "not exact, as it samples at temperature 1; it names a move only" in output
