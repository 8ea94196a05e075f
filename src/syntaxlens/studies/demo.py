"""`demo`: the main job, on stimuli that come with the package."""

from syntaxlens.core.files import PathLike, atomic_file, require_writable
from syntaxlens.core.progress import note, warn
from syntaxlens.models.transformer.checkpoint import HubUnreachableError, hub_checkpoint
from syntaxlens.report.comparison import Comparison
from syntaxlens.report.tables import to_csv
from syntaxlens.studies.compare import compare
from syntaxlens.text.demo_stimuli import demo_stimuli

BERT = "google-bert/bert-base-uncased"


def demo(out: PathLike = "demo-out") -> Comparison:
    """Compare BERT with random vectors on generated datives and passives, and save it in `out`."""
    stimuli = require_writable(out, folder=True) / "generated-stimuli.csv"
    with atomic_file(stimuli) as scratch:
        scratch.write_text(to_csv(demo_stimuli()), encoding="utf-8")
    note("These stimuli are generated from templates. They show the tool, not a finding.")
    models = [BERT, "random"]
    try:
        hub_checkpoint(BERT)
    except HubUnreachableError:
        warn(
            "There is no network to download BERT from, so the demo runs with random vectors alone."
        )
        models.remove(BERT)
    result = compare(stimuli, models)
    result.save(out)
    return result
