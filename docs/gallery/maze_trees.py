"""Writes maze-trees.conllu. The parser fails on many centre embeddings, but not on their clauses.

So each clause is parsed alone, and the inner one is hung from the first noun.
"""

from pathlib import Path

import conllu
import pandas as pd

import syntaxlens as sl

trials = pd.read_csv(sl.get_data("maze") / "trials_byWord.tsv", sep="\t")
verbs = trials.query("condition == 'condition_2' and Region == 'REGION_3_0'")
clauses = {}
for sentence, verb in verbs.groupby("sentence")["wordInItem"].first().items():
    words = sentence.split()
    clauses[sentence] = " ".join(words[:2] + words[verb:]), " ".join(words[3:verb]) + "."

texts = sorted({clause for pair in clauses.values() for clause in pair})
sl.score(
    texts, "ngram", predictors="storage", parser="en_core_web_sm", report="clauses", overwrite=True
)
parsed = conllu.parse(Path("clauses/trees.conllu").read_text(encoding="utf-8"))
trees = {"".join(token["form"] for token in tree): tree for tree in parsed}

with Path("maze-trees.conllu").open("w", encoding="utf-8") as out:
    for pair in clauses.values():
        outer, inner = ([token.copy() for token in trees[text.replace(" ", "")]] for text in pair)
        inner.pop()  # its full stop
        for token in outer:
            for key in ("id", "head"):
                token[key] += len(inner) + 1 if token[key] > 2 else 0
        for token in inner:
            token.update(id=token["id"] + 3, head=token["head"] + 3)
        root = next(token for token in inner if token["deprel"] == "root")
        root.update(head=2, deprel="acl")
        that = {"id": 3, "form": "that", "upos": "SCONJ", "xpos": "IN", "feats": None}
        that = outer[0] | that | {"head": root["id"], "deprel": "mark"}
        out.write(conllu.TokenList([*outer[:2], that, *inner, *outer[2:]]).serialize())
