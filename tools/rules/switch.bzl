"""A Boolean command-line flag, which spares users a dependency on Skylib."""

switch = rule(
    implementation = lambda _ctx: [],
    build_setting = config.bool(flag = True),
)
