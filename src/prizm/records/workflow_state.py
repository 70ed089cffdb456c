"""PrizmKit's workflow-state file, for tools that read it. Prizm itself never does."""

from prizm.lifecycle.events import Stage
from prizm.lifecycle.rules import completed_stages, stage_result
from prizm.lifecycle.task import Task

STAGE_NAMES = {"code_review": "code-review", "commit": "committer"}
STATUS_NAMES = {"PASS": "REVIEW_PASS", "NEEDS_FIXES": "REVIEW_NEEDS_FIXES"}


def workflow_state(task: Task) -> dict[str, object]:
    done = completed_stages(task)
    stage: Stage = task.stage
    result = None
    if task.halt and task.halt.status != "interrupted":
        stage, result = task.halt.stage, task.halt.result
    elif task.repair:
        result = "IMPLEMENT_REPAIR"
    elif done:
        stage, result = done[-1], stage_result(task, done[-1])
    retrospective = "DOCS_UPDATED" if task.docs_updated else "NO_DOC_CHANGE"
    following = None if task.landed else _name(task.stage)
    return {
        "schema_version": 1,
        "artifact_dir": task.created.artifact_dir,
        "orchestrator": "prizm",
        "stage": _name(stage),
        "status": result and STATUS_NAMES.get(result, result),
        "stage_result": retrospective if result == "RETRO_COMPLETE" else result,
        "completed_stages": [_name(each) for each in done],
        # Prizm sends every repair back through review, which is what this scope means.
        "repair_scope": "production" if task.repair or task.last_repair else None,
        "repair_round": task.repairs,
        "next_stage": following,
        "resume_from": following and f"prizmkit-{following}",
    }


def _name(stage: Stage) -> str:
    return STAGE_NAMES.get(stage, stage)
