"""A run as DuckDB views over its files, for `trace --sql` and `trace --export`."""

from collections.abc import Mapping

import polars as pl

from ...agents.reasoners.reasoner import STEPS
from ...store.files.database import Connection, literal_path, quote_name
from ..fit.model import Summary, members_table
from ..predict.stored_run import TRAINING_FILE, StoredRun


def create_views(database: Connection, run: StoredRun) -> list[str]:
    """Define the views of a prediction run, and return their names."""
    model, folder = run.model, run.folder
    parts = [literal_path(str(path.resolve())) for path in run.parts.values()]
    training = literal_path(str((folder.path / TRAINING_FILE).resolve()))
    weights = pl.Series("trusted_weight", model.strengths.weights)
    database.register("models", members_table(model.members).with_columns(weights).to_arrow())
    if model.width > 1:
        labels = model.target.labels(pl.int_range(model.width, eager=True).to_numpy())
        database.register("_classes", pl.DataFrame({"labels": labels.implode()}).to_arrow())
    stored = f"read_parquet([{', '.join(parts)}], hive_partitioning = false)"
    if run.labels is not None:
        known = run.labelled(run.records(["row", "label"]))
        database.register("_labels", known.select("row", "label").to_arrow())
        stored = f"(SELECT * EXCLUDE label FROM {stored}) LEFT JOIN _labels USING (row)"
    views = {
        "_parts": f"FROM {stored}",
        "_training": f"FROM read_parquet({training}, hive_partitioning = false)",
        **_bodies(model),
    }
    for name, body in views.items():
        database.execute(f"CREATE TEMPORARY VIEW {name} AS {body}")
    return [name for name in views if not name.startswith("_")] + ["models"]


def _bodies(model: Summary) -> Mapping[str, str]:
    width, classifying = model.width, model.width > 1

    def label(index: str) -> str:
        return f"(SELECT labels FROM _classes)[({index})::INTEGER + 1]" if classifying else index

    def best(values: str) -> str:
        if not classifying:
            return f"{values}[1]"
        return label(f"list_position({values}, list_max({values})) - 1")

    probabilities = "".join(
        f", p.values[{number}] AS {quote_name(f'proba_{name}')}"
        for number, name in enumerate(model.target.classes if classifying else [], 1)
    )
    own = f"p.pool[m.number * {width} + 1 : (m.number + 1) * {width}]"
    ran = f"NOT isnan({own}[1])"
    names = "(SELECT list(model ORDER BY number) FROM models)"
    predicted = ", ".join(label(f"predicted_{m}") for m in range(len(model.members)))
    return {
        "results": f"""
            SELECT row, id, {label("decided")} AS prediction{probabilities}, hard, decided_by,
                {best("statistical")} AS statistical_prediction, {label("label")} AS label, cause
            FROM _parts p""",
        "predictions": f"""
            SELECT row, model, if({ran}, {best(own)}, NULL) AS prediction,
                {f"if({ran}, {own}, NULL) AS probabilities," if classifying else ""}
                trusted_weight, model_weights[number + 1] AS weight
            FROM _parts p, models m""",
        "training": f"""
            SELECT row AS training_row, line, id, fold, {label("label")} AS label,
                map({names}, [{predicted}]) AS predictions
            FROM _training""",
        "neighbors": f"""
            SELECT n.row, rank, t.row AS training_row, t.id AS training_id, distance,
                {label("t.label")} AS label, outlier, weight
            FROM (
                SELECT row, generate_subscripts(neighbors, 1) AS rank,
                    unnest(neighbors) AS position, unnest(distances) AS distance,
                    unnest(outliers) AS outlier, unnest(neighbor_weights) AS weight
                FROM _parts
            ) n JOIN _training t USING (position)""",
        "steps": " UNION ALL ".join(_steps(model, names)),
    }


def _steps(model: Summary, names: str) -> list[str]:
    """One SELECT for each step of each reasoner. `kept` names models, or neighbours by rank."""
    weights = (
        f"{model.strengths.weights!r}",
        "neighbor_weights",
        "model_weights",
        "statistical",
    )
    selects = []
    for number, (name, numbers) in enumerate(zip(STEPS, weights, strict=True), 1):
        note = f"llm::JSON -> '{name}'"
        positive = f"list_filter(range(len({numbers})), lambda i: ({numbers})[i + 1] > 0)"
        chosen = f"({note} -> 'kept')::INTEGER[]"
        item = "(i + 1)::VARCHAR" if name == "detect_outliers" else "names[i + 1]"
        kept = [
            "NULL" if name == "predict" else f"list_transform({indices}, lambda i: {item})"
            for indices in (positive, chosen)
        ]
        head, rows = (
            f"SELECT row, {number} AS step, '{name}' AS name",
            f"FROM _parts, {names} n(names)",
        )
        selects += [
            f"""{head}, 'statistical' AS reasoner, {kept[0]} AS kept,
                {numbers}::DOUBLE[] AS numbers, NULL::VARCHAR AS reason, NULL::VARCHAR AS cause,
                NULL::VARCHAR AS key {rows}""",
            f"""{head}, 'llm', {kept[1]}, NULL, {note} ->> 'reason', {note} ->> 'cause',
                {note} ->> 'call' {rows} WHERE ({note}) IS NOT NULL""",
        ]
    return selects
