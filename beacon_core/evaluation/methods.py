"""The rankings and forecasts that are compared, by the names under which they are stored."""

from beacon_core.model.question import Question

METHOD_WORDS = {
    "served": "Queue",
    "ensemble": "Model alone",
    "fair": "Fair rule",
    "risk": "Pc",
    "single": "One LightGBM",
    "ablation": "Model without the Pc",
    "uncertainty": "Uncertainty",
    "random": "Random",
    "raw": "Model before calibration",
    "fair_isotonic": "Fair rule, calibrated",
    "risk_isotonic": "Pc, calibrated",
    "risk_sigmoid": "Pc, through a sigmoid",
    "base_rate": "Base rate",
    "always_no": "Always no",
}
# A chance has no order but its own, so among forecasts the ensemble is simply the model.
FORECAST_WORDS = METHOD_WORDS | {"ensemble": "Model"}
RANKINGS = ("served", "ensemble", "fair", "risk", "single", "ablation", "uncertainty", "random")
# Each forecast, and its column among the scores.
FORECASTS = {
    "ensemble": "probability",
    **{name: name for name in ("raw", "fair_isotonic", "risk_isotonic", "risk_sigmoid", "base_rate")},
}
RULE_WORDS = {"risk": "the Pc", "fair": "the fair rule"}
FAIR_RULE = "The fair rule puts lapsed events last, and sorts the others by Pc."


def simple_rules(question: Question) -> tuple[str, ...]:
    """The rankings that need no model, the best first. Every gain is measured against that one."""
    return ("fair", "risk") if question is Question.STILL_RED else ("risk",)


def calibrated(rule: str) -> str:
    """The name of a simple rule as a forecast."""
    return f"{rule}_isotonic"
