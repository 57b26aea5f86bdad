"""The certificate authority with which `srt` opens calls to the model, to put the real key in.

Nothing but the sandboxes trusts it. Left alone, `srt` makes one at each start, which nearly doubles
the time that a start takes.
"""

import json
import tempfile
from pathlib import Path

import structlog

from connector.system.files import write_private
from connector.system.launcher import Launcher, LaunchFailed, Workspace
from connector.system.sandbox import programs
from connector.system.sandbox.policy import AUTHORITY_FILES, AUTHORITY_FOLDER, Paths

log = structlog.get_logger()

_GENERATE = """
const { certPem, keyPem } = (await import(process.argv[1])).generateCa({ validityDays: 36500 })
console.log(JSON.stringify({ caCertPath: certPem, caKeyPath: keyPem }))
"""


async def make(launcher: Launcher, workdir: Path) -> None:
    """Have `srt`'s library make one in the state folder, unless it is there already."""
    if (folder := launcher.state_dir / AUTHORITY_FOLDER).exists():
        return
    paths = Paths(launcher.confinement(Workspace(workdir)))
    try:
        library = programs.find_srt(launcher.sandbox.program, paths).with_name("index.js")
        argv = ["node", "--input-type=module", "--eval", _GENERATE, library.as_uri()]
        env = {"PATH": programs.trusted_path(paths)}
        pair = json.loads(
            await launcher.with_sandbox(False).run("node", argv, Workspace(Path("/")), env)
        )
        with tempfile.TemporaryDirectory(dir=launcher.state_dir, prefix=".") as scratch:
            draft = Path(scratch, folder.name)
            for setting, name in AUTHORITY_FILES.items():
                write_private(draft / name, pair[setting].encode())
            draft.rename(folder)  # both files at once, as a worker may be making its own
    except (LaunchFailed, OSError, ValueError) as error:
        log.debug("srt will make a certificate authority for each turn", why=str(error))
