"""Each platform's raw files, from the public samples and from a simulated experiment."""

import json
from itertools import islice

import pandas as pd
import pytest

import raw_files
import syntaxlens as sl

SITTINGS = list(islice(raw_files.sittings(), 4))
EXPECTED = pd.DataFrame(
    (item, condition, position, word, time, right)
    for trials in SITTINGS
    for item, condition, words, times, right in trials
    for position, (word, time) in enumerate(zip(words, times, strict=True), 1)
)
IBEX = [raw_files.ibex(*sitting) for sitting in enumerate(SITTINGS)]
COLUMNS_BELOW = "# Columns below this comment are as follows:\n"
HASH = "f0ed0eb49d247688f0180ec36cb3748b"


def events(writer):
    return [event for sitting in enumerate(SITTINGS) for event in writer(*sitting)]


def csv(rows):
    return pd.DataFrame(rows).convert_dtypes().to_csv(index=False)


@pytest.mark.parametrize(
    ("path", "options", "counts", "mean"),
    [
        ("ibex-spr/results", {}, (12, 48, 6, 4080), 1125.55),
        ("ibex-spr/results", {"practice": "none"}, (12, None, None, 5136), 1008.07),
        ("ibex-maze/results", {}, (2, 21, 7, 472), 848.69),
        ("ibex-maze/results", {"keep": "correct=1"}, (2, 21, 7, 465), 846.43),
        ("ibex-maze/results", {"practice": "none"}, (2, None, None, 500), 846.46),
        ("pcibex-spr/results", {}, (3, 174, 7, 2414), 1917.33),
        ("pcibex-spr/results", {"practice": "none"}, (3, 177, 8, 2492), 1867.16),
        ("pcibex-spr/results", {"keep": "type=critical"}, (3, 126, 6, 901), 1779.40),
        ("linger", {}, (4, 78, 9, 3908), 567.12),
        ("linger", {"practice": "none"}, (4, 87, 10, 4300), 577.69),
        ("linger", {"keep": "experiment=gug"}, (4, 16, 2, 544), 715.72),
        ("jspsych/sample-data-output.txt", {"label": "group"}, (1, 8, 1, 83), 188.33),
    ],
)
def test_the_public_files_give_their_counts(data, path, options, counts, mean):
    rows = sl.trials(data / "raw" / path, **options).dropna(subset="time")
    found = (*rows[["participant", "item", "condition"]].nunique(), len(rows))
    assert all(wanted in (own, None) for own, wanted in zip(found, counts, strict=True)), found
    assert rows["time"].mean() == pytest.approx(mean, abs=0.005)


def test_gorillas_conditions_come_from_a_table_of_items(data):
    folder = data / "raw" / "gorilla"
    (path,) = folder.glob("data_exp*")
    rows = sl.trials(path, group="ANSWER", stimuli=folder / "item-conds.csv", label="neighb")
    assert (*rows[["participant", "item", "condition"]].nunique(), len(rows)) == (12, 15, 3, 180)
    assert (rows["time"].mean(), rows["correct"].sum()) == pytest.approx((3543.80, 132), abs=0.005)


@pytest.mark.parametrize("kind", ["ibex", "linger", "json", "json lines", "csv", "gorilla"])
def test_every_platform_gives_the_same_table(write, kind):
    lines = [json.dumps(raw_files.jspsych(*sitting)) for sitting in enumerate(SITTINGS)]
    files = {
        "ibex": {"results": "".join(IBEX)},
        "linger": {f"{at}.dat": raw_files.linger(at, own) for at, own in enumerate(SITTINGS)},
        "json": {f"{at}.json": line for at, line in enumerate(lines)},
        "json lines": {"all.txt": "\n".join(lines)},
        "csv": {"all.csv": csv(events(raw_files.jspsych))},
        "gorilla": {"task.csv": csv(events(raw_files.gorilla)) + "END OF FILE\n"},
    }[kind]
    (folder,) = {write(f"raw/{name}", text).parent for name, text in files.items()}
    rows = sl.trials(folder, word="word" if kind == "gorilla" else None)
    found = rows[["item", "condition", "position", "word", "time", "correct"]].astype(object)
    found = found.replace("^rc-", "", regex=True).astype({"item": int})
    assert found.to_numpy().tolist() == EXPECTED.to_numpy().tolist()
    assert rows["participant"].nunique() == 4 and rows["trial"].max() == 8
    assert rows["sentence"].iloc[0] == " ".join(SITTINGS[0][0][2])


