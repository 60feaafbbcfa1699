"""`Report`: what `diagnose` found, as text and for a notebook."""

from base64 import b64encode
from dataclasses import dataclass
from html import escape
from itertools import chain, repeat
from textwrap import TextWrapper, fill
from typing import TYPE_CHECKING

from blackjack_env.diagnosis.findings import BUGS, Finding
from blackjack_env.diagnosis.impossible import Impossible
from blackjack_env.diagnosis.limits import SEVERAL
from blackjack_env.diagnosis.pictures import Pictures
from blackjack_env.output.saving import FilePath, picture_bytes, save_figure
from blackjack_env.text.words import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WIDTH = 96
_SLIGHT_REGRET = 0.001

Section = tuple[str, list[str]]


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    bug_findings: list[Finding]
    note_findings: list[Finding]
    caveats: list[str]
    """What could not be checked, and why."""
    impossible: list[Impossible]
    replayed: bool
    """Whether there was enough to check the updates."""
    episodes: int
    """Those on which the diagnosis rests."""
    regret: float | None
    """Of Q's best legal action, where the rules have a model."""
    data_regret: float | None
    """What value iteration on the same episodes would give."""
    is_whole: bool
    """Whether those are all the episodes that were watched."""
    costliest_mistake: str
    pictures: Pictures

    @property
    def bugs(self) -> tuple[str, ...]:
        return tuple(finding.name for finding in self.bug_findings)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(finding.name for finding in self.note_findings)

    def figure(self) -> "Figure":
        return self.pictures.figure()

    def save(self, path: FilePath) -> None:
        save_figure(self.figure(), path)

    def __repr__(self) -> str:
        item = TextWrapper(_WIDTH, initial_indent="- ", subsequent_indent="  ").fill
        sections = ([fill(title, _WIDTH), *map(item, lines)] for title, lines in self._sections())
        return "\n\n".join(map("\n".join, sections))

    def _repr_html_(self) -> str:
        parts = []
        for title, lines in self._sections():
            items = "".join(f"<li>{_with_code(line)}</li>" for line in lines)
            parts.append(f"<p><b>{escape(title)}</b></p><ul>{items}</ul>")
        picture = b64encode(picture_bytes(self.figure())).decode()
        parts.append(f'<img alt="Q beside the true values" src="data:image/png;base64,{picture}">')
        return "".join(parts)

    @property
    def _is_regret_high(self) -> bool:
        if self.regret is None or self.data_regret is None:
            return False
        return self.regret > SEVERAL * self.data_regret + _SLIGHT_REGRET

    def _sections(self) -> list[Section]:
        sections = [
            (f"{rank}, {bug.name}: {BUGS[bug.name].summary}.", self._case(bug))
            for rank, bug in zip(
                chain(["Likeliest cause"], repeat("Also")), self.bug_findings, strict=False
            )
        ]
        if not sections:
            sections.append((self._verdict(), []))
        broken = [
            f"{len(it.places):,}, as {it.reason}. Number {it.places[0]:,} is {it.example}."
            for it in self.impossible
        ]
        others = {
            "Stored transitions that cannot have happened": broken,
            "Regret": self._regret(),
            "Notes": [f"{note.name}: {note.evidence}" for note in self.note_findings],
            "Limits of this diagnosis": self.caveats,
        }
        return sections + [(title, lines) for title, lines in others.items() if lines]

    def _verdict(self) -> str:
        """Where no bug has a name."""
        if self.impossible:
            return "Some stored transitions are wrong, and no known cause fits."
        if "out_of_range" in self.notes:
            return "Some values are too large, and no known cause fits."
        if "unexplained" in self.notes:
            return "Some values are biased, and no known cause fits."
        if self._is_regret_high and not self.notes:
            return "The regret is high for this much data, and no known cause fits."
        if not self.replayed:
            return "No bug found, by the few checks that could be made."
        return "No bug found."

    def _case(self, bug: Finding) -> list[str]:
        cost, without = [], bug.regret_without
        if without is not None and self.regret is not None:
            cost = ["It hardly shows in the regret, but the values are wrong."]
            if without < 0.8 * self.regret:
                cost = [f"Without it the regret of {self.regret:.4f} would be about {without:.4f}."]
        return [bug.evidence, *cost, BUGS[bug.name].look_for]

    def _regret(self) -> list[str]:
        if self.regret is None:
            return []
        lines = [f"Playing Q's best action loses {self.regret:z.4f} a round more than best play."]
        if self.data_regret is not None:
            if "exploration" in self.bugs:
                verdict = "So the rounds themselves lack what the learner needs."
            elif self._is_regret_high:
                verdict = "So a lack of data does not explain the regret."
            elif not self.is_whole:
                verdict = "The whole run would allow less."
            elif self.bugs:
                verdict = "So the regret alone would pass as normal."
            else:
                verdict = "So the regret is normal for this much data."
            rounds = counted(self.episodes, "round")
            rounds = f"same {rounds}" if self.is_whole else f"{rounds} kept"
            allowed = f"Used as well as possible, the {rounds} would give {self.data_regret:z.4f}."
            lines.append(f"{allowed} {verdict}")
        return lines + [self.costliest_mistake] * (self.regret > _SLIGHT_REGRET)


def _with_code(text: str) -> str:
    parts = escape(text).split("`")
    return "".join(f"<code>{part}</code>" if at % 2 else part for at, part in enumerate(parts))
