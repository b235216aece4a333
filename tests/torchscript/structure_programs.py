"""Programs whose lists, dicts, optionals and ranks are only known at run time.

scripted.py says what they see. Ferry must export them, with PyTorch's results.
"""

LISTS = {
    "uneven_pieces": """
        pieces = []
        for i in range(x.size(0)):
            pieces.append(x[: i + 1] * i)
        return torch.cat(pieces), pieces[-1], pieces[len(pieces) // 2], len(pieces)""",
    "uneven_along_inner_axis": """
        pieces = [x[:, i:] for i in range(x.size(1))]
        return torch.cat(pieces, 1), torch.cat(pieces[::-1], -1)""",
    "uneven_on_two_axes": """
        corners = [x[i:, i:] for i in range(x.size(0) + 1)]
        total = x.sum()
        for corner in corners:
            total = total * 2 + corner.sum() + corner.size(1)
        return total, corners[1], corners[0]""",
    "uneven_but_equal": """
        kept = x[x[:, 0] > -9]
        parts = []
        for i in range(x.size(1)):
            parts.append(kept[:, : int(kept.sum() * 0) + 1] + i)
        return torch.stack(parts), torch.cat(parts), torch.cat(parts, 1)""",
    "appended_on_condition": """
        rows = [x.sum(0)]
        for row in x:
            if bool(row.sum() > 0):
                rows.append(row)
                rows.append(-row)
        return torch.stack(rows, 1), len(rows)""",
    "appended_in_branch": """
        parts, sizes = [x], [1]
        if bool(x.sum() > 0):
            parts.append(x[:1] * 2)
        if x.size(0) > 2:
            sizes += [x.size(0), x.size(1)]
        return torch.cat(parts), parts[-1], torch.tensor(sizes)""",
    "reads_its_history": """
        terms = [x.sum(0), x.sum(0) + 1]
        for i in range(x.size(0)):
            terms.append(terms[-1] - terms[-2] + terms[i] * x[i])
        return torch.stack(terms)""",
    "reads_previous_if_any": """
        sums: List[Tensor] = []
        for i in range(x.size(0)):
            sums.append(x[i] + torch.stack(sums).sum(0) + sums[i - 1] if i > 0 else x[i])
        return torch.stack(sums)""",
    "stack_of_positions": """
        flat = x.flatten()
        lows: List[int] = []
        depths: List[int] = []
        for i in range(flat.size(0)):
            while len(lows) > 0 and bool(flat[lows[-1]] >= flat[i]):
                lows.pop()
            lows.append(i)
            depths.append(len(lows))
        return torch.tensor(lows), torch.tensor(depths)""",
    "queue_of_parts": """
        queue, leaves = [x], 0
        total = x.sum(0)
        while len(queue) > 0:
            part = queue.pop(0)
            if part.size(0) > 1:
                queue.extend([part[: part.size(0) // 2], part[part.size(0) // 2 :]])
            else:
                leaves += 1
                total = total * 2 + part.sum(0)
        return leaves, total""",
    "sliding_window": """
        window: List[Tensor] = []
        means = []
        for row in x:
            window.append(row)
            if len(window) > 2:
                window = window[1:]
            means.append(torch.stack(window).sum(0))
        return torch.stack(means), len(window)""",
    "groups_of_numbers": """
        groups: List[List[float]] = []
        group: List[float] = []
        for value in x.flatten():
            group.append(float(value))
            if bool(value > 0):
                groups.append(group)
                group = []
        return torch.tensor([sum(each) * len(each) for each in groups]), len(group)""",
    "records_in_a_list": """
        found: List[Tuple[int, Tensor, Optional[float]]] = []
        for i in range(x.size(0)):
            if bool(x[i].sum() != 0):
                found.append((i, x[i][x[i] > 0], None if i % 2 == 0 else i / 2))
        total = x.sum()
        for at, values, weight in found:
            total = total + values.sum() * at + (1.0 if weight is None else weight)
        return total""",
    "dicts_in_a_list": """
        found = [{"kept": row[row > 0], "sum": row.sum()} for row in x]
        return torch.cat([each["kept"] for each in found]), found[-1]["sum"]""",
    "edited_by_position": """
        values = [int(v) for v in x.flatten()]
        n = x.size(0)
        values.insert(n - 2, 9)
        values.insert(-1, 8)
        values[n // 2] = 7
        last = values.pop(-2)
        del values[0]
        values.reverse()
        slices = values[1:-1], values[n:], values[-n::2], values[n::-2], values * (n - 1)
        return last, [torch.tensor(part) for part in slices]""",
    "searched_by_value": """
        values = [int(v) for v in x.flatten()] + [2]
        found = 1 in values, values.index(2), values.count(2), values == sorted(values)
        values.remove(2)
        values.sort(reverse=True)
        values.append(0)
        return found, min(values), max(values), all(values), any(values), torch.tensor(values)""",
    "fixed_list_sorted": """
        sizes = [3, x.size(0), x.size(1)]
        if bool(x.sum() > 0):
            sizes.sort()
        return sizes[0], sizes[2], sizes.index(x.size(1))""",
    "fixed_list_indexed_by_data": """
        at = int(x.sum()) % 3
        choices, scales = [x, x.t(), x[:1]], [0.5, 2.0, 4.0]
        choices[at - 1] = x + 1
        return choices[at] * scales[-at], choices[0], ["a", "b", "c"][at] == "b" """,
    "totals_updated_in_place": """
        totals = [torch.zeros(x.size(1)), torch.ones(x.size(1))]
        counts = [0] * x.size(1)
        for i in range(x.size(0)):
            totals[int(x[i, 0] > 0)] += x[i]
            counts[int(x[i].argmax())] += 1
        return totals[0], totals[1], torch.tensor(counts)""",
    "run_updated_in_place": """
        totals = [torch.zeros(2) for _ in range(x.size(1))]
        for i in range(x.size(0)):
            totals[i % x.size(1)] += x[i].sum()
        return torch.stack(totals)""",
    "numbers_of_a_tensor": """
        y = x.clone()
        flat: List[float] = y.flatten().tolist()
        nested: List[List[int]] = y.long().tolist()
        flags: List[bool] = (y > 0).flatten().tolist()
        y.add_(1)
        sums = [sum(row) for row in nested]
        return sum(flat), torch.tensor(sums), any(flags), torch.tensor(nested * 2).flatten()""",
    "split_by_counts": """
        flat = x.flatten()
        counts: List[int] = torch.unique_consecutive(flat > 0, return_counts=True)[1].tolist()
        parts = list(flat.split(counts))
        padded = torch.nn.utils.rnn.pad_sequence(parts, True, 9.0)
        sums = [part.sum() for part in parts]
        return torch.stack(sums), padded, torch.hstack(parts[1:] + [flat])""",
    "split_by_step": """
        sums = [part.sum(0) for part in x.split(2)]
        halves = [part.flip(1) for part in x.chunk(3, 1)]
        return torch.vstack(sums), torch.cat(halves, 1), len(x.chunk(2)), x.split(2)[-1]""",
    "parts_written": """
        y = x.clone()
        for part in y.split(2):
            part.mul_(part.size(0))
        return y""",
    "unpacked_from_run": """
        first, second = [row * 2 for row in x.repeat(2, 1)][:2]
        return first + second""",
    "item_of_mixed_types": "return ([x.sum(0)] + [row.long() for row in x])[-1].double()",
    "list_changed_after_choice": """
        sizes = [1] if bool(x.sum() > 0) else [2, 3]
        sizes.append(x.size(0))
        return torch.tensor(sizes)""",
}

