"""Programs that each depend on something known only at run time. scripted.py says what they see."""

# Ferry must export these, with PyTorch's results.
EXPORTED = {
    "sizes_as_text": """
        a, b = x.size(0), x.size(1)
        return (
            str(a) == str(b),
            f"{a}x{b}" == "{}x{}".format(b, a),
            "n=%d" % a != "n=3",
            "-".join([str(a), str(b)]) in ["1-1", "5-4", "03-2"],
            str(x.size()) == str(x.t().size()),
            str((a,)) == "(2,)",
        )""",
    "literals_as_text": """
        half = x.dim() / 4
        return len(str(half * 2)), len(str(half / 5)), len(str([half > 0, half < 0]))""",
    "dict_keyed_by_shape": """
        assert x.size(0) > 1
        ramps: Dict[str, Tensor] = {}
        for part in [x, x[::2], x + 1]:
            if str(part.size()) not in ramps:
                ramps[str(part.size())] = torch.arange(part.size(0))
        return ramps[str(x.size())], ramps[str(x[::2].size())], len(ramps)""",
    "dict_keyed_by_flag": """
        assert x.size(0) > 2
        return {True: x, False: -x}[x.size(0) > 2]""",
    "text_in_messages": """
        note = f"{x.size(0)} rows"
        if bool(x.sum() > 0):
            note = note + " sum to " + str(x.sum())
        for i in range(x.size(0)):
            note = "row %d of %s" % (i, note.upper().strip())
        if bool(x.sum() > 1000):
            raise ValueError(", ".join([note.replace("row", "line"), str(float(x.sum()))]))
        if x.size(0) > 1000:
            print(note, x.stride())
        return x + 1""",
    "same_tensor_reshaped": """
        y = x * 2
        same = [y.float(), y.type_as(x), y.flatten(1), torch.dropout(y, 0.5, False), y.detach_()]
        others = [y.data, y.detach(), y.view_as(y), y.to(torch.float32, False, True)]
        y.t_()
        return y, torch.stack(same), torch.stack(others)""",
    "reshaped_after_contiguous": """
        y = x.t().contiguous()
        y.unsqueeze_(0)
        return y""",
    "reshaped_through_contiguous": """
        y, z = x * 2, x.t() * 3
        same, maybe = y.contiguous().contiguous(), z.contiguous()
        is_same = maybe is z
        y.unsqueeze_(0)
        maybe.t_()
        return y, same, z, maybe, is_same""",
    "strides_of_views": """
        assert x.size(0) > 0
        y = torch.cat([x, x + 1])[1:].t()
        z = y.as_strided([y.size(1), 2], [y.stride(1), 0], y.storage_offset())
        return z, x.stride()[0], y.is_contiguous()""",
    "reshaped_after_loop": """
        h, c = x + 1, x + 2
        for _ in range(x.size(0)):
            h, c = h + c, c * 2
        return h.unsqueeze_(0), c.unsqueeze_(0)""",
    "identity_that_is_certain": """
        y, count = x + 1, 0
        for _ in range(x.size(0)):
            count += int(y is x)
            y = y * 2
        return count, y is x, x.float() is x, x.data is x, x.size(0) is float(x.size(0))""",
    "stack_of_slices_is_a_copy": """
        y = x + 1
        return torch.stack(y.unbind(0)).add_(1), y""",
    "collected_tensors_written": """
        rows = [row * 2 for row in x]
        for row in rows:
            row.add_(1)
        return torch.stack(rows)""",
    "collected_after_write": """
        y = x.clone()
        y.mul_(2)
        rows = torch.stack([y[i] for i in range(y.size(0))])
        y.add_(1)
        return rows, y""",
    "write_to_counter_in_loop": """
        total = x.sum(0)
        for i in range(x.size(0)):
            step = torch.tensor(1)
            if bool(x[i].sum() > 0):
                step.add_(1)
            total = total + int(step)
        return total""",
    "loop_without_trips_in_branch": """
        y = x
        if x.size(0) <= 2:
            for _ in range(x.size(0) - 2):
                y = y + 1
        return y""",
    "nothing_collected": """
        rest, parts = x[1:], [x]
        for _ in range(x.size(0) - 1):
            parts.append(rest)
        return torch.cat(parts)""",
    "empty_lists": """
        none: List[int] = []
        either: Any = none
        return torch.tensor(none), sum(self.scales), isinstance(either, List[float])""",
    "append_to_attribute": """
        self.kept.append(x)
        return len(self.kept)""",
    "floor_of_quotient": "return x.size(0) // 0.1",
    "extremes_beside_nan": """
        total = float(x.sum())
        nan = float("inf") * 0 * total
        return max(nan, total), min(nan, x.size(0)), max([total, nan]), min([total, nan, 1.0])""",
    "scalar_reshaped_beside_transpose": """
        y = x.sum()
        same = y.mT
        return y.unsqueeze_(0), same""",
    "deleted_items": """
        sizes, table = [9, x.size(0)], {"a": 1, "b": 2}
        del sizes[0]
        del table["a"]
        return sizes[0], len(table)""",
    "devices": "return x.device == torch.device('cuda'), self.place is None",
    "gradient_flags": """
        with torch.no_grad():
            inside = torch.is_grad_enabled()
        flags = self.weight.requires_grad, self.buffer.requires_grad, x.requires_grad
        return inside, torch.is_grad_enabled(), flags""",
    "collected_views_then_write": """
        y = x.clone()
        rows = [y[i] for i in range(y.size(0))]
        y.mul_(2)
        return torch.stack(rows)""",
    "count_of_parts_in_loop": """
        count = 0
        for _ in range(x.size(1)):
            count += len(x.split(2))
        return count""",
    "identity_after_branch": "return pick(x, -x, x.size(0) > 2) is not x",
    "identity_after_loop": """
        y = x
        for _ in range(x.size(0) - 2):
            y = y * 2
        return y is x""",
    "raise_by_rank_in_branch": """
        y = x
        if bool(x.sum() < 0):
            assert x.squeeze().dim() == 1, "one axis"
            y = -x
        return y""",
    "rank_in_branch": "return x.squeeze().dim() if bool(x.sum() < 0) else 2",
    "write_through_collected_view": """
        y = x.clone()
        [y[i] for i in range(y.size(0))][0].mul_(2)
        return y""",
    "identity_after_swaps": """
        first, second = x, x + 1
        for _ in range(x.size(0)):
            first, second = second, first
        return first is x, second is x""",
    "collected_columns_written": """
        y = x.clone()
        columns = [y[1:, i] for i in range(y.size(1))]
        for column in columns:
            column.add_(1)
        y.mul_(2)
        return y, torch.stack(columns)""",
    "collected_windows_then_write": """
        y = x.clone()
        windows = [y[i : i + 1].t() for i in range(y.size(0))]
        y[-1] += 5
        return torch.cat(windows)""",
}

