"""Compares an export with its source, as a test."""

load(":export.bzl", "ExportInfo")

def _quoted(word):
    text = getattr(word, "short_path", word)
    return "'%s'" % text.replace("'", "'\\''")

def _verify_impl(ctx):
    export = ctx.attr.export[ExportInfo]
    program = export.tool[DefaultInfo].files_to_run.executable
    files = export.files + [program]
    words = ["./" + program.short_path, "verify", export.source[0], export.onnx] + export.source[1:]
    words += export.verification + ["--device", ctx.attr.device]
    if ctx.attr.strict:
        words.append("--strict")
    for flag, library in [("--onnxruntime", ctx.file.onnxruntime), ("--openvino", ctx.file.openvino)]:
        if library:
            words += [flag, library]
            files.append(library)

    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    command = " ".join([_quoted(word) for word in words])
    ctx.actions.write(script, '#!/bin/sh\nexec %s "$@"\n' % command, is_executable = True)
    runfiles = ctx.runfiles(files).merge(export.tool[DefaultInfo].default_runfiles)
    return [DefaultInfo(executable = script, runfiles = runfiles)]

_onnx_verify_test = rule(
    implementation = _verify_impl,
    test = True,
    attrs = {
        "device": attr.string(values = ["cpu", "cuda", "cuda-emulated", "onnxruntime", "openvino"] + ["cuda:%d" % n for n in range(16)]),
        "export": attr.label(mandatory = True, providers = [ExportInfo]),
        "onnxruntime": attr.label(allow_single_file = True),
        "openvino": attr.label(allow_single_file = True),
        "strict": attr.bool(),
    },
)

def onnx_verify_test(name, export, device = "cpu", **kwargs):
    """Runs `ferry verify` on an export, with the program that made it.

    Args:
      name: The test's name.
      export: An onnx_export or onnx_export_checkpoint target.
      device: cpu, cuda, cuda:0 to cuda:15, cuda-emulated, onnxruntime or openvino.
      **kwargs: `strict`, and the attributes of every test. `args` go to `ferry verify`.
    """
    if device == "onnxruntime":
        kwargs.setdefault("onnxruntime", Label("//third_party:onnxruntime_library"))
    if device == "openvino":
        kwargs.setdefault("openvino", Label("//third_party:openvino_library"))
    _onnx_verify_test(name = name, export = export, device = device, **kwargs)
