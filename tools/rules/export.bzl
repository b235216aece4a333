"""Turns a model into an .onnx build output."""

load("//tools:build_defs.bzl", "ferry_binary")

ExportInfo = provider(
    doc = "What it takes to check an export again.",
    fields = {
        "files": "The files that the tool reads, and those that it wrote.",
        "onnx": "The ONNX file, or the exported folder.",
        "source": "The words that name the source. Each is a string, or has a `short_path`.",
        "tool": "The `ferry` program, as a target.",
        "verification": "The words that say what the export is held to, in the same form.",
    },
)

# What model_main.cc calls the model of a C++ library.
_LIBRARY_MODEL = "library"

# Bazel would drop a weights file that is not declared, and it insists on one
# that is declared even if the model has no large weight.
_SCRIPT = """
data=$1 declared=$2
shift 2
"$@" >/dev/null || exit
if [[ $declared == True ]]; then
  touch "$data"
elif [[ -e $data ]]; then
  echo "error: the weights do not fit in one file; set external_data = True" >&2
  exit 1
fi
"""

def _source_words(ctx):
    words = [ctx.file.model or _LIBRARY_MODEL]
    for flag, file in [("--params", ctx.file.params), ("--inputs", ctx.file.inputs)]:
        if file:
            words += [flag, file]
    return words + ctx.attr.source_flags

PRECISION_ATTRIBUTES = {
    "calibration": attr.label(allow_single_file = True),
    "max_error": attr.string(),
    "precision": attr.string(values = ["", "fp32", "fp16", "int8", "int4"]),
}

def precision_words(ctx):
    """Finds the flag that `ferry verify` must repeat.

    Args:
      ctx: The context of a rule with `flags` and the `PRECISION_ATTRIBUTES`.

    Returns:
      The words of --precision, if any.
    """
    flags = quantization_words(ctx) + ctx.attr.flags
    for i, flag in enumerate(flags):
        if flag == "--precision":
            return flags[i:i + 2]
        if flag.startswith("--precision="):
            return [flag]
    return []

def quantization_words(ctx):
    """The flags for the `PRECISION_ATTRIBUTES` of a rule."""
    calibration = ctx.file.calibration.path if ctx.file.calibration else ""
    given = {"calibration": calibration, "max-error": ctx.attr.max_error, "precision": ctx.attr.precision}
    return ["--%s=%s" % flag for flag in given.items() if flag[1]]

def with_text_budget(attributes):
    """Lets a macro's `max_error` be a number, which no attribute can hold."""
    if type(attributes.get("max_error")) in ("float", "int"):
        return attributes | {"max_error": str(attributes["max_error"])}
    return attributes

def target_words(ctx):
    """The flag for the `target` attribute of a rule."""
    return ["--target", ctx.attr.target] if ctx.attr.target else []

def tool_attributes(tool):
    """The `exec_tool` and `target_tool` of a rule. :reuse_target_build decides which is set."""
    tool = tool or Label("//tools:ferry")
    reuse = Label(":target_build_is_reused")
    return {
        "exec_tool": select({reuse: None, "//conditions:default": tool}),
        "target_tool": select({reuse: tool, "//conditions:default": None}),
    }

def _export_impl(ctx):
    tool = ctx.attr.exec_tool or ctx.attr.target_tool
    onnx = ctx.outputs.out
    outputs = [onnx]
    source = _source_words(ctx)
    expected = ["--expected", ctx.file.expected] if ctx.file.expected else []
    inputs = [word for word in source + expected if type(word) == "File"] + ctx.files.custom_ops

    args = ctx.actions.args()
    args.add(onnx, format = "%s.data").add(str(ctx.attr.external_data))
    args.add(tool[DefaultInfo].files_to_run.executable).add("export").add_all(source).add("-o", onnx)
    args.add_all(ctx.files.custom_ops, before_each = "--custom-ops")
    args.add_all(target_words(ctx) + quantization_words(ctx)).add_all(ctx.attr.flags).add_all(expected)
    if ctx.attr.strict:
        args.add("--strict")
    if ctx.attr.external_data:
        args.add("--external-data")
        outputs.append(ctx.actions.declare_file(onnx.basename + ".data", sibling = onnx))

    ctx.actions.run_shell(
        command = _SCRIPT,
        arguments = [args],
        inputs = inputs + ctx.files.calibration,
        tools = [tool[DefaultInfo].files_to_run],
        outputs = outputs,
        mnemonic = "OnnxExport",
        progress_message = "Exporting %{output}",
    )
    return [
        DefaultInfo(files = depset(outputs), runfiles = ctx.runfiles(outputs)),
        ExportInfo(
            files = inputs + outputs,
            onnx = onnx,
            source = source,
            tool = tool,
            verification = expected + precision_words(ctx),
        ),
    ]

_onnx_export = rule(
    implementation = _export_impl,
    attrs = PRECISION_ATTRIBUTES | {
        "custom_ops": attr.label_list(allow_files = True),
        "exec_tool": attr.label(executable = True, cfg = "exec"),
        "expected": attr.label(allow_single_file = True),
        "external_data": attr.bool(),
        "flags": attr.string_list(),
        "inputs": attr.label(allow_single_file = True),
        "model": attr.label(allow_single_file = True),
        "out": attr.output(mandatory = True),
        "params": attr.label(allow_single_file = True),
        "source_flags": attr.string_list(),
        "strict": attr.bool(),
        "target": attr.string(),
        "target_tool": attr.label(executable = True, cfg = "target"),
    },
)

def onnx_export(name, model = None, library = None, tool = None, out = None, **kwargs):
    """Exports and verifies a model. docs/bazel.md lists the other attributes.

    Args:
      name: The target's name.
      model: A model's file.
      library: In place of `model`, a cc_library that defines ferry::DefineModel.
      tool: For `model`, a `ferry` program with extensions.
      out: The ONNX file; NAME.onnx by default.
      **kwargs: The other attributes.
    """
    if (model == None) == (library == None):
        fail("onnx_export %s needs exactly one of `model` and `library`" % name)
    if library != None:
        if tool != None:
            fail("onnx_export %s has a `library`, so it builds its own tool; leave out `tool`" % name)
        tool = name + ".ferry"
        ferry_binary(
            name = tool,
            testonly = kwargs.get("testonly"),
            tags = ["manual"],
            visibility = ["//visibility:private"],
            deps = [Label(":model_main"), library],
        )
    _onnx_export(name = name, model = model, out = out or name + ".onnx", **(tool_attributes(tool) | with_text_budget(kwargs)))
