"""Evaluation, diagnosis and the X-ray: views of what the core records."""
