name: trellis
description: Holds a pull request against its base, and says in one comment what is proven and what needs a look.
inputs:
  verify:
    description: With false, trellis is only put on PATH.
    default: 'true'
  comment:
    description: With false, there is no comment.
    default: 'true'
  args:
    description: More arguments for trellis verify, separated by spaces.
    default: ''
  token:
    description: It reads the pull request, its reviews and its issues, and writes the comment.
    default: ${{ github.token }}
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
    - name: Install
      shell: bash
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
    - name: Fetch the base
      id: base
      if: inputs.verify == 'true' && (github.base_ref || github.event.merge_group)
      shell: bash
      env:
        BASE: ${{ github.event.merge_group.base_sha || format('refs/heads/{0}', github.base_ref) }}
        QUEUED: ${{ github.event.merge_group.head_ref }}
        TOKEN: ${{ inputs.token }}
      run: |
        if ! git config --get-regexp '^http\..*extraheader$' >/dev/null; then
          login=$(printf 'x-access-token:%s' "$TOKEN" | base64 | tr -d '\n')
          export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="http.$GITHUB_SERVER_URL/.extraheader" GIT_CONFIG_VALUE_0="Authorization: Basic $login"
        fi
        fetch=(git fetch --quiet --no-tags origin "+$BASE:refs/trellis/base")
        if [ "$(git rev-parse --is-shallow-repository)" = true ]; then fetch+=(--unshallow); fi
        # A review is of the pull request's own commit, which a queue that squashes does not have.
        if [[ $QUEUED =~ /pr-([0-9]+)- ]]; then fetch+=("refs/pull/${BASH_REMATCH[1]}/head"); fi
        "${fetch[@]}"
        echo "point=$(git merge-base refs/trellis/base HEAD)" >>"$GITHUB_OUTPUT"
    - name: Restore the baseline
      id: cache
      if: steps.base.outputs.point
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/trellis-baselines
        key: trellis-${{ runner.os }}-${{ github.job }}-${{ strategy.job-index }}-${{ steps.base.outputs.point }}
    - name: Verify
      if: inputs.verify == 'true'
      shell: bash
      env:
        ARGS: ${{ inputs.args }}
        COMMENT: ${{ inputs.comment }}
        POINT: ${{ steps.base.outputs.point }}
        GITHUB_TOKEN: ${{ inputs.token }}
        GITEA_TOKEN: ${{ inputs.token }}
      run: |
        # actions/checkout leaves the token in git's settings, where the change's code could read it.
        kept=()
        put_back() {
          for ((i = 0; i < ${#kept[@]}; i += 3)); do git config --file "${kept[i]}" "${kept[i + 1]}" "${kept[i + 2]}"; done
        }
        trap put_back EXIT
        while IFS= read -r -d '' origin && IFS= read -r key && IFS= read -r -d '' value; do
          kept+=("${origin#file:}" "$key" "$value")
        done < <(git config -z --show-origin --get-regexp '^http\..*extraheader$')
        for ((i = 0; i < ${#kept[@]}; i += 3)); do git config --file "${kept[i]}" --unset-all "${kept[i + 1]}"; done
        read -ra more <<<"$ARGS"
        verify=(trellis verify ${more[@]+"${more[@]}"})
        if [ -n "$POINT" ]; then verify+=(--base refs/trellis/base --cache "$RUNNER_TEMP/trellis-baselines"); fi
        if [ -n "$POINT" ] && [ "$COMMENT" = true ] && [ "$GITHUB_EVENT_NAME" != merge_group ]; then verify+=(--comment); fi
        "${verify[@]}"
    - name: Keep the baseline
      if: ${{ !cancelled() && steps.base.outputs.point && steps.cache.outputs.cache-hit != 'true' }}
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/trellis-baselines
        key: ${{ steps.cache.outputs.cache-primary-key }}
