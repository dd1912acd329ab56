// Streamlit adds a step to the browser's history for every change to the address, and several for a change of page.
// This keeps one step for each page, holding the view that the user left, so that Back takes one press.
if (!window.oneStepAPage) {
  window.oneStepAPage = true;
  const push = history.pushState.bind(history);
  let view = new URL(location.href);
  for (const action of ["pointerdown", "click", "keydown"]) {
    addEventListener(action, () => (view = new URL(location.href)), true);
  }
  history.pushState = (state, title, address) => {
    if (new URL(address, location.href).pathname === location.pathname) {
      history.replaceState(state, title, address);
      return;
    }
    if (view.pathname === location.pathname) {
      history.replaceState(history.state, "", view);
    }
    push(state, title, address);
  };
}
