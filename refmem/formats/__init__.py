"""Memory in the shapes that other programs and people use."""
