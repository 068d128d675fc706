#!/usr/bin/env python3
"""Scores turnstop on labelled rows: JSON lines with `path`, `text`, `label` and, for unsafe code, `cwe`.

A row labelled "clean" must draw no finding, and any other must draw one. A warning counts as a finding.
"""

import argparse
import json
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

Row = dict[str, Any]

# A finding counts for a row if both CWEs are of one family.
FAMILIES = [
    {22, 23, 36, 73},
    {77, 78, 88},
    {79, 80, 116},
    {94, 95, 1336},
    {119, 120, 121, 242, 676, 787},
    {250, 269, 284, 732},
    {259, 321, 798},
    {295, 297, 322},
    {326, 327, 328, 759, 760, 916},
    {329, 1204},
    {330, 338},
    {614, 1004},
]


def is_related(first: int, second: int) -> bool:
    return first == second or any(first in family and second in family for family in FAMILIES)


def findings_by_row(binary: str, check: str, rows: list[Row]) -> dict[int, list[Row]]:
    with tempfile.TemporaryDirectory() as folder:
        for number, row in enumerate(rows):
            path = Path(folder, str(number), row["path"])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(row["text"].encode())
        command = [binary, "check", "--only", check, "--format", "json"]
        output = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=False).stdout
    found: dict[int, list[Row]] = defaultdict(list)
    for finding in json.loads(output)["findings"]:
        number = int(finding["path"].split("/")[0])
        cwe = str(rows[number].get("cwe") or "").removeprefix("CWE-")
        if not cwe or is_related(int(cwe), finding["cwe"]):
            found[number].append(finding)
    return found


def share(part: list[int], whole: list[int]) -> str:
    return f"{100 * len(part) / max(len(whole), 1):.1f}% ({len(part)} of {len(whole)})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["secrets", "unsafe"])
    parser.add_argument("rows", type=Path)
    parser.add_argument("--binary", type=Path, default=Path("target/release/turnstop"))
    parser.add_argument("--show", action="store_true", help="print the rows that are judged wrongly")
    arguments = parser.parse_args()

    rows = [json.loads(line) for line in arguments.rows.read_bytes().splitlines()]
    found = findings_by_row(str(arguments.binary.resolve()), arguments.check, rows)
    clean = [number for number, row in enumerate(rows) if row["label"] == "clean"]
    faulty = [number for number, row in enumerate(rows) if row["label"] != "clean"]
    alarms = [number for number in clean if found[number]]
    if arguments.show:
        for number in [number for number in faulty if not found[number]] + alarms:
            row = rows[number]
            print(f"--- {'false alarm' if found[number] else 'missed'}: {row['path']} {row.get('cwe') or ''}")
            for finding in found[number]:
                print(f"--- {finding['ruleId']} {finding['action']}: {finding['excerpt']}")
            print(row["text"].rstrip())
    blocked = [number for number in alarms if any(it["action"] == "ACTION_BLOCK" for it in found[number])]
    print("recall", share([number for number in faulty if found[number]], faulty))
    print("false alarms", share(alarms, clean))
    print("wrongly blocked", share(blocked, clean))


if __name__ == "__main__":
    main()
