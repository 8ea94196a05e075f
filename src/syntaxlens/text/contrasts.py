"""Labels for voice and the dative alternation, by rule from Universal Dependencies trees."""

from collections.abc import Iterator, Sequence

from syntaxlens.text.treebank import ParsedSentence, Word


def _relations(sentence: ParsedSentence, head: Word) -> set[str]:
    return {word.relation for word in sentence.dependents(head)}


def voice(sentences: Sequence[ParsedSentence]) -> Iterator[str | None]:
    """Among sentences whose only verb is the root. Passives show by relation or feature."""
    for sentence in sentences:
        verbs = [word for word in sentence.words if word.upos == "VERB"]
        if len(verbs) != 1 or verbs[0].head != 0:
            yield None
            continue
        relations = _relations(sentence, verbs[0])
        if (
            any(own.endswith(":pass") for own in relations)
            or verbs[0].features.get("Voice") == "Pass"
        ):
            yield "passive"
        else:
            yield "active" if "nsubj" in relations else None


def dative(sentences: Sequence[ParsedSentence]) -> Iterator[str | None]:
    """Among English verbs that take two objects somewhere in these sentences."""
    frames = [list(_frames(sentence)) for sentence in sentences]
    alternating = {lemma for own in frames for lemma, frame in own if frame == "DO"}
    for own in frames:
        found = {frame for lemma, frame in own if lemma in alternating}
        yield (
            None
            if {"DO", "PO"} <= found
            else next((name for name in ("DO", "PO", "other") if name in found), None)
        )


def _frames(sentence: ParsedSentence) -> Iterator[tuple[str, str]]:
    for verb in sentence.words:
        if verb.upos == "VERB" and "obj" in (relations := _relations(sentence, verb)):
            obliques = [word for word in sentence.dependents(verb) if word.relation == "obl"]
            marks = [
                mark
                for word in obliques
                for mark in sentence.dependents(word)
                if mark.relation == "case"
            ]
            has_to = any(mark.form.lower() == "to" for mark in marks)
            yield verb.lemma, "DO" if "iobj" in relations else "PO" if has_to else "other"


CONTRASTS = {"voice": voice, "dative": dative}
