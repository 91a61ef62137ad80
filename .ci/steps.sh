# What .ci/run and .ci/slow share. They source it.
set -euo pipefail
checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Nothing of this machine's own set-up may help a check to pass.
unset PYTHONPATH PYTHONDONTWRITEBYTECODE TIKTOKEN_CACHE_DIR "${!CTXKIT_@}"
export CTXKIT_CACHE_DIR=$scratch/cache CTXKIT_DATA_DIR=$scratch/data CTXKIT_CONFIG_DIR=$scratch/config
export CI=true UV_SYSTEM_CERTS=true UV_PYTHON_DOWNLOADS=never
export PIP_COMPILE=false # Most installed modules are never imported. Python compiles the others as they are.

step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }

# The checks run in a clone of the last commit, so a file that was never added cannot help either.
enter_fresh_clone() {
    [[ -z $(git -C "$checkout" status --porcelain) ]] || echo "warning: uncommitted changes are not checked" >&2
    git clone --quiet "$checkout" "$scratch/clone"
    cd "$scratch/clone"
}

# Without this, a machine that cannot reach tiktoken's host counts tokens with a stand-in.
use_real_vocabulary() {
    TIKTOKEN_CACHE_DIR=$(python tests/vocabulary.py)
    export TIKTOKEN_CACHE_DIR
}

# Installs all that tests marked `needs` use, apart from what only the slow ones do.
install_extras() {
    pip install --quiet torch==2.13.0 uv # With pip, and first: uv would choose the CUDA build.
    uv pip install --quiet --editable ".[dev,langchain-agents,llama-index,openai-agents,pydantic-ai,ragas,ray,sentence-transformers]"
    if ! command -v chromium >/dev/null; then
        apt-get update -qq
        apt-get install -qq -y --no-install-recommends chromium >/dev/null
    fi
    use_node
    npm install --prefix tests/typescript --silent --no-audit --no-fund --ignore-scripts
}

use_node() {
    if ! command -v npm >/dev/null; then
        micromamba create --quiet --yes --prefix "$scratch/node" --channel conda-forge 'nodejs>=20'
        PATH=$PATH:$scratch/node/bin
    fi
}

# The coding agents that the tests run. The table in docs/coding-agents.md names these versions.
agents=(@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3)
slow_agents=(@google/gemini-cli@0.72.0 opencode-ai@1.19.5)

# Installs in the background. `use_agents` waits for it, and puts the programs on the PATH.
start_installing_agents() {
    use_node
    npm install --prefix "$scratch/agents" --loglevel=error --no-audit --no-fund "$@" >/dev/null &
    installing_agents=$!
}

use_agents() {
    wait "$installing_agents"
    PATH=$scratch/agents/node_modules/.bin:$PATH
}
