"""Context for a team of agents: hand-offs, delegation, phases and review.

A run is a state machine on disk (`store`). `phases` and `review` say which jobs are due, and `jobs` opens each with
a hand-off and gates its result. `Team` drives that with the user's function, and the CLI lets an agent drive.
"""
