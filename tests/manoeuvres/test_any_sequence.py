"""Whatever is planned, screened, flown or dropped, each Pc with the plan holds to an independent propagation."""

import numpy as np
import pytest

from beacon_core.events.geometry import covariance_of, state_of
from beacon_core.schema import RTN
from beacon_core.service import burns as service
from beacon_core.service.decisions import on_screen
from beacon_core.service.event import assess
from beacon_core.service.manoeuvres import open_trade_space
from beacon_core.triage.assessment import Advice
from beacon_core.triage.decisions import Stage
from tests.encounter import orbits
from tests.manoeuvres.world import World, at
from tests.support import load, utc

STEPS, STEP_HOURS, FIRST_TCA_HOURS = 9, 1.5, 16


class Sequence:
    """Takes random steps. `is_exact` turns false at the first message of which BEACON cannot know what it includes."""

    def __init__(self, analyst, world, random):
        self.analyst, self.world, self.random = analyst, world, random
        self.hours, self.is_exact = 0.0, True
        # Small enough to leave the Pcs in a range where they can be compared.
        self.choices = [
            (float(hours), random.choice([-1, 1]) * random.uniform(1e-3, 6e-3)) for hours in (5, 8, 14, 14.3, 14.6, 15)
        ]
        world.add(333, 18, near=(self.choices[0],), along_m=random.normal(0, 200))
        world.add(444, 19.5, near=(self.choices[1], self.choices[2]), radial_m=random.normal(0, 80))
        analyst.change_settings(lead_hours=0, min_dv_m_s=0)
        self.receive(())

    def receive(self, burns, ephemeris="NONE"):
        self.analyst.time = at(self.hours + 0.1)
        self.analyst.receive(*self.world.screening(self.hours, burns, ephemeris))

    def space(self):
        self.queue = self.analyst.open_queue()
        return open_trade_space(self.queue, self.analyst.row(444, self.queue))

    def record(self, space, *changed):
        service.record_burn(self.queue, space, on_screen(self.queue, space.events), changed, changed[-1].events, "")

    def step(self):
        self.hours += STEP_HOURS
        self.analyst.time = at(self.hours)
        space = self.space()
        for burn in space.own_burns_ahead:
            if burn.is_overdue(space.now) and self.random.random() < 0.8:
                self.record(space, burn.at_stage(Stage.FLOWN, space.now))
                space = self.space()
        steps = [self.add, self.replace, self.drop, self.candidate, self.operational, self.catalogue]
        self.random.choice(steps if space.own_burns_ahead else [self.add, self.add, self.catalogue])(space)

    def add(self, space, *dropped):
        hours, dv_m_s = self.random.choice([burn for burn in self.choices if burn[0] > self.hours])
        # A burn that was on record before may be in any ephemeris since.
        self.is_exact &= utc(at(hours)) not in {burn.at for burn in space.burns}
        self.record(space, *dropped, space.burn_for("111", utc(at(hours)), dv_m_s, {space.events["event_id"][0]}))

    def replace(self, space):
        self.add(space, space.own_burns_ahead[0].at_stage(Stage.DROPPED, space.now))

    def drop(self, space):
        self.record(space, space.own_burns_ahead[-1].at_stage(Stage.DROPPED, space.now))

    def candidate(self, space, kind="special"):
        name = f"{self.hours}_{kind}"
        self.receive(self.as_tuples(space.plan), name)
        if self.random.random() < 0.8:
            space = self.space()
            self.record(space, *(space.with_ephemeris(burn, name) for burn in space.plan))
        else:
            self.is_exact = False

    def operational(self, space):
        self.candidate(space, "oper")

    def catalogue(self, space):
        flown = self.as_tuples(burn for burn in space.plan if not burn.is_ahead)
        learnt = [burn for burn in flown if self.hours - burn[0] >= self.random.uniform(2, 8)]
        self.is_exact &= not any(2 <= self.hours - hours < 8 for hours, _ in self.as_tuples(space.plan))
        self.receive(learnt)

    def check(self):
        space = self.space()
        self.is_exact &= not any(burn.is_overdue(space.now) for burn in space.plan)
        truth = np.array([self.world.pc(int(number), self.as_tuples(space.plan)) for number in space.events["c_id"]])
        found, matters = space.events["pc_with_plan"].to_numpy(), truth > 1e-10
        assert (found[matters] >= 0.97 * truth[matters]).all()
        if self.is_exact:
            assert found == pytest.approx(truth, rel=0.03, abs=1e-10)
        if space.verdict and max(*truth, *found) >= 1e-4:
            assert space.verdict.advice in (Advice.CHANGE_PLAN, Advice.CHECK_PLAN)
            assert Advice.KEEP_TO_PLAN not in {
                assess(self.queue, row).situation.advice for _, row in space.events.iterrows()
            }
        if space.plan and truth[(space.events["plan_key"] != "").to_numpy()].max(initial=0) >= 1.03e-4:
            assert self.analyst.alarms()

    @staticmethod
    def as_tuples(burns):
        return [((burn.at - utc(at(0))).total_seconds() / 3600, burn.dv_m_s) for burn in burns]


def run(analyst, world, seed):
    sequence = Sequence(analyst, world, np.random.default_rng(seed))
    for _ in range(STEPS):
        sequence.step()
        sequence.check()


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))])
def test_from_an_invented_orbit(in_memory, seed):
    run(in_memory, World(hours=20).add(222, FIRST_TCA_HOURS), seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_from_nasas_real_messages(in_memory, reference, seed):
    messages = load([reference / "cdm" / "nasa_real"]).messages
    message = messages[(messages["stated_pc"] > 1e-3) & (messages["relative_speed"] > 3000)].iloc[[seed]]
    first, second = (state_of(message, side)[0] for side in "tc")
    world = World(orbits.fly(first, 0, -3600 * FIRST_TCA_HOURS)(-3600 * FIRST_TCA_HOURS), hours=20)
    world.add_state(222, FIRST_TCA_HOURS, second, [covariance_of(message, side, RTN)[0] for side in "tc"])
    run(in_memory, world, 100 + seed)
