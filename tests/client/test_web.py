"""The page in a real browser, fed by real hooks."""

import json

import pytest
from playwright.sync_api import expect

from eventbus.approvals.channel import waiting_ids
from tests.harness.api import Reply, call
from tests.receiver import Answer, Receiver
from tests.redis_server import RedisServer
from tests.sandbox import captured_session, eventually, payload
from tests.web.serving import Asking, Ui, permission_request

pytestmark = pytest.mark.client
expect.set_options(timeout=20_000)

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=2</script><b>&amp;</b>'
LONG_WAIT = "[approvals]\nenabled = true\nwait = 100\n"


@pytest.fixture
def page(browser):
    """It fails the test on a script error, or on a breach of the content policy."""
    page = browser.new_page()
    faults = []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
    yield page
    assert faults == []


def visit(bus, page, *options):
    ui = Ui(bus, *options)
    page.goto(ui.link)
    expect(page.get_by_text("live", exact=True)).to_be_attached()
    return ui


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def decisions(bus):
    bus.flush()
    lines = bus.run("events", "--type", "ApprovalDecided", "--json").stdout
    return [(event["data"]["action"], event["data"]["origin"]) for event in json.loads(lines)]


def test_sessions_appear_live_with_those_that_wait_first(bus, page):
    ui = visit(bus, page)
    expect(page.locator("main")).to_contain_text("eventbus install")
    assert ui.token not in page.url
    rows = page.locator("a.session")

    bus.hook(payload("UserPromptSubmit", "one", prompt="Fix the cart"))
    bus.hook(payload("UserPromptSubmit", "two", prompt="Write the docs"))
    expect(rows).to_contain_text(["Write the docs", "Fix the cart"])

    bus.hook(permission_request(session_id="one", command="make deploy"))
    expect(rows).to_contain_text(["Bash: make deploy", "Write the docs"])
    expect(page).to_have_title("(1) eventbus")

    # The keyboard alone, and what is typed or focused outlives an update.
    page.keyboard.type("/docs")
    expect(rows).to_have_count(1)
    bus.hook(payload("Stop", "two", last_assistant_message="They are written."))
    expect(rows).to_contain_text(["They are written."])
    expect(page.get_by_label("Filter sessions")).to_be_focused()
    for key in ("Tab", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_label("Timeline")).to_contain_text("Write the docs")
    page.keyboard.press("u")
    expect(rows).to_be_focused()

    ui.process.terminate()
    expect(page.get_by_role("alert")).to_contain_text("No connection")


def test_every_view_shows_a_recorded_session_and_fits_a_phone(bus, page):
    recorded = [*captured_session("tasks"), *captured_session("autocompact")]
    bus.run("emit", input="\n".join(map(json.dumps, recorded)))
    bus.flush()
    page.set_viewport_size({"width": 360, "height": 700})
    ui = visit(bus, page)
    (task, *_), (checkpoint, *_) = bus.json("tasks"), bus.json("checkpoints")
    event = bus.json("events")[-1]

    for address, text in {
        "sessions": "shop",
        f"session?id={task['session_id']}": task["subject"],
        f"session?id={checkpoint['session']['id']}": "Before compaction",
        "events": event["type"],
        f"event?id={event['id']}": "At each sink",
        "event?id=gone": "not stored",
        "sinks": "checkpoint",
        "activity?measure=prompts&days=7": "Projects",
    }.items():
        page.goto(f"{ui.url}#{address}")
        expect(page.locator("main > div:not([aria-busy])").last).to_contain_text(text)
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 360, address
    expect(page.locator("svg rect").first).to_be_visible()


