"""Writes fixtures/programs.pt, with a method for each program, and fixtures/programs.txt.

Run it with torch 2.13. The text has the inputs, then each method's name and either the cause of its
refusal or PyTorch's results. A line of results starts with the number of its input.
"""

import textwrap

import generate
import numpy as np
import random_programs
import scripted
import structure_programs
import written_programs

# Seeds of programs that export at all of the shapes, and that together use every topic.
SEEDS = [30, 32, 34, 40, 57, 58, 67, 81, 91, 104, 123, 126, 189, 202]
SEEDS += [278, 297, 418, 481, 499, 533, 547, 551, 832]
TYPES = {"bool": "bool", "int64": "i64", "float32": "f32", "float64": "f64"}


def as_text(array: np.ndarray) -> str:
    """In the text form of Ferry's graphs."""
    elements = ",".join(f"{element:.9g}" for element in array.ravel().tolist())
    return f"{TYPES[array.dtype.name]}[{','.join(map(str, array.shape))}]{{{elements}}}"


def main() -> None:
    refused = written_programs.REFUSED
    bodies = written_programs.EXPORTED | structure_programs.EXPORTED
    bodies |= {name: body for name, (_, body) in refused.items()}
    bodies = {name: textwrap.dedent(body).strip() for name, body in bodies.items()}
    bodies |= {f"seed_{seed}": random_programs.program(seed) for seed in SEEDS}
    archive = scripted.archive_of(scripted.define(bodies))
    generate.write_archive(archive, generate.FIXTURES / "programs.pt")
    runs = range(len(scripted.SHAPES))
    lines = ["inputs " + " ".join(as_text(scripted.input_of(run).numpy()) for run in runs)]
    for name, body in bodies.items():
        lines.append(f"method {name}")
        # Each run loads an archive anew, which is slow for one with all methods.
        own = scripted.archive_of(scripted.define({name: body}))
        results = {run: scripted.saved_results(own, name, run) for run in runs}
        assert results[0], f"PyTorch does not run {name}"
        if name in refused:
            lines.append(f"refused {refused[name][0]}")
        else:
            lines += [f"{i} {' '.join(map(as_text, got))}" for i, got in results.items() if got]
    (generate.FIXTURES / "programs.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
