"""The viewer as a user meets it, in headless Chromium."""

import asyncio
import re
import sys
from functools import cache

import polars as pl
import pytest
import pytest_asyncio
from playwright.async_api import expect

from support.llm_project import Project
from support.llm_server import LLMServer
from support.viewed_runs import FEATURE, MARKUP, opinionated, suite_run
from tabthink import atabulate, audit
from tabthink.api.run import open_run
from tabthink.api.view import ViewSettings, view
from tabthink.graph.predict.batches import BATCH_ROWS
from tabthink.views.web.notebook import trace_html

pytestmark = pytest.mark.asyncio(loop_scope="session")


def rows_where(run, condition, order="row"):
    found = open_run(run).sql(f"select row from results where {condition} order by {order}")
    return [str(row) for row in found["row"]]


@cache
def exported(run, **settings):
    path = run.parent / f"{'-'.join(settings)}.html"
    view(run, ViewSettings(export=path, **settings), lambda _: None)
    return path.as_uri() + "#/"


async def assert_inert(page):
    assert await page.locator("main :is(img, script, u, i), main bdi > b").count() == 0
    assert await page.evaluate("window.hit") is None


async def right_edge(page, selector):
    edges = "(found) => found.map((each) => each.getBoundingClientRect().right)"
    return max(await page.locator(selector).evaluate_all(edges))


@pytest_asyncio.fixture(loop_scope="session")
async def phone(page):
    size = page.viewport_size
    await page.set_viewport_size({"width": 360, "height": 640})
    yield
    await page.set_viewport_size(size)


@pytest.fixture(params=["served", "exported"])
def opened(request, serve):
    """The address of a run, in each of the two ways to see it."""

    async def address(run):
        if request.param == "served":
            return await serve(run)
        return exported(run, with_features=True)

    return address


async def test_the_overview_counts_what_the_run_holds_and_leads_to_the_rows(page, serve, llm_run):
    run = open_run(llm_run)
    summary, calls = run.summary(), run.sql("from calls")
    await page.goto(await serve(llm_run))
    for name, words in (("llm", "the LLM"), ("fallback", "fallback")):
        await expect(page.locator("#deciders")).to_contain_text(
            f"{summary['decided_by'][name]} by {words}"
        )
    await expect(page.locator("#calls")).to_have_text(str(len(calls)))
    await expect(page.locator("#retries")).to_have_text(str((calls["attempt"] > 1).sum()))
    await expect(page.locator("#usage")).to_contain_text(f"{calls['cause'].count()} invalid")
    await expect(page.locator("#usage")).to_contain_text(f"${summary['usage']['cost']:.4f}")
    chosen = page.locator("#models tbody td:last-child")
    await expect(chosen).to_have_text(["0%", "0%", "0%", "100%", "100%"])
    await expect(page.locator("#leaderboard .ours")).to_have_count(2)
    await assert_inert(page)
    await page.get_by_role("link", name="Broken").click()
    broken = rows_where(llm_run, "statistical_prediction = label and prediction <> label")
    assert broken
    await expect(page.locator("a.item")).to_have_text(broken)


async def test_a_long_passages_highlight_is_in_view_on_a_phone(page, serve, tmp_path, phone):
    receipt = "".join(f"Item {number}\n" for number in range(30)) + "Total 821.14\n"
    with LLMServer(lambda _: {"rows": [{"total": 821.14}]}) as server:
        await atabulate([receipt], llm=server.llm(), columns="total:float", run=tmp_path / "run")
    await page.goto(await serve(tmp_path / "run"))
    await page.get_by_role("link", name="Open it").click()
    await page.get_by_role("link", name="821.14").click()
    await expect(page.locator("mark")).to_be_in_viewport(ratio=1)
    assert (await page.locator("blockquote").first.bounding_box())["width"] > 280


async def test_a_phone_shows_each_steps_models_and_each_answers_status(
    page, serve, llm_run, ask_run, phone
):
    await page.goto(await serve(llm_run) + "rows/0")
    assert await right_edge(page, ".grid:not(.neighbors) th:has(:text-is('D'))") <= 360 - 12
    await page.goto(await serve(ask_run))
    assert await right_edge(page, "td .badge") <= 360 - 12


async def test_an_audits_command_stays_in_its_card(page, serve, project, tmp_path, phone):
    model = tmp_path / ("a_long_name_" * 9)
    model.symlink_to(project.model)
    with LLMServer(opinionated) as server:
        await asyncio.to_thread(audit, model, llm=server.llm(), rows=2, run=tmp_path / "run")
    await page.goto(await serve(tmp_path / "run"))
    command = page.locator("#advice pre")
    await expect(command).to_contain_text(model.name)
    assert await command.evaluate("(box) => box.scrollWidth <= box.clientWidth")
    assert await right_edge(page, "#advice pre") < await right_edge(page, "#advice") <= 360