def test_markup_is_shown_as_text_in_every_view(bus, page):
    bus.configure(LONG_WAIT)
    session = f"../{MARKUP}?#"
    bus.hook(payload("UserPromptSubmit", session, prompt=MARKUP))
    bus.hook(payload("Stop", session, last_assistant_message=MARKUP))
    bus.flush()
    Asking(bus, permission_request(MARKUP, session, command=f"{MARKUP}\u202e"))
    visit(bus, page)
    expect(page.locator(".approval pre").first).to_have_text(f"{MARKUP}⟨U+202E⟩")

    for shown in (page.locator("a.session"), page.locator("a.event").last):
        expect(shown).to_contain_text(MARKUP)
        assert page.locator("main :is(img, script)").count() == 0
        shown.click()
    expect(page.locator(".lead")).to_have_text(MARKUP)
    assert page.locator("main :is(img, script)").count() == 0


def test_without_the_token_the_page_shows_nothing_and_asks_for_it(bus, page):
    bus.hook(payload("UserPromptSubmit", prompt="A private request"))
    bus.flush()
    ui = Ui(bus)

    page.goto(ui.url)
    expect(page.locator("main")).to_contain_text("This page needs its token")
    page.goto(f"{ui.url}#token=wrong")
    expect(page.locator("main")).to_contain_text("That token does not fit")
    assert "private" not in page.content()

    page.get_by_label("Token").fill(ui.token)
    page.keyboard.press("Enter")
    expect(page.locator("a.session")).to_contain_text("A private request")


def test_a_dead_letter_is_replayed_with_the_daemon_stopped(bus, page):
    with Receiver() as receiver:
        receiver.script(Answer(400, "unknown field"))
        bus.configure(f'[sinks.audit]\ntype = "webhook"\nurl = "{receiver.url}"\n')
        bus.hook(payload("Stop"))
        bus.flush()
        bus.run("stop")
        visit(bus, page)

        page.keyboard.press("3")
        page.get_by_label("Dead letters of audit").get_by_text("unknown field").click()
        fate = page.locator(".fate", has_text="audit")
        expect(fate.locator(".state")).to_have_text("dead")
        page.go_back()
        expect(page.get_by_label("Dead letters of audit")).to_be_visible()
        button(page, "Replay").click()

        assert [event["type"] for event in receiver.wait_for()] == ["Stop"]
        expect(page.get_by_label("Dead letters of audit")).to_have_count(0)
        page.go_forward()
        expect(fate.locator(".state")).to_have_text("sent")


def test_the_teams_view_is_live_and_outlasts_an_outage_of_redis(bus, page, tmp_path):
    with RedisServer(tmp_path / "redis") as redis:
        bus.configure(redis.toml())
        ui = visit(bus, page, "--redis")
        expect(page.get_by_text("Team view, read-only")).to_be_visible()

        bus.hook(payload("UserPromptSubmit", prompt="Fix the cart"))
        page.locator("a.session", has_text="Fix the cart").click()
        page.locator("a.event", has_text="Fix the cart").click()
        expect(page.locator(".lead")).to_have_text("Fix the cart")
        for key, text in (("3", "eventbus worker"), ("4", "shop"), ("1", "Fix the cart")):
            page.keyboard.press(key)
            expect(page.locator("main")).to_contain_text(text)

        redis.kill()
        expect(page.get_by_role("alert")).to_contain_text("Redis")
        assert redis.password not in page.content()
        redis.start()
        bus.hook(payload("Stop", last_assistant_message="It is fixed."))
        expect(page.locator("a.session")).to_contain_text("It is fixed.")
        expect(page.get_by_role("alert")).to_have_count(0)
        ui.process.terminate()
        assert ui.process.stderr.read() == ""


def test_the_real_client_is_allowed_and_denied_from_the_page(bus, claude, page):
    bus.configure("[approvals]\nwait = 100\n")
    bus.run("install", "--approvals")
    steps = [call("Bash", command=f"touch {name}") for name in ("allowed", "denied")]
    claude.api.script("Make files", *steps, Reply("One is made."))
    visit(bus, page)
    terminal = claude.open_terminal()
    terminal.submit("Make files")

    expect(page.locator(".approval")).to_contain_text("touch allowed")
    button(page, "Allow").click()
    expect(page.locator(".approval")).to_contain_text("touch denied")
    page.get_by_label("Reason for denying").fill("One file is enough")
    page.keyboard.press("Enter")
    terminal.expect("One is made.")

    assert [file.name for file in bus.project.iterdir()] == ["allowed"]
    assert "One file is enough" in json.dumps(claude.api.requests_for("Make files")[-1].body)
    assert decisions(bus) == [("allow", "web"), ("deny", "web")]
    expect(page.locator("a.session .state")).to_have_text("done")


