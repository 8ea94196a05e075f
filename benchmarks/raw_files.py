"""Simulated experiments as each platform writes them, and how `trials` scales on those.

Usage: raw_files.py [MEGABYTES FIXATIONS]
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

NOUNS = [
    "baker",
    "pilot",
    "nurse",
    "actor",
    "judge",
    "clerk",
    "coach",
    "tailor",
    "farmer",
    "dancer",
    "writer",
    "singer",
]
VERBS = ["thanked", "greeted", "avoided", "praised", "phoned", "ignored", "admired", "visited"]
FIRST = (
    *("Time results were received", "MD5 hash of participant's IP address", "Controller name"),
    *("Item number", "Element number", "Type", "Group"),
)
DASHED = ("Word number", "Word", "Reading time", "Newline?", "Sentence (or sentence MD5)")
QUESTION = (
    *("Question (NULL if none)", "Answer", "Whether or not answer was correct (NULL if N/A)"),
    "Time taken to answer",
)


def sentence_of(item, condition):
    first, second = NOUNS[item % 12], NOUNS[(item + 1 + item // 12) % 12]
    verb = VERBS[item % 8]
    inner = f"{verb} the {second}" if condition == "subject" else f"the {second} {verb}"
    return f"The {first}, who {inner}, left before dinner was served."


def sittings(items=8, seed=0):
    """For ever: each person's trials, as item, condition, words, times and whether it was right."""
    generator = np.random.default_rng(seed)
    for person in range(sys.maxsize):
        trials = []
        for item in generator.permutation(items).tolist():
            condition = ("subject", "object")[(person + item) % 2]
            words = sentence_of(item, condition).split()
            times = (200 + generator.exponential(150, len(words))).astype(int).tolist()
            trials.append((item + 1, condition, words, times, int(generator.random() < 0.85)))
        yield trials


def declared(names, start=1):
    return "".join(f"# {number}. {name}.\n" for number, name in enumerate(names, start))


def ibex(person, trials, address=None):
    text = "#\n# Results on Monday June 01 2026 10:00:00 UTC.\n# USER AGENT: Mozilla/5.0 (X11)\n#\n"
    who = f"{1780000000 + person},{(person if address is None else address) + 0xABC * 16**29:032x}"
    for item, condition, words, times, right in trials:
        words = [word.replace(",", "%2C") for word in words]
        text += "# Columns below this comment are as follows:\n" + declared(FIRST + DASHED)
        for at, (word, time) in enumerate(zip(words, times, strict=True), 1):
            text += f"{who},DashedSentence,{item + 50},0,{condition},{item},{at},{word},{time},"
            text += f"false,{' '.join(words)}\n"
        text += "# Columns below this comment are as follows:\n" + declared(FIRST + QUESTION)
        text += (
            f"{who},Question,{item + 50},1,{condition},{item},Did anyone leave?,Yes,{right},900\n"
        )
    return text


def linger(person, trials):
    text = ""
    for item, condition, words, times, right in trials:
        for at, (word, time) in enumerate(zip(words, times, strict=True)):
            text += f"{person + 1} rc {item} {condition} {at} {word} - {time}\n"
        text += f"{person + 1} rc {item} {condition} ? the baker {right} 900\n"
    return text


def jspsych(person, trials):
    events = [{"stimulus": "<p>Press the space bar.</p>", "rt": 2000, "response": " "}]
    for item, condition, words, times, right in trials:
        about = {"item": item, "condition": condition}
        events += [
            {"stimulus": f"<p>{word}</p>", "word": word, "rt": time, "response": " ", **about}
            for word, time in zip(words, times, strict=True)
        ]
        events.append({"stimulus": "Did anyone leave?", "rt": 900, "response": "f"})
        events[-1]["correct"] = bool(right)
    own = {"trial_type": "html-keyboard-response", "subject": f"p{person}"}
    return [
        {**event, **own, "trial_index": at, "time_elapsed": 9 * at}
        for at, event in enumerate(events)
    ]


