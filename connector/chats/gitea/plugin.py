from connector.chats.forge.links import read_link
from connector.chats.forge.questions import FIRST_STEP, ask_for_access, ask_for_address
from connector.chats.forge.settings import NUMBER, REPOSITORY_ID, REPOSITORY_NAME
from connector.chats.gitea.settings import SCOPES, GiteaSettings
from connector.ports import Chat, ChatContext, ChatPlugin, IdShape, Setup


def _open(settings: GiteaSettings, context: ChatContext) -> Chat:
    from connector.chats.gitea.chat import GiteaChat

    return GiteaChat(settings, context.clock)


def _set_up(setup: Setup) -> None:
    url = ask_for_address(setup, "url", "The server's address (such as git.example.org)")
    where = f"under Settings, Applications, with {', '.join(SCOPES)}"
    ask_for_access(setup, f"A bot user's token ({where})", url=url)


plugin = ChatPlugin(
    about="or Forgejo: issues and pull requests, with a bot user's token",
    settings=GiteaSettings,
    open=_open,
    person=IdShape(NUMBER, "7"),
    bot=IdShape(f"-?{NUMBER}", "-2"),
    channel=REPOSITORY_ID,
    channel_name=REPOSITORY_NAME,
    set_up=_set_up,
    first_step=FIRST_STEP,
    read_link=read_link,
    forge=True,
)
