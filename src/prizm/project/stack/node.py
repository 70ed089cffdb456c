"""Node projects, by their package manager."""

import json
from itertools import islice
from typing import Any

from prizm.project.stack.survey import Survey, table

LOCK_FILES = {
    "pnpm": ("pnpm-lock.yaml",),
    "yarn": ("yarn.lock",),
    "bun": ("bun.lock", "bun.lockb"),
    "npm": ("package-lock.json", "npm-shrinkwrap.json"),
}
# With a lock file, and without leaving one.
INSTALLS = {
    "npm": ("npm ci", "npm install --no-package-lock"),
    "pnpm": ("pnpm install --frozen-lockfile", "pnpm install --no-lockfile"),
    "yarn": ("yarn install --frozen-lockfile", "yarn install --no-lockfile"),
    "yarn 2": ("yarn install --immutable", "yarn install --no-immutable"),
    "bun": ("bun install --frozen-lockfile", "bun install --no-save"),
}
MEMBERS_TESTS = {"npm": "npm test --workspaces --if-present", "pnpm": "pnpm --recursive test"}
DEPENDENCIES = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")


def test_command(survey: Survey) -> str | None:
    if not survey.has("package.json"):
        return _node_test(survey)
    manifest = _manifest(survey)
    manager = _manager(survey, manifest)
    if script := _test_script(manifest):
        # `bun test` is Bun's own runner, and ignores the script.
        command = "bun run test" if manager == "bun" else f"{manager} test"
        # These watch for changes for ever, unless they are told that nobody is there.
        watches = "react-scripts test" in script or "craco test" in script
        return f"CI=true {command}" if watches else command
    if _has_members(survey, manifest) and any(
        _test_script(_manifest(survey, path)) for path in survey.named("package.json")
    ):
        return MEMBERS_TESTS.get(manager, MEMBERS_TESTS["npm"])
    if any(survey.named("*.test.*[jt]s", "*.spec.*[jt]s", "*.test.[jt]sx", "*.spec.[jt]sx")):
        for runner, arguments in (("vitest", " run"), ("jest", "")):
            if any(runner in table(manifest, kind) for kind in DEPENDENCIES):
                return f"node_modules/.bin/{runner}{arguments}"
        if manager == "bun":
            return "bun test"
    return _node_test(survey)


def setup_command(survey: Survey) -> str | None:
    manifest = _manifest(survey)
    # Members find one another through links that only an install makes.
    if not _has_members(survey, manifest) and not any(table(manifest, k) for k in DEPENDENCIES):
        return None
    manager = _manager(survey, manifest)
    modern_yarn = manager == "yarn" and (
        survey.has(".yarnrc.yml") or "__metadata:" in survey.text("yarn.lock")[:500]
    )
    locked, unlocked = INSTALLS["yarn 2" if modern_yarn else manager]
    return locked if any(map(survey.tracks, LOCK_FILES[manager])) else unlocked


def _manifest(survey: Survey, path: str = "package.json") -> dict[str, Any]:
    try:
        return table(json.loads(survey.text(path)))
    except ValueError:
        return {}


def _manager(survey: Survey, manifest: dict[str, Any]) -> str:
    declared = str(manifest.get("packageManager")).partition("@")[0]
    if declared in LOCK_FILES:
        return declared
    for present in (survey.tracks, survey.has):
        for manager, names in LOCK_FILES.items():
            if any(map(present, names)):
                return manager
    return "pnpm" if survey.has("pnpm-workspace.yaml") else "npm"


def _has_members(survey: Survey, manifest: dict[str, Any]) -> bool:
    return bool(manifest.get("workspaces")) or survey.has("pnpm-workspace.yaml")


def _test_script(manifest: dict[str, Any]) -> str:
    script = str(table(manifest, "scripts").get("test") or "").strip()
    only_talks = script.startswith("echo") and not any(sign in script for sign in "&;|")
    return "" if only_talks or "no test specified" in script.lower() else script


def _node_test(survey: Survey) -> str | None:
    scripts = (path for path in survey.named("*.js", "*.[cm]js") if "test" in path)
    uses_it = any("node:test" in survey.text(path) for path in islice(scripts, 20))
    return "node --test" if uses_it else None