async def test_the_keys_walk_a_filtered_and_sorted_list(page, opened, llm_run):
    wrong = rows_where(llm_run, "prediction <> label", "row desc")
    await page.goto(await opened(llm_run) + "rows")
    await page.locator(".chip", has_text="wrong").click()
    for order in ("ascending", "descending"):
        await page.locator("[data-column=id] a").click()
        await expect(page.locator("[data-column=id]")).to_have_attribute("aria-sort", order)
    await expect(page.locator("a.item")).to_have_text(wrong)
    await page.wait_for_load_state()
    for keys, row in ((["j", "j", "Enter"], 1), (["j"], 2), (["ArrowLeft"], 1), (["k"], 0)):
        for key in keys:
            await page.keyboard.press(key)
        await expect(page.locator("h1")).to_have_text(f"Row {wrong[row]}")
        await expect(page.locator("#position")).to_have_text(f"{row + 1} of {len(wrong)} · wrong")
        await page.wait_for_load_state()
    assert await page.locator("#prev").get_attribute("href") is None
    await page.keyboard.press("u")
    await expect(page.locator("a.item")).to_have_text(wrong)
    await page.wait_for_load_state()
    await page.keyboard.type(f"/TEST-{wrong[0]}\n")
    await expect(page.locator("a.item")).to_have_text([r for r in wrong if r.startswith(wrong[0])])


async def test_a_row_draws_its_steps_and_shows_markup_as_text(page, opened, llm_run):
    row = rows_where(llm_run, "decided_by = 'llm'")[0]
    outliers = open_run(llm_run).trace(int(row)).steps[1]
    await page.goto(await opened(llm_run) + f"rows/{row}")
    marks = ["✓" if right else "✗" for neighbor in outliers.neighbors for right in neighbor.right]
    await expect(page.locator(".neighbors .mark")).to_have_text(marks)
    await expect(page.locator(".neighbors .struck .rank")).to_have_text(["2"])
    await expect(page.locator("[data-step=select_models] th.chosen")).to_have_text(["D", "E"])
    await expect(page.locator("#features")).to_contain_text("Never sent")
    await expect(page.locator("#features td.own").last).to_contain_text(FEATURE + MARKUP)
    step = page.locator("[data-step=detect_outliers]")
    await expect(step.locator(".said bdi")).to_have_text(MARKUP)
    await expect(step.locator(".reply")).to_be_hidden()
    await page.keyboard.press("o")
    await expect(step.locator("#query-2 pre")).to_be_visible()
    shown = await step.locator("pre").all_text_contents()
    call = outliers.llm.attempts[0]
    assert shown == [outliers.query, call["prompt"], call["reply"]]
    assert MARKUP in call["reply"]
    await assert_inert(page)


async def test_the_page_follows_a_run_that_another_process_is_writing(
    page, serve, project, tmp_path
):
    rows = BATCH_ROWS + 70
    for name in ("test.csv", "test-models.csv"):
        table = pl.read_csv(project.folder / name)
        # The models agree on the whole first batch, so that only the second waits for the LLM.
        easy = table[[0] * BATCH_ROWS]
        if "models" in name:
            easy = easy.with_columns(easy[:, 1].alias(column) for column in easy.columns[1:])
        ids = pl.int_range(rows).alias(table.columns[0])
        pl.concat([easy, table]).with_columns(ids).write_csv(tmp_path / name)
    (tmp_path / "model").symlink_to(project.model)
    released = False

    async def slow(asked):
        while not released:  # noqa: ASYNC110 (it is set from another thread)
            await asyncio.sleep(0.02)
        return opinionated(asked)

    with LLMServer(slow) as server:
        arguments = [*Project(tmp_path).arguments(server.llm()), "--run", "run", "--jobs", "1"]
        main = "from tabthink.cli import main; main()"
        writer = await asyncio.create_subprocess_exec(sys.executable, "-c", main, *arguments)
        try:
            await server.received(1)
            await page.goto(await serve(tmp_path / "run"))
            await page.evaluate("window.sameDocument = true")
            await expect(page.locator("#progress")).to_contain_text(
                re.compile(f"4,1[0-9]{{2}} of {rows:,} rows")
            )
            await expect(page.locator("#usage")).to_contain_text("1 in flight")
            await page.get_by_role("link", name="See each call").focus()
            released = True
            assert await writer.wait() == 0
        finally:
            if writer.returncode is None:
                writer.kill()
    await expect(page.locator("#status")).to_have_text("✓ Finished")
    await expect(page.locator("#calls")).to_have_text(str(len(server.requests)))
    await expect(page.locator("#leaderboard")).to_contain_text(f"{rows:,} labelled rows")
    await expect(page.get_by_role("link", name="See each call")).to_be_focused()
    assert await page.evaluate("window.sameDocument")