def pcibex(rows):
    """Each row is an item's number, and its fields from the element's type on."""
    names = ["PennElementType", "PennElementName", "Parameter", "Value", "EventTime", "item_id"]
    text, tail = COLUMNS_BELOW + raw_files.declared([*raw_files.FIRST, *names]), None
    for number, cells, more in rows:
        if list(more) != tail:  # only the tail is named again
            text += raw_files.declared([*more, "Comments"], 14)
        tail = list(more)
        start = [1780000000, HASH, "PennController", number, 0, "test", "NULL"]
        text += ",".join(map(str, [*start, *cells, f"i{number}", *more.values(), "NULL"])) + "\n"
    return text


def test_pcibex_names_only_the_tail_again(write):
    rows = []
    for item in (1, 2):
        rows.append((item, ["PennController", 1, "_Trial_", "Start", 5], {}))
        for at, word in enumerate(["Yes%2C", "she", "left."], 1):
            more = {
                "Reading time": 100 * item + at,
                "Newline?": "false",
                "Sentence (or sentence MD5)": "x",
            }
            rows.append((item, ["Controller-DashedSentence", "DashedSentence", at, word, 9], more))
    found = sl.trials(write("results.csv", pcibex(rows)))
    assert found["time"].tolist() == [101, 102, 103, 201, 202, 203]
    assert set(found["sentence"]) == {"Yes, she left."} and set(found["item"]) == {"i1", "i2"}


def test_a_pcibex_scale_gives_the_last_choice_and_its_time(write):
    rows = [(0, ["TextInput", "age", "Final", 31, 1], {})]
    for item in range(1, 5):
        rows.append((item, ["PennController", item, "_Trial_", "Start", 1000 * item], {}))
        rows.append((item, ["Scale", "rating", "Choice", 7, 1000 * item + 200], {}))
        rows.append((item, ["Scale", "rating", "Choice", item, 1000 * item + 600], {}))
    found = sl.trials(write("results.csv", pcibex(rows)))
    assert found["response"].tolist() == ["1", "2", "3", "4"] and set(found["time"]) == {600}
    assert "31" not in found.to_csv()


def test_ibex_judgements_alternate_two_kinds_of_row(write):
    text = "# The lines below this comment are in groups of 2.\n"
    for line, names in enumerate((["Sentence (or sentence MD5)"], raw_files.QUESTION), 1):
        text += f"# Line {line}:\n"
        text += "".join(
            f"#     Col. {at}: {name}\n" for at, name in enumerate([*raw_files.FIRST, *names], 1)
        )
    for item, (sentence, rating) in enumerate([("Who left%2C then?", 7), ("Left who?", 2)], 1):
        start = f"1780000000,{HASH},AcceptabilityJudgment,{item},0,good,{item}"
        text += f"{start},{sentence}\n{start},NULL,{rating},NULL,{1000 + item}\n"
    found = sl.trials(write("results", text))[["sentence", "response", "time"]]
    assert found.to_numpy().tolist() == [["Who left, then?", "7", 1001], ["Left who?", "2", 1002]]


def test_a_jspsych_maze_logs_lists_that_end_at_an_error(write):
    trial = {"trial_type": "maze", "time_elapsed": 1, "words": ["The", "dog", "ran."]}
    trials = [
        {**trial, "trial_index": 0, "item": 1, "rt": [400, 500, 600], "correct": [1, 1, 1]},
        {**trial, "trial_index": 1, "item": 2, "rt": [410, 510], "correct": [1, 0]},
    ]
    found = sl.trials(write("maze.json", json.dumps(trials)))
    assert found["time"].fillna(0).tolist() == [400, 500, 600, 410, 510, 0]
    assert found["correct"].fillna(-1).tolist() == [1, 1, 1, 1, 0, -1]


QUALTRICS = """StartDate,Status,IPAddress,Finished,ResponseId,Q1,Q2_1,Q2_2,Q2_3,Q2_4
Start Date,Response Type,IP Address,Finished,Response ID,Your age,{}
"{{""ImportId"":""startDate""}}",a,b,c,d,e,f,g,h,i
2026-01-01,Survey Preview,,True,R_0000000000000001,20,1- Not at all,2,2,2
2026-01-02,IP Address,192.0.2.7,True,R_0000000000000002,34,5- Very much,4,1- Not at all,2
2026-01-03,IP Address,192.0.2.9,False,R_0000000000000003,29,3,2,,
""".format(",".join(f"How natural is it? - {who} left." for who in ("She", "Her", "They", "Them")))


def test_qualtrics_has_a_column_for_each_sentence(write, cli):
    outcome = cli("trials", write("survey.csv", QUALTRICS))
    assert outcome.table["response"].tolist() == [5, 4, 1, 2, 3, 2]
    assert outcome.table["sentence"].tolist()[:2] == ["She left.", "Her left."]
    assert (
        "previews, tests and spam (4)" in outcome.err and "unanswered questions (2)" in outcome.err
    )
    assert "row 6: this submission was not finished" in outcome.err