def test_a_request_answered_in_the_terminal_leaves_the_page(bus, claude, page):
    bus.configure(LONG_WAIT)
    bus.run("install")
    slow = "touch started; sh -c 'until [ -e finish ]; do sleep 0.1; done'"
    claude.api.script("Take long", call("Bash", command=slow), call("Bash", command="touch next"))
    visit(bus, page)
    terminal = claude.open_terminal()
    terminal.submit("Take long")

    expect(page.locator(".approval")).to_contain_text("touch started")
    expect(button(page, "Allow")).to_be_enabled()  # a dialog ignores keys as it opens, too
    terminal.press("Enter")
    eventually((bus.project / "started").exists)
    expect(page.locator(".approval")).to_have_count(0)  # while it runs, so no event has told
    (bus.project / "finish").touch()

    expect(page.locator(".approval")).to_contain_text("touch next")
    expect(button(page, "Allow")).to_be_enabled()
    terminal.press("Escape")
    expect(page.locator(".approval")).to_have_count(0)
    assert sorted(file.name for file in bus.project.iterdir()) == ["finish", "started"]
    assert decisions(bus) == []


def test_a_subagents_request_can_be_handed_to_the_terminal(bus, claude, page):
    bus.configure(LONG_WAIT)
    bus.run("install")
    helper = call("Agent", description="Help", prompt="Touch it", subagent_type="general-purpose")
    claude.api.script("Delegate", helper)
    claude.api.script("Touch it", call("Bash", command="touch made"))
    visit(bus, page)
    terminal = claude.open_terminal()
    terminal.submit("Delegate")

    expect(page.locator(".approval")).to_contain_text("(general-purpose) asks to use Bash")
    assert "Do you want" not in terminal.screen()
    button(page, "Ask in the terminal").click()

    terminal.expect("Do you want")
    expect(page.locator(".approval")).to_have_count(0)
    assert decisions(bus) == []


def test_after_the_wait_the_terminals_dialog_stands(bus, claude):
    bus.configure("[approvals]\nenabled = true\nwait = 2\n")
    bus.run("install")
    claude.api.script("Make a file", call("Bash", command="touch made"), Reply("It is made."))
    terminal = claude.open_terminal()
    terminal.submit("Make a file")

    eventually(lambda: waiting_ids(bus.home))
    eventually(lambda: not waiting_ids(bus.home))
    terminal.expect("Do you want")
    assert not (bus.project / "made").exists()
    terminal.press("Enter")
    terminal.expect("It is made.")
    assert (bus.project / "made").exists()


def test_the_real_clients_http_hooks_feed_the_bus(bus, claude):
    token = "hook-token-0123456789"
    ui = Ui(bus, env={"EVENTBUS_UI__HOOK_TOKEN": token})
    hook = {
        "type": "http",
        "url": f"{ui.url}api/hooks",
        "headers": {"Authorization": "Bearer $BUS_TOKEN"},
        "allowedEnvVars": ["BUS_TOKEN"],
    }
    types = ["UserPromptSubmit", "PermissionRequest", "Stop", "SessionEnd"]
    claude.configure(hooks={name: [{"hooks": [hook]}] for name in types})
    claude.env["BUS_TOKEN"] = token
    claude.api.script("Make a file", call("Bash", command="touch made"), Reply("I may not."))

    assert claude.print("Make a file")["result"] == "I may not."

    bus.flush()
    assert [event["type"] for event in bus.json("events") if event["type"] in types] == types
    assert not (bus.project / "made").exists()
