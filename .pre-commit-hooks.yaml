# The plain hooks compile turnstop once, with cargo. The -system ones use the turnstop on the PATH.
# turnstop reads the index or the commits from git itself, so it takes no file names.
# Without `verbose`, a hook that passes would hide its warnings and what it could not check.

- id: turnstop
  name: turnstop
  description: Check what is staged for secrets and unsafe code
  entry: turnstop git-hook pre-commit
  language: rust
  stages: [pre-commit]
  pass_filenames: false
  always_run: true
  require_serial: true
  verbose: true
  minimum_pre_commit_version: "3.2.0"

- id: turnstop-push
  name: turnstop (push)
  description: Check the commits being pushed for secrets and unsafe code
  entry: turnstop git-hook pre-push
  language: rust
  stages: [pre-push]
  pass_filenames: false
  always_run: true
  require_serial: true
  verbose: true
  minimum_pre_commit_version: "3.2.0"

- id: turnstop-system
  name: turnstop
  description: Check what is staged for secrets and unsafe code
  entry: turnstop git-hook pre-commit
  language: system
  stages: [pre-commit]
  pass_filenames: false
  always_run: true
  require_serial: true
  verbose: true
  minimum_pre_commit_version: "3.2.0"

- id: turnstop-push-system
  name: turnstop (push)
  description: Check the commits being pushed for secrets and unsafe code
  entry: turnstop git-hook pre-push
  language: system
  stages: [pre-push]
  pass_filenames: false
  always_run: true
  require_serial: true
  verbose: true
  minimum_pre_commit_version: "3.2.0"
