"""Keeping credentials out of messages, parameters and tags."""

import re


def redact(text: str) -> str:
    """`text` without the credentials of any URI in it."""
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    return re.sub(r"(?i)([?&][\w-]*(?:password|pwd|token|secret|signature|sig|key)=)[^&\s]*", r"\1***", text)
