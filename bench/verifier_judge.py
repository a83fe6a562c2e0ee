"""Has any model judge the verifier's real requests, without seeing their labels.

python -m bench.verifier_judge export DIRECTORY [--cases FILE]   writes system.txt and requests.jsonl
python -m bench.verifier_judge score DIRECTORY [--cases FILE]    reads verdicts*.jsonl: {"id", "problems"}
"""

import argparse
import json
import random
from pathlib import Path

from agent.tools.registry import build_tool_registry
from agent.validation.validator import find_problems
from config.settings import CONFIG_DIRECTORY, get_settings
from services.evaluation.verifier import build_case_request
from services.evaluation.verifier_cases import load_cases


def export_requests(cases, directory):
    tier = get_settings().tiers[get_settings().routing.routes["verify"]]
    requests = [build_case_request(case, tier) for case in cases]
    directory.mkdir(exist_ok=True)
    (directory / "system.txt").write_text(requests[0].prefix.system)
    lines = (f'{{"id":{index},"user":{each.entries[0].text}}}\n' for index, each in enumerate(requests))
    (directory / "requests.jsonl").write_text("".join(lines))


def score_verdicts(cases, directory):
    lines = [line for path in directory.glob("verdicts*.jsonl") for line in path.read_text().splitlines()]
    verdicts = {each["id"]: each["problems"] for each in map(json.loads, filter(None, lines))}
    settings, errors = get_settings(), []
    for index, case in enumerate(cases):
        problems = (
            find_problems(case.draft, case.state, settings, build_tool_registry(settings)) or verdicts[index]
        )
        if case.is_true == bool(problems):
            errors.append(case)
            print(f"{'Wrong stop' if case.is_true else 'Miss'}: {case.draft} {problems}")
    for is_true, label in ((False, "False drafts passed"), (True, "True drafts stopped")):
        error_count, total = (sum(case.is_true == is_true for case in group) for group in (errors, cases))
        print(f"{label}: {error_count} of {total}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=("export", "score"))
    parser.add_argument("directory", type=Path)
    parser.add_argument("--cases", type=Path, default=CONFIG_DIRECTORY / "verifier_cases.toml")
    options = parser.parse_args()
    cases = load_cases(options.cases, get_settings())
    random.Random(0).shuffle(cases)
    (export_requests if options.command == "export" else score_verdicts)(cases, options.directory)


if __name__ == "__main__":
    main()
