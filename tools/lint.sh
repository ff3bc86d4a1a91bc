#!/usr/bin/env bash
# Every static check. `./run lint` installs the tools and configures build/ first.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

tracked() { git ls-files --cached --others --exclude-standard -- "$@"; }

echo "lint: include direction"
/usr/bin/python3 tools/check_includes.py
echo "lint: clang-format"
tracked '*.cpp' '*.h' | xargs clang-format-19 --dry-run --Werror
echo "lint: shellcheck"
tracked run .ci/run '*.sh' 'deploy/debian/p*' | xargs shellcheck --external-sources
echo "lint: flake8"
/usr/bin/python3 -m flake8
echo "lint: mypy"
tracked 'tools/*.py' 'bench/*.py' 'examples/*.py' |
  MYPYPATH=tests/e2e xargs /usr/bin/python3 -m mypy --cache-dir build/mypy --follow-imports silent --allow-untyped-calls
echo "lint: tsc, ESLint and Prettier"
npm run --prefix web --silent lint
echo "lint: clang-tidy"
/usr/bin/python3 tools/tidy.py
