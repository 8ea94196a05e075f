"""Dennis & Mehay: every result in the paper."""

from syntaxlens.replication.dennis_mehay import centre_embedding, constituency, large_model
from syntaxlens.replication.notebook import Notebook

AUTHORS = "Dennis & Mehay"
TITLE = (
    "A Single Layer Network Model of Center Embedding and Hierarchical Phrase Structure in "
    "Sentence Processing"
)
DATA = ("novels", "sap", "syntaxgym", "maze")
TABLES = (
    *("centre-embedding", "inhibition", "figure3", "table1", "figure5", "weights", "table2"),
    *("correlations", "frames", "scaling", "contrasts", "syntaxgym", "maze"),
)


def run(notebook: Notebook) -> None:
    for experiment in (centre_embedding, constituency, large_model):
        experiment.run(notebook)
