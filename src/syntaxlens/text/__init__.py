"""Readers of everything that users bring: stimuli, corpora, treebanks, suites, grammars."""
