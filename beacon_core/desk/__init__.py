"""What one user does with one store at one time. Pages and commands make every change through it."""
