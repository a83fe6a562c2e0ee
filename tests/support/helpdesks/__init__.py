from tests.support.helpdesks.channeltalk import ChannelTalk
from tests.support.helpdesks.chatwoot import Chatwoot
from tests.support.helpdesks.zendesk import Zendesk

HELPDESKS = {each.name: each for each in (Zendesk, Chatwoot, ChannelTalk)}
