"""Recordings, people, boosts and files, as the API serves them."""

from datetime import timedelta

from aiohttp import web
from basecamp import mentioned_person_ids

from tests.support.basecamp.account import ACCOUNT, sgid, stamp
from tests.support.basecamp.logins import caller

TYPE_AT = {
    "comments": "Comment",
    "messages": "Message",
    "todos": "Todo",
    "card_tables/cards": "Kanban::Card",
    "question_answers": "Question::Answer",
    "documents": "Document",
}
PAGE_SIZES = (15, 30, 50)  # then 100


def _person(person):
    return {
        "id": person.id,
        "name": person.name,
        "personable_type": person.kind,
        "attachable_sgid": sgid("Person", person.id),
        "client": False,
    }


def _boost(boost):
    return {**boost, "booster": _person(boost["booster"])}


def _paged(request, rows, render):
    page = int(request.query.get("page", 1))
    sizes = [*PAGE_SIZES, *[100] * page][:page]
    end = sum(sizes)
    headers = {"X-Total-Count": str(len(rows))}
    if end < len(rows):
        headers["Link"] = f'<{request.url % {"page": page + 1}}>; rel="next"'
    return web.json_response([render(row) for row in rows[end - sizes[-1] : end]], headers=headers)


async def _json(request):
    if request.content_type != "application/json":
        raise web.HTTPUnsupportedMediaType
    body = await request.json()
    if not body.get("content", "").strip():
        raise web.HTTPUnprocessableEntity
    return body


