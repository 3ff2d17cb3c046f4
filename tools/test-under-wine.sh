#!/usr/bin/env bash
# Builds the Windows zip, unpacks it under "C:\Program Files" in a new Wine prefix, and runs its demo,
# attach, check, drain, metrics and report, and then the test suite. Arguments go to pytest.
# On Debian it needs: wine wine64 gcc-mingw-w64-x86-64 unzip, and micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
export WINEPREFIX=$work/prefix WINEDEBUG=-all WINEDLLOVERRIDES="mscoree,mshtml,wbemprox=" LC_ALL=C.UTF-8
unset JOBGUARD_TEST_CONNECTION JOBGUARD_CONNECTION
trap 'wineserver --kill || true; rm -rf "$work"' EXIT

# pip resolves for this system, so pytest's Windows-only dependency has to be named.
zip=$(python3 tools/bundle.py --output "$work" --extra test --plugin colorama --plugin examples/jobguard-holidays)
(cd "$work" && sha256sum --check ./*.sha256)
wine wineboot --init 2>&1 | cat
wine winecfg -v win10 2>&1 | cat
# Wine's powershell.exe is a stub that runs nothing and exits 0.
find "$WINEPREFIX/drive_c/windows" -iname powershell.exe -delete
programs="$WINEPREFIX/drive_c/Program Files"
unzip -q "$zip" -d "$programs"
mv "$programs"/jobguard-* "$programs/jobguard old"

# pydantic-core asks Windows for ProcessPrng, which Wine 8 lacks.
printf 'LIBRARY bcryptprimitives\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$work/forward.def"
x86_64-w64-mingw32-gcc -shared -nostdlib -Wl,--entry=0 "$work/forward.def" \
  -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll"

# Wine's console handles work on pipes, not on files.
python() { : | wine "C:\\Program Files\\$folder\\python.exe" -X utf8 "$@" 2>&1 | cat; }
jobguard() { python -I -m jobguard "$@"; }
agent=(--embedded 'C:\agent.db')
step() { python -c "import sqlite3; print(*sqlite3.connect('C:/agent.db').execute('SELECT command FROM sysjobsteps WHERE step_id = 1').fetchone())"; }

folder="jobguard old"
: | wine cmd /c "C:\\Program Files\\$folder\\jobguard.cmd" demo 2>&1 | grep "Requests: 4 done"
jobguard plugins | grep "public_holiday"
mkdir "$WINEPREFIX/drive_c/DBA & Ops"
cat >"$WINEPREFIX/drive_c/DBA & Ops/imports.toml" <<'TOML'
[policy.imports]
kind = "on_demand"
jobs = ["Import"]
method.load_file = { run = "command", command = ['C:\Program Files\jobguard new\python.exe', '-c', 'print("loaded")'] }
TOML
jobguard simulate examples/scenarios/on-demand.toml --keep 'C:\agent.db' >/dev/null
jobguard attach --policies 'C:\DBA & Ops' "${agent[@]}"
step | grep -F '"C:\Program Files\jobguard old\python.exe" -I'

mv "$programs/$folder" "$programs/jobguard new"
folder="jobguard new"
jobguard attach "${agent[@]}"
step | grep -F '"C:\Program Files\jobguard new\python.exe" -I'
jobguard check --job Import "${agent[@]}" && exit 1 || [ $? = 10 ]
jobguard submit load_file "${agent[@]}"
jobguard check --job Import "${agent[@]}"
jobguard drain --job Import "${agent[@]}" | grep "1 done"
jobguard metrics "${agent[@]}" | grep "^jobguard_up"
jobguard report --output 'C:\report.html' "${agent[@]}"

# The tests are copied, so that they import the zip's jobguard and not this checkout's.
suite=$WINEPREFIX/drive_c/suite
mkdir "$suite"
cp -r tests examples policies sql docs README.md CHANGELOG.md pyproject.toml "$suite"
cd "$suite"
python -m pytest -p no:cacheprovider "$@"
