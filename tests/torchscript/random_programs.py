"""Makes random TorchScript programs of lists, loops, branches, aliases, views and writes.

A program is the body of a method that takes `x`, of shape [a, b]. A seed always gives the same one.
"""

import random
import re

# Each variable has one type. Matrices have the shape [a, b], rows [b], and parts [any, b].
VARIABLES = {
    "matrix": ["m0", "m1", "m2"],
    "row": ["r0", "r1"],
    "part": ["p0", "p1"],
    "parts": ["parts0"],
    "int": ["n0", "n1"],
    "rows": ["rows0", "rows1"],
    "matrices": ["mats0", "mats1"],
    "ints": ["ints0", "ints1"],
    "text": ["s0", "s1"],
}

# The first value of each variable. Later ones may be aliases of earlier ones.
FIRST_VALUES = {
    "m0": ["x + 1", "x.clone()", "(x.t() * 1).contiguous().t()", "x.repeat(1, 2)[:, ::2]"],
    "m1": ["x * 2", "m0", "m0.contiguous()", "m0[:]", "torch.zeros_like(x)"],
    "m2": ["x - 1", "m1", "m0.float()", "m0.t().t()"],
    "r0": ["x.sum(0)", "m0[0]", "m1[-1]"],
    "r1": ["x.sum(0) + 1", "r0", "m0[-1]", "torch.ones(x.size(1))"],
    "p0": ["x[:1] + 1", "m0[1:]", "x.new_zeros(0, x.size(1))"],
    "p1": ["x * 3", "p0"],
    "parts0": ["[p0]", "[x + 6, p1]"],
    "t0": ["torch.tensor(1)", "torch.zeros([], dtype=torch.int64)", "torch.tensor([2, 1])[0]"],
    "n0": ["0", "1", "x.size(0)"],
    "n1": ["2", "x.size(1)", "int(t0)"],
    "rows0": ["[r0]", "[r0, r1]", "[m0[i] for i in range(m0.size(0))]", "list(m1.unbind(0))"],
    "rows1": ["[r1]", "rows0", "[row * 2 for row in m0]", "torch.jit.annotate(List[Tensor], [])"],
    "mats0": ["[m0, m1]", "[m0, m0]", "[x * 3, m2]"],
    "mats1": ["[m1, m2]", "mats0", "[x + 2, x + 3]"],
    "ints0": ["[1, 2]", "[x.size(0), 0]"],
    "ints1": ["[3, 1]", "ints0"],
    "pair": ["(m0, r0)", "(x + 4, r1)"],
    "table": ["{'a': m0, 'b': m1}", "{'a': x * 4, 'b': m2}"],
    "box": ["Box(m0)", "Box(x + 5)"],
    "maybe": ["torch.jit.annotate(Optional[Tensor], m1)", "m0 if x.dim() == 3 else None"],
    "s0": ["'a'", "str(x.size(0))"],
    "s1": ["'3'", "str(x.size(1))", "s0"],
    "memo": ["{s0: 1}", "{'2': 1, '3': 2}"],
}

# How each variable is returned, if not as it is.
RESULTS = {
    "rows0": "torch.stack(rows0)",
    "rows1": "torch.cat(rows1 + [x.sum(0)])",
    "parts0": "torch.cat(parts0)",
    "mats0": "torch.cat(mats0)",
    "mats1": "mats1[-1]",
    "ints0": "torch.tensor(ints0)",
    "ints1": "sum(ints1)",
    "table": "table['a'], table['b']",
    "box": "box.held",
    "maybe": "maybe is None",
    "s0": "s0 == '3'",
    "s1": "s1 == s0",
    "memo": "len(memo)",
}

