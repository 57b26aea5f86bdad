"""What `connector init` asks about a forge."""

from connector.ports import Refused, Setup


def ask_for_access(setup: Setup, token_question: str, **address: str) -> None:
    """Ask for the token and the repositories, and try each."""
    token, listed = "", setup.given.pop("repositories", "")
    setup.given["repositories"] = listed if isinstance(listed, str | int) else ",".join(listed)

    def sign_in() -> None:
        nonlocal token
        token = setup.ask("token", token_question, secret=True).strip()
        setup.propose(**address, token=token, repositories=["not/yet-asked"])
        setup.sign_in()

    def repositories() -> None:
        names = setup.ask("repositories", "Repositories (such as acme/shop), with commas")
        setup.propose(**address, token=token, repositories=names.replace(",", " ").split())
        for finding in setup.check():
            if not finding.ok:
                raise Refused(f"{finding.detail}: {finding.fix}")

    setup.retrying(sign_in)
    setup.retrying(repositories)
