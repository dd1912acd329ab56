"""The one door for pages and commands: what one user does with one store at one time."""
