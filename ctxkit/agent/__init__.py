"""An agent's loop: the guard, its checkpoints, and `ask`."""
