"""Model folders: JSON settings, one DuckDB file and each model's own files. Nothing is pickled."""

import hashlib
import io
import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import polars as pl

from .base.errors import InputError, describe
from .files.atomic import PathLike, check_output, recover, writing_folder
from .files.database import connect, quote_name
from .files.manifest import Format, digest, read_manifest
from .schema.released_models import with_fitted_scale

_MANIFEST = "model.json"
_DATABASE = "training.duckdb"
_EXPORT_DATABASE = "vocabulary.duckdb"
_POOL = "pool"


@dataclass(frozen=True)
class StoredModel:
    settings: Mapping[str, Any]
    tables: Mapping[str, pl.DataFrame]
    pool_files: Mapping[str, bytes]


def _defer_first_stage(model: StoredModel) -> StoredModel:
    """Fitting the quick path takes a search of the training rows, so it waits for `--quick`."""
    return replace(model, settings={**model.settings, "first_stage_deferred": True})


def _bound_quick_by_metric(model: StoredModel) -> StoredModel:
    """Format 2 bounded a first stage by its expected accuracy, log loss and RMSE alone.

    What else format 3 holds is optional, and has its default where it is declared.
    """
    bounded = model.settings.get("metric") in ("accuracy", "log_loss", "rmse")
    return model if bounded else _defer_first_stage(model)


def _keep_fitted_scale(model: StoredModel) -> StoredModel:
    """Format 2 did not record a column's unit, nor whether its 7.5% was 7.5 or 0.075."""
    if "features" not in model.settings or "training" not in model.tables:
        return model  # It is damaged, as its reader will say.
    labels = model.tables["training"]["label"].to_numpy()
    numeric = model.tables["numeric"]["values"].to_numpy() if "numeric" in model.tables else labels
    return replace(model, settings=with_fitted_scale(model.settings, numeric, labels))


def _to_format_3(model: StoredModel) -> StoredModel:
    return _keep_fitted_scale(_bound_quick_by_metric(model))


FORMAT = Format("model", _defer_first_stage, _to_format_3)


def check_outside_model(path: PathLike | None, model: Path) -> None:
    if path is not None and model.resolve() in Path(path).resolve().parents:
        raise InputError(f"{path} is inside the model folder, which never changes.", file=str(path))


def check_model_output(path: PathLike, inputs: tuple[object, ...] = ()) -> None:
    """Refuse a place that cannot be written, or that holds anything but one model's own files."""
    check_output(path, inputs, folder=True)
    folder = Path(path)
    found = {
        file.relative_to(folder).as_posix()
        for file in folder.rglob("*")
        if not file.is_dir() and file.name != ".DS_Store"
    }
    if not found:
        return
    try:
        own = {_MANIFEST, *read_manifest(folder, _MANIFEST, FORMAT)["files"]}
    except (InputError, KeyError, TypeError):
        raise InputError(
            f"{folder} exists and is not a model folder that this tabthink can read, so it "
            "will not be replaced. Choose another name."
        ) from None
    if found - own:
        raise InputError(
            f"{folder} holds {min(found - own)}, which is no part of the model, so it will not be "
            "replaced. Move that file, or choose another name."
        )


def check_export_output(path: Path, source: Path | None) -> None:
    """An export may replace an export, but never a model that has its training rows."""
    if source is not None:
        check_outside_model(path, source)
    check_model_output(path, (source,))
    if (path / _DATABASE).exists():
        raise InputError(f"{path} holds a full model, which would be lost. Choose another name.")


