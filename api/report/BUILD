load("//tools:build_defs.bzl", "ferry_library")

# In the order in which the page runs them.
_SCRIPTS = [
    "elements.js",
    "plot.js",
    "graph.js",
    "sections.js",
]

genrule(
    name = "page",
    srcs = [
        "page.css",
        "page.html",
    ] + _SCRIPTS,
    outs = ["page.cc"],
    cmd = """{
        printf 'namespace ferry { const char* ReportPage() { return R"page('
        cat $(location page.html)
        echo '<style>'
        cat $(location page.css)
        echo '</style><script>'
        cat %s
        echo '</script>)page"; } }'
    } >$@""" % " ".join(["$(location %s)" % script for script in _SCRIPTS]),
)

ferry_library(
    name = "report",
    srcs = glob(["*.cc"]) + [":page"],
    hdrs = glob(["*.h"]),
    copts = ["-O1"],
    visibility = ["//layers:api_and_tests"],
    deps = [
        "//backends:backend",
        "//core/base",
        "//core/io",
        "//core/ir:analysis",
        "//core/passes",
        "//runtime/verify",
        "//third_party:abseil",
        "//third_party:nlohmann_json",
    ],
)
