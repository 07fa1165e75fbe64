name: Install trellis
description: Fetches a release of trellis, checks its digest and puts it on PATH.
inputs:
  version:
    description: The number of a release, or latest. By default, the version of this action.
    default: ''
  sha256:
    description: The digest that the archive must have. By default, the one that the release lists.
    default: ''
  releases:
    description: The page of releases. By default, that of this action's repository.
    default: ''
runs:
  using: composite
  steps:
    - shell: bash
      env:
        VERSION: ${{ inputs.version }}
        SHA256: ${{ inputs.sha256 }}
        RELEASES: ${{ inputs.releases }}
        REPOSITORY: ${{ github.action_repository }}
      run: |
        own=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")
        sh "$GITHUB_ACTION_PATH/install.sh" --version "${VERSION:-$own}" --sha256 "$SHA256" --to "$RUNNER_TEMP/trellis" \
          --from "${RELEASES:-$GITHUB_SERVER_URL/${REPOSITORY:-$GITHUB_REPOSITORY}/releases}"
        echo "$RUNNER_TEMP/trellis" >>"$GITHUB_PATH"
