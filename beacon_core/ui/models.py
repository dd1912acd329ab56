"""Which models a session uses, and the controls that choose them.

A model that is picked here is used only in this session, until a button makes it the team's.
"""

from pathlib import Path

import streamlit as st

from beacon_core.formatting import escape
from beacon_core.model import bundle as bundles
from beacon_core.model.bundle import Bundle, Model
from beacon_core.model.model_set import Models
from beacon_core.model.target import PredictionTarget
from beacon_core.service import models as service
from beacon_core.service.context import Context, team_store
from beacon_core.service.sources import MessageSource
from beacon_core.triage.settings import MODEL_FIELDS
from beacon_core.ui import access, sources, widgets
from beacon_core.ui.launcher import LAUNCH
from beacon_core.ui.navigation import keep_in_url
from beacon_core.ui.sources import DataChoice


def bundle_folders() -> dict[str, Path]:
    """Return the folder of every model by name, including one that was given to `beacon app --model`."""
    folders = bundles.available_bundles()
    if LAUNCH.model is not None and LAUNCH.model not in [folder.resolve() for folder in folders.values()]:
        folders[f"{LAUNCH.model.name} (from the command line)"] = LAUNCH.model
    return folders


def chosen(context: Context, source: MessageSource) -> dict[PredictionTarget, str]:
    """Return for each target the name of the model that this session has chosen, or else the one in the settings."""
    own = [name for name in _session_names() if name in bundle_folders()]
    keep_in_url("model", ",".join(own) or None)
    return service.team_choice(context.settings, source) | {_target_of(name): name for name in own}


def names_for(context: Context, source: MessageSource) -> list[str]:
    """Return the name of the model in use for each of the source's targets."""
    return service.names_in_use(source, chosen(context, source))


def models_for(context: Context, source: MessageSource) -> Models:
    """Load and return the models in use for the source."""
    with st.sidebar, st.spinner("Loading the model"):
        return service.open_chosen(source, {target: _folder(name) for target, name in chosen(context, source).items()})


def one_of(in_use: Models) -> Model:
    """Return one model, for a page that is about a single one. If two are in use, the sidebar asks which."""
    by_data = {model.target.data: model for model in service.require_usable(in_use).each}
    if len(by_data) == 1:
        return in_use.each[0]
    return by_data[st.sidebar.selectbox("The model for", list(by_data), key="model_for", bind="query-params")]


def bundle_named(name: str) -> Bundle:
    return service.open_bundle(_folder(name))


def model_named(name: str) -> Model:
    return service.open_model(_folder(name))


def try_out(name: str) -> None:
    """Use a model in this session, on the data that is on show."""
    _drop_from_session(_target_of(name))
    _session_names().append(name)


def choice_control(context: Context, source: MessageSource) -> None:
    """Draw a picker for each kind of message in the data."""
    for target, name in zip(source.targets, names_for(context, source), strict=True):
        key = f"model for {target}"
        st.session_state[key] = name
        options = [each for each in bundle_folders() if each == name or _target_of(each) is target]
        st.selectbox(f"For {target.data}", options, key=key, on_change=_pick, args=(key,), width=220)


def team_control(context: Context, source: MessageSource) -> None:
    """Say where this session's model differs from everyone else's. In the workspace, offer to make it the team's."""
    usual_names = service.names_in_use(source, service.team_choice(context.settings, source))
    for target, name, usual in zip(source.targets, names_for(context, source), usual_names, strict=True):
        if name == usual:
            continue
        card = service.card_if_readable(_folder(name))
        may_be_shared = card is not None and not card.simulated and name in bundles.available_bundles()
        text = f":blue-badge[Only here] Everyone else uses {escape(usual)}."
        if may_be_shared and not context.is_team:
            text += " To choose the team's model, show the workspace on the Data page."
        with widgets.text_row(text):
            if may_be_shared and context.is_team:
                st.button(
                    f"Use {escape(name)} for the whole team",
                    on_click=widgets.showing_errors(_use_for_the_team),
                    args=(context, name, target),
                    disabled=not access.may_change(),
                    help="The watcher uses it too. Each model has a base rate of its own.",
                )


def missing_notice() -> None:
    """Warn if the session or the team has chosen a model that no longer exists, with a button to forget it."""
    place, known, settings = st.empty(), bundle_folders(), team_store().settings.read()
    gone = [name for names in _session_choices().values() for name in names if name not in known]
    team_names = {field: getattr(settings, field) for field in MODEL_FIELDS.values()}
    stored = {field: name for field, name in team_names.items() if name and name not in known}

    def forget_for_the_team() -> None:
        access.team_context().change_settings(stored, **dict.fromkeys(stored))

    if gone or stored:
        with place.container(horizontal=True, vertical_alignment="center"):
            st.warning(escape(service.describe_missing_model([*gone, *stored.values()][0][:100])))
            if gone:
                st.button("Understood", on_click=_forget_missing, size="small")
            elif access.may_change():
                st.button("Forget it for the team", on_click=widgets.showing_errors(forget_for_the_team), size="small")


def _use_for_the_team(context: Context, name: str, target: PredictionTarget) -> None:
    field = MODEL_FIELDS[target]
    is_default = name in (bundles.REAL_MODEL, bundles.PUBLIC_MODEL)
    changes = {field: None if is_default else name}
    context.change_settings({field: getattr(context.settings, field)}, **changes)
    _drop_from_session(target)
    st.toast(f"The team now uses model {escape(name)} for {target.data}.")


def _session_choices() -> dict[DataChoice, list[str]]:
    """Return the session's models for each choice of data. A link names those for the data that it shows."""
    if "session_models" not in st.session_state:
        launched = [name for name, folder in bundle_folders().items() if folder.resolve() == LAUNCH.model]
        choices = {choice: [*launched] for choice in DataChoice}
        if linked := list(filter(None, st.query_params.get("model", "").split(","))):
            choices[sources.current_choice()] = linked
        st.session_state["session_models"] = choices
    return st.session_state["session_models"]


def _session_names() -> list[str]:
    """Return the session's models for the data on show, as a list to change."""
    return _session_choices()[sources.current_choice()]


def _drop_from_session(target: PredictionTarget) -> None:
    names = _session_names()
    names[:] = [name for name in names if _target_of(name) is not target]


def _pick(key: str) -> None:
    try_out(st.session_state[key])


def _forget_missing() -> None:
    for names in _session_choices().values():
        names[:] = [name for name in names if name in bundle_folders()]


def _target_of(name: str) -> PredictionTarget:
    card = service.card_if_readable(_folder(name))
    return PredictionTarget.FINAL_RISK if card is None else card.target


def _folder(name: str) -> Path | str:
    return bundle_folders().get(name, name)
