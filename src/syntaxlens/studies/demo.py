"""`demo`: the main job, on stimuli that come with the package."""

from syntaxlens.core import PathLike, note, quietly, warn
from syntaxlens.core.files import require_writable
from syntaxlens.models.transformer.pretrained import HubUnreachableError, hub_model
from syntaxlens.report.saving import save_table
from syntaxlens.stimuli.demo_items import demo_stimuli
from syntaxlens.studies.compare.call import compare
from syntaxlens.studies.compare.result import Comparison

BERT = "google-bert/bert-base-uncased"


def demo(out: PathLike = "demo-out") -> Comparison:
    """Compare BERT with random vectors on generated datives and passives.

    Args:
        out: The folder for the stimuli, the tables and the report.

    Returns:
        The comparison.

    Example:
        >>> sl.demo("demo-out").table["condition"].unique().tolist()
        ['PO', 'DO', 'active', 'passive']
    """
    stimuli = require_writable(out, folder=True) / "generated-stimuli.csv"
    with quietly():
        save_table(demo_stimuli(), stimuli)
    note("These stimuli are generated from templates. They show the tool, not a finding.")
    models = [BERT, "random"]
    try:
        hub_model(BERT)
    except HubUnreachableError:
        warn(
            "There is no network to download BERT from, so the demo runs with random vectors alone."
        )
        models.remove(BERT)
    result = compare(stimuli, models)
    result.save(out)
    return result
