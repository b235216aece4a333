# Puts built programs together with every library that they load, but the C library.
# Source this file from Bash, after third_party/packages.sh, and prefix.sh and
# toolchain.sh of tools/setup.

# ferry_copy_licences FILE FOLDER copies the licence files of the package that FILE
# came from, if any.
ferry_copy_licences() {
  local file folder=$2 prefix record package
  file=$(realpath "$1")
  prefix=$file
  until [[ -z $prefix || -d $prefix/conda-meta ]]; do prefix=${prefix%/*}; done
  file=${file#"$prefix"/}
  for record in "$prefix"/conda-meta/*.json; do
    if ! grep -qsF "\"$file\"" "$record"; then continue; fi
    package=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$record")
    folder=$folder/$(basename "$record" .json)
    if [[ -d $folder ]]; then return; fi
    mkdir -p "$folder"
    sed -n 's/.*"license": "\(.*\)".*/\1/p' "$record" >"$folder/NAME"
    # The installer's cache may have been cleaned since.
    if [[ -d $package/info/licenses ]]; then cp -RL "$package"/info/licenses/. "$folder"; fi
    return
  done
}

# ferry_bundle FOLDER PROGRAM... fills FOLDER/bin, FOLDER/lib and FOLDER/licenses.
ferry_bundle() {
  local bundle=$1 tools strip libraries header program loaded name library
  shift
  tools=$(ferry_prefix packaging "${FERRY_PACKAGING_PACKAGES[@]}")
  strip=--strip-program=$(ferry_compiler)strip
  mkdir -p "$bundle"/{bin,lib}
  # These libraries are only headers, and so are inside the programs.
  libraries=$(ferry_libraries)
  for header in CLI/CLI.hpp eigen3/Eigen/Core nlohmann/json.hpp; do
    ferry_copy_licences "$libraries/include/$header" "$bundle/licenses"
  done
  for program in "$@"; do
    install -s "$strip" "$program" "$bundle/bin/"
    ferry_copy_licences "$program" "$bundle/licenses"
    # DT_RPATH, unlike DT_RUNPATH, also wins over the user's LD_LIBRARY_PATH.
    # shellcheck disable=SC2016
    "$tools/bin/patchelf" --force-rpath --set-rpath '$ORIGIN/../lib' "$bundle/bin/${program##*/}"
    loaded=$(env -u LD_LIBRARY_PATH ldd "$(realpath "$program")")
    if grep 'not found' <<<"$loaded" >&2; then return 1; fi
    while read -r name library; do
      library=$(realpath "$library")
      if [[ $library =~ ^/(usr/)?lib || -e $bundle/lib/$name ]]; then continue; fi
      install -s "$strip" "$library" "$bundle/lib/$name"
      ferry_copy_licences "$library" "$bundle/licenses"
    done < <(sed -n 's/^\t\(.*\) => \(.*\) (0x.*/\1 \2/p' <<<"$loaded")
  done
}
