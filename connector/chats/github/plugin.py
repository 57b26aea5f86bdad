from connector.chats.forge.links import read_link
from connector.chats.forge.questions import FIRST_STEP, ask_for_access, ask_for_address
from connector.chats.forge.settings import NUMBER, REPOSITORY_ID, REPOSITORY_NAME
from connector.chats.github.settings import GitHubSettings
from connector.ports import Chat, ChatContext, ChatPlugin, IdShape, Setup


def _open(settings: GitHubSettings, context: ChatContext) -> Chat:
    from connector.chats.github.chat import GitHubChat

    return GitHubChat(settings, context.clock)


def _set_up(setup: Setup) -> None:
    usual = GitHubSettings.model_fields["base_url"].default
    question = "The API's address (on an Enterprise server, such as git.example.org/api/v3)"
    base_url = ask_for_address(setup, "base_url", question, usual)
    kinds = "classic with `repo`, or fine-grained to write Issues, Pull requests and Contents"
    ask_for_access(
        setup,
        f"A bot user's token (under Settings, Developer settings: {kinds})",
        base_url=base_url,
    )


plugin = ChatPlugin(
    about="issues and pull requests, with a bot user's token",
    settings=GitHubSettings,
    open=_open,
    person=IdShape(NUMBER, "583231"),
    channel=REPOSITORY_ID,
    channel_name=REPOSITORY_NAME,
    set_up=_set_up,
    first_step=FIRST_STEP,
    read_link=read_link,
    forge=True,
)