DICTS = {
    "keys_from_data": """
        counts: Dict[int, int] = {}
        for value in x.flatten():
            counts[int(value)] = counts.get(int(value), 0) + 1
        if 0 in counts:
            del counts[0]
        pairs = [key * 10 + count for key, count in counts.items()]
        return len(counts), torch.tensor(pairs), sum(counts.values())""",
    "keys_from_sizes": """
        ramps: Dict[str, Tensor] = {}
        for part in [x, x[::2], x.t(), x + 1]:
            if str(part.size()) not in ramps:
                ramps[str(part.size())] = torch.arange(part.size(0)) + len(ramps)
        return ramps[str(x[::2].size())], ramps[str(x.t().size())], len(ramps)""",
    "keys_made_in_loop": """
        levels = {"base": x.sum(0)}
        for i in range(x.size(0)):
            levels[f"level{i % 3}"] = x[i] + levels.get(f"level{i // 2}", x[0])
        total = x.sum(0)
        for name in levels.keys():
            total = total * 2 + levels[name]
        return total, "level2" in levels, levels["base"]""",
    "key_set_in_branch": """
        extras = {"x": x}
        if x.size(0) > 2:
            extras["sum"] = x.sum(0)
        return extras["x"] + extras.get("sum", x * 2), len(extras)""",
    "table_looked_up_by_data": """
        squares: Dict[int, float] = {}
        for i in range(-3, 12):
            squares[i] = i * i / 2
        return squares[int(x.sum()) % 12], {1: x, 2: -x}.get(x.size(1), x * 0)""",
}

