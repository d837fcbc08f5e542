"""Prints a Markdown table of tokens a second in smelt and in llama.cpp, on a prompt and after it.

Both compute logits for the last position only. They take turns, and each keeps its best median of the rounds.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import llama_cpp as llama

Rates = tuple[float, float]
RUNS = 3  # after warming up, as in `compile bench --seconds 0`


def smelt(model: Path, threads: int, prompt: int, generate: int) -> Rates:
    flags = {"threads": threads, "prompt": prompt, "generate": generate, "seconds": 0}
    command = ["compile", "bench", str(model), "--json", *(f"--{name}={x}" for name, x in flags.items())]
    report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return report["prompt_tokens_per_s"], report["generated_tokens_per_s"]


def llama_cpp(model: llama.llama_model_p, flash: bool, threads: int, prompt: int, generate: int) -> Rates:
    settings = llama.llama_context_default_params()
    settings.n_threads = settings.n_threads_batch = threads
    settings.n_ctx, settings.n_batch, settings.flash_attn_type = prompt + generate, prompt, int(flash)
    context = llama.llama_init_from_model(model, settings)
    tokens = (llama.llama_token * prompt)(*(3 + i % 13 for i in range(prompt)))

    def timed(length: int, steps: int) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            if llama.llama_decode(context, llama.llama_batch_get_one(tokens, length)):
                sys.exit("llama.cpp fails")
            llama.llama_get_logits(context)
        return length * steps / (time.perf_counter() - start)

    runs = []
    for _ in range(1 + RUNS):
        llama.llama_memory_clear(llama.llama_get_memory(context), False)
        runs.append((timed(prompt, 1), timed(1, generate)))
    llama.llama_free(context)
    reading, writing = zip(*runs[1:], strict=True)
    return statistics.median(reading), statistics.median(writing)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gguf", type=Path, help="what to_gguf.py writes")
    parser.add_argument("models", nargs="+", type=Path, help="the same model for smelt, with logits of one position")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--prompts", type=int, nargs="+", default=[64, 1024])
    parser.add_argument("--generate", type=int, default=48)
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()

    llama.llama_backend_init()
    model = llama.llama_model_load_from_file(bytes(args.gguf), llama.llama_model_default_params())
    if not model:
        sys.exit(f"llama.cpp cannot load {args.gguf}")
    print(f"llama-cpp-python {version('llama-cpp-python')}: {llama.llama_print_system_info().decode()}\n")
    print("| threads | prompt | runtime | prompt, tokens/s | after it, tokens/s |\n|---|---|---|---|---|")
    for threads in args.threads:
        for prompt in args.prompts:
            job = threads, prompt, args.generate
            rates: dict[str, list[Rates]] = {}
            for _ in range(args.rounds):
                for path in args.models:
                    rates.setdefault(f"smelt, {path.name}", []).append(smelt(path, *job))
                for flash in (False, True):  # which is quicker depends on the length
                    rates.setdefault("llama.cpp", []).append(llama_cpp(model, flash, *job))
            for name, runs in rates.items():
                reading, writing = (max(kind) for kind in zip(*runs, strict=True))
                print(f"| {threads} | {prompt} | {name} | {reading:.0f} | {writing:.1f} |", flush=True)


if __name__ == "__main__":
    main()
