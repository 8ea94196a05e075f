"""Dennis & Mehay: every result in the paper."""

from syntaxlens.replication import centre_embedding, constituency, difficulty
from syntaxlens.replication.result import Notebook

AUTHORS = "Dennis & Mehay"
TITLE = (
    "A Single Layer Network Model of Center Embedding and Hierarchical Phrase Structure in "
    "Sentence Processing"
)
DATA = ("novels", "sap", "syntaxgym")


def run(notebook: Notebook) -> None:
    for experiment in (centre_embedding, constituency, difficulty):
        experiment.run(notebook)
