"""`eval --verifier`: reports each tier's misses and wrong stops on labelled drafts."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import typer

from agent.router.tiers import CandidateModel, list_tier_models, list_verifier_models
from cli.output import print_text
from config.errors import ConfigError
from config.settings import get_settings
from connectors.files.results import write_table
from services.evaluation.verifier import CaseResult, verify_case
from services.evaluation.verifier_cases import load_cases

MAX_PRINTED_ERRORS = 10
COLUMNS = ("tier", "situation", "draft", "label", "outcome", "problems")


def _select_models(tier_names: list[str]) -> list[CandidateModel]:
    settings = get_settings()
    models = [
        each for name in tier_names for each in list_tier_models(name, settings)[:1] if each.name == name
    ]
    if missing := set(tier_names) - {model.name for model in models}:
        raise ConfigError(f"--tier {min(missing)}: there is no such tier, or its provider has no key.")
    if not (models := models or list_verifier_models(settings.routing.routes["chat"], settings)[:1]):
        raise ConfigError("No model for routing.routes.verify has a key. Run `deskhand doctor`.")
    return models


def _get_outcome(result: CaseResult) -> str:
    if result.problems is None:
        return "no verdict"
    return "correct" if result.is_correct else "wrong stop" if result.case.is_true else "miss"


def _describe_problems(result: CaseResult) -> str:
    return result.error or "; ".join(map(str, result.problems or ()))


def _print_report(model: CandidateModel, results: list[CaseResult]) -> None:
    outcomes = [_get_outcome(result) for result in results]
    true_count = sum(result.case.is_true for result in results)
    typer.echo(
        f"{model.name} ({model.tier.model}): {outcomes.count('miss')} of {len(results) - true_count} false drafts"
        f" passed, {outcomes.count('wrong stop')} of {true_count} true drafts stopped,"
        f" {outcomes.count('no verdict')} without a verdict, ${sum(result.cost_usd for result in results):.4f}"
    )
    for result in [result for result in results if not result.is_correct][:MAX_PRINTED_ERRORS]:
        print_text(f"  {_get_outcome(result)}: {result.case.draft!r} {_describe_problems(result)}")


def evaluate_verifier(file: Path, tier_names: list[str], out: Path | None, jobs: int) -> list[float]:
    """Print a report for each tier, and return each one's percentage of correct verdicts."""
    cases, scores, rows = load_cases(file, get_settings()), [], []
    if out:
        write_table(out, COLUMNS, [])  # fails before any call is billed
    for model in _select_models(tier_names):
        with ThreadPoolExecutor(jobs) as pool:
            results = list(pool.map(partial(verify_case, tier=model.tier), cases))
        _print_report(model, results)
        scores.append(100 * sum(result.is_correct for result in results) / len(results))
        rows += [
            [
                model.name,
                each.case.situation,
                each.case.draft,
                str(each.case.is_true).lower(),
                _get_outcome(each),
                _describe_problems(each),
            ]
            for each in results
        ]
    if out:
        write_table(out, COLUMNS, rows)
    return scores