# `<kind>` stands for an expression of that kind, and `$kind` for a variable. Each kind's rules are
# grouped by topic, and a program draws on only a few topics, so that most of them export.
RULES = {
    "matrix": {
        "": ["$matrix", "$matrix", "<matrix> + <matrix>", "<matrix> * 2", "<matrix> - <row>"],
        "same": [
            "<matrix>.contiguous()",
            "<matrix>.float()",
            "<matrix>.type_as(x)",
            "<matrix>.double().float()",
            "<matrix>.to(torch.float32, False, True)",
            "<matrix>.flatten(1)",
            "<matrix>.detach()",
            "<matrix>.data",
            "<matrix>.clone()",
            "torch.dropout(<matrix>, 0.5, False)",
            "<matrix>.add_(1)",
        ],
        "views": [
            "<matrix>[:]",
            "<matrix>.t().t()",
            "<matrix>.t().contiguous().t()",
            "<matrix>.reshape(-1).view_as(x)",
            "<matrix>.t().flatten().view(x.size(1), x.size(0)).t()",
            "<matrix>[None][0]",
            "<row>.expand_as(x)",
            "torch.einsum('ij->ij', <matrix>)",
            "<matrix>.sum_to_size(x.size())",
            "torch.stack(<matrix>.unbind(0))",
        ],
        "branches": ["<matrix> if <bool> else <matrix>", "pick(<matrix>, <matrix>, <bool>)"],
        "loops": ["search(<matrix>, <matrix>, <trips>)"],
        "lists": ["$matrices[0]", "$matrices[-1]", "$matrices[<int> % 2]", "self.kept[-1]"],
        "records": ["pair[0]", "table['a']", "table.get('b', <matrix>)", "box.held", "self.buffer"],
        "numbers": ["<matrix> + <int>", "<matrix> * t0", "<matrix> + <float>"],
        "sizes": ["<matrix> + <part>.sum(0)", "<matrix> * <part>.size(0)"],
    },
    "row": {
        "": ["$row", "$row", "<matrix>[<index>]", "<row> + <row>", "<matrix>.sum(0)"],
        "same": ["<row>.contiguous()", "<row>.flatten()", "<row>.mul_(2)", "<row>.clone()"],
        "views": ["<matrix>.t()[:, <index>]", "<row>[:]", "<matrix>.chunk(2)[0][0]"],
        "branches": ["<row> if <bool> else <row>"],
        "lists": ["$rows[0]", "$rows[-1]", "$rows[<index>]", "torch.stack($rows).sum(0)"],
        "records": ["pair[1]"],
    },
    "int": {
        "": ["$int", "1", "2", "x.size(0)", "x.size(1)", "<int> + 1"],
        "numbers": [
            "<int> - <int>",
            "<int> // 2",
            "<int> % 3",
            "min(<int>, <int>)",
            "int(t0)",
            "int(<float>)",
            "int(<row>.sum())",
            "int(<bool>)",
        ],
        "sizes": ["<part>.size(0)", "<part>.numel()", "len($parts)"],
        "shapes": ["$matrix.size(0)", "$matrix.dim()", "<matrix>.squeeze().dim()"],
        "views": ["len(<matrix>.split(2))", "len(<matrix>.chunk(3, 1))"],
        "lists": ["len($rows)", "$ints[0]", "sum($ints)", "max($ints)"],
        "text": ["len(<text>)", "memo.get(<text>, 0)"],
    },
    "part": {
        "": ["$part", "<matrix>[: <int>]", "<matrix>[<int> :]", "<matrix>[::2]", "<part> + 1"],
        "sizes": [
            "torch.cat([<part>, <part>])",
            "<matrix>[<matrix>[:, 0] > 0]",
            "<part>[1:]",
            "<part>.contiguous()",
            "torch.stack($rows)",
            "torch.cat($parts)",
        ],
        "branches": ["<part> if <bool> else <part>"],
    },
    "float": {"": ["<int> / 2", "0.5", "float(<row>.sum())", "<float> // 0.5", "<float> * 2"]},
    "index": {"": ["0", "-1", "@counter", "@counter"], "numbers": ["<int> % x.size(0)"]},
    "trips": {"": ["x.size(0)", "x.size(0)", "x.size(0) - 1", "x.size(0) - 2", "2", "<int> % 3"]},
    "bool": {
        "": ["bool(<matrix>.sum() > 0)", "bool(x.sum() > 0)", "<int> > 2", "<int> % 2 == 0"],
        "branches": ["<bool> and <bool>", "<bool> or <bool>", "not <bool>"],
        "identity": [
            "<matrix> is <matrix>",
            "$matrix is not $matrix",
            "$row is <row>",
            "$matrices is $matrices",
        ],
        "lists": ["<int> in $ints", "$ints == $ints"],
        "records": ["maybe is None"],
        "text": ["<text> == <text>", "<text> != <text>", "<text> in memo", "<text> in [s0, '2']"],
    },
    "text": {
        "": ["$text", "str(<int>)", "'2'", "str($matrix.size())", "<text> + <text>"],
        "text": [
            "'{}x{}'.format(<int>, <int>)",
            "f'n={$int}'",
            "'%d' % <int>",
            "'-'.join([<text>, <text>])",
            "<text> if <bool> else <text>",
        ],
    },
    "statement": {
        "": ["$matrix = <matrix>", "$matrix = <matrix>", "$row = <row>", "$int = <int>"],
        "writes": [
            "<matrix>.add_(1)",
            "$matrix *= 2",
            "$row += <row>",
            "<row>.neg_()",
            "$matrix[<index>] = <row>",
            "$matrix[:, 0] += 1",
            "$matrix[1:] = 3",
            "$matrix.copy_(<matrix>)",
        ],
        "shapes": ["$matrix.t_()", "<matrix>.transpose_(0, 1)", "<row>.unsqueeze_(0)"],
        "identity": ["$int += int(<bool>)"],
        "sizes": [
            "$part = <part>",
            "$part = <part>",
            "$parts.append(<part>)",
            "<part>.add_(1)",
            "$row = <part>.sum(0)",
        ],
        "branches": ["$matrix, $matrix = <matrix>, <matrix>", "assert <int> != 4, <text>"],
        "numbers": ["t0 += 1", "t0 = t0 + <int>", "t0.mul_(2)", "$int += <int>"],
        "lists": [
            "$rows.append(<row>)",
            "$rows.append(<row>)",
            "$rows = $rows",
            "$rows = $rows + [<row>]",
            "$rows[0] = <row>",
            "$matrices[0] = <matrix>",
            "$matrices = $matrices",
            "$matrices = [<matrix>, <matrix>]",
            "$matrices.reverse()",
            "$ints[0] = <int>",
            "$ints = $ints",
            "$ints = [<int>, <int>]",
            "$ints.sort()",
            "$matrices.insert(0, $matrices.pop())",
            "$matrices = $matrices[::-1]",
        ],
        "records": [
            "pair = (<matrix>, <row>)",
            "$matrix, $row = pair",
            "table['a'] = <matrix>",
            "table = {'a': <matrix>, 'b': <matrix>}",
            "box.held = <matrix>",
            "box = Box(<matrix>)",
            "self.buffer = <matrix>",
            "self.kept = $matrices",
            "maybe = <matrix>",
            "$matrix = or_else(maybe, <matrix>)",
        ],
        "text": ["$text = <text>", "memo[<text>] = <int>", "$int += int(<bool>)"],
    },
}
TOPICS = ["same", "views", "lists", "records", "numbers", "sizes", "shapes", "identity", "text"]
VARIABLE = re.compile(rf"\b(?:{'|'.join(FIRST_VALUES)})\b")


