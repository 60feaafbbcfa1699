from pathlib import Path

import numpy as np
import pytest

from agents.loading import load_policy
from blackjack_env import InputError, Rules, simulate
from blackjack_env.solver import solve
from evaluate.chart import strategy_chart

SAMPLES = Path(__file__).with_name("charts")
PLAIN = (SAMPLES / "chart-plain.csv").read_text()
SPREADSHEET = (SAMPLES / "chart-spreadsheet.csv").read_text("utf-8-sig")
TYPED = (SAMPLES / "chart-typed.txt").read_text()
WORDS = (SAMPLES / "chart-words.csv").read_text()
ROWS = [line.split(",") for line in PLAIN.splitlines()]


def joined(rows, separator=","):
    return "\n".join(separator.join(row) for row in rows)


def without(*labels):
    return joined(row for row in ROWS if row[0] not in labels)


def actions(name, rules="vegas"):
    best = solve(rules)
    return load_policy(name, rules)(best.observations, best.masks)


def read(text, rules="vegas"):
    Path("chart.csv").write_text(text, "utf-8")
    return actions("chart.csv", rules)


def played(chosen, rules="vegas", **fields):
    """The actions at the observations that have these values."""
    seen = dict(
        zip(load_policy("basic", rules).layout.fields, solve(rules).observations.T, strict=True)
    )
    return set(chosen[np.all([seen[field] == value for field, value in fields.items()], axis=0)])


def with_answers_and_a_surrender_section():
    totals = joined(ROWS[:27]).replace("Rh", "H").replace("Dh", "D")
    pairs = [[row[0][5:], *("Y" if code == "P" else "N" for code in row[1:])] for row in ROWS[27:]]
    surrender = "16,,,,,,,,SUR,SUR,SUR\n15,,,,,,,,,SUR"
    return f"{totals}\nPair splitting\n{joined(pairs)}\nLate surrender\n{surrender}"


SAME_AS_BASIC = {
    "tabs": joined(ROWS, "\t"),
    "markdown": "# Mine\n"
    + joined([["", *row, ""] for row in [ROWS[0], ["---"] * 11, *ROWS[1:]]], " | "),
    "upside down": joined([ROWS[0], *ROWS[:0:-1]]),
    "upcards in rows": joined(zip(*ROWS, strict=True)),
    "unquoted labels": WORDS.replace('"', ""),
    "spaces in labels": joined(ROWS, "  "),
    "twist letters": SPREADSHEET.replace(";H", ";T").replace("Rh", "Ut"),
    "section in its own column": joined(
        [["", *ROWS[0]], *([*row[0].split(), *row[1:]] for row in ROWS[1:])]
    ),
    "spans": SPREADSHEET.replace("5-8", "8 or less")
    .replace("17+", "17\u201321")
    .replace("A,8", "A8+"),
    "outer rows left out": without(
        *(f"hard {n}" for n in (5, 6, 7, 8, 17, 18, 19, 20, 21)), "soft 21"
    ),
    "pairs that never split left out": without("pair 5", "pair 10"),
    "a key and a title": f"Stands on soft 17\n{PLAIN}\nH,Hit,S,Stand,P,Split,D,Double\nD = double",
    "answers": with_answers_and_a_surrender_section(),
}


@pytest.mark.parametrize("file", sorted(SAMPLES.glob("chart-*")), ids=lambda file: file.name)
def test_the_samples_play_as_basic(file):
    assert np.array_equal(actions(file), actions("basic"))


@pytest.mark.parametrize("shape", SAME_AS_BASIC)
def test_other_shapes_play_as_basic(shape):
    assert np.array_equal(read(SAME_AS_BASIC[shape]), actions("basic"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (PLAIN.replace("hard 12,H,H,S", "hard 12,H,,S"), "line 9: hard 12 v 3 is empty"),
        (PLAIN.replace("hard 12,H,H,S", "hard 12,H,Q,S"), "hard 12 v 3 has the unknown code 'q'"),
        (PLAIN.replace("hard 12,H", "hard 12,P"), "hard 12 v 2 has the unknown code 'p'"),
        (PLAIN.replace("hard 12,H", "hard 12,1"), "hard 12 v 2 has the unknown code '1'"),
        (PLAIN.replace("Rh,Rh,Rh", "Rh,Rh"), "hard 16 v A is empty"),
        (PLAIN.replace("Rh,Rh,Rh", "Rh,Rh,Rh,H"), "hard 16 has 11 cells"),
        (TYPED.replace("h12   h", "h12    "), "hard 12 has 9 cells"),
        (without("hard 14"), "no row for hard 14"),
        (without("pair 8"), "no row for pair 8"),
        (joined(ROWS[:18]), "no soft hands"),
        (PLAIN.replace("soft ", "").replace("hard ", ""), "hard 13 v 2 is given twice"),
        (WORDS.replace("surrender/hit\n16", "hit\n16"), "hard 15 v 10 is given twice"),
        (SPREADSHEET.replace("5-8", "08-May"), "line 4: '08-may' is not a hand"),
        (joined(row[:6] + row[7:] for row in ROWS), "no column for the upcard 7"),
        (joined(row + row for row in ROWS), "two columns"),
        (joined([*ROWS[1:], ROWS[0]]), "line 1: These moves come before"),
        (PLAIN + "hard 16 if twists=1,S", "no field twists"),
        (PLAIN.encode("utf-16").decode("latin-1"), "Save it as CSV UTF-8"),
        ("", "No line names the dealer's upcards"),
        (" " * 1_000_001, "too big for a chart"),
    ],
    ids=lambda value: value[-30:].strip(),
)
def test_a_fault_is_named(text, words):
    with pytest.raises(InputError, match=r"^chart\.csv") as refusal:
        read(text)
    assert words in str(refusal.value)