CHOICES = {
    "optional_set_in_loop": """
        best: Optional[Tensor] = None
        at: Optional[int] = None
        for i in range(x.size(0)):
            if best is None or bool(x[i].sum() > best.sum()):
                best, at = x[i], i
        return or_else(best, x.sum(0)), -1 if at is None else at""",
    "optional_reset_in_loop": """
        state: Optional[Tuple[Tensor, Tensor]] = None
        outputs = []
        for row in x:
            pair = (row, row + 1) if state is None else (state[1], state[0] * row)
            outputs.append(pair[0])
            state = None if bool(row[0] < 0) else pair
        return torch.stack(outputs)""",
    "optional_given_to_operator": """
        bias = x.sum(1) if bool(x.sum() > 0) else None
        return torch.nn.functional.linear(x, x, bias)""",
    "ranks_that_meet_again": """
        y = x.sum(0) if bool(x.sum() > 0) else x[None]
        if x.size(0) == 1:
            y = y.unsqueeze(-1)
        return (y.relu() * 2).reshape(-1), y.dim(), torch.stack([y, y]).sum()""",
    "rank_used_as_axis": """
        y = x.flatten() if bool(x.sum() > 0) else x
        pairs = torch.stack([y, -y], dim=y.dim()).cumsum(y.dim() - 1)
        return pairs.select(-1, 1).reshape(y.shape).view(list(y.size()[:-1]) + [-1]).flatten()""",
    "types_that_meet_again": """
        y = x.long() if x.size(0) > 2 else x / 2
        for i in range(x.size(1)):
            y = y * 3 if i == 0 else y.double()
        return y.float()""",
    "rank_changed_in_loop": """
        total = torch.tensor(0.0)
        for row in x:
            total = total + row
        return total.sum(), total.dim()""",
    "squeezed_by_data": """
        positions = (x.flatten() > 2).nonzero().squeeze()
        return positions.dim(), positions.reshape(-1), x.squeeze().flip(-1).flatten()""",
    "only_the_rank_of_a_squeeze": "return x.squeeze().dim()",
    "only_a_size_of_a_squeeze": "return x.new_zeros(x.size(0), 2, 3).squeeze().size(1)",
    "text_of_sizes_through_loop": """
        note = "none"
        for i in range(x.size(0)):
            if bool(x[i].sum() > 0):
                note = f"row {i}" if i % 2 == 0 else str(x.size())
        return note == "row 2", note == "none" """,
    "text_chosen_by_size": """
        mode = "wide" if x.size(1) > x.size(0) else f"{x.size(0)} rows"
        last = "none"
        for row in x:
            last = "up" if bool(row.sum() > 0) else "down"
        return mode == "wide", mode == "3 rows", len(last), last.upper() == "UP" """,
    "enum_through_loop": """
        state = (Mode.FAST, x)
        for _ in range(x.size(0)):
            state = (Mode.EXACT if state[0] == Mode.FAST else Mode.FAST, state[1] + 1)
        return state[0] == Mode.FAST""",
}

EXPORTED = LISTS | DICTS | CHOICES
