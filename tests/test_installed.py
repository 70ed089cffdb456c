import shutil
import sys
import sysconfig

from support.isolation import PROJECT_ROOT
from support.toolchains import commit_all, shell, toolchain_environment


def test_installed_from_git_it_has_all_its_files_and_lands_a_task(project, tmp_path):
    env, source = toolchain_environment(project.env), tmp_path / "source"
    shutil.copytree(PROJECT_ROOT / "src", source / "src", ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(PROJECT_ROOT / name, source)
    commit_all(source, env)
    # Tests have no network, so the dependencies are borrowed.
    install = f"uv pip install -q -p own --no-deps --compile-bytecode git+file://{source}"
    shell(f"uv venv -q -p {sys.executable} own && {install}", tmp_path, env, check=True)
    (site,) = tmp_path.glob("own/lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    prizm = str(tmp_path / "own/bin/prizm")

    done = project.call([prizm, "run", "Do the thing", "--yes"])

    assert project.landed() == ["T-001"], done.stderr
    wanted = [it.relative_to(source / "src") for it in (source / "src").rglob("*.*")]
    assert [path for path in wanted if not (site / path).exists()] == []
