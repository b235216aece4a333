"""Runs exported folders in other projects' loaders, which need a process and packages of their own.

Reads a list of {loader, folder, inputs, new_tokens} as JSON, and prints a list of the results.
"""

import json
import sys
from typing import Any


def with_genai(folder: str, inputs: dict[str, Any], new_tokens: int) -> Any:
    """The prompts are padded on the right with the model's pad token."""
    import numpy
    import onnxruntime_genai as genai

    prompts = numpy.array(inputs["input_ids"], dtype=numpy.int32)
    model = genai.Model(folder)
    parameters = genai.GeneratorParams(model)
    batch, length = prompts.shape
    parameters.set_search_options(do_sample=False, batch_size=batch, max_length=length + new_tokens)
    generator = genai.Generator(model, parameters)
    generator.append_tokens(prompts)
    while not generator.is_done():
        generator.generate_next_token()
    return [generator.get_sequence(row)[length:].tolist() for row in range(batch)]


def with_optimum(loader: str, folder: str, inputs: dict[str, Any], new_tokens: int) -> Any:
    import optimum.onnxruntime
    import torch

    model = getattr(optimum.onnxruntime, loader).from_pretrained(folder)
    tensors = {name: torch.tensor(values) for name, values in inputs.items()}
    if new_tokens:
        return model.generate(**tensors, do_sample=False, max_new_tokens=new_tokens).tolist()
    return model(**tensors)[0].tolist()


def run(loader: str, **job: Any) -> Any:
    return with_genai(**job) if loader == "genai" else with_optimum(loader, **job)


if __name__ == "__main__":
    print(json.dumps([run(**job) for job in json.load(sys.stdin)]))