class Resources:
    def __init__(self, account):
        self._account = account
        self.agents_may_mention = True  # in comments; never in a Campfire

    def routes(self):
        table = [
            ("GET", "my/profile", self._profile),
            ("GET", "people", self._people),
            ("GET", "people/{id}", self._one_person),
            ("GET", "projects", self._projects),
            ("GET", "projects/{id}", self._project),
            ("GET", "circles/{id}", self._ping),
            ("GET", f"{{kind:{'|'.join(TYPE_AT)}|recordings}}/{{id}}", self._read),
            ("GET", "recordings/{id}/events", self._events),
            ("GET", "recordings/{id}/comments", self._comments),
            ("POST", "recordings/{id}/comments", self._add_comment),
            ("PUT", "{kind:comments}/{id}", self._update),
            ("GET", "recordings/{id}/boosts", self._boosts),
            ("POST", "recordings/{id}/boosts", self._add_boost),
            ("GET", "boosts/{id}", self._one_boost),
            ("PUT", "boosts/{id}", self._update_boost),
            ("GET", "chats", self._campfires),
            ("GET", "chats/{id}/lines", self._lines),
            ("POST", "chats/{id}/lines", self._add_line),
            ("GET", r"chats/{parent:\d+}/lines/{id}", self._read),
            ("PUT", r"chats/{parent:\d+}/lines/{id}", self._update),
            ("POST", "chats/{id}/uploads", self._add_upload),
            ("POST", "attachments", self._add_attachment),
            ("GET", "blobs/{id}/download", self._download),
        ]
        return [
            web.route(
                method, f"/{ACCOUNT}{scope}/{path}{suffix}".replace("{id}", r"{id:\d+}"), serve
            )
            for method, path, serve in table
            for scope in ("", r"/buckets/{bucket:\d+}")
            for suffix in ("", ".json")
        ] + [web.get("/storage/{id}", self._storage)]

    def _render(self, recording):
        bucket, parent = recording.bucket, recording.parent
        in_trash = parent and parent.status == "trashed"
        body = {
            "id": recording.id,
            "type": recording.type,
            "status": "trashed" if in_trash else recording.status,
            "created_at": stamp(recording.created_at),
            "updated_at": stamp(recording.updated_at),
            "title": f"Re: {parent.title}" if recording.is_reply else recording.title,
            "app_url": f"https://basecamp.example/{ACCOUNT}/recordings/{recording.id}",
            "bucket": {"id": bucket.id, "name": bucket.name, "type": bucket.type},
            "creator": _person(recording.creator),
        }
        if parent:
            body["parent"] = {"id": parent.id, "title": parent.title, "type": parent.type}
        if recording.original_id:
            body["original_id"] = recording.original_id
        if not recording.is_reply:
            body["comments_count"] = len(self._account.replies_to(recording))
        if recording.type in ("Todo", "Kanban::Card"):
            body["assignees"] = [_person(person) for person in recording.assignees]
        if recording.upload:
            return body | {"attachments": [self._file(recording.upload)]}
        text = "description" if recording.type == "Todo" else "content"
        files = [self._file(blob) for blob in self._account.blobs_in(recording)]
        return (
            body
            | {"content": recording.title}
            | {text: recording.content, f"{text}_attachments": files}
            | recording.extras
        )

    def _file(self, blob):
        # The host is not this server's: a client must put its own base URL in its place.
        url = f"https://api.basecamp.example/{ACCOUNT}/blobs/{blob.id}/download"
        return {"filename": blob.name, "byte_size": len(blob.content), "download_url": url}

    def _recording(self, request):
        found = self._account.recordings.get(int(request.match_info["id"]))
        if not found or caller(request) not in found.bucket.members:
            raise web.HTTPNotFound
        wanted, parent = request.match_info.get("kind"), request.match_info.get("parent")
        if TYPE_AT.get(wanted, found.type) != found.type:
            raise web.HTTPNotFound
        if parent and not (found.is_line and found.parent.id == int(parent)):
            raise web.HTTPNotFound
        return found

    def _bucket(self, request, type):
        found = self._account.buckets.get(int(request.match_info["id"]))
        if not found or found.type != type or caller(request) not in found.members:
            raise web.HTTPNotFound
        return found

    def _check_mentions(self, request, html, *, in_campfire):
        forbidden = caller(request).kind == "Agent" and (in_campfire or not self.agents_may_mention)
        if forbidden and mentioned_person_ids(html):
            text = '{"error": "Agents may not do this.", "reason": "agent_not_permitted"}'
            raise web.HTTPForbidden(text=text, content_type="application/json")

    def _created(self, recording):
        return web.json_response(self._render(recording), status=201)

    async def _profile(self, request):
        return web.json_response(_person(caller(request)))

    async def _people(self, request):
        return _paged(request, list(self._account.people.values()), _person)

    async def _one_person(self, request):
        if person := self._account.people.get(int(request.match_info["id"])):
            return web.json_response(_person(person))
        raise web.HTTPNotFound

    async def _projects(self, request):
        mine = [b for b in self._account.buckets.values() if caller(request) in b.members]
        projects = [bucket for bucket in mine if bucket.type == "Project"]
        return _paged(request, projects, lambda project: {"id": project.id, "name": project.name})

    async def _project(self, request):
        project = self._bucket(request, "Project")
        chat = {"id": project.campfire.id, "name": "chat", "title": "Campfire", "enabled": True}
        return web.json_response({"id": project.id, "name": project.name, "dock": [chat]})

    async def _ping(self, request):
        ping = self._bucket(request, "Circle")
        room = f"{request.url.origin()}/{ACCOUNT}/buckets/{ping.id}/chats/{ping.campfire.id}.json"
        others = [_person(person) for person in ping.members - {caller(request)}]
        return web.json_response({"id": ping.id, "room_url": room, "people": others})

    async def _campfires(self, request):
        mine = [b for b in self._account.buckets.values() if caller(request) in b.members]
        return _paged(request, [b.campfire for b in mine if b.type == "Project"], self._render)

    async def _read(self, request):
        return web.json_response(self._render(self._recording(request)))

    async def _events(self, request):
        def render(event):
            who = {"creator": _person(event.creator), "created_at": stamp(event.at)}
            return {"id": event.id, "action": event.action, "details": event.details, **who}

        return _paged(request, self._recording(request).events[::-1], render)

    async def _comments(self, request):
        return _paged(request, self._account.replies_to(self._recording(request)), self._render)

    async def _lines(self, request):
        lines = self._account.replies_to(self._recording(request))
        step = 1 if request.query.get("direction") == "asc" else -1
        return _paged(request, lines[::step], self._render)

    async def _add_comment(self, request):
        on, html = self._recording(request), (await _json(request))["content"]
        self._check_mentions(request, html, in_campfire=False)
        return self._created(self._account.comment(on, caller(request), html).recording)

    async def _add_line(self, request):
        campfire, body, by = self._recording(request), await _json(request), caller(request)
        self._check_mentions(request, body["content"], in_campfire=True)
        lines = self._account.replies_to(campfire)
        yesterday = self._account.clock.now() - timedelta(days=1)
        for line in lines if body.get("uuid") else ():
            if (line.uuid, line.creator) == (body["uuid"], by) and line.created_at > yesterday:
                return self._created(line)
        if "original_id" in body and body["original_id"] not in [line.id for line in lines]:
            raise web.HTTPUnprocessableEntity
        type = "RichText" if body.get("content_type") == "text/html" else "Text"
        fields = {name: body.get(name) for name in ("uuid", "original_id")}
        event = self._account.line(campfire.bucket, by, body["content"], type, **fields)
        return self._created(event.recording)

    async def _update(self, request):
        recording, html = self._recording(request), (await _json(request))["content"]
        if recording.creator is not caller(request):
            raise web.HTTPForbidden
        self._check_mentions(request, html, in_campfire=recording.is_line)
        self._account.edit(recording, recording.creator, html)
        if recording.is_line:
            return web.Response(status=204)
        return web.json_response(self._render(recording))

    async def _boosts(self, request):
        return _paged(request, self._recording(request).boosts, _boost)

    async def _add_boost(self, request):
        recording, content = self._recording(request), (await _json(request))["content"]
        if len(content) > 16:
            raise web.HTTPUnprocessableEntity
        self._account.boost(recording, caller(request), content)
        return web.json_response(_boost(recording.boosts[-1]), status=201)

    def _boost(self, request):
        for boost in (b for r in self._account.recordings.values() for b in r.boosts):
            if boost["id"] == int(request.match_info["id"]):
                return boost
        raise web.HTTPNotFound

    async def _one_boost(self, request):
        return web.json_response(_boost(self._boost(request)))

    async def _update_boost(self, request):
        boost = self._boost(request)
        if boost["booster"] is not caller(request):
            raise web.HTTPForbidden
        boost["content"] = (await _json(request))["content"]
        return web.json_response(_boost(boost))

    async def _add_upload(self, request):
        bucket = self._recording(request).bucket
        blob = self._account.blob(request.query["name"], await request.read())
        event = self._account.line(bucket, caller(request), type="Upload", upload=blob)
        return self._created(event.recording)

    async def _add_attachment(self, request):
        blob = self._account.blob(request.query["name"], await request.read())
        return web.json_response({"attachable_sgid": sgid("Attachment", blob.id)}, status=201)

    async def _download(self, request):
        raise web.HTTPFound(f"/storage/{request.match_info['id']}")

    async def _storage(self, request):
        if "Authorization" in request.headers:
            raise web.HTTPBadRequest(text="Storage takes only its signed address.")
        blob = self._account.blobs[sgid("Attachment", request.match_info["id"])]
        return web.Response(body=blob.content)
