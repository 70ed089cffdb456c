from hypothesis import given
from hypothesis import strategies as st

from prizm.backlog.graph import remaining_path
from prizm.backlog.lists import ListedTask
from prizm.backlog.schedule import Schedule


@st.composite
def backlogs(draw):
    tasks = []
    for name in draw(st.permutations("ABCDEFGH")):
        earlier = [task.id for task in tasks]
        needs = draw(st.sets(st.sampled_from(earlier), max_size=3)) if earlier else ()
        rank = {"priority": draw(st.integers(0, 2)), "size": draw(st.sampled_from([1, 2, 4]))}
        tasks.append(ListedTask(id=name, title=name, dependencies=tuple(sorted(needs)), **rank))
    return draw(st.permutations(tasks))


@given(
    backlogs(), st.integers(1, 4), st.sets(st.sampled_from("ABCDEFGH"), max_size=2), st.randoms()
)
def test_the_best_ready_task_starts_at_once_and_only_a_failures_dependents_never_do(
    tasks, jobs, failing, dice
):
    schedule = Schedule(tasks, wanted={task.id for task in tasks}, completed=())
    lengths, waiting = remaining_path(tasks), {task.id: task for task in tasks}
    running, landed = [], set()
    while True:
        ready = [task for task in waiting.values() if landed.issuperset(task.dependencies)]
        assert schedule.has_ready == bool(ready)
        if ready and len(running) < jobs:
            best = min(ready, key=lambda task: (task.priority, -lengths[task.id]))
            running.append(waiting.pop(schedule.take()))
            assert running[-1] is best
        elif not running:
            break
        elif (name := running.pop(dice.randrange(len(running))).id) not in failing:
            landed.add(name)
            schedule.complete(name)
    assert all({*failing, *waiting}.intersection(it.dependencies) for it in waiting.values())
