"""One satellite: whether its plan holds, the burn that would clear its reds, and the hand-off."""

from beacon_core.ui import widgets
from beacon_core.ui.manoeuvre import hand_off, head, sizing, stages

widgets.follow_click()
queue, horizon, space = head.choose_satellite()
head.verdict(space)
head.timeline(space)
space, picked, outcome = sizing.size_a_burn(queue, horizon, space)
sizing.before_and_after(outcome, is_proposal=outcome is not space)
stages.stages(queue, horizon, space)
hand_off.hand_off(queue, horizon, space, picked)
