"""Types into bash, fish and zsh, and checks what the tab key completes."""

import os
import pty
import select
import subprocess
import sys
import tempfile
from pathlib import Path

# What is typed after `ferry`, and the words that the command then gets.
CASES = {
    "exp\t": ["export"],
    "--ver\t": ["--version"],
    "completion z\t": ["completion", "zsh"],
    "export mod\t": ["export", "model one.pt2"],
    "export --no-ver\t mod\t": ["export", "--no-verify", "model one.pt2"],
    "export m --target ten\t": ["export", "m", "--target", "tensorrt"],
    "export m --target=w\t": ["export", "m", "--target=web"],
    "export m --backend l\t": ["export", "m", "--backend", "legacy"],
    "export m --precision fp1\t": ["export", "m", "--precision", "fp16"],
    "export m --task fi\t": ["export", "m", "--task", "fill-mask"],
    "export m --size-oblivious h\t": ["export", "m", "--size-oblivious", "half"],
    "export m --device cpu,op\t": ["export", "m", "--device", "cpu,openvino"],
    "export m --device=cuda:1,op\t": ["export", "m", "--device=cuda:1,openvino"],
    "export m -o mod\t": ["export", "m", "-o", "model one.pt2"],
    "export m --inputs=fi\t": ["export", "m", "--inputs=file.npz"],
    "export m --cut-out f\t": ["export", "m", "--cut-out", "folder"],
    "export m --dump-passes=f\t": ["export", "m", "--dump-passes=folder"],
    "export m --keep-module mod\t": ["export", "m", "--keep-module", "mod"],
    "verify a fi\t": ["verify", "a", "file.npz"],
    "run m --device op\t": ["run", "m", "--device", "openvino"],
    "run m --thr\t 2": ["run", "m", "--threads", "2"],
    "ops fi\t": ["ops", "fi"],
}

# Each way to install the completions: the shell's command, and its first line.
SHELLS = {
    "bash": ("bash --norc", "source <(real-ferry completion bash)"),
    "fish": ("fish --no-config", "real-ferry completion fish | source"),
    "zsh": ("zsh -f", "autoload compinit; compinit -u -D; source <(real-ferry completion zsh)"),
    "zsh, from fpath": (
        "zsh -f",
        "real-ferry completion zsh >~/_ferry; fpath+=(~); autoload compinit; compinit -u -D",
    ),
}

# It stands in for the command.
ECHO = "#!/bin/sh\nprintf '<<'; printf '%s|' \"$@\"; printf '>>\\n'\n"
HUNG_SECONDS = 120


def words_after(terminal: int, keys: str) -> list[str]:
    os.write(terminal, f"{keys}\r".encode())
    seen = b""
    while b"|>>" not in seen:
        if not select.select([terminal], [], [], HUNG_SECONDS)[0]:
            raise TimeoutError(f"no answer to {keys!r}: {seen!r}")
        seen += os.read(terminal, 4096)
    words = seen.partition(b"|>>")[0].rpartition(b"<<")[2].decode().split("|")
    # Shells differ in what they put after a folder, a flag or an item of a list.
    return [word.rstrip("/=,") for word in words]


def passes(name: str, home: Path) -> bool:
    command, setup = SHELLS[name]
    terminal, other_end = pty.openpty()
    with subprocess.Popen(
        ["setsid", "--ctty", *command.split()],
        stdin=other_end,
        stdout=other_end,
        stderr=other_end,
        cwd=home / "work",
        env={"HOME": str(home), "PATH": f"{home}/bin:{os.environ['PATH']}", "TERM": "vt100"},
    ) as shell:
        try:
            words_after(terminal, f"{setup}; ferry ready")
            found = {keys: words_after(terminal, f"ferry {keys}") for keys in CASES}
        finally:
            shell.kill()
    wrong = [keys for keys in CASES if found[keys] != CASES[keys]]
    for keys in wrong:
        print(f"{name}: {keys!r} gives {found[keys]}, not {CASES[keys]}")
    print("FAILED" if wrong else "ok", name)
    return not wrong


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / "work/folder").mkdir(parents=True)
        (home / "work/model one.pt2").touch()
        (home / "work/file.npz").touch()
        (home / "bin").mkdir()
        (home / "bin/real-ferry").symlink_to(Path(sys.argv[1]).resolve())
        (home / "bin/ferry").write_text(ECHO)
        (home / "bin/ferry").chmod(0o755)
        results = [passes(name, home) for name in SHELLS]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
