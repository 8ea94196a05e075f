"""From typed completions to cloze probabilities."""
