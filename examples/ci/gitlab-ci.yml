# Add to .gitlab-ci.yml, and set two variables: TRELLIS_RELEASES to the page of releases that you got trellis from,
# and TRELLIS_VERSION to what `trellis --version` says.

# This puts all your jobs into the merge request's pipeline. Without it, those that have no `rules` run in a pipeline of
# their own, which GitLab ignores when it decides whether to merge. If you have a `workflow` already, keep that.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS && $CI_PIPELINE_SOURCE == "push"
      when: never
    - when: always

trellis:
  image: buildpack-deps:bookworm # or any image with git, curl and the tools that your gates need
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: 0
  script:
    - curl -fsSLO "$TRELLIS_RELEASES/download/v$TRELLIS_VERSION/install.sh" --output-dir /tmp
    - sh /tmp/install.sh --to /usr/local/bin
    - git fetch origin "$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
    - trellis verify --base FETCH_HEAD --accept-approvals --junit trellis.xml
  artifacts:
    when: always
    reports:
      junit: trellis.xml
