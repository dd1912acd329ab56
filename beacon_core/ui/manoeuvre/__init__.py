"""The Manoeuvre page, from the top: `head`, `sizing`, `stages` and `hand_off`. `form` records a burn."""
