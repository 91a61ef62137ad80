"""Retrievers and agent adapters for other frameworks. Each needs its extra."""
