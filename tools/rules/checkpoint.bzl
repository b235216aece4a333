"""Turns a Hugging Face checkpoint into a folder."""

load(":export.bzl", "ExportInfo", "PRECISION_ATTRIBUTES", "precision_words", "quantization_words", "target_words", "tool_attributes", "with_text_budget")

def _checkpoint_folder(files):
    """The folder of the outermost config.json, or the one folder that `files` is."""
    configs = sorted([file for file in files if file.basename == "config.json"], key = lambda file: len(file.path))
    if not configs:
        if len(files) != 1:
            fail("`srcs` has no config.json, so it is not a Hugging Face checkpoint")
        return files[0]
    folder = configs[0].path.removesuffix("config.json")
    for file in files:
        if not file.path.startswith(folder):
            fail("`srcs` must be in one folder, but %s is outside %s" % (file.path, folder))
    return struct(path = folder or ".", short_path = configs[0].short_path.removesuffix("config.json") or ".")

def _checkpoint_impl(ctx):
    tool = ctx.attr.exec_tool or ctx.attr.target_tool
    checkpoint = _checkpoint_folder(ctx.files.srcs)
    task = ["--task", ctx.attr.task] if ctx.attr.task else []
    folder = ctx.actions.declare_directory(ctx.attr.out or ctx.label.name)

    ctx.actions.run_shell(
        command = '"$@" >/dev/null',
        arguments = [tool[DefaultInfo].files_to_run.executable.path, "export", checkpoint.path, "-o", folder.path] +
                    task + target_words(ctx) + quantization_words(ctx) + ctx.attr.flags + (["--strict"] if ctx.attr.strict else []),
        inputs = ctx.files.srcs + ctx.files.calibration,
        tools = [tool[DefaultInfo].files_to_run],
        outputs = [folder],
        mnemonic = "OnnxExport",
        progress_message = "Exporting %{output}",
    )
    return [
        DefaultInfo(files = depset([folder]), runfiles = ctx.runfiles([folder])),
        ExportInfo(
            files = ctx.files.srcs + [folder],
            onnx = folder,
            source = [checkpoint] + task,
            tool = tool,
            verification = precision_words(ctx),
        ),
    ]

_onnx_export_checkpoint = rule(
    implementation = _checkpoint_impl,
    attrs = PRECISION_ATTRIBUTES | {
        "exec_tool": attr.label(executable = True, cfg = "exec"),
        "flags": attr.string_list(),
        "out": attr.string(),
        "srcs": attr.label_list(allow_files = True, mandatory = True),
        "strict": attr.bool(),
        "target": attr.string(),
        "target_tool": attr.label(executable = True, cfg = "target"),
        "task": attr.string(),
    },
)

def onnx_export_checkpoint(name, srcs, tool = None, **kwargs):
    """Exports and verifies a checkpoint. docs/bazel.md lists the other attributes.

    Args:
      name: The target's name.
      srcs: The checkpoint's files, or one folder that holds them.
      tool: A `ferry` program with extensions.
      **kwargs: The other attributes.
    """
    _onnx_export_checkpoint(name = name, srcs = srcs, **(tool_attributes(tool) | with_text_budget(kwargs)))
