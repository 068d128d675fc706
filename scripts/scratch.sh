# shellcheck shell=bash
# What check-integrations and check-installs share: a scratch folder, a repository in it, and a made-up token.

# shellcheck disable=SC2034
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# Leaves behind the user's settings for git, pre-commit and turnstop.
leave_home() {
  unset "${!GIT_@}" "${!PRE_COMMIT@}" "${!TURNSTOP_@}" "${!XDG_@}" GITHUB_STEP_SUMMARY SKIP
  export HOME=$scratch/home GIT_CONFIG_NOSYSTEM=1
  mkdir -p "$HOME"
  git config --global user.name Test
  git config --global user.email test@example.com
  git config --global init.defaultBranch main
}

enter_new_repository() {
  git init --quiet "$scratch/$1"
  cd "$scratch/$1" || exit
  echo 'print("hello")' >clean.py
  git add clean.py
}

stage_token() {
  token=glpat-$(head -c 300 /dev/urandom | base64 | tr -dc A-Za-z0-9 | cut -c 1-20)
  echo "client = connect(\"$token\")" >leak.py
  git add leak.py
}

# The command must fail because of the token, and not for some other reason, and must not show it.
expect_block() {
  local output
  if output=$("$@" 2>&1); then fail "$* let the token through: $output"; fi
  [[ $output == *leak.py:1* ]] || fail "$* did not report the token: $output"
  [[ $output != *"$token"* ]] || fail "$* showed the token"
  echo "ok: blocked $*"
}
