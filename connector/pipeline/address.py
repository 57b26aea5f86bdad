from connector.ports import Address
from connector.rules.request import Request


def address_of(request: Request) -> Address:
    thread = None if request.scheduled else request.thread
    return Address(request.channel, thread, request.message_id, request.sender, request.ref or {})
