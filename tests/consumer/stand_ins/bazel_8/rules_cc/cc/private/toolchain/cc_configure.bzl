"""What Bazel calls after a WORKSPACE file."""

# buildifier: disable=unnamed-macro
def cc_configure():
    native.register_toolchains("@rules_cc//cc:toolchain")
