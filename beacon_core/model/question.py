"""The two things that a model can forecast. Each has its own labels and inputs, and all else is shared."""

from enum import StrEnum

from beacon_core.words import limit_words

# Space-Track publishes a summary only while its Pc is 1e-04 or more.
PUBLISHED_FROM_RISK = -4.0


class Question(StrEnum):
    """The values are stored in bundles."""

    FINAL_RISK = "final risk"
    STILL_RED = "still red"

    @property
    def positive(self) -> str:
        """What to call an event for which the answer is yes."""
        return "high-risk" if self is Question.FINAL_RISK else "still-red"

    @property
    def data(self) -> str:
        return "full messages" if self is Question.FINAL_RISK else "public summaries"

    @property
    def needs(self) -> str:
        """What an event must have to be learnt from or tested on."""
        if self is Question.FINAL_RISK:
            return "a message in its last day and one before that, or a row in an outcomes file"
        return "a public summary with a Pc a day or more before TCA, in a record that covers its last day"

    def chance_of(self, threshold: float) -> str:
        """The words that follow "the chance of"."""
        if self is Question.FINAL_RISK:
            return f"ending at a Pc of {limit_words(10**threshold)} or more"
        if threshold > PUBLISHED_FROM_RISK:
            return f"being reported at a Pc of {limit_words(10**threshold)} or more in the last day"
        return "still being reported red in the last day"

    def in_brief(self, threshold: float) -> str:
        """The same, for a cell of a table."""
        return f"ending ≥ {limit_words(10**threshold)}" if self is Question.FINAL_RISK else "still red"
