"""Rules files as people type them."""

import pytest

from blackjack_env import InputError
from blackjack_env.rules import as_rules


def rules_with(line, folder):
    (folder / "house.toml").write_text(f'preset = "vegas-shoe"\n{line}\n')
    return as_rules(folder / "house.toml")


def test_a_share_may_be_a_percentage(tmp_path):
    assert rules_with('penetration = "62.5%"', tmp_path).penetration == 0.625
    assert rules_with('dealer_gambles = "25 %"', tmp_path).dealer_gambles == 0.25
    with pytest.raises(InputError, match=r"write 0\.75"):
        rules_with("penetration = 75", tmp_path)


@pytest.mark.parametrize(
    "value",
    ["[" * 2000 + "]" * 2000, "[" * 200 + "]" * 200, "9" * 5000, "9" * 4000, "0x" + "f" * 5000],
    ids=["very deep", "deep", "very long", "long", "hexadecimal"],
)
@pytest.mark.parametrize("key", ["decks", "penetration", "natural_pays", "bets", "ties"])
def test_an_absurd_value_gets_one_line_that_names_the_file(key, value, tmp_path):
    with pytest.raises(InputError, match=r"house\.toml") as refusal:
        rules_with(f"{key} = {value}", tmp_path)
    assert len(str(refusal.value)) < 400
