"""Finding the right memory: a filter, four signals, and their fusion in `search.py`."""
