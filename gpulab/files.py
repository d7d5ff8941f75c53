"""Writing files so that a killed run leaves the old one or the new one, never half."""

import os
import tempfile
from pathlib import Path


def write_atomically(path: Path, text: str, mode: int) -> None:
    path = path.resolve()  # keep a symbolic link, and write what it points at
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as file:
        file.write(text)
        os.fchmod(file.fileno(), mode)
    Path(file.name).replace(path)


def state_backend(folder: Path) -> str:
    """Else Pulumi rewrites a file of metadata in place at each step, and if killed there cannot load the state."""
    return f"{folder.as_uri()}?metadata=skip"
