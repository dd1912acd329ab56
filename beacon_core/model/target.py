"""The two outcomes that a model can forecast. Each has its own labels and features, and all else is shared."""

from enum import StrEnum

from beacon_core.formatting import format_limit

# Space-Track publishes a summary only while its Pc is 1e-04 or more.
PUBLISHED_FROM_RISK = -4.0


class PredictionTarget(StrEnum):
    """What a model forecasts. Bundles and queue tables store the value under the name `question`.

    FINAL_RISK is whether an event with full messages ends at or above a threshold. STILL_RED is whether an event with
    public summaries is still reported in its last day.
    """

    FINAL_RISK = "final risk"
    STILL_RED = "still red"

    @property
    def positive(self) -> str:
        """The adjective for an event whose label is positive."""
        return "high-risk" if self is PredictionTarget.FINAL_RISK else "still-red"

    @property
    def data(self) -> str:
        """The name of the kind of message that such a model reads."""
        return "full messages" if self is PredictionTarget.FINAL_RISK else "public summaries"

    @property
    def needs(self) -> str:
        """A phrase for what an event must have to be used in training or testing."""
        if self is PredictionTarget.FINAL_RISK:
            return "a message in its last day and one before that, or a row in an outcomes file"
        return "a public summary with a Pc a day or more before TCA, in a record that covers its last day"

    def chance_of(self, threshold: float) -> str:
        """Return the phrase that completes "the chance of", for a threshold in log10 Pc."""
        if self is PredictionTarget.FINAL_RISK:
            return f"ending at a Pc of {format_limit(10**threshold)} or more"
        if threshold > PUBLISHED_FROM_RISK:
            return f"being reported at a Pc of {format_limit(10**threshold)} or more in the last day"
        return "still being reported red in the last day"

    def describe_briefly(self, threshold: float) -> str:
        """Return a short form of `chance_of`, for a cell of a table."""
        return f"ending ≥ {format_limit(10**threshold)}" if self is PredictionTarget.FINAL_RISK else "still red"
