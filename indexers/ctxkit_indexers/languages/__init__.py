"""One record for each language, with its queries and import rules."""
