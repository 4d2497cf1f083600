"""A model as a file: a zip archive of one JSON document and plain NumPy arrays. Nothing in it is code."""

import json
import os
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np
from numpy.lib.format import read_array, write_array

from bedside.data import Arrays, Cohort, Schema, nest, unnest
from bedside.errors import BadInput
from bedside.methods.catalogue import read_method
from bedside.methods.method import Method

# Raised whenever an older release would read a newer file wrongly.
FORMAT = 2
_DOCUMENT = "model.json"


def write_model(path: Path, method: Method, cohort: Cohort, learnt: Arrays) -> None:
    """Save a model to a file that only its owner can read. An older file is replaced atomically."""
    # No answer needs the patients' dates, or the columns that only group their rows.
    arrays = {**nest("cohort", replace(cohort, dates={}, groups={}).to_arrays()), **nest("learnt", learnt)}
    document = {
        "format": FORMAT,
        "warning": "This file holds the rows of past patients. Keep it as you would the cohort.",
        "method": method.model_dump(mode="json"),
        "schema": cohort.schema.model_dump(mode="json", exclude_defaults=True),
        "report": cohort.report,
        # An array's name may hold a column's, which is not always fit for a file.
        "arrays": list(arrays),
    }
    try:
        with NamedTemporaryFile(dir=path.parent, prefix=".bedside-", delete=False) as file:
            try:
                with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                    archive.writestr(_DOCUMENT, json.dumps(document))
                    for place, array in enumerate(arrays.values()):
                        with archive.open(f"{place}.npy", "w", force_zip64=True) as member:
                            write_array(member, np.asarray(array), allow_pickle=False)
                os.fsync(file.fileno())
                file.close()
                Path(file.name).replace(path)
            finally:
                Path(file.name).unlink(missing_ok=True)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.", "output") from None


def read_model(path: Path) -> tuple[Method, Cohort, Arrays]:
    """The method, the cohort and the learnt arrays that `write_model` saved."""
    try:
        with zipfile.ZipFile(path) as archive:
            document = json.loads(archive.read(_DOCUMENT))
            if document["format"] not in range(1, FORMAT + 1):
                raise BadInput(
                    f"{path} is a model of format {document['format']}, but this release of Bedside reads "
                    f"formats up to {FORMAT}. Use the release that saved it, or fit it again.",
                    "model",
                )
            arrays = {
                name: read_array(archive.open(f"{place}.npy"), allow_pickle=False)
                for place, name in enumerate(document["arrays"])
            }
        cohort = Cohort.from_arrays(Schema.model_validate(document["schema"]), unnest("cohort", arrays))
        return (
            read_method(document["method"]),
            replace(cohort, report=document["report"]),
            unnest("learnt", arrays),
        )
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.", "model") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError):
        raise BadInput(f"{path} is not a model that Bedside saved, or it is damaged.", "model") from None
