"""Measurements beside the main experiment: training, answers, replays, memory and traces."""
