# Marks the package; see tests/consumer/stand_ins/README.md.
