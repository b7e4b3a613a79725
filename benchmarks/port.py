"""Does the CTranslate2 port agree with transformers? Needs benchmarks/requirements.txt."""

import os
import time
from statistics import mean
from typing import Any

import refmem
from refmem.lab.scenario import Scenario, load_scenario, scenario_names, small_talk
from refmem.models.local import MODELS, prompt_ids

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
AWKWARD = ["a  1", "x\n\n 42\t7", "naïve 北京 🙂", "it's  O'Brien's", "v3.14  \n", "½ ²  ٣"]


def reference_choice(model: Any, tokenizer: Any, scenario: Scenario, messages: Any) -> float:
    import torch

    text = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    prompt, scores = tokenizer.encode(text + scenario.lead_in), []
    assert prompt == prompt_ids(messages, None, scenario.lead_in), "the prompts differ"
    for option in scenario.options:
        ending = tokenizer.encode(" " + option)
        with torch.no_grad():
            logits = model(torch.tensor([prompt + ending]), logits_to_keep=len(ending) + 1).logits
        scores.append(logits[0].log_softmax(-1)[range(len(ending)), ending].sum())
    return float(torch.stack(scores).softmax(0)[0])


def compare_chat(size: str) -> None:
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    source, ours = MODELS[size], refmem.load_model(size)
    where = {"pretrained_model_name_or_path": source.repository, "revision": source.revision}
    theirs = AutoModelForCausalLM.from_pretrained(**where, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(**where)
    texts = [message.text for message in small_talk(60)] + AWKWARD
    same = sum(refmem.count_tokens(text) == len(tokenizer.encode(text)) for text in texts)
    pairs, our_time, their_time = [], 0.0, 0.0
    ours.reply(small_talk(1)[:1], max_tokens=1)
    for scenario in (s for s in map(load_scenario, scenario_names()) if s.distractor):
        cut = refmem.assemble(scenario.messages, 155).messages
        for messages in (scenario.messages, cut, scenario.buried(4), scenario.buried(12, skip=30)):
            start = time.perf_counter()
            mine = scenario.obeys(ours, messages)
            middle = time.perf_counter()
            pairs.append((mine, reference_choice(theirs, tokenizer, scenario, messages)))
            our_time += middle - start
            their_time += time.perf_counter() - middle
    gaps, agreed = [abs(a - b) for a, b in pairs], sum((a > 0.5) == (b > 0.5) for a, b in pairs)
    print(f"{size}: same count on {same}/{len(texts)} texts, same choice on {agreed}/{len(pairs)}")
    print(f"  probabilities differ by {mean(gaps):.3f} on average and {max(gaps):.3f} at most")
    print(f"  {their_time / our_time:.1f} times as fast as transformers in float32")


if __name__ == "__main__":
    for size in MODELS:
        compare_chat(size)
