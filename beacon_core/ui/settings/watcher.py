"""The Feed and Alerts tabs: what the watcher has pulled from Space-Track, and the alerts that it has sent."""

import os

import pandas as pd
import streamlit as st

from beacon_core.formatting import escape, format_time
from beacon_core.service.context import Context
from beacon_core.triage.alarms import AlarmKind
from beacon_core.ui import access, background, widgets
from beacon_core.watch.delivery import Notifier
from beacon_core.watch.feed import next_full_pull
from beacon_core.watch.spacetrack import NO_ACCOUNT

_PULLS_SHOWN_FOR, _ALERTS_SHOWN = pd.Timedelta(days=7), 200
_SAME_TEST_SECONDS = 2
_AGREEMENT = (
    "Space-Track's user agreement restricts passing on its data and analysis of it. Downloads, handovers and alerts "
    "fall under it."
)


def feed_section(context: Context) -> None:
    now = context.clock.real()
    pulls = context.store.pulls.since(now - _PULLS_SHOWN_FOR)
    if not pulls:
        st.info(f"Nothing has been pulled in the last week. {escape(NO_ACCOUNT)} Then keep this running:")
        st.code("beacon watch --feed cdm_public", language=None)
        st.caption(f"`beacon watch --inbox FOLDER` imports the files that arrive in a folder. {_AGREEMENT}")
        return

    for feed in dict.fromkeys(pull.feed for pull in pulls):
        last = [pull for pull in pulls if pull.feed is feed][-1]
        allowed = max(next_full_pull(pulls, feed, None), now)
        said = f"**{escape(feed)}**: last asked at {format_time(last.started)}, {last.outcome}. {escape(last.detail)}"
        draw = st.warning if last.detail else st.markdown
        draw(f"{said} The next full pull is allowed from {allowed:%m-%d %H:%M}.")
    rows = pd.DataFrame(
        {
            "started": [pull.started for pull in pulls],
            "Feed": [pull.feed.value for pull in pulls],
            "Asked for": [pull.event_id or "all that is new" for pull in pulls],
            "Outcome": [pull.outcome.value for pull in pulls],
            "New messages": [pull.new_messages for pull in pulls],
            "Error": [pull.detail for pull in pulls],
        }
    )[::-1]
    if not st.toggle("Also list the hourly refreshes of red events that went well"):
        rows = rows[[not pull.event_id or bool(pull.detail) for pull in pulls[::-1]]]
    widgets.table(rows, "pulls", {"started": widgets.time_column("When")}, compact=True)
    st.caption(_AGREEMENT)


def app_notifier() -> Notifier:
    """Return a notifier whose links lead to this app."""
    return Notifier.from_environment(os.environ, st.get_option("server.port"))


def alerts_section(context: Context) -> None:
    notifier = app_notifier()
    if notifier.destinations:
        st.markdown(f"Alerts go to {escape(', '.join(each.name for each in notifier.destinations))}.")
        widgets.warnings([alarm.words for alarm in context.watcher_alarms() if alarm.kind is AlarmKind.UNDELIVERED])
        _test_control(context, notifier)
    else:
        st.warning(
            "No destination is set, so nobody is told of any alarm. Put one or more Apprise addresses in "
            "`BEACON_NOTIFY`, for both the app and the watcher. They can be e-mail, Slack, Teams or any webhook."
        )
    st.caption("`beacon watch` sends each destination the standing alarms that it has not been told of.")

    alerts = context.store.alerts.latest(_ALERTS_SHOWN)
    if len(alerts):
        columns = {"at": widgets.time_column("When"), "sent_to": "To", "headline": "What", "text": "Text"}
        widgets.table(alerts, "alerts", columns, compact=True)


def _test_control(context: Context, notifier: Notifier) -> None:
    """Draw the button that sends a test alert, and each destination's answer. A double click sends only one."""
    name = ("test alert", background.session_name())
    if not st.button("Send a test", disabled=not access.may_change()):
        return
    context.guard()
    job = background.find(name)
    if job is None or (not job.running and job.age_seconds - job.seconds_taken > _SAME_TEST_SECONDS):
        job = background.start(name, lambda progress: notifier.send_test())
    with st.spinner("Sending"):
        job.wait()
    for destination, is_taken in job.result().items():
        if is_taken:
            st.info(f"{escape(destination)} took the test.")
        else:
            st.error(f"{escape(destination)} did not take the test. Check its address, and that it can be reached.")
