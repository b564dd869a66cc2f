"""The file of saved networks: a NumPy .npz of arrays, with a JSON header."""

import json
import os
import shutil
import stat
import sys
import uuid
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile

from relusieve import checks
from relusieve.sieve import Box, OutputLp, Sieve, UnitL1

FORMAT, VERSION = "relusieve.Networks", 2  # 1 had no outputs, coefficients or best epoch
_BOUNDS = {"UnitL1": UnitL1, "Box": Box, "OutputLp": OutputLp}
_ARRAYS: dict[str, tuple[Any, int]] = {  # with the type and the number of axes of each
    "parameters": (np.float32, 2),
    "loss": (np.float32, 2),
    "validation_loss": (np.float32, 2),
    "best_epoch": (np.int32, 1),
}


def write(path: str | os.PathLike[str], networks: dict[str, Any]) -> None:
    sieve = networks["sieve"]
    stored = {name: networks[name] for name in _ARRAYS if networks[name] is not None}
    stored |= {f"coefficient_{j}": each for j, each in enumerate(networks["coefficients"].values())}
    header = {
        "format": FORMAT,
        "version": VERSION,
        "sieve": asdict(sieve),
        "bound_type": sieve.bound and type(sieve.bound).__name__,
        "n_inputs": networks["n_inputs"],
        "device": networks["device"],
        "coefficients": list(networks["coefficients"]),
        "arrays": list(stored),  # so that a lost one is noticed
    }
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as file:
            if target.exists():
                _inherit_permissions(target, draft)
            np.savez(file, header=json.dumps(header), **stored)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _inherit_permissions(target: Path, draft: Path) -> None:
    """A rename asks only the folder's permission, and would put the draft's in the file's place."""
    old = target.stat()
    if not stat.S_ISREG(old.st_mode):
        raise OSError(f"cannot save to {target}: it is not a regular file")
    if not old.st_mode & 0o222 or not os.access(target, os.W_OK):
        raise PermissionError(f"cannot save to {target}: it is read-only")
    if sys.platform != "win32":
        with suppress(PermissionError):  # only root may give a file away
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)
    shutil.copystat(target, draft)  # the mode and, on Linux, the access control list


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    with Path(path).open("rb") as file:
        try:
            with NpzFile(file, allow_pickle=False) as stored:
                header = json.loads(str(stored["header"]))
                checks.choice("its format", header["format"], [FORMAT])
                if header["version"] <= VERSION:
                    return _parse(header, stored)
        except Exception as error:  # zipfile and NumPy have a dozen kinds for a damaged file
            raise ValueError(
                f"{path} is not a whole file of relusieve networks: {error}"
            ) from error
    raise ValueError(
        f"{path} has format version {header['version']}, and this relusieve reads up to "
        f"{VERSION}: upgrade relusieve"
    )


def _parse(header: dict[str, Any], stored: NpzFile) -> dict[str, Any]:
    bound = header["bound_type"] and _BOUNDS[header["bound_type"]](**header["sieve"]["bound"])
    sieve = Sieve(**header["sieve"] | {"bound": bound})
    d = checks.integer("its n_inputs", header["n_inputs"])
    arrays = {name: stored[name] for name in _ARRAYS if name in header["arrays"]}
    for name, array in arrays.items():
        if (array.dtype, array.ndim) != _ARRAYS[name] or len(array) != len(arrays["loss"]):
            raise ValueError(f"its {name} has the wrong type or shape")
    names = header["coefficients"] if header["version"] > 1 else []
    coefficients = {str(name): stored[f"coefficient_{j}"] for j, name in enumerate(names)}
    for name, array in coefficients.items():
        if array.dtype != np.float32 or array.ndim > 2 or len(array) != len(arrays["loss"]):
            raise ValueError(f"its coefficient {name!r} has the wrong type or shape")
    if arrays["parameters"].shape[1] != sieve.n_parameters(d):
        raise ValueError("its parameters do not fit its sieve")
    described = {"sieve": sieve, "n_inputs": d, "device": str(header["device"])}
    return described | arrays | {"coefficients": coefficients}
