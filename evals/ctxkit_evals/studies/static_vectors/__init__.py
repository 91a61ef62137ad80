"""Train the table of the `static` embedder: mine pairs, distil a transformer, then learn from the pairs."""
