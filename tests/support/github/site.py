"""What the stand-in stores: the JSON that the API gives, and `_private` keys beside it."""

import itertools
from dataclasses import dataclass, field
from datetime import timedelta

HUNK = "@@ -0,0 +1 @@\n+total = 1"


def public(value):
    if isinstance(value, dict):
        return {key: public(each) for key, each in value.items() if not key.startswith("_")}
    return [*map(public, value)] if isinstance(value, list) else value


@dataclass
class Repository:
    about: dict
    issues: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    reviews: list = field(default_factory=list)
    diff_comments: list = field(default_factory=list)
    events: list = field(default_factory=list)
    earlier_names: list = field(default_factory=list)
    hidden: bool = False

    def issue(self, number):
        return next((each for each in self.issues if each["number"] == int(number)), None)


class Site:
    def __init__(self, clock):
        self.url = ""
        self.ahead = timedelta(0)  # of the clock
        self.users = {}
        self.repositories = []
        self.nodes = {}
        self._clock = clock
        self._ids = itertools.count(100)
        for login in ("bot", "ana", "ben"):
            self.add_user(login)

    def now(self):
        return (self._clock.now() + self.ahead).replace(microsecond=0)

    def stamp(self):
        return f"{self.now():%Y-%m-%dT%H:%M:%SZ}"

    def add_user(self, login, type="User"):
        self.users[login] = {"id": next(self._ids), "login": login, "type": type}
        return self.users[login]

    def add_repository(self, name):
        about = {"id": next(self._ids), "full_name": name, "default_branch": "main"}
        about |= {"private": True, "archived": False}
        about["permissions"] = {"admin": False, "push": True, "pull": True}
        self.repositories.append(Repository(about))
        return self.repositories[-1]

    def open_issue(self, repo, by, title, body):
        number = max((each["number"] for each in repo.issues), default=0) + 1
        issue = self._written(repo, repo.issues, by, body, number)
        issue |= {"number": number, "title": title, "assignees": [], "state": "open"}
        return issue

    def open_pull(self, repo, by, title, body, head, base="main", head_repo=None):
        issue = self.open_issue(repo, by, title, body)
        issue["pull_request"] = {"html_url": issue["html_url"]}
        owner = repo.about["full_name"].partition("/")[0]
        here = {"id": repo.about["id"]}
        issue["_sides"] = {
            "head": {"ref": head, "label": f"{owner}:{head}", "repo": head_repo or here},
            "base": {"ref": base, "label": f"{owner}:{base}", "repo": here},
        }
        return issue

    def comment(self, repo, number, by, body):
        comment = self._written(repo, repo.comments, by, body, number)
        comment["issue_url"] = f"{self._api(repo)}/issues/{number}"
        self.touch(repo, number)
        return comment

    def begin_review(self, repo, number, by):
        review = self._written(repo, repo.reviews, by, "", number)
        del review["created_at"], review["updated_at"]
        review["state"] = "PENDING"
        return review

    def comment_on_diff(self, repo, review, body, **more):
        number, by = review["_issue"], review["user"]["login"]
        comment = self._written(repo, repo.diff_comments, by, body, number)
        comment |= {"path": "cart.py", "diff_hunk": HUNK, "_review": review} | more
        comment["pull_request_review_id"] = review["id"]
        comment["pull_request_url"] = f"{self._api(repo)}/pulls/{number}"
        return comment

    def submit(self, repo, review, body=""):
        """Its comments keep the times at which they were drafted."""
        review |= {"state": "COMMENTED", "submitted_at": self.stamp(), "body": body}
        self.touch(repo, review["_issue"])

    def reply(self, repo, root, by, body):
        review = self.begin_review(repo, root["_issue"], by)
        self.submit(repo, review)
        return self.comment_on_diff(repo, review, body, in_reply_to_id=root["id"])

    def edit(self, row, by, body):
        row["_edits"].append((self.users.get(by), self.stamp()))
        row |= {"body": body} | ({"updated_at": self.stamp()} if "updated_at" in row else {})

    def assign(self, repo, number, by):
        people = {"assigner": self.users[by], "assignee": self.users["bot"]}
        event = {"id": next(self._ids), "event": "assigned", "created_at": self.stamp()}
        repo.events.append(event | people | {"actor": self.users["bot"], "_issue": int(number)})
        repo.issue(number)["assignees"].append(self.users["bot"])
        self.touch(repo, number)

    def react(self, row, by, content):
        """Returns the reaction, and whether it is new."""
        for each in row["_reactions"]:
            if (each["user"]["login"], each["content"]) == (by, content):
                return each, False
        reaction = {"id": next(self._ids), "user": self.users[by], "content": content}
        row["_reactions"].append(reaction | {"created_at": self.stamp()})
        return row["_reactions"][-1], True

    def touch(self, repo, number):
        repo.issue(number)["updated_at"] = self.stamp()

    def _api(self, repo):
        return f"{self.url}/api/v3/repos/{repo.about['full_name']}"

    def _written(self, repo, rows, by, body, number):
        id = next(self._ids)
        row = {"id": id, "node_id": f"N_{id}", "user": self.users[by], "body": body}
        row |= {"created_at": self.stamp(), "updated_at": self.stamp()}
        row["html_url"] = f"{self.url}/{repo.about['full_name']}/issues/{number}#{id}"
        row |= {"_issue": int(number), "_edits": [], "_reactions": [], "_late": False}
        rows.append(row)
        self.nodes[row["node_id"]] = row
        return row
