"""The dashboard's pages, and the one address that takes a person's replies."""

from contextlib import suppress
from functools import partial
from urllib.parse import quote, urlencode

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response

from prizm.errors import PrizmError
from prizm.lifecycle.rules import completed_stages
from prizm.lifecycle.task import STAGES
from prizm.records.history import DOING
from prizm.records.runs import read_run
from prizm.records.test_report import RESULTS, describe_run
from prizm.repo.repository import Repository
from prizm.runner.people import MAX_ANSWER_BYTES, situation
from prizm.text import printable
from prizm.web import graph, steering, timeline
from prizm.web.rendering import Paged, number_in, templates
from prizm.web.task_tabs import TABS, preview
from prizm.web.tasks import GROUPS, Overview, Watcher

DECISIONS_A_PAGE = 10
ROWS_A_PAGE = 50
# JSON can spell a byte with six.
MAX_REPLY_BYTES = 7 * MAX_ANSWER_BYTES


class Pages:
    def __init__(self, repo: Repository, root: str) -> None:
        self.repo = repo
        self.watcher = Watcher(repo)
        self.templates = templates()
        self.templates.globals.update(
            root=root,
            project=repo.checkout.name,
            task_url=lambda name, tab="summary": f"{root}/task/{quote(name, safe='')}/{tab}",
            completed_stages=completed_stages,
            describe_run=describe_run,
            preview=partial(preview, repo),
            situation=situation,
            DOING=DOING,
            GROUPS=GROUPS,
            RESULTS=RESULTS,
            STAGES=STAGES,
            TABS=TABS,
        )

    def prepare(self) -> None:
        """Does the first page's slow work while the browser starts."""
        for name in ("base", "parts", "decision", "overview"):
            self.templates.get_template(f"{name}.html")
        # The page itself tells of a fault.
        with suppress(PrizmError, OSError):
            self.watcher.overview()

    def overview(self, request: Request) -> Response:
        found = self.watcher.overview()
        needs = Paged(found.groups["needs"], DECISIONS_A_PAGE, request.query_params.get("page"))
        return self._page(request, "overview", found, needs=needs)

    def board(self, request: Request) -> Response:
        found, query = self.watcher.overview(), request.query_params
        sought, only = query.get("q", "").strip(), query.get("group")
        words = sought.casefold().split()
        columns = {}
        for name in [only] if only and only in GROUPS else GROUPS:
            statuses = found.newest_landed if name == "landed" else found.groups[name]
            for word in words:
                statuses = [it for it in statuses if word in f"{it.id} {it.title}".casefold()]
            columns[name] = len(statuses), Paged(statuses, ROWS_A_PAGE, query.get("page"))
        return self._page(request, "board", found, columns=columns, sought=sought)

    def graph(self, request: Request) -> Response:
        found, around = self.watcher.overview(), request.query_params.get("around")
        drawing = graph.draw(found, around)
        size = graph.NODE_WIDTH, graph.NODE_HEIGHT
        return self._page(request, "graph", found, drawing=drawing, around=around, size=size)

    def timeline(self, request: Request) -> Response:
        found, query = self.watcher.overview(), request.query_params
        number = number_in(query.get("run"))
        run = read_run(self.repo, number) if number else found.main_run
        if run is None:
            return self._page(request, "timeline", found, run=None)
        tasks = Paged(run.tasks, ROWS_A_PAGE, query.get("page"))
        chart = timeline.timeline(run, [(it, found.journal(it.id)) for it in tasks.items])
        values = {"run": run, "pages": tasks, "chart": chart, "KINDS": timeline.KINDS}
        return self._page(request, "timeline", found, **values)

    def task(self, request: Request) -> Response:
        found, name, tab = self.watcher.overview(), *request.path_params.values()
        if name not in found.statuses or tab not in TABS:
            return self.problem(request, LookupError())
        journal = found.journal(name)
        values = TABS[tab](self.repo, journal, request.query_params) if journal else {}
        values.update(status=found.statuses[name], journal=journal, tab=tab)
        return self._page(request, f"task/{tab}" if journal else "task/unstarted", found, **values)

    async def reply(self, request: Request) -> Response:
        length = number_in(request.headers.get("content-length"))
        if length is None or length > MAX_REPLY_BYTES:
            return PlainTextResponse(f"An answer takes at most {MAX_ANSWER_BYTES} bytes.", 413)
        try:
            reply = msgspec.json.decode(await request.body(), type=steering.Reply)
            told, code = await run_in_threadpool(steering.act, self.repo, reply), 200
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            told, code = f"This is no valid reply: {error}", 400
        except PrizmError as error:
            told, code = str(error), 409
        await run_in_threadpool(self.watcher.forget)
        return PlainTextResponse(printable(told), code)

    def problem(self, request: Request, error: Exception) -> Response:
        known = error if isinstance(error, PrizmError) else None
        page = self._page(request, "problem", self.watcher.overview(), error=known)
        page.status_code = 409 if known else 404
        return page

    def _page(self, request: Request, name: str, overview: Overview, **values: object) -> Response:
        def with_query(**changes: object) -> str:
            return f"?{urlencode({**request.query_params, **changes})}"

        template = self.templates.get_template(f"{name}.html")
        return HTMLResponse(
            template.render(values, page=name, overview=overview, with_query=with_query)
        )
