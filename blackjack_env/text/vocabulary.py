"""The lists of words, all in lower case, that `replies.py` uses to find the move in a reply.

Adding a neutral word or a form of a move makes more replies readable, so add only those that cannot
change a clause's meaning. Adding a word of doubt only makes fewer replies readable.
"""

import re


def _any_word(words: str, *patterns: str) -> re.Pattern[str]:
    """Compile a regex that matches any of the space-separated `words`, or any of the `patterns`."""
    return re.compile("|".join([rf"\b(?:{'|'.join(words.split())})\b", *patterns]))


# The names of the moves.

_FORMS = {
    "hit": "hit(?:s|ting)?|(?:tak|draw)(?:e|ing)? (?:a|another|one more) card",
    "twist": "twist(?:s|ing)?",
    "stand": "(?:stand|stay)(?:s|ing)?(?: pat| put)?",
    "stick": "stick(?:s|ing)?",
    "double": "doubl(?:e|es|ing)(?:[ -]down)?",
    "split": "split(?:s|ting)?",
    "surrender": "surrender(?:s|ing)?",
    "insure": "insur(?:e|es|ing)|(?:tak|buy|accept)(?:e|ing)? (?:the )?insurance",
    "decline": "declin(?:e|es|ing)(?: the)?(?: insurance)?|no insurance|no thanks",
}
HINTS = {
    "hit": "draw(?:s|ing)?(?<!hands draw)|twisted|(?:another|one more|a new|an extra) card|card me",
    "stand": r"stood|stuck|stayed|hold(?:ing)?(?! \d| hard| soft| a)|stop(?:ping)?|pass"
    "|keep(?:ing)?|end(?:ing)? (?:my|your|the) turn",
    "double": "doubled",
    "surrender": "surrendered|fold(?:ing)?|giv(?:e|ing) up|forfeit",
    "decline": "skip(?:ping)?|pass|refuse",
}
"""Words that may mean a move. They can contradict an answer, but are never taken for one."""
SHORT_NAMES = ("yes", "no", "one", "eleven")


def forms(name: str) -> str:
    """Return a pattern for a move's name in all its forms, such as "hit" and "hitting"."""
    verb, _, number = name.partition(" ")
    if verb == "bet":
        return f"(?:bet|bets|betting|wager)(?: of| is)? {number}"
    if verb == "count":
        return f"count(?:s|ing)?(?: (?:it |(?:the|my|this) (?:new )?ace )?as(?: an?)?)? {number}"
    return _FORMS.get(name, name)


# What marks an answer.

LABEL = r"(?:answer|action|move|decision|choice|play|recommendation|response|conclusion|verdict)"
QUALIFIER = r"(?:final|best|correct|right|optimal|recommended|chosen|selected|suggested|player)"
TOPICS = {"bet": "bet|wager|amount", "insure": "insurance|insure"}
"""Extra labels for an answer, such as "Wager:", allowed if a move's name starts with the key."""
TOOL_ARGUMENTS = frozenset({"arguments", "parameters", "args", "input"})
LOOKUP_TOOL = re.compile(
    r"(?<![a-z])(?:get|evs?\b|eval|calc|comp|simul|check|look|value|expect|prob|estim|analy|is\b)"
)
"""Matches the name of a tool, such as get_value, that asks about a move and does not make it."""


# The neutral words, which can surround a move without changing its meaning: "I will hit now".

NEUTRAL_WORDS = frozenset(
    """
    i i'll i'd i'm me my we we'll we'd our you you'll you'd your player let's it it's this that
    a an the to of on in at for with here now then again and just simply please
    here's is be am are will would should must shall do need going go gonna want like time
    choose chooses choosing pick select decide decided opt prefer recommend recommends recommended
    suggest suggests advise advice say says dictates calls tells think believe according based by
    answer action move decision choice play option recommendation response thing call course
    final best better correct right optimal proper smart smartest safe safer safest wise wisest
    good clear clearly definitely certainly absolutely obviously always sure ok okay alright well
    yes therefore thus hence overall basic standard strategy chart table book rules blackjack
    situation case scenario spot position hand hands total value card cards upcard showing current
    hard soft pair ace aces two twos three threes four fours five fives six sixes seven sevens
    eight eights nine nines ten tens jack queen king 8s s unit units chip chips place make
    way ahead improve maximize maximise expected statistically mathematically
    """.split()  # noqa: SIM905
) | {str(total) for total in range(2, 22)}
_CARD = r"\d+|ace|two|three|four|five|six|seven|eight|nine|ten|jack|queen|king"
NEUTRAL_PHRASES = re.compile(
    rf"\b(?:against|versus|vs|facing) (?:the |an? )?(?:dealer(?:'s)?|{_CARD})"
    r"|\bha(?:ve|s) (?:to|decided|chosen)"
)
IDIOM = re.compile(
    r"\bstick(?:s|ing)? (?:to|with) (?!\d)|\bhits? (?:21|blackjack|an? )|\bit stands"
    r"|\ban option|\bis to take|\d (?:and|to) \d"
)
"""Neutral words that give a move's name another meaning, as in "stick to basic strategy"."""
DEALERS_MOVE = re.compile(r"\bdealer (?:must |will |has to |always )?\w+")


# What casts doubt on a move.

