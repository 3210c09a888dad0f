# Sourced by the other scripts: makes .venv, with loopd in it, on a Python that the carla wheel exists for.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
unset PYTHONDONTWRITEBYTECODE # or each of a run's many processes would compile its imports again

if ! command -v uv >/dev/null; then
    if [ ! -x .venvs/uv/bin/uv ]; then
        python3 -m venv .venvs/uv
        .venvs/uv/bin/pip install --quiet uv
    fi
    PATH="$PATH:$PWD/.venvs/uv/bin"
fi

# make_env FOLDER PYTHON REQUIREMENT...: uv takes a matching Python from PATH or pyenv, or else downloads one.
make_env() {
    local folder=$1 python=$2 search=$PATH
    shift 2
    for bin in "${PYENV_ROOT:-$HOME/.pyenv}"/versions/*/bin; do search="$search:$bin"; done
    [ -x "$folder/bin/python" ] || PATH=$search uv venv --quiet --no-project --python "$python" "$folder" || return
    uv pip install --quiet --python "$folder/bin/python" "$@"
}

make_env .venv ">=3.11,<3.13" --editable ".${LOOPD_EXTRAS:+[$LOOPD_EXTRAS]}"
PATH="$PWD/.venv/bin:$PATH"
