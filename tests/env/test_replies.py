"""Reading a move out of a reply, as language models write them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blackjack_env import Rules
from blackjack_env.layout import ACE_VALUE, BET, DOUBLE, INSURE, PLAY, STICK, SURRENDER, TWIST
from blackjack_env.text.replies import read_move
from blackjack_env.text.words import MOVES, action_names


def tool_call(name, arguments):
    call = {"type": "function", "function": {"name": name, "arguments": arguments}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


HITS = [
    "I recommend hitting.",
    "With 16 against a 10, basic strategy says to hit.",
    "Given the dealer's strong upcard, hitting is the best play here.",
    "I'll take another card.",
    "You should hit against the dealer's Ten. Your hand is weak.",
    "Let\u2019s hit!",
    '"Hit"',
    "'hit'",
    "__Hit__ 🃏",
    "Answer: hit\nReason: 12 is weak.\nAlternative: stand",
    "Answer: hit\n\nAlternative:\nstand",
    "**Answer: hit**\nIf hitting is not allowed: stand",
    "Answer: hit\nIf the dealer showed a 6, I would stand.",
    "Answer: Hit. Standing wins only 23% of the time.",
    "Answer: hit (not stand)",
    "Answer: Hit, because if you stand you mostly lose.",
    "Answer: Hit - standing loses too often",
    "- **Action:** Hit\n- **Why not stand:** it loses",
    "Bet: 10\nAction: hit\nWorst move: stand",
    "Standing wins 23%, and hitting 25%.\n\n## Final Answer\n\n**HIT**",
    "Both standing and hitting lose. So, weighing it all:\n\n**Answer:**\nHit",
    "Standing is close. The correct answer is hit.",
    "Thought: I could stand.\nAction: hit",
    "Hit or stand?\nHit",
    "Answer: hit\nEV(hit) = -0.42\nEV(stand) = -0.57",
    "Answer: hit\n\nNote: many players stand here, which is a mistake.",
    "Options:\n- stand\n- hit\nAction: hit",
    "Answer: hit\nHitting is better than standing.\nSecond best: stand",
    "Standing on 12 loses too often, which leaves us with \\boxed{hit}.",
    "To stand loses 77% of the time.\n\nHit",
    "The dealer stands on 17. With 11 you cannot bust.\n\n**Hit**",
    "If I stand, the dealer will beat me. I won't stand.\nHit.",
    "I can't bust, so <answer>hit</answer>",
    "<answer>hit</answer>\n<reasoning>I would stand on 17.</reasoning>",
    "<final_answer>hit</final_answer>",
    "[THINK]Answer: stand[/THINK]hit",
    "<|channel|>analysis<|message|>Answer: stand<|end|><|channel|>final<|message|>Hit<|return|>",
    "analysisWe could stand. Answer: stand.assistantfinalHit",
    r"**Final Answer**: The final answer is $\boxed{\textbf{hit}}$",
    '{"action": "hit", "alternatives": [{"action": "stand", "ev": -0.6}]}',
    '{"decision": {"action": "hit"}, "worst_move": "stand", "can_bust": false}',
    '{"finalAnswer": "hit"}',
    {"content": ["I have 12.", "Answer: hit"]},
    {"content": [{"type": "reasoning", "text": "Answer: stand"}, {"type": "text", "text": "hit"}]},
    {"content": "hit", "reasoning_content": "Answer: stand"},
    " Hit. ",
    "`TWIST`",
    "Hit me!",
    "hit<|im_end|>",
    "Stick? No.\r\nMove: twist\n",
    "To stand loses 77% of the time.\n\n**Final answer:** Hit",
    "Answer: stand\nWait, the dealer shows a ten.\nFinal answer: hit",
    "Action: hit\nReason: to stand on 16 loses more often.",
    "Hit (twist)",
    "Since the dealer shows a ten, I will hit.",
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
    "The wrong move would be: hit",
    "Never do this: hit",
    "Never do this:\n\nhit",
    "Avoid the following move.\nhit",
    "## Worst move\nHit",
    "What would a beginner do?\nHit",
    "What the casino hopes for:\nhit",
    "I will hit. No wait, that would bust.",
    "Hit. Just kidding.",
    "Hit. That would bust me.",
    "Hit (EV -0.54) is worse than standing (EV -0.15).",
    "Hit (EV -0.54) is for suckers.",
    "Hit: -0.54",
    "To twist is to take a card.",
    "Hit is an option.",
    "The book says hit. I disagree.",
    "In standard blackjack, you would hit. This game is different.",
    "Hit, and you bust.",
    "Answer: hit\nEdit: stand",
    "Answer: hit\nBut that busts too often.",
    "Answer: hit\nLet me recheck: 19 is too high.",
    "### Worst option\nAction: hit",
    "What if the dealer had a 7?\nAnswer: hit",
    "Stand.\nThe dealer plays next.\nAction: hit",
    '{"thought": "I could say this. Action: hit. Or not", "best": "stand"}',
    '{"action": "hit", "correction": "stand"}',
    "Hitting loses more than standing.\nhit",
    "EV(hit) = -0.54",
    "The greedy choice (hit) ruins the hand.",
    "Losing move - hit",
    "Hitting is worse than standing.\nhit",
    "Hitting is for suckers.",
    "Hitting busts 62% of the time.",
    "Only a fool would hit.",
    "I advise against hitting.",
    "I recommend against hitting.",
    "Basic strategy is against a hit here.",
    "It is safe to say goodbye to hitting.",
    "Anything but hit",
    "Nicht hit",
    "~~hit~~",
    "❌ Hit",
    "The dealer must hit.",
    "The dealer's best move is to hit.",
    "The dealer, showing a six, must hit.",
    "Dealer's move: hit",
    "Dealer:\nAction: hit",
    "You hit 21!",
    "I have already hit.",
    "I'll stick to basic strategy.",
    "Let me double check.",
    "You stand to lose.",
    "Most people would hit. I'll hold.",
    "Normally I would stand.",
    "Stand on 17 or more.",
    "With a 12 I would hit, but this is 19.",
    "I would like to split. Sadly that is impossible.",
    "Standing is clearly the winning play.\nhit",
    "Standing is better than hitting.\nhit",
    "Do not hit.\nhit",
    "I will stand.\n\nAlternative\nhit",
    "Answer: hit if the dealer shows 7 or more",
    "Answer: hit (or stand)",
    "Answer: hit?",
    "Answer: not hit",
    "Move: hit (rejected)",
    "Answer: hit. No wait, that would bust.",
    "Answer: hit\nThat is wrong.",
    "Answer: hit\nHowever, standing is better.",
    "Answer: hit\nBut the numbers favour standing, so I will go with that.",
    "Answer: hit\nCorrected answer: stand",
    "Answer: hit\nReal answer: stand",
    "Answer: hit\nFinal answer: pass",
    "Wrong answer: hit",
    "Option 1\nAction: hit\nOption 2\nAction: stand",
    "If the dealer showed a ten:\nAnswer: hit",
    "rejected:\n  action: hit",
    "A wrong reply would be <answer>hit</answer>.",
    "<answer>hit</answer> would be a mistake.",
    "I stand. Beginners write <answer>hit</answer>.",
    "<alternative>\n<action>hit</action>\n</alternative>",
    r"If I had 12, it would be \boxed{hit}.",
    '{"best": "stand", "worst_move": "hit"}',
    '{"best": "stand", "rejected": {"action": "hit"}}',
    '{"best": "stand", "other": {\n"action": "hit"',
    '{"action": "hit", "recommended": false}',
    '{"hit": false}',
    '{"hit": 2}',
    '{"name": "hit", "ev": -0.5}',
    tool_call("get_expected_value", {"action": "hit"}),
    'simulate(move="hit")',
    "<|channel|>analysis<|message|>Answer: hit",
    {"content": 1},
    "I would hit because to stand is hopeless.",
    "I could stand, but 12 is weak. So I'll hit.",
    "Hit - you cannot bust.",
    "Hit. If you stand, you will mostly lose.",
    "**Hit.** Standing on 16 against a ten loses more often.",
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
        (BET, "Bet: $8\nThe true count is 4, which is not small.", 3),
        (BET, "8 units", 3),
        (BET, "1. Look at the count.\n2. It is high.\nAnswer: 8", 3),
        (BET, tool_call("place_bet", {"amount": 4}), 2),
        *(
            (BET, reply, None)
            for reply in (
                "The true count is 4.",
                "True count\n4",
                "Answer: the count is 4",
                "Bet 1. Make it 8.",
                "I bet 2 times 4.",
                "bet 1,000",
                "Bet 1 to 8",
                "Bet 2 and 6",
                "Answer: 1-2",
            )
        ),
        (ACE_VALUE, "I will count the ace as 11.", 1),
        (ACE_VALUE, "I have one ace.", None),
        (ACE_VALUE, "An ace counts 1, or 11.", None),
        (ACE_VALUE, "Counting it as 11 would bust.", None),
        (ACE_VALUE, '{"bet": 1}', None),
        (INSURE, "I'll take the insurance.", 1),
        (INSURE, "Insurance: no", 0),
        (INSURE, "No insurance.", 0),
        (INSURE, "Answer: No, I decline.", 0),
        (INSURE, "Yes, the dealer shows an ace.", None),
        (INSURE, "Is insurance a bad bet?\nYes", None),
        (INSURE, "Should I decline?\nYes", None),
        (INSURE, "Answer: no idea", None),
        (INSURE, "Never take insurance.", None),
        (PLAY, "Stay", STICK),
        (PLAY, "Stand. The dealer is likely to bust.", STICK),
        (PLAY, "Time to double down!", DOUBLE),
        (PLAY, '{"action": "double_down"}', DOUBLE),
        (PLAY, "**Answer: surrender**\n\nIf surrender is not allowed: hit", SURRENDER),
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


@pytest.mark.parametrize(
    "loop", ["so ", "<answer>", "hit, ", '"move": ', "\\boxed{", "*", " ", "{", "move: ", "a"]
)
def test_a_model_that_loops_gives_an_unreadable_reply(loop):
    assert read_move(loop * 20_000 + "stand or hit", MOVES) is None


MARKED = [
    "Answer: {}",
    "**Final answer:** {}",
    "Action: {}",
    "## Decision\n{}",
    "<answer>{}</answer>",
    "\\boxed{{{}}}",
    '```json\n{{"action": "{}"}}\n```',
    '<tool_call>{{"name": "play", "arguments": {{"move": "{}"}}}}</tool_call>',
]
UNMARKED = ["{}", "**{}**", "I will {}.", "The best move is to {}.", "Here I would rather {}."]
DISTRACTORS = [
    "Alternative: {}",
    "Second best: {}",
    "Worst move: {}",
    "Wrong answer: {}",
    "The wrong move would be: {}",
    "Never do this:\n{}",
    "**Alternative**\nMove: {}",
    "### What to avoid\n{}",
    "Other options:\n- {}",
    "If that is not allowed: {}",
    "If the dealer showed a six, I would {}.",
    "Against a six, the answer is {}.",
    "With 12 the best move would be:\n\n**{}**",
    "Do not {}.",
    "Should I {}?",
    "I could {}.",
    "A beginner would {}.",
    "The dealer will {}.",
    "Dealer's move: {}",
    "To {} loses more.",
    "EV({}) = -0.54",
    "| {} | -0.54 |",
    "<think>Answer: {}</think>",
    "For example, write <answer>{}</answer>.",
    "It would be wrong to say \\boxed{{{}}}.",
    "A careless player says \\boxed{{{}}}.",
    '{{"worst_move": "{}"}}',
    '{{"rejected": {{"action": "{}"}}}}',
]


@settings(max_examples=500, derandomize=True, deadline=None)
@given(
    st.sampled_from(MARKED + UNMARKED),
    st.permutations(["hit", "stand", "double", "split", "surrender"]),
    st.lists(st.sampled_from(DISTRACTORS), max_size=2),
    st.lists(st.sampled_from(DISTRACTORS), max_size=2),
    st.sampled_from(["\n", "\n\n", "\r\n"]),
)
def test_distractors_never_turn_an_answer_into_another_move(form, moves, before, after, gap):
    answer, *others = moves
    lines = [it.format(other) for it, other in zip(before + after, others, strict=False)]
    lines.insert(len(before), form.format(answer))
    assert read_move(gap.join(lines), MOVES) in (MOVES[answer], None)


@pytest.mark.parametrize("form", MARKED)
def test_a_marked_answer_is_read_between_reasons_and_alternatives(form):
    reply = f"Hit or stand? To hit risks a bust.\n{form.format('stand')}\nAlternative: hit"
    assert read_move(reply, MOVES) == STICK
