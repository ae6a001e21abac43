from pulsar import Function


class Transform(Function):
    """Answers with the message in capitals, the user config's suffix, and a secret."""

    def process(self, text, context):
        if text == "poison":
            raise ValueError(text)
        return text.upper() + context.get_user_config_value("suffix") + context.get_secret("seal")
