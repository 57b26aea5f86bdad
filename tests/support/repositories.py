"""A real remote, the operator's checkout of it, and threads whose requests are shell scripts."""

import subprocess
from dataclasses import replace

from connector.agents import open_workspaces
from connector.agents.forges import Forges
from connector.clock import Clock
from connector.ledger.tables import threads
from connector.pipeline.turns import attempts
from connector.pipeline.turns.runner import Resources, Runner
from connector.ports import Answer, GitLogin, PullRequest, Repository
from connector.system.sandbox.policy import Sandbox
from tests.support.agents import agent_settings, make_launcher
from tests.support.steps import CHAT


def git(folder, *args):
    done = subprocess.run(["git", *args], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(folder, name, content=None):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(content or name)
    git(folder, "add", name)
    git(folder, "commit", "-m", name)
    return git(folder, "rev-parse", "HEAD")


def committing(name, content="new"):
    """A script that commits one file."""
    return f"echo {content} > {name} && git add {name} && git commit -qm 'Add {name}'"


class Shell:
    """An agent that runs the request's text as a script, and answers with what that prints."""

    keeps_transcripts = False

    def __init__(self):
        self.launcher = None
        self.turns = []

    async def take_turn(self, turn):
        self.turns.append(turn)
        argv = ["sh", "-ec", turn.line["text"]]
        env = self.launcher.environment()
        return Answer(await self.launcher.run("the script", argv, turn.workspace, env) or "done")


class FakeForge:
    """Hosts one bare repository, as the channel "general" of the chat in which `Team` asks."""

    def __init__(self, path):
        self.allows_forks = False
        self.repository = Repository(
            channel="general", name="a/b", git_url=str(path), default_branch="trunk", public=False
        )
        self.pulls = {}  # by thread
        self.opened = []
        self.failures = []  # for the next calls of `open_pull_request`, after they took effect

    async def repository_at(self, remote):
        return self.repository if remote == self.repository.git_url else None

    async def git_login(self, repository):
        return GitLogin("bot", "the-forges-token")

    async def pull_request_of(self, channel, thread):
        return self.pulls.get(thread)

    async def find_pull_request(self, repository, branch):
        return next((each for each in self.pulls.values() if each.head_branch == branch), None)

    async def open_pull_request(self, repository, *, branch, **words):
        self.opened.append(words)
        pull = self.add(branch)
        if self.failures:
            raise self.failures.pop()
        return pull

    def add(self, branch, *, from_fork=False):
        number = len(self.pulls) + 1
        self.pulls[f"pull-{number}"] = pull = PullRequest(
            number=number,
            url=f"https://git.example.org/pulls/{number}",
            open=True,
            base_branch="trunk",
            head_branch=branch,
            head_ref=f"refs/pull/{number}/head",
            from_fork=from_fork,
        )
        return pull


class Team:
    """Each request runs through the ledger and the runner, with workspaces opened anew."""

    def __init__(self, steps, ledger, repo, folder):
        self.steps, self.ledger, self.repo = steps, ledger, repo
        self.remote, self.colleague = folder / "remote.git", folder / "colleague"
        git(folder, "clone", "-q", "--bare", repo, self.remote)
        git(folder, "clone", "-q", self.remote, self.colleague)
        git(repo, "remote", "add", "origin", self.remote)
        self.settings = {"workdir": repo, "worktree": True, "base": "origin/trunk"}
        self.launcher = make_launcher(folder)
        self.forge, self.forges = FakeForge(self.remote), {}
        self.emails = {}
        self.agent = Shell()
        self._folder = folder
        steps.site = replace(steps.site, state_dir=self.launcher.state_dir)
        steps.start(carries_files=frozenset({CHAT}))

    def switch_sandbox_on(self, srt):
        sandbox = Sandbox(enabled=True, program=srt, hidden=(self._folder,))
        self.launcher = replace(self.launcher, sandbox=sandbox)

    def connect_forge(self, chat=CHAT):
        self.forges = {chat: self.forge}
        return self.forge

    async def workspaces(self):
        settings = agent_settings("command", command=["sh"], **self.settings)
        forges = Forges(self.forges, Clock())
        return await open_workspaces(settings, self.launcher, forges, self.emails)

    async def ask(self, text, thread="t", **more):
        """Return the answer or the notice."""
        return await self.run(self.steps.mention(text, thread=thread, **more))

    async def run(self, request, finish=attempts.finish):
        self.agent.launcher, self.request = self.launcher, request
        at_work, site = (self.agent, await self.workspaces()), self.steps.site
        runner = Runner(self.ledger, Resources(site, lambda _: at_work, {}.get, 1, lambda: None))
        await runner.run_turn(request, lambda tx: attempts.begin(tx, request.id, site), finish)
        ended = self.steps.get(request)
        return ended.answer or ended.detail

    async def ask_across_a_crash(self, text, thread="t"):
        """The first attempt does all of its work, but its outcome is never stored."""
        request = self.steps.mention(text, thread=thread)
        await self.run(request, finish=lambda *_: False)
        self.steps.start()
        return await self.run(request)

    @property
    def thread(self):
        """The ledger's record of the latest request's thread."""
        return self.steps.do(threads.get, self.request.thread_id)

    @property
    def tree(self):
        """The folder of the latest turn."""
        return self.agent.turns[-1].workspace.workdir

    def colleague_pushes(self, name, branch="trunk", content=None):
        git(self.colleague, "fetch", "-q")
        start = branch if branch in self.remote_branches() else "trunk"
        git(self.colleague, "checkout", "-q", "--detach", f"origin/{start}")
        made = commit(self.colleague, name, content)
        ref = branch if branch.startswith("refs/") else f"refs/heads/{branch}"
        git(self.colleague, "push", "-q", "--force", "origin", f"HEAD:{ref}")
        return made

    def remote_branches(self):
        listed = git(self.remote, "branch", "--format=%(refname:short) %(subject)")
        return dict(line.split(" ", 1) for line in listed.splitlines())