async def test_a_question_shows_the_difference_and_a_cell_leads_to_its_passage(
    page, opened, ask_run
):
    await page.goto(await opened(ask_run))
    await assert_inert(page)
    await page.get_by_role("link", name="Who wears number 10?").click()
    await expect(page.locator("#verdict")).to_contain_text("disagreed")
    await expect(page.locator("#expected li")).to_have_text(["Ada Byrne", "Cy Dunn missed"])
    await expect(page.locator("#given li")).to_have_text(["Ada Byrne", f"{MARKUP} extra"])
    await expect(page.locator("#request .sql")).to_contain_text('"number" = 10')
    await assert_inert(page)
    await page.locator("#behind td.inferred a").click()
    await expect(page.locator(".current mark")).to_have_text("the ten shirt")
    await page.get_by_role("link", name="Table", exact=True).click()
    await page.locator("td.conflict a").click()
    await expect(page.locator(".current mark")).to_have_text(["United", "Rovers"])
    await expect(page.locator(".current")).to_be_focused()


async def test_a_suites_score_leads_to_each_miss_beside_its_gold_answer(page, serve, tmp_path):
    result = await asyncio.to_thread(suite_run, tmp_path)
    await page.goto(await serve(result.run))
    line = page.locator("#scores tr", has_text="retrieval")
    await line.get_by_role("link").last.click()
    misses = [m for m in result.report.systems[-1].misses if isinstance(m.expected, list)]
    await expect(page.locator("#list td.wrap")).to_have_text([miss.question for miss in misses])
    number, miss = next((n, miss) for n, miss in enumerate(misses) if miss.expected)
    await page.locator("#list td.wrap").nth(number).click()
    await expect(page.locator("#given h2")).to_have_text("The answer by table")
    await expect(page.locator("#given .extra bdi")).to_have_text([MARKUP])
    await expect(page.locator("#expected .missed bdi")).to_have_text(miss.expected)
    await assert_inert(page)


async def test_nine_strategies_fit_a_laptops_screen(page, serve, tmp_path):
    result = await asyncio.to_thread(suite_run, tmp_path, ())
    await page.set_viewport_size({"width": 1280, "height": 720})
    await page.goto(await serve(result.run))
    await expect(page.locator("#scores thead a")).to_have_count(9)
    for box in await page.locator(".scroll:has(.scores)").all():
        assert await box.evaluate("(box) => box.scrollWidth <= box.clientWidth")


async def test_the_theme_follows_the_system_until_a_key_switches_it(page, serve, ask_run):
    async def lightness():
        colour = await page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.findall(r"\d+", colour)[0])

    await page.goto(await serve(ask_run))
    assert await lightness() > 200
    await page.emulate_media(color_scheme="dark")
    assert await lightness() < 50
    await page.keyboard.press("t")
    await page.reload()
    assert await lightness() > 200
    await page.emulate_media(color_scheme="light")


async def test_an_export_says_so_when_a_row_is_beyond_its_cap(page, llm_run):
    await page.goto(exported(llm_run, rows=3) + "rows/69")
    await expect(page.locator("#exported")).to_contain_text("3 of 70 rows")
    await expect(page.get_by_role("alert")).to_contain_text("not among those that were exported")


async def test_an_export_searches_as_the_server_does_and_says_what_it_may_miss(page, llm_run):
    await page.goto(exported(llm_run, rows=3) + "rows")
    await expect(page.locator("#partial")).to_be_hidden()
    row = await page.locator("a.item").last.text_content()
    await page.keyboard.type(f"/tést-{row}\n")
    await expect(page.locator("a.item").first).to_have_text(row)
    await expect(page.locator("#partial")).to_be_visible()


async def test_a_notebooks_trace_is_inert_and_styles_nothing_outside_it(page, llm_run):
    trace = open_run(llm_run).trace(int(rows_where(llm_run, "decided_by = 'fallback'")[0]))
    outside = "Object.values(getComputedStyle(own)).map((n) => getComputedStyle(own)[n]).join()"
    await page.set_content("<h1 id=own class='dim card'>A notebook</h1><main></main>")
    before = await page.evaluate(outside)
    await page.evaluate(
        "(html) => (document.querySelector('main').innerHTML = html)", trace_html(trace)
    )
    await expect(page.locator(".said.failed")).to_contain_text("LLM failed: invalid")
    await expect(page.locator("#decider")).to_have_text("Fallback")
    await assert_inert(page)
    assert await page.evaluate(outside) == before
