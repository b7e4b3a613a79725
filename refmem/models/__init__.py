"""Real models behind small protocols. Nothing heavy is imported until a model is used."""
