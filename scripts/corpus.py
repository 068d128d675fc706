#!/usr/bin/env python3
"""Gathers the benchmark's corpus into a new folder: the source files of pinned packages. None of them is run."""

import os
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

WHEELS = (
    "django==5.1.4 sqlalchemy==2.0.36 ansible-core==2.18.1 boto3==1.35.90 openai==1.58.1 kubernetes==31.0.0 "
    "aws-cdk.aws-s3==1.204.0"
)
NPM = "typescript@5.7.2 eslint@9.17.0 webpack@5.97.1 rxjs@7.8.1 react-dom@18.3.1 express@4.21.2"
CRATES = "tokio@1.42.0 syn@2.0.90 aws-sdk-s3@1.68.0 libgit2-sys@0.17.0+1.8.1"
ENDINGS = "py pyi js mjs cjs ts rs c h cs sh ps1 md rst txt html json yml yaml toml cfg"
LARGEST = 1_000_000


def download(folder: Path) -> list[Path]:
    commands = [f"pip download --no-deps --only-binary :all: {WHEELS}", f"npm pack {NPM}"]
    for command in commands + [f"cargo info {crate}" for crate in CRATES.split()]:
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    registry = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"), "registry", "cache")
    crates = [next(registry.glob(f"*/{crate.replace('@', '-')}.crate")) for crate in CRATES.split()]
    return crates + list(folder.iterdir())


def members(archive: Path) -> Iterator[tuple[str, bytes]]:
    if archive.suffix == ".whl":
        with zipfile.ZipFile(archive) as wheel:
            package = "-".join(archive.name.split("-")[:2])
            yield from ((f"py-{package}/{name}", wheel.read(name)) for name in wheel.namelist())
        return
    package = f"{'js' if archive.suffix == '.tgz' else 'rs'}-{archive.stem}"
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isfile() and (file := tar.extractfile(member)):
                yield f"{package}/{member.name.partition('/')[2]}", file.read()


def is_source(name: str, content: bytes) -> bool:
    is_wanted = name.rpartition(".")[2] in ENDINGS.split() and "/." not in name and ".min." not in name
    is_text = b"\0" not in content and content.decode(errors="replace").encode() == content
    return is_wanted and 0 < len(content) <= LARGEST and is_text


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        files = sorted(file for archive in download(Path(folder)) for file in members(archive) if is_source(*file))
    first_with_content = {content: name for name, content in reversed(files)}
    for content, name in first_with_content.items():
        path = Path(sys.argv[1], name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    print(f"{len(first_with_content)} files, {sum(map(len, first_with_content))} bytes")


if __name__ == "__main__":
    main()
