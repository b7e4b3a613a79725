"""How an LLM agent handles context and memory, with a reason recorded for every decision."""

from refmem.context import Context, Entry, assemble, naive_cut
from refmem.defaults import load_model
from refmem.errors import RefmemError
from refmem.messages import Message
from refmem.policies import Group, head_and_tail, last_n, token_budget
from refmem.tokens import count_tokens, render_prompt

__version__ = "0.1.0"
__all__ = [
    "Context",
    "Entry",
    "Group",
    "Message",
    "RefmemError",
    "assemble",
    "count_tokens",
    "head_and_tail",
    "last_n",
    "load_model",
    "naive_cut",
    "render_prompt",
    "token_budget",
]