class Writer:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.topics = ["", *self.random.sample(TOPICS, self.random.randint(1, 3))]
        self.topics += [t for t in ("writes", "branches", "loops") if self.random.random() < 0.7]
        self.counters: list[str] = []

    def expand(self, template: str, depth: int) -> str:
        def part(match: re.Match[str]) -> str:
            if match[0] == "@counter":
                return self.random.choice(self.counters or ["0"])
            if match[0].startswith("$"):
                return self.random.choice(VARIABLES[match[0][1:]])
            text = self.draw(match[0][1:-1], depth + 1)
            return f"({text})" if " " in text or text.isdigit() else text

        return re.sub(r"<\w+>|\$\w+|@counter", part, template)

    def draw(self, kind: str, depth: int = 0) -> str:
        topic = self.random.choice([t for t in self.topics if t in RULES[kind]])
        rules = RULES[kind][topic]
        if self.random.random() < 0.35 * depth:
            rules = [rule for rule in RULES[kind][""] if f"<{kind}>" not in rule][:2]
        return self.expand(self.random.choice(rules), depth)

    def block(self, count: int, depth: int) -> list[str]:
        lines = []
        for _ in range(count):
            chance = self.random.random() * (1 + depth)
            if chance < 0.22 and "branches" in self.topics:
                lines += self.branch(depth)
            elif 0.22 <= chance < 0.45 and "loops" in self.topics:
                lines += self.loop(depth)
            else:
                lines.append(self.draw("statement"))
        return lines

    def body(self, depth: int) -> list[str]:
        return ["    " + line for line in self.block(self.random.randint(1, 3), depth + 1)]

    def branch(self, depth: int) -> list[str]:
        lines = [f"if {self.draw('bool')}:", *self.body(depth)]
        return [*lines, "else:", *self.body(depth)] if self.random.random() < 0.5 else lines

    def loop(self, depth: int) -> list[str]:
        counter, trips = f"i{len(self.counters)}", self.draw("trips")
        self.counters.append(counter)
        body = self.body(depth)
        if self.random.random() < 0.2:
            leave = self.random.choice(["break", "continue"])
            body = [f"    if {self.draw('bool')}:", f"        {leave}", *body]
        self.counters.pop()
        if "lists" in self.topics and self.random.random() < 0.3:
            return [self.expand(f"for {counter}, $row in enumerate(list($rows)):", 0), *body]
        if self.random.random() < 0.8:
            return [f"for {counter} in range({trips}):", *body]
        head = f"while {counter} + 1 < min({trips}, 6):"
        return [f"{counter} = -1", head, f"    {counter} += 1", *body]


def program(seed: int) -> str:
    writer = Writer(seed)
    lines = writer.block(writer.random.randint(2, 6), 0)
    used = set(VARIABLE.findall("\n".join(lines))) | {"m0"}
    if any("self." in line for line in lines):
        lines.insert(0, "self.buffer, self.kept = m0, [m0, x + 7]")
    for name in reversed(FIRST_VALUES):
        if name in used:
            first = writer.random.choice(FIRST_VALUES[name])
            used.update(VARIABLE.findall(first))
            lines.insert(0, f"{name} = {first}")
    names = [name for name in FIRST_VALUES if name in used]
    returned = [name for name in names if writer.random.random() < 0.7] or names
    return "\n".join([*lines, "return " + ", ".join(RESULTS.get(n, n) for n in returned)])
