"""What callers hold: a repository, a session and an agent's tools."""
