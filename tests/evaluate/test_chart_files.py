from pathlib import Path

import numpy as np
import pytest

from agents.loading import load_policy
from blackjack_env import InputError, Rules, simulate, strategy_chart
from blackjack_env.charts.chart_file.labels import ChartHand, read_label
from blackjack_env.solver import solve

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
    Path("chart.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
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


def relabelled(rows=ROWS, **styles):
    """`soft="A:{card}"` rewrites the labels of that section."""
    for label, *cells in rows:
        kind, _, number = label.partition(" ")
        value = 11 if number == "A" else int(number or 0)
        card, total = (
            (number, min(2 * value, 12 + 8 * (value < 11)))
            if kind == "pair"
            else (value - 11, value)
        )
        yield [styles.get(kind, label).format(card=card, total=total), *cells]


def markdown(rows):
    header, *body = rows
    return joined([["", *row, ""] for row in [header, [":-:"] * len(header), *body]], " | ")


def readme():
    hard, soft, pairs = (
        markdown(
            [
                ROWS[0],
                *relabelled(
                    rows,
                    hard="**{total}**",
                    soft="**{total} (A,{card})**",
                    pair="**{card}, {card}**",
                ),
            ]
        )
        for rows in (ROWS[1:18], ROWS[18:27], ROWS[27:])
    )
    prose = "Hit, or stand, or split; see 2, 3 and 4 below.\n" * 50
    edges = markdown([["Decks", "Edge"], ["1", "0.1%"], ["6", "0.4%"]])
    headed = ["## Hard totals", hard, "Table 2: Soft totals (ace as 11)", soft, "**Pairs**", pairs]
    return "\n\n".join(["# Mine", prose, *headed, edges])


def data_frame(names, hand="{},{}".format, end=""):
    """One cell on each line."""
    lines = [
        f"{hand(*label.split())},{upcard},{code}{end}"
        for label, *codes in ROWS[1:]
        for upcard, code in zip(ROWS[0][1:], codes, strict=True)
    ]
    return "\n".join([names, *lines])


def numbered(text):
    return "\n".join(f"{n - 1 if n else ''},{line}" for n, line in enumerate(text.splitlines()))


TIDY = data_frame("type,player,dealer,action")
BARE = joined(relabelled(hard="{total}", soft="A{card}", pair="{card}{card}"))
SPELLED = "# hand,Two,Three,Four,Five,Six,Seven,Eight,Nine,Ten,Ace"
DASHED = SPREADSHEET.replace("5-8", "5\u20138").replace("My chart", "Ma stratégie")
SAME_AS_BASIC = {
    "a readme": readme(),
    "upcards in words": f"{SPELLED}\n"
    + joined(relabelled(ROWS[1:], hard="{total}", soft="A:{card}", pair="{card}:{card}")),
    "a data frame": TIDY,
    "a data frame with its index": numbered(TIDY),
    "a data frame in markdown": markdown([line.split(",") for line in TIDY.splitlines()]),
    "a data frame with more columns": data_frame(
        "Hand,DealerCard,BestMove,EV_Hit", "{} {}".format, ",-0.5"
    ),
    "a data frame of truth values": data_frame(
        "is_pair,usable_ace,player_sum,dealer_showing,action",
        lambda kind, n: f"{kind == 'pair'},{int(kind == 'soft')},{n}",
    ),
    "a data frame with gaps": data_frame(
        "group,total,pair_rank,dealer_up,action",
        lambda kind, n: f"pair,NA,{n}" if kind == "pair" else f"{kind},{n}.0,",
    ),
    "the index of pandas": numbered(BARE),
    "the index of pandas, saved twice": numbered(BARE).replace(",hand", "Unnamed: 0,hand"),
    "windows-1252": DASHED.encode("cp1252"),
    "utf-16": DASHED.replace(";", "\t").encode("utf-16"),
    "utf-8": SPREADSHEET.replace("5-8", "≤8").replace("17+", "≥ 17"),
    **{
        f"the title {title}": f"{title}\n{BARE}"
        for title in (
            "Late surrender",
            "No surrender",
            "Double after split",
            "Soft 17",
            "# Pairs and all",
        )
    },
    "decorated codes": markdown(ROWS)
    .replace(" Rh ", " **Rh** ")
    .replace(" H ", " 🟩 `H` ")
    .replace(" P ", " <b>P</b> "),
    "an empty column": joined([row[0], "", *row[1:]] for row in ROWS),
    "bare totals after named pairs": joined(
        relabelled([ROWS[0], *ROWS[:0:-1]], hard="{total}", soft="A{card}")
    ),
    "a box": joined([["", *row, ""] for row in ROWS], " │ "),
    "a column of notes": joined([*row, "see note 2"] for row in ROWS),
    "a pair in prose": markdown(ROWS).replace(
        "pair 5" + " | Dh" * 8 + " | H | H", "5,5 | as hard 10"
    ),
    "a narrow table for surrender": PLAIN.replace("Rh", "H") + "Surrender,9,10,A\n15,,R,\n16,R,R,R",
    "upcards run together": PLAIN.replace(",10,A\n", ",10/J/Q/K,vs. A\n"),
    "tabs": joined(ROWS, "\t"),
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
    ("labels", "section", "values"),
    [
        ("12 | h12 | Hard-12 | 12 (hard) | **12** | 12.0 | hard_12 | Total 12", "hard", [12]),
        ("5-8 | 8-5 | 5 to 8 | 5~8 | hard 5 - hard 8", "hard", [5, 6, 7, 8]),
        ("13,14 | 13/14 | 13 or 14 | 14 & 13", "hard", [13, 14]),
        ("3 or less | <=3 | <4 | under 4 | 3- | up to 3 | 3 and under", "hard", [1, 2, 3]),
        ("20+ | 20+ hard | >19 | 20 or more | **20+**", "hard", [20, 21]),
        ("A,7 | 7,A | A7 | A-7 | A+7 | A/7 | (A, 7) | Ace-Seven | A♠ 7♥ | 18s | S18", "soft", [18]),
        ("18 (A,7) | A,7 (soft 18) | Soft 18 - A7 | A,7 = 18", "soft", [18]),
        ("A, 8-10 | A8+ | A,8-A,10 | A8-AT | A,8,9,10 | soft 19+ | s19-s21", "soft", [19, 20, 21]),
        ("A,2 / A,3 | A2-3 | A,2 or 3 | A,2 / A,3 (soft 13-14)", "soft", [13, 14]),
        ("soft 12 (A,A)", "soft", [12]),
        ("8,8 | 88 | 8-8 | 8s | 8's | P8,8 | Pair of 8s | Eights | 16 (8,8)", "pair", [8]),
        ("10,10 | 1010 | TT | T,T | 10,J | pT | tens | pair 10/J/Q/K", "pair", [10]),
        ("A,A | AA | pA | Aces | 11,11 | 1111 | 1,1 | A,A (12)", "pair", [1]),
        ("A, A or 8, 8 | 8,8 / A,A | Aces and 8s | pair 8/A | AA,88", "pair", [1, 8]),
        ("2,2-4,4 | 22-44 | 2s to 4s | pairs 2-4", "pair", [2, 3, 4]),
        ("2,2 / 3,3 / 7,7 | 2s, 3s, 7s", "pair", [2, 3, 7]),
        ("10,6 | 8,7 | 7/17 | A | 23 | soft 7 | 16 (not 8,8) | -8 | 17 (A,7) | 8,8+", "", []),
    ],
)
def test_a_label_is_its_words_and_numbers(labels, section, values):
    for label in labels.lower().split(" | "):
        assert set(read_label(label)) == {ChartHand(section, value) for value in values}, label


@pytest.mark.parametrize("code", ["Usp", "Rp", "R/P", "SUR/SP", "surrender, otherwise split"])
def test_a_pair_surrenders_or_else_splits(code):
    text = PLAIN.replace("pair 8,P", f'pair 8,"{code}"')
    assert played(read(text), pair=8, dealer_upcard=2, can_surrender=1) == {4}
    assert played(read(text), pair=8, dealer_upcard=2, can_surrender=0) == {3}


def test_a_markdown_file_is_a_policy(scores):
    Path("README.md").write_text(readme())
    rows = scores("README.md", "basic", "--rules", "vegas")
    assert rows["README.md"]["regret"] == rows["basic"]["regret"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (PLAIN.replace("hard 12,H,H,S", "hard 12,H,,S"), "line 9: hard 12 v 3 is empty"),
        (PLAIN.replace("hard 12,H,H,S", "hard 12,H,Q,S"), "hard 12 v 3 has the unknown code 'q'"),
        (PLAIN.replace("hard 12,H", "hard 12,P"), "hard 12 v 2 has the unknown code 'p'"),
        (PLAIN.replace("hard 12,H", "hard 12,1"), "hard 12 v 2 has the unknown code '1'"),
        (PLAIN.replace("Rh,Rh,Rh", "Rh,Rh"), "hard 16 v A is empty"),
        (PLAIN.replace("Rh,Rh,Rh", "Rh,Rh,Rh,H"), "hard 16 has 11 cells"),
        (TYPED.replace("h12   h", "h12    "), "h12 has 9 cells"),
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
        (b"PK\x03\x04\x14\x00\x81\x8d\xff", "Save it as CSV"),
        (
            PLAIN.replace(",S", ",ST").replace(",P", ",S"),
            "line 28: pair 2 v 2: S could mean stand, s",
        ),
        (PLAIN.replace(",S", ",ST").replace("Rh", "S"), "hard 15 v 10: S could mean"),
        (PLAIN.replace(",P", ",S"), "pair A v 2: S could mean stand or split"),
        (PLAIN.replace("Dh", "D").replace("Rh", "D").replace(",H", ",D"), "double or draw"),
        (PLAIN.replace("Ds", "D").replace(",S", ",R"), "R could mean surrender or stand"),
        (PLAIN.replace("pair 2,P", "pair 2,DS"), "or split if a double may follow"),
        (PLAIN.replace("pair 8,P", "pair 8,Rs"), "surrender/stand or surrender/split"),
        (PLAIN.replace("hard 12,H", "hard 12,H*"), "unknown code 'h*'"),
        (PLAIN.replace(",S", ",0").replace(",H", ",1"), "hard 5 v 2 has the unknown code '1'"),
        (SPREADSHEET.replace("5-8", "?8"), "'?8' is not a hand"),
        (SPREADSHEET.replace("A,7", "17 (A,7)"), "'17 (a,7)' is not a hand"),
        (SPREADSHEET.replace("\n16;", "\n10,6;"), "'10,6' is not a hand"),
        (PLAIN + "Surrender\n88,,,,,,,,,,Y", "'88' is not a hand in the surrender section"),
        (PLAIN.replace("hard 21" + ",S" * 10, "hard 21" + "," * 10), "hard 21 v 2 is empty"),
        (joined([[*map(str, range(11))], *ROWS[1:]]), "0 is not an upcard"),
        (
            joined(
                [*ROWS[:9], *(["hand", "9", "10"], ["hard 13", "H", "H"]), *ROWS[:1], *ROWS[10:]]
            ),
            "hard 13 has no column",
        ),
        (TIDY.replace("hard,12,3,H\n", ""), "hard 12 has no column for the upcard 3"),
        (TIDY + "\nhard,12,3,S", "hard 12 v 3 is given twice"),
        (TIDY.replace("hard,12,3,H", "hard,12,H"), "line 73: It needs 4 cells"),
        (TIDY.replace("pair,6,", "pair,12,"), "'pair 12' is not a hand"),
        (PLAIN + "Surrender\n16 (not 88),,,,,,,,R,R,R", "'16 (not 88)' is not a hand"),
        (PLAIN + "Surrender\n15,,,,,,,,,X", "surrender 15 v 10 has the unknown code 'x'"),
        ("\n" * 10_001, "too big for a chart"),
        ("", "No line names the dealer's upcards"),
        (" " * 1_000_001, "too big for a chart"),
    ],
    ids=lambda value: ascii(value[-30:].strip()),
)
def test_a_chart_that_cannot_be_read_is_refused_with_the_cause(text, words):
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

    for policy in ("optimal", erratic, *["always-stick"] * (rules == "vegas")):
        written = strategy_chart(policy, rules, "x.csv", seat=seat)
        read_back = solve(written.matchup).assess(load_policy("x.csv", rules, seat=seat))
        assert np.array_equal(read_back.chances, written.assessment.chances)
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
