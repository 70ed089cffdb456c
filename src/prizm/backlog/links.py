"""Makes each dependency name a task that can run."""

from collections.abc import Iterator

from prizm.backlog.tasks import ListedTask, field


def link_dependencies(tasks: list[ListedTask]) -> None:
    """Spell dependencies as the ids are spelled. Unknown ones stay, for `validate` to name."""
    by_id = {task.id.lower(): task for task in tasks}
    owners: dict[str, ListedTask] | None = None
    for task in tasks:
        linked = []
        for name in task.dependencies:
            if target := by_id.get(name.lower()):
                linked.append(target.id)
                continue
            # A sub-feature is done as part of its feature.
            owners = dict(_sub_features(tasks)) if owners is None else owners
            owner = owners.get(name.lower())
            if owner is not task:
                linked.append(owner.id if owner else name)
        task.dependencies = tuple(dict.fromkeys(linked))
    if split := {key: task for key, task in by_id.items() if task.status == "split"}:
        _replace_split_tasks(tasks, split)


def _sub_features(tasks: list[ListedTask]) -> Iterator[tuple[str, ListedTask]]:
    for task in tasks:
        nested = field(task, "sub_features")
        for sub_feature in nested if isinstance(nested, list) else []:
            if isinstance(sub_feature, dict) and isinstance(sub_feature.get("id"), str):
                yield sub_feature["id"].strip().lower(), task


def _replace_split_tasks(tasks: list[ListedTask], split: dict[str, ListedTask]) -> None:
    """F-001-A and F-001-B stand for a split F-001: they wait as it did, and others wait for them.

    A split task with no listed parts stays as a dependency that never completes, since nothing
    shows that its work gets done.
    """
    for task in tasks:
        wholes = list(_split_from(task, split))
        if wholes and task.status != "split":
            names = [name for source in (task, *wholes) for name in source.dependencies]
            own = {whole.id for whole in wholes}
            task.dependencies = tuple(name for name in names if name not in own)
            for whole in wholes:
                whole.parts += (task.id,)
    parts = {task.id: task.parts for task in split.values() if task.parts}
    for task in tasks:
        names = [part for name in task.dependencies for part in parts.get(name, (name,))]
        task.dependencies = tuple(dict.fromkeys(names))


def _split_from(task: ListedTask, split: dict[str, ListedTask]) -> Iterator[ListedTask]:
    name = task.id.lower()
    while (name := name.rpartition("-")[0]) in split:
        yield split[name]