def write_model(path: PathLike, model: StoredModel) -> None:
    check_model_output(path)
    with writing_folder(path, private=not model.settings.get("exported")) as folder:
        if model.tables or not model.settings.get("exported"):
            _write_tables(folder / _database(model.settings), model.tables)
        for name, content in model.pool_files.items():
            (folder / _POOL / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / _POOL / name).write_bytes(content)
        files = {
            file.relative_to(folder).as_posix(): _checksum(file)
            for file in sorted(folder.rglob("*"))
            if file.is_file()
        }
        manifest = {"format": FORMAT.number, "settings": model.settings, "files": files}
        manifest["checksum"] = digest(model.settings)
        (folder / _MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")


def read_model(path: PathLike) -> StoredModel:
    folder = Path(path)
    if not folder.exists():
        recover(folder)
    manifest = read_manifest(folder, _MANIFEST, FORMAT)
    files, settings = manifest.get("files"), manifest.get("settings")
    if not isinstance(files, dict) or not isinstance(settings, dict):
        raise damaged(folder, f"{_MANIFEST} is incomplete")
    if (database := _database(settings)) == _DATABASE and database not in files:
        raise damaged(folder, f"{_MANIFEST} is incomplete")
    if manifest.get("checksum") != digest(settings):
        raise damaged(folder, f"{_MANIFEST} has changed since it was written")
    for name, checksum in files.items():
        _verify(folder, name, checksum)
    pool_files = {
        name.removeprefix(f"{_POOL}/"): (folder / name).read_bytes()
        for name in files
        if name != database
    }
    tables = _read_tables(folder / database) if database in files else {}
    model = StoredModel(settings, tables, pool_files)
    return FORMAT.migrated(model, manifest["format"], folder)


def pack(model: StoredModel) -> dict[str, Any]:
    """A folder's contents as JSON values and bytes, with its tables as Parquet."""
    tables = {name: io.BytesIO() for name in model.tables}
    for name, file in tables.items():
        model.tables[name].write_parquet(file)
    return {
        "format": FORMAT.number,
        "settings": model.settings,
        "tables": {name: file.getvalue() for name, file in tables.items()},
        "pool": dict(model.pool_files),
    }


def unpack(packed: Mapping[str, Any], place: str) -> StoredModel:
    tables = {name: pl.read_parquet(content) for name, content in packed["tables"].items()}
    model = StoredModel(packed["settings"], tables, packed["pool"])
    return FORMAT.migrated(model, packed["format"], place)


def is_model_database(path: Path) -> bool:
    return path.resolve().name == _DATABASE and (path.resolve().parent / _MANIFEST).exists()


def damaged(folder: PathLike, cause: str) -> InputError:
    return InputError(
        f"The model folder {folder} is damaged: {cause}. Copy it again, or fit the model anew.",
        file=str(folder),
    )


def _database(settings: Mapping[str, Any]) -> str:
    return _EXPORT_DATABASE if settings.get("exported") else _DATABASE


def _verify(folder: Path, name: str, checksum: str) -> None:
    if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
        raise damaged(folder, f"{_MANIFEST} names a file outside it")
    if not (folder / name).is_file():
        raise damaged(folder, f"{name} is missing")
    try:
        intact = _checksum(folder / name) == checksum
    except OSError as error:
        raise InputError(f"Cannot read {folder / name}: {error.strerror}.") from error
    if not intact:
        raise damaged(folder, f"{name} has changed since it was written")


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _write_tables(path: Path, tables: Mapping[str, pl.DataFrame]) -> None:
    try:
        with connect(path) as database:
            for name, frame in tables.items():
                database.from_arrow(frame.to_arrow()).create(quote_name(name))
            database.execute("CHECKPOINT")
    except (duckdb.IOException, duckdb.FatalException, duckdb.TransactionException) as error:
        raise OSError(str(error)) from error  # How DuckDB reports a full disk.


def _read_tables(path: Path) -> dict[str, pl.DataFrame]:
    try:
        try:
            return _tables_in(path)
        except (duckdb.ConnectionException, duckdb.BinderException, duckdb.IOException):
            # DuckDB refuses a file that someone has open with other settings, or for writing.
            with TemporaryDirectory() as folder:
                return _tables_in(shutil.copyfile(path, Path(folder, path.name)))
    except (duckdb.Error, OSError) as error:
        # The checksum was right, so the file is as it was written.
        raise InputError(f"Cannot read {path} ({describe(error)}).", file=str(path)) from error


def _tables_in(path: Path) -> dict[str, pl.DataFrame]:
    with connect(path, read_only=True) as database:
        # Tables only: a view could hold any query.
        names = database.execute("SELECT table_name FROM duckdb_tables()").fetchall()
        return {name: database.sql(f"FROM {quote_name(name)}").pl() for (name,) in names}
