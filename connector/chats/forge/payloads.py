"""The parts that we read of what both forges send."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from connector.chats.forge.settings import FULL_NAME
from connector.ports import Person, Unavailable

P = TypeVar("P", bound="Payload")

Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]
_FIRST, _LAST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
Time = Annotated[AwareDatetime, Field(ge=_FIRST, le=_LAST)]  # any other overflows in UTC
OrEmpty = BeforeValidator(lambda value: value or ())


class Payload(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, regex_engine="python-re")


class User(Payload):
    id: int
    login: str
    type: Text = ""

    @property
    def person(self) -> Person:
        return Person(str(self.id), self.login)

    @property
    def is_bot(self) -> bool:
        return self.type == "Bot" or self.id < GHOST.id  # Gitea numbers its own accounts downwards


GHOST = User(id=-1, login="ghost")  # stands for any deleted account
Author = Annotated[User, BeforeValidator(lambda value: value or GHOST)]


class Repo(Payload):
    id: int
    full_name: str = Field(pattern=rf"\A{FULL_NAME}\Z")
    default_branch: Text = ""
    private: bool = False
    archived: bool = False
    permissions: dict[str, Any] | None = None

    @property
    def channel(self) -> str:
        return str(self.id)

    @property
    def path(self) -> str:
        return f"repos/{self.full_name}"


class Asset(Payload):
    uuid: str = Field(pattern=r"\A[0-9a-f-]+\Z")
    name: str
    size: int


class Authored(Payload):
    id: int
    user: Author = GHOST
    body: Text = ""
    html_url: Text = ""
    node_id: Text = ""  # GitHub's
    performed_via_github_app: Any = None
    original_author: Text = ""  # on Gitea, of what was imported from elsewhere
    assets: Annotated[tuple[Asset, ...], OrEmpty] = ()  # Gitea's


class Comment(Authored):
    created_at: Time
    updated_at: Time


class Issue(Comment):
    """An issue or a pull request, as the list of issues has it."""

    number: int
    title: Text = ""
    pull_request: Any = None
    assignees: Annotated[tuple[Author, ...], OrEmpty] = ()


class ListedComment(Comment):
    issue_url: Text = ""
    pull_request_url: Text = ""


class DiffComment(Comment):
    pull_request_review_id: int | None = None
    path: Text = ""
    diff_hunk: Text = ""
    in_reply_to_id: int | None = None  # GitHub's


class Review(Authored):
    state: str
    submitted_at: Time | None = None


class Emoji(Payload):
    user: Author = GHOST
    content: str
    created_at: Time


class Identified(Payload):
    id: int


class Branch(Payload):
    ref: Text = ""
    label: Text = ""
    repo: Identified | None = None


class Pull(Payload):
    number: int
    html_url: str
    state: str
    base: Branch
    head: Branch


def parse(model: type[P], raw: object) -> P:
    try:
        return model.model_validate(raw)
    except ValidationError as error:
        raise Unavailable(f"the server's answer makes no sense: {_problem(error)}") from None


def parse_each(
    model: type[P], rows: Iterable[object], skip: Callable[[str, str], None] = lambda *_: None
) -> list[P]:
    """Read the rows that make sense, and call `skip` with each other one's id and problem."""
    good = []
    for row in rows:
        try:
            good.append(model.model_validate(row))
        except ValidationError as error:
            skip(id_of(row), _problem(error))
    return good


def id_of(row: object) -> str:
    return str(row.get("id"))[:40] if isinstance(row, dict) else "unknown"


def _problem(error: ValidationError) -> str:
    """Say what is wrong without quoting the value, which may be someone's words."""
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc'])) or error.title}: {first['type']}"