@pytest.mark.parametrize("kind", ["ibex", "qualtrics", "jspsych"])
def test_no_output_tells_of_a_persons_machine(write, cli, tmp_path, kind):
    secrets = {"ip": "192.0.2.7", "userAgent": "Mozilla/5.0 (X11) Firefox/140"}
    text = {
        "ibex": "".join(IBEX),
        "qualtrics": QUALTRICS,
        "jspsych": json.dumps([event | secrets for event in raw_files.jspsych(0, SITTINGS[0])]),
    }[kind]
    out = tmp_path / "out"
    outcome = cli("trials", write("results.txt", text), "--report", out, "--carry", "all")
    saved = "".join(path.read_text(errors="replace") for path in out.rglob("*.*"))
    assert outcome.code == 0 and "Methods" in saved
    for secret in ("192.0.2", "Mozilla", "abc00000000"):
        assert secret not in saved + outcome.out + outcome.err


def other_experiment():
    words = ["A", "completely", "different", "kind", "of", "text", "stands", "here"]
    trials = [(item, "x", words, times[:8], 1) for item, _, _, times, _ in SITTINGS[3]]
    return raw_files.ibex(9, trials)


def in_seconds():
    trials = [(*start, [time / 1000 for time in times], 1) for *start, times, _ in SITTINGS[3]]
    return raw_files.ibex(3, trials)


LINES = IBEX[0].count("\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (IBEX[0][:-30], f"line {LINES}: .*cut off"),
        (IBEX[0] + other_experiment(), f"line {LINES + 18}: .*second experiment"),
        (IBEX[0] + IBEX[1] + in_seconds(), r"line \d+: .*different units"),
        (
            IBEX[0] + IBEX[1].replace(",false,", ",false,1,"),
            f"line {LINES + 18}: .*columns have changed",
        ),
        (
            IBEX[0]
            .replace("10. Reading time", "10. Newline?")
            .replace("11. Newline?", "11. Reading time"),
            "line 18: 'Reading time' holds 'false'",
        ),
        ("\n".join(line for line in IBEX[0].split("\n") if "#" not in line), "line 1: no comment"),
        (IBEX[0] + "Total" + "," * 10 + "\n", f"line {LINES + 1}: Ibex did not write"),
        ("*** Header Start ***\nVersionPersist: 1\nLevelName: Session\n", "no known platform"),
    ],
    ids=[
        "cut",
        "two experiments",
        "units",
        "a new column",
        "another meaning",
        "bare",
        "total",
        "unknown",
    ],
)
def test_a_fault_is_given_with_its_line(write, text, message):
    with pytest.raises(sl.SyntaxLensError, match=message):
        sl.trials(write("results", text))


def test_a_second_submission_is_kept_and_named_until_it_is_excluded(write, cli):
    path = write("results", IBEX[0] + IBEX[1] + raw_files.ibex(2, SITTINGS[2], address=0))
    outcome = cli("trials", path)
    assert f"line {2 * LINES + 18}: this submission has the address" in outcome.err
    assert outcome.table["participant"].nunique() == 3
    assert set(sl.trials(path, keep="attempt=1")["participant"]) == {"s1", "s2"}


def test_every_row_of_the_file_is_counted_once(write, tmp_path):
    text = "".join(IBEX) + IBEX[0]
    sl.trials(write("results", text), min_accuracy=0.8, range="220,900", report=tmp_path / "out")
    result = sl.load(tmp_path / "out")
    assert result.exclusions["rows"].sum() == sum(line[0] != "#" for line in text.splitlines())
    assert "Set apart: copies of another submission" in result.exclusions["fate"].tolist()
    accuracies = [sum(trial[-1] for trial in trials) / 8 for trials in SITTINGS]
    assert result.participants["accuracy"].tolist() == accuracies
    is_kept = EXPECTED[4].between(220, 900) & (pd.Series(accuracies).repeat(88).to_numpy() >= 0.8)
    assert result.table["time"].tolist() == EXPECTED[4][is_kept].tolist()
    assert f"{88 * sum(share < 0.8 for share in accuracies)} (" in result.methods


def test_the_page_says_whether_the_design_is_balanced(write, tmp_path):
    for count, words in ((4, "The design is balanced"), (3, "was given 1 to 2 times")):
        sl.trials(write("results", "".join(IBEX[:count])), report=tmp_path / "out")
        assert words in sl.load(tmp_path / "out").answer[-1]


@pytest.mark.parametrize("separator", [";", "\t", '","'])
def test_an_ibex_file_that_a_spreadsheet_saved_is_the_same(write, separator):
    lines = (line.replace(",", separator) for line in IBEX[0].splitlines())
    text = "".join(f'"{line}"\n' if '"' in separator else f"{line}\n" for line in lines)
    assert sl.trials(write("saved.csv", text)).equals(sl.trials(write("results", IBEX[0])))