def test_beyond_its_rows_it_twists_below_and_sticks_above():
    chosen = read("hand,any\nhard 14,S\nhard 15,H\nsoft 15,S", "twist")
    total, soft = solve("twist").observations[:, :2].T
    twists = np.where(soft, total < 15, (total < 14) | (total == 15))
    assert np.array_equal(chosen, twists & solve("twist").masks[:, 1])


def test_a_code_falls_back_where_its_move_is_not_allowed():
    chosen = read(PLAIN.replace("Ds", "D").replace("Dh", "D"))
    assert played(chosen, hand_value=18, usable_ace=1, dealer_upcard=4, twist_count=1) == {0}
    assert played(chosen, hand_value=17, usable_ace=1, dealer_upcard=4, twist_count=1) == {1}
    text = PLAIN.replace("pair 2,P", "pair 2,Ph")
    assert played(read(text), pair=2, dealer_upcard=2) == {3}
    assert played(read(text, "european"), "european", pair=2, dealer_upcard=2) == {3}
    assert played(read(text, "single-deck"), "single-deck", pair=2, dealer_upcard=2) == {1}


def test_on_a_shoe_a_chart_plays_and_bets_as_basic():
    rules = Rules.preset("vegas-shoe", bets=(0, 1, 4))
    names = (SAMPLES / "chart-plain.csv", "basic")
    chart, basic = (simulate(rules, load_policy(name, rules), 5000, 0) for name in names)
    assert (chart.mean, chart.mean_bet, chart.illegal_share) == (basic.mean, 1, 0)


def test_a_chart_of_upcards_is_refused_where_none_is_shown():
    with pytest.raises(InputError, match="shows none"):
        read(PLAIN, "console")


@pytest.mark.parametrize(
    ("rules", "seat"),
    [
        *((name, "player") for name in ("twist", "twist-classic", "open-hand", "console", "vegas")),
        (Rules.preset("european", insurance=True, max_hands=1), "player"),
        ("twist", "dealer"),
    ],
    ids=str,
)
def test_any_policy_reads_back_as_it_was_written(rules, seat):
    def erratic(observations, masks):
        liking = np.sin(observations @ np.arange(1, observations.shape[1] + 1))[:, None]
        return np.where(masks, np.sin(99 * liking * np.arange(1, masks.shape[1] + 1)), -9).argmax(1)

    for policy in ("optimal", erratic):
        written = strategy_chart(policy, rules, "x.csv", seat=seat).assessment
        read_back = solve(strategy_chart("x.csv", rules, seat=seat).matchup).assess(
            load_policy("x.csv", rules, seat=seat)
        )
        assert np.array_equal(read_back.chances, written.chances)
        assert read_back.illegal_share == 0


def test_basic_is_written_as_the_printed_chart(command, scores):
    command("chart", "basic", "--rules", "vegas", "--out", "x.csv")
    written = Path("x.csv").read_text().splitlines()
    assert written.pop(1) == "hard 4" + ",H" * 10  # two twos that can be split no further
    assert written == without("hard 21", "soft 21").splitlines()
    rows = scores("x.csv", "basic", "--rules", "vegas")
    assert rows["x.csv"]["mean"] == rows["basic"]["mean"]


def test_what_a_file_cannot_hold_is_refused(refusal):
    assert "mixes its moves" in refusal("chart", "random", "--out", "x.csv")
    shoe = ["--rules", "vegas-shoe", "--max-hands", "1"]
    assert "no count or bet" in refusal("chart", "hi-lo", *shoe, "--out", "x.csv")
    assert not Path("x.csv").exists()
    Path("x.csv").write_text(PLAIN)
    assert "would overwrite" in refusal("chart", "x.csv", "--out", "x.csv")
