"""Writes fixtures/floor_divide_VERSION.pt with the PyTorch that runs it, and prints its result.

Run it with torch 1.6 and with torch 1.13.
"""

import pathlib

import torch


def main() -> None:
    module = torch.jit.ScriptModule()
    module.define("def forward(self, x):\n    return x // 2 + (x.long() // -3) * 10\n")
    version = "_".join(torch.__version__.split(".")[:2])
    module.save(str(pathlib.Path(__file__).parent / "fixtures" / f"floor_divide_{version}.pt"))
    print(module(torch.tensor([-3.0, 5.0])))


if __name__ == "__main__":
    main()
