"""Checking the whole way of an event, from the client's settings to the sinks."""

import os

from eventbus.errors import UserError
from eventbus.home import Home
from eventbus.settings import load_settings
from eventbus.setup.doctor.delivery import OpenArchive, check_queue, check_sinks, daemon_faults
from eventbus.setup.doctor.finding import Finding
from eventbus.setup.doctor.hooks import check_hooks, check_switches, probe_commands
from eventbus.setup.doctor.probe import probe
from eventbus.setup.doctor.storage import check_sqlite, check_state_folder

__all__ = ["Finding", "examine"]


async def examine(home: Home, open_archive: OpenArchive) -> list[Finding]:
    """A fault does not end the examination, but the checks that depend on it are left out."""
    settings = None
    try:
        settings = load_settings(home)
    except UserError as error:
        config = [Finding("config", "fault", str(error), "Mend it. Events are kept meanwhile.")]
    else:
        config = await check_sinks(home, settings)
    state = [*check_state_folder(home)]
    findings = [*check_hooks(home, settings), *check_switches(home), *state]
    if _sound(state):
        findings += [await probe(home, command) for command in probe_commands(home)]
    if _sound([*config, *findings]):  # or the daemon would say the same again
        config = await daemon_faults(home, open_archive) or config
    if os.path.exists(home.database):
        findings += await check_queue(home, open_archive, redis=False)
    if settings and settings.redis.url:
        findings += await check_queue(home, open_archive, redis=True)
    return [*config, *findings, *check_sqlite()]


def _sound(findings: list[Finding]) -> bool:
    return not any(finding.state == "fault" for finding in findings)
