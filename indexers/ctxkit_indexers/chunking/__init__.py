"""Split a file into units, and read its definitions, references and imports."""
