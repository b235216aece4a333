load("//tools:build_defs.bzl", "ferry_library")

# In the order in which the page runs them.
_SCRIPTS = [
    "elements.js",
    "plot.js",
    "bits.js",
    "graph.js",
    "sections.js",
]

genrule(
    name = "page",
    srcs = ["page.html"] + _SCRIPTS,
    outs = ["page.cc"],
    cmd = """{
        printf 'namespace ferry { const char* ReportPage() { return R"page('
        cat $(location page.html)
        echo '<script>'
        cat %s
        echo '</script>)page"; } }'
    } >$@""" % " ".join(["$(location %s)" % script for script in _SCRIPTS]),
)

ferry_library(
    name = "report",
    srcs = glob(["*.cc"]) + [":page"],
    hdrs = [
        "describe.h",
        "page.h",
        "report.h",
    ],
    copts = ["-O1"],
    visibility = ["//layers:api_and_tests"],
    deps = [
        "//backends:backend",
        "//core/base",
        "//core/ir:analysis",
        "//core/passes",
        "//runtime/verify",
        "//third_party:abseil",
        "//third_party:nlohmann_json",
    ],
)