TEXT = "text that is only known at run time"
IDENTITY = "whose identity is only known at run time"
RESHAPED = "whose shape an in-place operator may or may not have changed"
COPY = "the export holds one of them as a copy"
OUTER_WRITE = "writing to a tensor from outside a branch or a loop"
CHOSEN_LIST = "may or may not have been changed under another name"

# Ferry must refuse these, with a line and this cause.
REFUSED = {
    "sections_from_data": (
        "the data decides a count",
        """
        parts = torch.tensor_split(x, (x > 9).sum() + 1)
        (whole,) = parts
        return whole
        """,
    ),
    "length_of_text": (TEXT, "return len(str(x.size(0)))"),
    "search_in_text": (TEXT, "return str(x.size(0)).startswith('1')"),
    "order_of_text": (TEXT, "return str(x.size(0)) < str(x.size(1))"),
    "adjacent_sizes_as_text": (TEXT, "return str(x.size(0)) + str(x.size(1)) == '111'"),
    "tensors_as_text": (TEXT, "return str(x) == str(x + 1)"),
    "floats_as_text": (TEXT, "return str(x.size(0) / 2) == str(x.size(1) / 2)"),
    "outputs_named_by_size": ("keys are only known at run time", "return {str(x.size(0)): x}"),
    "identity_on_later_trip": (
        IDENTITY,
        """
        y, count = x + 1, 0
        for _ in range(x.size(0)):
            count += int(y is x)
            y = x
        return count""",
    ),
    "identity_of_items": (
        IDENTITY,
        """
        rows = x.unbind(0)
        return rows[0] is rows[-1]""",
    ),
    "identity_of_lists": (
        IDENTITY,
        """
        first, second = [1], [2]
        return (first if bool(x.sum() > 0) else second) is first""",
    ),
    "reshaped_beside_contiguous": (
        RESHAPED,
        """
        y = x.t() * 2
        same = y.contiguous()
        y.unsqueeze_(0)
        return same""",
    ),
    "reshaped_beside_branch": (
        RESHAPED,
        """
        y = x * 2
        pick(y, x + 1, bool(x.sum() > 0)).t_()
        return y""",
    ),
    "reshaped_item": (
        RESHAPED,
        """
        rows = [row * 2 for row in x]
        rows[0].unsqueeze_(0)
        return rows[0].dim()""",
    ),
    "reshaped_in_loop": (
        "may come from outside a branch or a loop",
        """
        first = x * 2
        y = first
        for _ in range(x.size(0)):
            y = y.unsqueeze_(0).sum(0)
        return first, y""",
    ),
    "write_to_repeated_item": (
        COPY,
        """
        y = x.sum(0)
        rows = [y for _ in range(x.size(0))]
        rows[0].add_(1)
        return torch.stack(rows)""",
    ),
    "write_to_last_collected": (
        COPY,
        """
        y = x.sum(0)
        rows = [y]
        for _ in range(x.size(0)):
            y = y + 1
            rows.append(y)
        y.neg_()
        return torch.stack(rows)""",
    ),
    "write_to_item_of_mixed_list": (
        COPY,
        """
        rows = [x.sum(0)] + [row * 2 for row in x]
        rows[-1].add_(1)
        return torch.stack(rows)""",
    ),
    "write_through_einsum": (
        COPY,
        """
        y = x + 1
        return torch.einsum("ij->ji", y).add_(1), y""",
    ),
    "write_beside_sum_to_size": (
        COPY,
        """
        y = x + 1
        same = y.sum_to_size(x.size())
        return y.add_(1), same""",
    ),
    "write_in_branch_beside_alias": (
        OUTER_WRITE,
        """
        y, total = x + 1, x.sum(0)
        either = pick(y, x, x.size(0) > 2)
        if bool(x.sum() > 0):
            y.add_(1)
            total = either.sum(0)
        return total""",
    ),
    "write_in_branch_to_reshaped_slice": (
        OUTER_WRITE,
        """
        y = torch.cat([x, x], 1)[:, : x.size(1)]
        if bool(x.sum() > 0):
            y.reshape(-1).add_(1)
        return y""",
    ),
    "item_of_mixed_types": (
        "of f32 and rank 1 on one path and a tensor of i64",
        "return ([x.sum(0)] + [row.long() for row in x])[-1]",
    ),
    "list_shared_on_one_path": (
        CHOSEN_LIST,
        """
        if bool(x.sum() > 0):
            first = [x.size(0)]
            second = first
        else:
            first, second = [1], [2]
        first[0] = 7
        return second[0]""",
    ),
    "list_assigned_in_loop": (
        CHOSEN_LIST,
        """
        first, second = [1], [2]
        for _ in range(x.size(0)):
            first = second
        second[0] = 7
        return first[0]""",
    ),
    "raise_in_loop_without_trips": (
        "no rows are allowed",
        """
        y = x
        if bool(x.sum() < 0):
            for _ in range(x.size(0) - 1):
                raise ValueError("no rows are allowed")
            y = -x
        return y""",
    ),
    "write_to_item_of_carried_list": (
        COPY,
        """
        y = x.sum(0)
        rows = [y]
        for row in x:
            if bool(row.sum() > 0):
                rows.append(y)
        rows[0].add_(1)
        return torch.stack(rows)""",
    ),
    "write_beside_carried_list": (
        OUTER_WRITE,
        """
        y = x.sum(0)
        rows = [y + 1]
        for row in x:
            y.add_(1)
            if bool(row.sum() > 0):
                rows.append(y)
        return torch.stack(rows)""",
    ),
    "item_of_run_changed": (
        "an item of a list of run-time length",
        """
        groups = [[i] for i in range(x.size(0))]
        groups[0].append(7)
        return len(groups[0])""",
    ),
    "list_changed_after_it_is_collected": (
        "an item of a list of run-time length",
        """
        group = [0]
        groups = [group for _ in range(x.size(0))]
        group.append(7)
        return len(groups[0])""",
    ),
    "list_of_open_length_returned": (
        "a list whose length is only known at run time",
        "return [row for row in x[x[:, 0] > 0]]",
    ),
    "optional_returned": (
        "on one path and None on another",
        "return x if bool(x.sum() > 0) else None",
    ),
    "result_to_out": (
        "writing a result to `out`",
        """
        y = torch.zeros(2)
        torch.ones([2], out=y)
        return y""",
    ),
    "gradient_flag_of_result": ("requires gradients", "return (x * self.weight[0]).requires_grad"),
    "autocast": (
        "autocast",
        """
        with torch.autocast("cpu", dtype=torch.bfloat16):
            y = x @ x.t()
        return y.float()""",
    ),
}
