"""Describes the compiler that --define=CC names. Bazel supplies the usual flags."""

def _config_impl(ctx):
    paths = {name: "/usr/bin/" + name for name in ["ar", "cpp", "gcov", "ld", "nm", "objdump", "strip"]}
    paths["gcc"] = ctx.var["CC"]

    # buildifier: disable=native-cc-common
    return cc_common.create_cc_toolchain_config_info(
        ctx = ctx,
        compiler = "clang",
        cxx_builtin_include_directories = ["/"],
        target_cpu = "local",
        target_libc = "local",
        target_system_name = "local",
        tool_paths = [struct(name = name, path = path, type_name = "tool_path") for name, path in paths.items()],
        toolchain_identifier = "local",
    )

toolchain_config = rule(implementation = _config_impl)