def gorilla(person, trials):
    """A screen for each word, in Task Builder 2."""
    rows = [{"Response Type": "info", "Response": "BEGIN"}]
    for item, condition, words, times, right in trials:
        about = {"Spreadsheet: item": item, "Spreadsheet: condition": condition}
        for word, time in zip(words, times, strict=True):
            rows.append({"Response Type": "continue", "Reaction Time": time, **about})
            rows[-1] |= {"Spreadsheet: word": word, "Display": "word"}
        rows.append({"Response Type": "response", "Response": "Yes", "Correct": right, **about})
        rows[-1] |= {"Reaction Time": 900, "Display": "question"}
    own = {"Participant Private ID": 7000 + person, "Participant Browser": "Firefox 140"}
    return [{"Event Index": at, **own, **row} for at, row in enumerate(rows, 1)]


def fixations(count, seed=0):
    """In chunks, with a score of Data Viewer's variables. A trial has 14 fixations on 11 words."""
    generator, items = np.random.default_rng(seed), 96
    texts = np.array(
        [[sentence_of(item, kind) for kind in ("subject", "object")] for item in range(items)],
        object,
    )
    words = np.array([[text.split() for text in row] for row in texts], object)
    for start in range(0, count, 14 * items * 100):
        trial, index = np.divmod(np.arange(start, min(start + 14 * items * 100, count)), 14)
        person, item = np.divmod(trial, items)
        area = np.rint(index * 0.8 + generator.normal(0, 0.8, len(index))).clip(0, 10).astype(int)
        version = (person + item) % 2
        table = {
            "RECORDING_SESSION_LABEL": person,
            "TRIAL_INDEX": item + 1,
            "CURRENT_FIX_INDEX": index + 1,
            "CURRENT_FIX_DURATION": generator.integers(80, 400, len(index)),
            "CURRENT_FIX_INTEREST_AREA_ID": area + 1,
            "CURRENT_FIX_INTEREST_AREA_LABEL": words[item, version, area],
            **{
                f"NEXT_SAC_{number}": generator.integers(0, 2000, len(index))
                for number in range(12)
            },
            "item": item + 1,
            "condition": np.array(["subject", "object"], object)[version],
            "sentence": texts[item, version],
        }
        yield pd.DataFrame(table)


def write_large(kind, path, size):
    """`size` is in bytes, or in fixations."""
    with path.open("w") as file:
        if kind == "fixations":
            for at, chunk in enumerate(fixations(size)):
                chunk.to_csv(file, sep="\t", index=False, header=not at)
            return
        for person, trials in enumerate(sittings(items=96)):
            if kind == "ibex":
                file.write(ibex(person, trials))
            elif kind == "jspsych":
                file.write(json.dumps(jspsych(person, trials)) + "\n")
            else:
                pd.DataFrame(gorilla(person, trials)).assign(
                    **{f"Store: {n}": "a value" for n in range(30)}
                ).to_csv(file, index=False, header=not person)
            if file.tell() >= size:
                break
        file.write("END OF FILE\n" * (kind == "gorilla"))


if __name__ == "__main__":
    from common import command, report

    megabytes, count = map(int, sys.argv[1:] or (200, 5_000_000))
    with tempfile.TemporaryDirectory() as folder:
        for kind, ending in (
            ("ibex", ""),
            ("jspsych", ".json"),
            ("gorilla", ".csv"),
            ("fixations", ".xls"),
        ):
            for share in (4, 1):
                path = Path(folder, f"results{ending}")
                write_large(
                    kind, path, (count if kind == "fixations" else megabytes * 10**6) // share
                )
                named = ["--word", "word"] if kind == "gorilla" else []
                seconds, peak, _ = command(
                    "trials", path, "--out", Path(folder, "trials.csv"), *named
                )
                report(
                    f"{kind}, {path.stat().st_size / 1e6:,.0f} MB",
                    f"{seconds:.1f} s; {peak:.2f} GB",
                )
