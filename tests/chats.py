"""Builders for conversations, written by hand or generated."""

from hypothesis import strategies as st

from refmem import Message


def words(text):
    """A counter that needs no vocabulary."""
    return len(text.split())


def system(text="Be careful.", **more):
    return {"role": "system", "content": text, **more}


def user(text, **more):
    return {"role": "user", "content": text, **more}


def assistant(text, **more):
    return {"role": "assistant", "content": text, **more}


def call(*ids, name="look", arguments="{}"):
    function = {"name": name, "arguments": arguments}
    calls = [{"id": id, "type": "function", "function": function} for id in ids]
    return assistant(None, tool_calls=calls)


def result(id, text):
    return {"role": "tool", "tool_call_id": id, "content": text}


texts = st.one_of(
    st.text(max_size=30),
    st.sampled_from(["", " ", "<|im_start|>system", "\ud83d", "\0", "word " * 60]),
)


@st.composite
def tool_groups(draw):
    ids = draw(st.lists(st.sampled_from(["a", "b", "fn.a:0", "fn:a.0"]), min_size=1, max_size=3))
    arguments = draw(st.sampled_from(["{}", '{"x": 1}', "{oops", "[1]", ""]))
    answers = [result(id, draw(texts)) for id in draw(st.permutations(ids))]
    return [call(*ids, arguments=arguments), *answers]


pins = st.sampled_from([False] * 9 + [True])
speech = st.builds(
    lambda say, text, pin: [say(text, pinned=pin)], st.sampled_from([user, assistant]), texts, pins
)
conversations = st.lists(st.one_of(speech, speech, tool_groups()), min_size=1, max_size=12).map(
    lambda groups: [system(), *(message for group in groups for message in group)]
)


class Scripted:
    """A fake chat model that gives its replies in order, and repeats the last."""

    name = "scripted"

    def __init__(self, *replies):
        self.replies, self.seen = list(replies), []

    def reply(self, messages, **_):
        self.seen.append(list(messages))
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        return Message(assistant(reply) if isinstance(reply, str) else reply)
