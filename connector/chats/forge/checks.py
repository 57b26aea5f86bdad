"""What `connector doctor` says about each repository. Nothing here changes anything."""

from connector.chats.forge.api import Api
from connector.chats.forge.repositories import Repositories
from connector.ports import Finding, Refused


async def check_repository(api: Api, repositories: Repositories, name: str) -> list[Finding]:
    def finding(ok: bool, detail: str, fix: str = "") -> Finding:
        return Finding("repository", ok, detail, fix)

    try:
        repo = await repositories.get(name)
    except Refused as error:
        fix = "correct `repositories`, or add the bot to it, and accept any invitation as the bot"
        return [finding(False, f"{name}: {error}", fix)]
    if repo.archived:
        return [finding(False, f"{name} is archived", "unarchive it, or take it off the list")]
    try:
        await api.page(f"{repo.path}/issues", {"page": 1})
    except Refused as error:
        fix = "switch on its issues or pull requests, and let the token read and write them"
        return [finding(False, f"the issues of {name} cannot be read: {error}", fix)]
    found = [finding(True, f"{repo.full_name} ({repo.id})")]
    if name not in (repo.channel, repo.full_name.lower()):
        fix = "list the new name: the old one works only until another repository takes it"
        found.append(finding(True, f"{name} is now called {repo.full_name}", fix))
    if not repo.private:
        detail = f"{repo.full_name} is public: everyone reads the answers, progress and questions"
        found.append(finding(True, detail, "keep secrets out of the agent's reach there"))
    if repo.permissions and not repo.permissions.get("push"):
        fix = "give the bot write access, if you want `push` and `pr`"
        found.append(finding(True, f"the bot cannot push to {repo.full_name}", fix))
    return found
