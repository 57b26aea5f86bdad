"""The stand-in's endpoints. Each takes a `Call`, and returns its JSON or a status with that."""

import re
from dataclasses import dataclass, field
from typing import Any

MAX_BODY = 65_536
ROUTES = []
_TABLES = {"issues": "issues", "issues/comments": "comments", "pulls/comments": "diff_comments"}
_ROW = r"(issues|issues/comments|pulls/comments)/(\d+)"


class Failure(Exception):
    def __init__(self, status, message="Not Found", headers=None, **more):
        self.status, self.headers, self.body = status, headers or {}, {"message": message} | more


@dataclass
class Call:
    method: str
    path: str
    query: dict
    form: Any
    at: float
    site: Any = field(repr=False)
    repo: Any = field(default=None, repr=False)
    status: int = 0
    answer: Any = None


def route(method, pattern):
    """A pattern without a leading slash is inside a repository."""

    def register(handler):
        ROUTES.append((method, re.compile(pattern), handler))
        return handler

    return register


def _one(rows, **wanted):
    for row in rows:
        if all(str(row[key]) == value for key, value in wanted.items()):
            return row
    raise Failure(404)


def _under(call, rows, number):
    _one(call.repo.issues, number=number)
    return [row for row in rows if row["_issue"] == int(number)]


def _row(call, table, id):
    return _one(getattr(call.repo, _TABLES[table]), **{"number" if table == "issues" else "id": id})


def _body(call):
    if len(call.form["body"]) > MAX_BODY:
        error = {"code": "unprocessable", "message": "Body is too long"}
        raise Failure(422, "Validation Failed", errors=[error])
    return call.form["body"]


def _published(comments):
    return [each for each in comments if "submitted_at" in each["_review"]]


def _as_pull(issue):
    return {key: issue[key] for key in ("number", "html_url", "state")} | issue["_sides"]


@route("GET", "/user")
def me(call):
    return call.site.users["bot"]


@route("GET", r"/user/(\d+)")
def user_by_id(call, id):
    return _one(call.site.users.values(), id=id)


@route("GET", "/users/([^/]+)")
def user_by_login(call, login):
    return _one(call.site.users.values(), login=login.lower())


@route("POST", "/graphql")
def edits(call):
    def actor(user):
        return user and {"databaseId": user["id"]}

    def node(row):
        edits = row["_edits"][::-1]
        revisions = [{"editor": actor(user)} for user, _ in edits]
        revisions += [{"editor": actor(row["user"])}] * bool(edits)  # the first words are one too
        return {
            "id": row["node_id"],
            "body": row["body"] or "",
            "createdViaEmail": row.get("_by_email", False),
            "lastEditedAt": edits[0][1] if edits else None,
            "editor": actor(edits[0][0]) if edits else None,
            "userContentEdits": {"totalCount": len(revisions), "nodes": revisions[:100]},
        }

    rows = [call.site.nodes.get(id) for id in call.form["variables"]["ids"]]
    errors = [{"type": "NOT_FOUND", "message": "Could not resolve"} for row in rows if not row]
    nodes = [row and node(row) for row in rows]
    return {"data": {"nodes": nodes}} | ({"errors": errors} if errors else {})


@route("GET", "")
def repository(call):
    return call.repo.about


@route("GET", "issues")
def issues(call):
    by, state = call.query.get("creator"), call.query.get("state", "open")
    rows = [each for each in call.repo.issues[::-1] if state in ("all", each["state"])]
    return [each for each in rows if by in (None, (each["user"] or {}).get("login"))]


@route("POST", "issues")
def open_issue(call):
    return 201, call.site.open_issue(call.repo, "bot", call.form["title"], _body(call))


@route("GET", r"issues/(\d+)")
def issue(call, number):
    return _one(call.repo.issues, number=number)


@route("GET", "issues/comments")
def all_comments(call):
    return call.repo.comments


@route("GET", r"issues/(\d+)/comments")
def comments(call, number):
    return _under(call, call.repo.comments, number)


@route("POST", r"issues/(\d+)/comments")
def comment(call, number):
    _one(call.repo.issues, number=number)
    return 201, call.site.comment(call.repo, number, "bot", _body(call))


@route("GET", r"issues/(\d+)/events")
def events(call, number):
    return _under(call, call.repo.events, number)


@route("PATCH", _ROW)
def edit(call, table, id):
    call.site.edit(row := _row(call, table, id), "bot", _body(call))
    return row


@route("GET", f"{_ROW}/reactions")
def reactions(call, table, id):
    return _row(call, table, id)["_reactions"]


@route("POST", f"{_ROW}/reactions")
def react(call, table, id):
    reaction, is_new = call.site.react(_row(call, table, id), "bot", call.form["content"])
    return 201 if is_new else 200, reaction


@route("GET", "pulls")
def pulls(call):
    found = [_as_pull(each) for each in call.repo.issues[::-1] if "_sides" in each]
    wanted = (call.query["head"], call.query["state"])
    return [each for each in found if (each["head"]["label"], each["state"]) == wanted]


@route("POST", "pulls")
def open_pull(call):
    form = call.form
    for each in call.repo.issues:
        if "_sides" in each and each["_sides"]["head"]["ref"] == form["head"]:
            error = {"code": "custom", "message": "A pull request already exists"}
            raise Failure(422, "Validation Failed", errors=[error])
    made = call.site.open_pull(
        call.repo, "bot", form["title"], _body(call), form["head"], form["base"]
    )
    return 201, _as_pull(made)


@route("GET", r"pulls/(\d+)")
def pull(call, number):
    return _as_pull(_one([each for each in call.repo.issues if "_sides" in each], number=number))


@route("GET", r"pulls/(\d+)/reviews")
def reviews(call, number):
    return _under(call, call.repo.reviews, number)


@route("GET", "pulls/comments")
def all_diff_comments(call):
    return _published(call.repo.diff_comments)


@route("GET", r"pulls/(\d+)/comments")
def diff_comments(call, number):
    """Drafts too, which is the worst that the documentation leaves open."""
    return _under(call, call.repo.diff_comments, number)


@route("POST", r"pulls/(\d+)/comments/(\d+)/replies")
def reply(call, number, id):
    root = _one(_under(call, call.repo.diff_comments, number), id=id)
    if "in_reply_to_id" in root:
        raise Failure(404)
    return 201, call.site.reply(call.repo, root, "bot", _body(call))
