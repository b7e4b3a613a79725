"""Files and databases: plumbing with no decisions in it."""
