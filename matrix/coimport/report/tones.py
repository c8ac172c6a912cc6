"""How good a piece of news is. Each format has its own colours for that."""

from enum import StrEnum

from coimport.model.findings import Verdict


class Tone(StrEnum):
    GOOD = "good"
    BAD = "bad"
    UNSURE = "unsure"
    QUIET = "quiet"


VERDICT_TONES = {Verdict.PASS: Tone.GOOD, Verdict.FAIL: Tone.BAD, Verdict.INCOMPLETE: Tone.UNSURE}
