"""What `connector init` asks about a forge."""

from connector.ports import Refused, Setup, Unavailable

FIRST_STEP = "In an issue or a pull request, comment: @{name} help"


def ask_for_address(setup: Setup, key: str, question: str, usual: str | None = None) -> str:
    """Ask where the forge is, and see that one answers there before a token is asked for."""
    from connector.ports import http

    address = ""

    def ask() -> None:
        nonlocal address
        address = http.with_scheme(setup.ask(key, question, usual))
        placeholders = {"token": "not-yet-asked", "repositories": ["not/yet-asked"]}
        _check_address(setup.propose(**{key: address}, **placeholders).api_url)

    setup.retrying(ask)
    return address


def _check_address(api_url: str) -> None:
    """Ask who we are, with no token. A forge refuses that, in JSON."""
    import httpx

    from connector.ports import http

    try:
        response = httpx.get(
            f"{api_url}/user",
            headers={"User-Agent": http.USER_AGENT},
            timeout=15,
            trust_env=not http.skips_proxy(api_url),
        )
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Unavailable(f"cannot reach {api_url}: {error}") from None
    is_json = "json" in response.headers.get("Content-Type", "")
    if not (is_json and response.status_code in (401, 403, 429)):
        raise Refused(
            f"no forge answers at {api_url} (HTTP {response.status_code}): "
            "give the address of the server, not of a repository"
        )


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
