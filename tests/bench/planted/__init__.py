"""Faults that a proxy plants in the real apps, and the rules by which a run is scored against them."""
