"""Reading a move out of a reply, as language models write them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blackjack_env import Rules
from blackjack_env.layout import ACE_VALUE, BET, INSURE, STICK, TWIST
from blackjack_env.text.replies import read_move
from blackjack_env.text.words import MOVES, action_names


def tool_call(name, arguments):
    call = {"type": "function", "function": {"name": name, "arguments": arguments}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


HITS = [
    " Hit. ",
    "`TWIST`",
    "Hit me!",
    "hit<|im_end|>",
    "Stick? No.\r\nMove: twist\n",
    "To stand loses 77% of the time.\n\n**Final answer:** Hit",
    "Answer: stand\nWait, the dealer shows a ten.\nFinal answer: hit",
    "Action: hit\nReason: to stand on 16 loses more often.",
    "**Hit.** Standing on 16 against a ten loses more often.",
    "Hit. If you stand, you will mostly lose.",
    "Hit - you cannot bust.",
    "Hit (twist)",
    "I could stand, but 12 is weak. So I'll hit.",
    "Since the dealer shows a ten, I will hit.",
    "I would hit because to stand is hopeless.",
    "Therefore, the best move is to **hit**.",
    "The answer is: twist.",
    "```\nhit\n```",
    "<answer>hit</answer>",
    "I might stand.\n<answer>\nHit\n</answer>\nGood luck!",
    "<answer><action>hit</action></answer>",
    "<think>stand? <answer>stand</answer></think>hit",
    "I should stand.\n</think>\n\nhit",
    "Put it in <answer></answer> tags: <answer>twist</answer>",
    r"The total is \boxed{16}, so $\boxed{\text{Hit}}$.",
    r"<answer>\boxed{hit}</answer>",
    '{"action": "hit"}',
    '```json\n{\n  "move": "HIT",\n  "reasoning": "To stand is worse, so do not stand."\n}\n```',
    "{'best_move': 'hit', 'confidence': 0.8}",
    '<tool_call>\n{"name": "take_action", "arguments": {"action": "hit"}}\n</tool_call>',
    "<tool_call><function=play><parameter=move>\nhit\n</parameter></function></tool_call>",
    'play(move="hit")',
    tool_call("play", json.dumps({"move": "hit"})),
    tool_call("play", {"action": "hit", "reason": "better than to stand"}),
    tool_call("hit", {}),
    [{"role": "assistant", "content": [{"type": "text", "text": "Hit."}]}],
    [tool_call("play", {"move": "hit"}), {"role": "tool", "content": "stand"}],
]
UNREADABLE = [
    "",
    "The dealer shows a Ten.",
    "do not hit",
    "I will not hit.",
    "Never, ever, hit.",
    "I could hit.",
    "Should I hit?",
    "hit or stand",
    "hit/stand",
    "stick, twist",
    "Hit. Stand.",
    "I will stand, I will hit.",
    "Hit. On second thoughts a stand looks safer.",
    "Hit. Actually no, stand.",
    "Hit. 16 is weak. Against a six, I would stand.",
    "If the dealer had a six, I would stand.",
    "The options are:\n- hit\n- stand",
    "1. hit\n2. stand",
    "Answer: hit\nAnswer: stand",
    "Answer: hit\nActually, I will stand.",
    "Answer: hit\nNo, stand.",
    "Answer with one of: stick, twist.",
    "<answer>hit</answer><answer>stand</answer>",
    "<answer>hit or stand</answer>",
    "<answer>don't hit</answer>",
    "<answer>fold</answer>",
    "<answer>hit</answer>\nstand",
    r"\boxed{hit} \boxed{stand}",
    '{"action": ["hit", "stand"]}',
    '{"action": "hit, stand"}',
    '{"action": "hit", "move": "stand"}',
    '{"hit": 0.4, "stand": 0.6}',
    "<think>I will hit.",
    "<think>hit</think>",
    [tool_call("hit", {}), tool_call("stand", {})],
    {"role": "assistant", "content": None},
]


@pytest.mark.parametrize("reply", HITS, ids=range(len(HITS)))
def test_a_reply_that_settles_on_a_move(reply):
    assert read_move(reply, MOVES) == TWIST


@pytest.mark.parametrize("reply", UNREADABLE, ids=range(len(UNREADABLE)))
def test_a_reply_that_names_no_move_or_two_is_never_guessed(reply):
    assert read_move(reply, MOVES) is None


@pytest.mark.parametrize(
    ("question", "reply", "action"),
    [
        (BET, "The count is +4, so I will bet 12.", 4),
        (BET, '{"bet": 8}', 3),
        (BET, "<answer>bet 1</answer>", 0),
        *((BET, reply, None) for reply in ("bet 3", "bet -4", "1.2", "bet 1 or 2", '{"bet": 1.5}')),
        (ACE_VALUE, r"\boxed{11}", 1),
        (ACE_VALUE, "Count 1.", 0),
        (ACE_VALUE, "1 or 11", None),
        (INSURE, "No.", 0),
        (INSURE, "There is no edge in it.\nAnswer: decline", 0),
        (INSURE, "do not insure", None),
    ],
)
def test_the_other_questions(question, reply, action):
    assert read_move(reply, action_names(question, Rules.preset("vegas-shoe"))) == action


@given(st.text())
def test_what_a_model_thinks_first_changes_nothing(thoughts):
    assert read_move(f"<think>{thoughts}</think><answer>stand</answer>", MOVES) == STICK


@pytest.mark.parametrize("loop", ["so ", "<answer>", "hit, ", '"move": ', "\\boxed{", "*", " "])
def test_a_model_that_loops_gives_an_unreadable_reply(loop):
    assert read_move(loop * 20_000 + "stand or hit", MOVES) is None
