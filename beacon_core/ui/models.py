"""Which models a session uses. A choice is only a view, until a button makes it the team's."""

from pathlib import Path

import streamlit as st

from beacon_core.desk.datasets import DataKind, Traffic
from beacon_core.desk.desk import open_desk, own_workspace
from beacon_core.desk.models import (
    card_if_sound,
    missing_model_words,
    names_in_use,
    open_bundle,
    open_chosen,
    open_model,
    require_usable,
    team_choice,
)
from beacon_core.model import bundle as bundles
from beacon_core.model.bundle import Bundle, Model, Models
from beacon_core.model.question import Question
from beacon_core.triage.settings import MODEL_FIELDS
from beacon_core.ui import access, sources, widgets
from beacon_core.ui.launcher import LAUNCH
from beacon_core.ui.navigation import keep_in_url
from beacon_core.words import plain


def bundle_folders() -> dict[str, Path]:
    folders = bundles.available_bundles()
    if LAUNCH.model is not None and LAUNCH.model not in [folder.resolve() for folder in folders.values()]:
        folders[f"{LAUNCH.model.name} (from the command line)"] = LAUNCH.model
    return folders


def chosen(data: Traffic) -> dict[Question, str]:
    """Return by question the session's choice, or else the team's."""
    own = [name for name in _session_names(data.kind) if name in bundle_folders()]
    keep_in_url("model", ",".join(own) or None)
    return team_choice(own_workspace().settings.read(), data) | {_question_of(name): name for name in own}


def names_for(data: Traffic) -> list[str]:
    return names_in_use(data, chosen(data))


def models_for(data: Traffic) -> Models:
    with st.sidebar, st.spinner("Loading the model"):
        return open_chosen(data, {question: _folder(name) for question, name in chosen(data).items()})


def one_of(in_use: Models) -> Model:
    """For a page about a single model. Where two are in use, the sidebar asks which."""
    by_data = {model.question.data: model for model in require_usable(in_use).each}
    if len(by_data) == 1:
        return in_use.each[0]
    return by_data[st.sidebar.selectbox("The model for", list(by_data), key="model_for", bind="query-params")]


def bundle_named(name: str) -> Bundle:
    return open_bundle(_folder(name))


def model_named(name: str) -> Model:
    return open_model(_folder(name))


def try_out(name: str, kind: DataKind) -> None:
    """Use a model in this session, on this kind of data alone."""
    _drop_from_session(_question_of(name), kind)
    _session_names(kind).append(name)


def use_for_the_team(name: str, question: Question, seen: str | None, kind: DataKind) -> None:
    """Store a choice. `seen` is the team's choice as the page showed it."""
    field = MODEL_FIELDS[question]
    is_default = name in (bundles.REAL_MODEL, bundles.PUBLIC_MODEL)
    access.stored_desk().change_settings(seen={field: seen}, **{field: None if is_default else name})
    _drop_from_session(question, kind)
    st.toast(f"The team now uses model {plain(name)} for {question.data}.")


def choice_control(data: Traffic) -> None:
    """Draw a picker for each kind of message in the data."""
    for question, name in zip(data.questions, names_for(data), strict=True):
        key = f"model for {question}"
        st.session_state[key] = name
        options = [each for each in bundle_folders() if each == name or _question_of(each) is question]
        label = f"For {question.data}"
        st.selectbox(label, options, key=key, on_change=_pick, args=(key, data.kind), width=220)


def team_control(data: Traffic) -> None:
    """Say where this session's model is not the team's, and offer to make it so."""
    settings = own_workspace().settings.read()
    teams = names_in_use(data, team_choice(settings, data))
    for question, name, team in zip(data.questions, names_for(data), teams, strict=True):
        if name == team:
            continue
        card, stored = card_if_sound(_folder(name)), getattr(settings, MODEL_FIELDS[question])
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f":blue-badge[Only here] Everyone else, and the watcher, uses {plain(team)}.", width="content")
            may_be_shared = card is not None and not card.simulated and name in bundles.available_bundles()
            if may_be_shared and data.kind is not DataKind.DEMO:
                st.button(
                    f"Use {plain(name)} for the whole team",
                    on_click=widgets.saying_errors(use_for_the_team),
                    args=(name, question, stored, data.kind),
                    disabled=not access.may_change(),
                )


def missing_notice() -> None:
    place, known, settings = st.empty(), bundle_folders(), own_workspace().settings.read()
    gone = [name for kind in DataKind for name in _session_names(kind) if name not in known]
    stored = {
        field: name for field in MODEL_FIELDS.values() if (name := getattr(settings, field)) and name not in known
    }
    if gone or stored:
        with place.container(horizontal=True, vertical_alignment="center"):
            st.warning(plain(missing_model_words([*gone, *stored.values()][0][:100])))
            if gone:
                st.button("Understood", on_click=_forget_missing, size="small")
            elif access.may_change():
                forget = widgets.saying_errors(
                    lambda: access.stored_desk().change_settings(stored, **dict.fromkeys(stored))
                )
                st.button("Forget it for the team", on_click=forget, size="small")


def _session_names(kind: DataKind) -> list[str]:
    """Return the session's choices for a kind of data, as a list to change. A link names one for its own data."""
    if "session_models" not in st.session_state:
        launched = [name for name, folder in bundle_folders().items() if folder.resolve() == LAUNCH.model]
        linked = list(filter(None, st.query_params.get("model", "").split(",")))
        shown = sources.current_kind(open_desk())
        st.session_state["session_models"] = {
            each: linked if linked and each is shown else [*launched] for each in DataKind
        }
    return st.session_state["session_models"][kind]


def _drop_from_session(question: Question, kind: DataKind) -> None:
    names = _session_names(kind)
    names[:] = [name for name in names if _question_of(name) is not question]


def _pick(key: str, kind: DataKind) -> None:
    try_out(st.session_state[key], kind)


def _forget_missing() -> None:
    for names in map(_session_names, DataKind):
        names[:] = [name for name in names if name in bundle_folders()]


def _question_of(name: str) -> Question:
    card = card_if_sound(_folder(name))
    return Question.FINAL_RISK if card is None else card.question


def _folder(name: str) -> Path | str:
    return bundle_folders().get(name, name)
