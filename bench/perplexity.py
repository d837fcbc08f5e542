"""Prints a Markdown table of a decoder's perplexity and peak memory, in smelt and in ONNX Runtime.

The text is cut into pages. Each starts with a prompt, after which every token is scored and then fed alone,
as in generation. So a model with logits for the last position will do. Each runtime has a process of its own.
"""

import argparse
import json
import math
import os
import subprocess
import sys
from pathlib import Path

# These pages of Newton's Opticks, which comes with Go, are past its title and its contents.
OPTICKS, START = "src/testdata/Isaac.Newton-Opticks.txt", 20_000

# A child's peak memory starts from its parent's, so this process imports no large package itself.
TOKENIZE = """
import sys, tokenizers
print(tokenizers.Tokenizer.from_file(sys.argv[1]).encode(sys.stdin.read(), add_special_tokens=False).ids)
"""


def onnx_runtime(model: str, prompt: int) -> None:
    """Does what the program surprise does. A cache's free dims are the batch, the length and perhaps the head size."""
    import numpy as np
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    ports, names = session.get_inputs(), [port.name for port in session.get_outputs()]
    total = 0.0
    for page in json.load(sys.stdin):
        feed = {}
        for port in (p for p in ports if p.name.startswith("past")):
            size = port.shape[3]
            if isinstance(size, str):
                config = json.loads(Path(model).with_name("genai_config.json").read_text())
                size = config["model"]["decoder"]["head_size"]
            feed[port.name] = np.zeros((1, port.shape[1], 0, size), np.float32)
        seen = 0
        for end in range(prompt, len(page)):
            feed["input_ids"], feed["attention_mask"] = np.array([page[seen:end]]), np.ones((1, end), np.int64)
            feed["position_ids"], seen = np.arange(seen, end)[None], end
            outputs = dict(zip(names, session.run(None, {p.name: feed[p.name] for p in ports}), strict=True))
            logits = outputs.pop("logits")[0, -1].astype(np.float64)
            total += math.log(np.exp(logits - logits.max()).sum()) + logits.max() - logits[page[end]]
            feed = {name.replace("present", "past_key_values"): x for name, x in outputs.items()}
    print(total)


def measure(command: list[str], pages: list[list[int]]) -> tuple[float, float]:
    """Returns the sum of the tokens' negative log-likelihoods, and the peak memory in MiB."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdin and process.stdout
        with process.stdin:
            json.dump(pages, process.stdin)
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} fails")
    return float(printed), usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokenizer", help="the model's tokenizer.json")
    parser.add_argument("models", nargs="+", help="ONNX files, which both runtimes run, or artifacts")
    parser.add_argument("--text", type=Path, help="by default, some of Newton's Opticks")
    parser.add_argument("--pages", type=int, default=4)
    parser.add_argument("--length", type=int, default=256, help="of a page, in tokens")
    parser.add_argument("--prompt", type=int, default=32)
    args = parser.parse_args()

    if args.text:
        text = args.text.read_text(encoding="utf-8-sig")
    else:
        root = subprocess.check_output(["go", "env", "GOROOT"], text=True).strip()
        text = Path(root, OPTICKS).read_text(encoding="utf-8")[START : START + 20 * args.pages * args.length]
    tokenize = [sys.executable, "-c", TOKENIZE, args.tokenizer]
    ids = json.loads(subprocess.check_output(tokenize, input=" ".join(text.split()), text=True))
    if len(ids) < args.pages * args.length or not 0 < args.prompt < args.length:
        sys.exit(f"{len(ids)} tokens do not make {args.pages} pages of {args.length}, with prompts of {args.prompt}")
    pages = [ids[i * args.length :][: args.length] for i in range(args.pages)]
    scored = args.pages * (args.length - args.prompt)
    print(f"{scored} tokens are scored.\n\n| model | runtime | perplexity | peak MiB |\n|---|---|---|---|")
    for model in args.models:
        commands = {"smelt": ["surprise"]}
        if model.endswith(".onnx"):
            commands["ONNX Runtime"] = [sys.executable, __file__, "--peer"]
        for name, command in commands.items():
            total, peak = measure([*command, model, str(args.prompt)], pages)
            print(f"| {model} | {name} | {math.exp(total / scored):.3f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--peer"]:
        onnx_runtime(sys.argv[2], int(sys.argv[3]))
    else:
        main()
