#!/usr/bin/env bash
# Every speed benchmark:  benchmarks/all.sh DATA WORK
# DATA holds the studies of study_definitions.py. A repeated call reuses the runs and the peers' environment in WORK.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd) data=$(realpath "$1")
mkdir -p "$2" && cd "$2"

run_benchmark() {
    echo "== $*"
    python "$here/$1" "${@:2}"
}

# The peers share this environment's torch.
print_site_packages='import site; print(*site.getsitepackages())'
python -m venv peers
python -c "$print_site_packages" >"$(peers/bin/python -c "$print_site_packages")/shared.pth"
peers/bin/pip install --quiet pymic ml_collections imops nnunetv2
peers/bin/pip install --quiet --no-compile --ignore-installed setuptools  # nnU-Net imports its distutils.

run_benchmark studies.py "$data" --out . --minutes 5 --studies acdc,kvasir,hippocampus,openkbp
runs=$(echo minutes-5-*)

run_benchmark prediction.py "$runs/acdc" 6
peers/bin/python "$here/peers/nnunet.py" datasets/acdc 6 2>nnunet.log | tail -n 1
run_benchmark prediction.py "$runs/kvasir" 6
run_benchmark prediction.py "$runs/hippocampus" 10
run_benchmark prediction.py "$runs/openkbp" 6
run_benchmark review_overhead.py "$runs/acdc" 6
run_benchmark commands.py "$runs/acdc"
run_benchmark commands.py "$runs/kvasir" --cases 20 --commands prepare,predict,score
run_benchmark training_step.py datasets/acdc --peers peers/bin/python
run_benchmark precision.py datasets/acdc planned 0 1 2
run_benchmark scoring.py "$data/ACDC"
run_benchmark scale.py images
run_benchmark scale.py volume