CROSSED_OUT = re.compile("~~|!=|[≠❌✗✘🚫⛔👎]|<(?:s|del)>")
_REJECTED = (
    r"wrong\w* incorrect\w* mistak\w+ error blunder bad\w* worse worst poor\w* terrible awful "
    r"horrible foolish silly stupid dumb crazy unwise suboptimal inferior reckless suicid\w+ "
    r"disast\w+ trap impossible illegal invalid unavailable forbid\w* reject\w* false"
)
DENIAL = _any_word(
    rf"""{_REJECTED} not no never nor neither none nope nah cannot cant dont wont hardly
    avoid\w* refrain restrain\w* resist opposite except alternativ\w+ runner.up second.best fallback
    sadly unfortunately disagree\w*""",
    r"n't\b|\btoo (?:risky|dangerous|costly)|\badvise against|\brule[ds]? (?:\w+ )?out",
    r"\bdealer(?:'s \w+)?:",
    CROSSED_OUT.pattern,
)
CONDITION = _any_word(
    r"if unless otherwise else when whenever whether had suppos\w+ assuming imagine provided "
    r"hypothetical\w* depend\w* until example e\.g"
)
HEDGE = _any_word(
    r"or either maybe perhaps possibly might could usually normally typically sometimes tempt\w+ "
    r"unsure instinct initially previous\w* earlier",
    r"\?|\bat first|\blast (?:time|hand|round)|\b(?:should|shall) (?:i|we)\b|\bwould think",
)
CONTRAST = _any_word(
    r"but however although though yet only instead differ\w* chang\w+ revers\w+",
    r"(?:^|[.\n] ?)(?:to \w+,|bust\b)",
    r"\b(?:that|which) would\b|\b(?:i|you|we)(?:'ll|'d| will| would)? (?:go )?(?:bust|lose)\b",
)
OBJECTION = _any_word("but however oh edit update")
"""A sentence that begins with one of these, after a marked answer, may be withdrawing it."""
HEADING_OF_AN_ASIDE = re.compile(
    rf"what if.*|(?:\w+ ){{0,2}}(?:{'|'.join(_REJECTED.split())}|avoid|other|alternativ\w+)"
    r"(?: \w+){0,2}|(?:option|candidate) \w"
    r"|(?:had|(?:suppose|imagine) .* (?:had|held|showed|were)) .*"
)
NEW_QUESTION = re.compile(r"^(?:q|question|user|human|rules|table):", re.M)
"""A model that does not stop may go on to invent another question, and answer that too."""
REJECTION = re.compile(
    r"(?:\bnot|n't|\bnever|\bcannot|\breject) (?:to |recommend |choose )?it\b"
    rf"|\b(?:it|that|this)(?: {LABEL})?(?:'s| is| was| would be)"
    r"(?: (?:wrong|incorrect|rejected|illegal|unavailable|an? (?:mistake|blunder|error))"
    r"|(?: not|n't) (?:the |an? |on the )?(?:right|correct|best|allowed|legal|available|list))\b"
    rf"|^(?:result|outcome|verdict): (?:bust|{'|'.join(_REJECTED.split())})\b"
    rf"|\bthe other (?:{LABEL}|option|one) (?:wins|is (?:better|best|right))"
)
"""Ways to reject a marked answer afterwards. The name of its move is first replaced by "it"."""
HAND_DETAILS = (
    re.compile(r"(?<![\d.])\b(1[1-9]|20|(?<=on )[4-9]|(?<=with )[4-9])s?\b(?!%|\.\d)"),
    re.compile(r"\b(soft|hard) \d"),
    re.compile(rf"\b(?:against|versus|vs|facing|shows|showing|dealer has) (?:an? )?({_CARD})\b"),
)
"""Match a total, "soft" or "hard", and an upcard. A reply with two totals is about two hands."""
PREFERENCE = _any_word(
    r"answer better best prefer\w* favou?r\w* should choose higher superior right correct optimal",
    r"\bgo(?:ing)? with",
)
DRAWBACK = _any_word(r"bust\w* los[eis]\w* risk\w* weak\w* hopeless costs?")
INTRODUCTION = _any_word(f"{LABEL} option following below next this do")
"""Words by which a sentence may be introducing the line after it."""
RETRACTION = _any_word(
    r"correction corrected oops whoops sorry kidding joking reconsider\w* revis\w+ retract\w* "
    r"disregard re-?check\w* nevermind switch\w* misread hmm+",
    r"\bwait\b(?! (?:for|and|to))|\bhold on\b|\bsecond (?:thought|look)",
    r"\bon reflection|\bi meant?\b",
    r"\b(?:scratch|strike|cancel|forget|ignore|make) (?:that|it\b)|\bnever mind|\btake \w+ back",
    r"\bchang\w+ (?:my|that|it|to)\b|\bmy (?:mistake|bad)|\binstead\b(?! of)|\bor rather",
    r"(?m:(?:^|[.,!(] ?|- |\bbut )(?:actually\b|(?:no|nope|nah)(?:[,.!]|$)))",
    r"\b(?:that|this|i)(?:'s| is| was| would be) (?:an? )?"
    rf"(?:{'|'.join(_REJECTED.split())}|not (?:right|correct|allowed|legal))\b",
)
