"""What a pilot says about the variances of one contrast."""

from typing import NamedTuple

import pandas as pd

from syntaxlens.analyses.effects import counts_of, sides_of
from syntaxlens.analyses.experiment.responses import Data, Measure, read_responses
from syntaxlens.analyses.power.spec import Planning
from syntaxlens.core import SyntaxLensError, counted, limits, listing
from syntaxlens.data.options import TableSources
from syntaxlens.statistics.contrasts import Contrast
from syntaxlens.statistics.power import Variances, pilot_variances

_FEWEST_UNITS = 6


class Pilot(NamedTuple):
    data: Data
    measure: Measure
    contrast: Contrast
    region: str
    rows: pd.DataFrame
    conditions: int
    """How many an item has, of which each person sees one."""

    def variances(self) -> Variances:
        cells, weights, (items, people) = sides_of(self.rows, self.contrast)
        return pilot_variances(
            self.rows["value"].to_numpy(float), cells, weights, [people, items], self.conditions
        )

    def describe(self) -> dict[str, object]:
        about = {
            "outcome": self.measure.outcome.name,
            "unit": self.measure.unit,
            "region": self.region,
            "kind": self.contrast.kind,
        }
        return (
            about
            | counts_of(self.rows)
            | {"contrast": self.contrast.name, "mean": self.rows["plain"].mean()}
        )


def read_pilot(sources: TableSources, request: Planning) -> Pilot:
    data = read_responses(sources, request)
    source, (measure, *others) = data.source["source"], data.measures
    if others or measure.kind == "binary":
        raise SyntaxLensError(
            "Power is given for one outcome: a time, an amplitude or a rating. Name it with "
            "--outcome. A yes-or-no outcome needs a simulation, as with R's simr."
        )
    if not data.has_items or "participant" not in measure.rows:
        raise SyntaxLensError(
            f"{source}: a pilot needs both people and items. Name them with --participant and "
            "--group."
        )
    contrast = _chosen_contrast(data, request)
    regions = data.regions[:1] if request.target and request.at is None else data.regions
    regions = [name for name in regions if request.at in (None, name)]
    if len(regions) != 1:
        raise SyntaxLensError(
            f"{source}: name the critical region with --at. Choose from "
            f"{listing(data.regions, 30)}."
        )
    rows = measure.rows[
        (measure.rows["region"] == regions[0])
        & measure.rows["condition"].isin(list(contrast.weights))
    ]
    sides = rows["condition"].astype(str).map(contrast.weights) > 0
    for role, noun in (("participant", "participant"), ("group", "item")):
        kinds = sides.groupby(rows[role], observed=True).nunique()
        if (kinds == 2).mean() < 0.5:
            raise SyntaxLensError(
                f"{source}: most {noun}s occur on only one side of {contrast.name!r}. Power is "
                "given for counterbalanced designs, in which people and items each meet all the "
                "conditions. Check --participant and --group."
            )
        if (count := (kinds == 2).sum()) < _FEWEST_UNITS or len(rows) < 2 * len(
            contrast.weights
        ) * len(kinds):
            raise SyntaxLensError(
                f"{source} has {counted(len(rows), 'trial')} of {counted(count, noun)}, which is "
                f"too few to give variances. That takes at least {_FEWEST_UNITS} participants and "
                f"{_FEWEST_UNITS} items, each with two trials of every condition. Add trials, or "
                "leave out the pilot and state --variances."
            )
    count = len(contrast.weights) * (rows["participant"].nunique() + rows["group"].nunique())
    limits.require_within(
        limits.EFFECTS_OF_A_PILOT,
        source,
        count,
        "people and items, times conditions",
        "Give some of the people.",
    )
    versions = measure.rows["condition"][measure.rows["group"].isin(rows["group"])]
    return Pilot(data, measure, contrast, regions[0], rows, versions.nunique())


def _chosen_contrast(data: Data, request: Planning) -> Contrast:
    fitting = [each for each in data.contrasts if each.name == request.contrast]
    if request.contrast is None:
        kind = "interaction" if request.interaction else "main"
        fitting = [each for each in data.contrasts if each.kind == kind]
        fitting = [each for each in fitting if each.is_planned] or fitting
    if len(fitting) != 1:
        raise SyntaxLensError(
            f"{data.source['source']}: name the effect with --contrast. Choose from "
            f"{listing([each.name for each in data.contrasts], 20)}."
        )
    return fitting[0]
