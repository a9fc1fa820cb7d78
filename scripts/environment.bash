# Shared by the scripts. Selects ROS 2: a sourced installation, or else the wheels.
# Sets root, venv, wheels (the distribution; empty with an installation) and ros (its directory).

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
venv=$root/.venv
index=share/ament_index/resource_index/packages

fail() {
    printf 'error: %s\n' "$1" >&2
    shift
    (($# == 0)) || printf '  %s\n' "$@" >&2
    exit 2
}

# run_step FUNCTION STAMP INPUT...: call FUNCTION unless STAMP holds the checksum of the inputs.
run_step() {
    local function=$1 stamp=$2 checksum
    shift 2
    checksum=$(find "$@" -type f -not -name '*.pyc' -print0 | sort -z | xargs -0 cat | cksum)
    [[ $checksum != "$(cat "$stamp" 2>/dev/null)" ]] || return 0
    "$function"
    echo "$checksum" >"$stamp"
}

# find_ros_prefix PACKAGE: print the prefix of PACKAGE in the sourced ROS 2 installation.
find_ros_prefix() {
    local prefix prefixes
    IFS=: read -ra prefixes <<<"${AMENT_PREFIX_PATH:-:}"
    for prefix in "${prefixes[@]}"; do
        [[ $prefix != "$venv"/* && -e $prefix/$index/$1 ]] && echo "$prefix" && return 0
    done
    return 1
}

# find_python VERSION [MODULE]: print the first interpreter on PATH that has VERSION and MODULE.
# pyenv's shims run only the version that PYENV_VERSION or .python-version selects.
find_python() {
    local candidate
    while read -r candidate; do
        PYENV_VERSION=$1 "$candidate" -c "import sys, ${2:-sys}
if '%d.%d' % sys.version_info[:2] != '$1': sys.exit(1)
print(sys.executable)" </dev/null 2>/dev/null && return 0
    done < <(type -aP "python$1" python3)
    return 1
}

get_python_version() { "$1" -c 'import sys; print("%d.%d" % sys.version_info[:2])'; }

if ros_prefix=$(find_ros_prefix rclpy); then
    wheels=
    ros=$venv/ros/sourced-${ROS_DISTRO:-ros}
else
    wheels=jazzy
    ros=$venv/ros/$wheels
fi

prepend() { export "$1=$2${!1:+:${!1}}"; }

use_prefix() {
    local directory
    prepend AMENT_PREFIX_PATH "$1"
    prepend CMAKE_PREFIX_PATH "$1"
    for directory in "$1"/lib "$1"/lib/python3*/site-packages/ros_*.libs; do
        [[ ! -d $directory ]] || prepend LD_LIBRARY_PATH "$directory"
    done
    for directory in "$1"/lib/python3*/site-packages "$1"/local/lib/python3*/dist-packages; do
        [[ ! -d $directory ]] || prepend PYTHONPATH "$directory"
    done
}

use_wheels() {
    use_prefix "$ros/wheels"
    prepend PATH "$ros/wheels/bin"
    export ROS_DISTRO=$wheels ROS_VERSION=2 ROS_PYTHON_VERSION=3
    export ROS_AUTOMATIC_DISCOVERY_RANGE=${ROS_AUTOMATIC_DISCOVERY_RANGE:-LOCALHOST}
    # The library path is set, so the wheels need not start each Python a second time to set it.
    export _ROS_WHEELS_BOOTSTRAP_COMPLETE=1
}
