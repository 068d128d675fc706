"""Times the peers' libraries, warm and in process: Kingfisher on a folder's files, and Bandit on one file."""

import json
import statistics
import sys
import timeit
from collections.abc import Callable
from importlib import import_module
from pathlib import Path


def median_seconds(work: Callable[[], object], runs: int) -> float:
    return statistics.median(timeit.repeat(work, number=1, repeat=runs))


def kingfisher(folder: Path) -> float:
    scanner = import_module("kingfisher_sdk").Scanner()
    texts = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    return median_seconds(lambda: [scanner.scan(text) for text in texts], 5)


def bandit(path: str) -> float:
    core = import_module("bandit.core")
    manager = core.manager.BanditManager(core.config.BanditConfig(), "file")

    def check() -> None:
        manager.results.clear()
        manager.discover_files([path])
        manager.run_tests()
        if not manager.results:
            raise RuntimeError(f"Bandit found nothing in {path}: {manager.skipped}")

    return median_seconds(check, 50)


if __name__ == "__main__":
    print(json.dumps({"kingfisher": kingfisher(Path(sys.argv[1])), "bandit": bandit(sys.argv[2])}))
